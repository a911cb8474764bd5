"""Deadlines, stops and threads."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from darkfactory.adapters.model.client import Model
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Interrupted
from tests.support.model_calls import both_providers, call, complete, failure_of, request, user
from tests.support.model_server import ModelServer, Stall

PATIENCE = 10


def then(action, answer):
    def answering(_):
        action()
        return answer

    return answering


@both_providers
def test_pings_keep_a_slow_call_alive(bedrock):
    slowly = then(lambda: time.sleep(1.5), ["Done."])
    with ModelServer(slowly, bedrock=bedrock, ping_seconds=0.05) as server:
        assert call(server.access, stall_seconds=1).stop_reason == "end_turn"


@both_providers
def test_pings_do_not_extend_the_total_deadline(bedrock):
    with ModelServer(lambda _: ["Hi"], bedrock=bedrock, ping_seconds=0.05) as server:
        call(server.access)  # the first call loads libraries, which could use up the deadline
        server.answer = then(lambda: server.hung_up.wait(PATIENCE), ["Late."])
        failure = failure_of(server.access, timeout_seconds=1.5)
        assert server.hung_up.wait(PATIENCE)
    assert (failure.cause, failure.usage) == ("transient", None)
    assert "within 1.5 seconds" in str(failure)


@both_providers
@pytest.mark.parametrize("blocks", [None, ["Half"]], ids=["before-headers", "mid-stream"])
def test_a_stop_hangs_up_and_leaves_the_model_usable(bedrock, blocks):
    stop = Stop()
    with (
        ModelServer(then(threading.Timer(0.1, stop.set).start, Stall(blocks)), bedrock=bedrock) as server,
        closing(Model(server.access)) as model,
    ):
        with pytest.raises(Interrupted):
            complete(model, stop=stop)
        assert server.hung_up.wait(PATIENCE)
        server.answer = lambda _: ["Again."]
        assert complete(model).content[1]["text"] == "Again."


def test_a_reply_that_nobody_waits_for_is_not_completed():
    stop, released = Stop(), threading.Event()
    with ModelServer(then(lambda: (stop.set(), released.wait(PATIENCE)), ["Late."])) as server:
        with pytest.raises(Interrupted):
            call(server.access, stop=stop)
        released.set()
        assert server.hung_up.wait(PATIENCE)
    assert (len(server.requests), server.completed) == (1, [])


def test_nothing_is_sent_after_a_stop():
    stop = Stop()
    stop.set()
    with ModelServer(lambda _: ["Hi"]) as server, pytest.raises(Interrupted):
        call(server.access, stop=stop)
    assert server.requests == []


def test_an_error_in_the_text_callback_ends_the_call():
    def on_text(text):
        raise BlockingIOError(threading.current_thread().name)

    with ModelServer(lambda _: Stall(["Half"])) as server, closing(Model(server.access)) as model:
        with pytest.raises(BlockingIOError, match=threading.current_thread().name):
            complete(model, on_text=on_text)
        assert server.hung_up.wait(PATIENCE)


def test_closing_interrupts_present_and_later_calls():
    arrived = threading.Event()
    with ModelServer(then(arrived.set, Stall())) as server, ThreadPoolExecutor() as pool:
        model = Model(server.access)
        waiting = pool.submit(complete, model)
        assert arrived.wait(PATIENCE)
        model.close()
        model.close()
        assert isinstance(waiting.exception(PATIENCE), Interrupted)
        with pytest.raises(Interrupted):
            complete(model)


@both_providers
def test_two_threads_call_at_once_and_stop_separately(bedrock):
    both_arrived, stop = threading.Barrier(2, action=lambda: stop.set()), Stop()

    def answer(body):
        both_arrived.wait(PATIENCE)
        return [body["messages"][0]["content"][0]["text"]]

    with (
        ModelServer(answer, bedrock=bedrock) as server,
        closing(Model(server.access)) as model,
        ThreadPoolExecutor() as pool,
    ):
        stopped = pool.submit(complete, model, request(user("one")), stop=stop)
        kept = pool.submit(complete, model, request(user("two")))
        assert isinstance(stopped.exception(PATIENCE), Interrupted)
        assert kept.result(PATIENCE).content[1]["text"] == "two"
