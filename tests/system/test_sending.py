"""Which failures of Prefect's notification blocks are known, so that the message is sent again."""

import socket
from contextlib import contextmanager

import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock, MattermostWebhook

from darkfactory.flows.sending import Undelivered, send
from tests.support.loopback import serving


def through_apprise(port):
    return MattermostWebhook(hostname="127.0.0.1", port=port, token="s3cret", secure=False)


def through_httpx(port):
    return CustomWebhookNotificationBlock(name="ops", url=f"http://127.0.0.1:{port}/s3cret")


@contextmanager
def closed():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@contextmanager
def overloaded():
    with serving(lambda _: (503, {}, "")) as server:
        yield server.server_port


@contextmanager
def hanging_up():
    def hang_up(request):
        request.connection.shutdown(socket.SHUT_RDWR)
        return 200, {}, ""

    with serving(hang_up) as server:
        yield server.server_port


@pytest.mark.parametrize("block", [through_apprise, through_httpx])
@pytest.mark.parametrize(
    ("service", "why", "certain"),
    [(closed, "not be reached", True), (overloaded, "answered 503", True), (hanging_up, "no answer", False)],
)
def test_only_a_lost_answer_leaves_it_unknown_whether_a_message_arrived(block, service, why, certain):
    with service() as port, pytest.raises(Undelivered, match=why) as failure:
        send(block(port), "Subject", "Body")

    assert failure.value.certain == certain and "s3cret" not in str(failure.value)
