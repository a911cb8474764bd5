"""One message through one notification block, and whether a failure means that it cannot have arrived."""

import logging
import re
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect.blocks.abstract import NotificationBlock, NotificationError
from prefect.blocks.core import Block
from urllib3.exceptions import ConnectTimeoutError, ProxyError

_BEFORE_SENDING = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.ProxyError,
    ConnectTimeoutError,  # also a refusal, and a name that is not found
    ProxyError,
    ssl.SSLCertVerificationError,
)


class Undelivered(Exception):
    """In our own words: a library's would quote the address, which is often the secret."""

    def __init__(self, why: str, *, certain: bool = True) -> None:
        super().__init__(why)
        self.certain = certain


def load(slug: str) -> NotificationBlock:
    try:
        block = Block.load(slug)
    except Exception as error:
        why = f"the block is missing or wrong ({type(error).__name__}). See Blocks in the UI"
        raise Undelivered(why) from None
    if not isinstance(block, NotificationBlock):
        raise Undelivered("that is not a notification block. Correct `notify` in the policy")
    return block


def send(block: NotificationBlock, subject: str, body: str) -> None:
    with _swallowed_by_apprise() as swallowed:
        try:
            with block.raise_on_failure():
                block.notify(body, subject)  # type: ignore[unused-coroutine]
        except httpx.HTTPStatusError as error:
            raise Undelivered(f"the service answered {error.response.status_code}") from None
        except NotificationError as error:
            if swallowed:
                raise _in_transit(swallowed[-1]) from None
            status = re.search(r"error=(\d{3})", error.log)
            raise Undelivered(f"the service answered {status[1]}" if status else "it was refused") from None
        except Exception as error:
            raise _in_transit(error) from None


def _in_transit(error: BaseException) -> Undelivered:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, _BEFORE_SENDING):
            return Undelivered("the service could not be reached")
        cause = cause.__cause__ or cause.__context__
    return Undelivered(f"no answer came ({type(error).__name__})", certain=False)


@contextmanager
def _swallowed_by_apprise() -> Iterator[list[OSError]]:
    """Most blocks use Apprise, which drops a network error. It is still at hand while Apprise warns of it."""
    errors: list[OSError] = []

    def note(_: logging.LogRecord) -> bool:
        if isinstance(error := sys.exception(), OSError):
            errors.append(error)
        return True

    logger = logging.getLogger("apprise")
    logger.addFilter(note)
    try:
        yield errors
    finally:
        logger.removeFilter(note)
