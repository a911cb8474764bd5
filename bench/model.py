"""An instant scripted model that notes when each request arrived and when its answer left."""

import json
import time
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise

from darkfactory.demo.messages_api import (
    Answer,
    Json,
    MessagesHandler,
    closing,
    content_block,
    content_events,
    describe_crash,
    error_body,
    opening,
    serving,
)


@dataclass(frozen=True)
class Exchange:
    request: Json
    arrived: float
    """Once the whole body was read, and before it was parsed."""
    answered: float
    """Once the answer was composed, and before it was sent."""


def gaps(exchanges: list[Exchange]) -> list[float]:
    """The milliseconds from each answer to the next request: the client's time, and none of the server's."""
    return [1000 * (after.arrived - before.answered) for before, after in pairwise(exchanges)]


class TimedModel:
    def __init__(self, answer: Answer) -> None:
        self.exchanges: list[Exchange] = []
        self._answer = answer
        self._stack = ExitStack()

    def __enter__(self) -> "TimedModel":
        self.url = self._stack.enter_context(serving(type("Handler", (_Handler,), {"owner": self})))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


class _Handler(MessagesHandler):
    owner: TimedModel

    def respond(self, body: bytes) -> None:
        arrived, request = time.time(), json.loads(body)
        try:
            blocks = [content_block(item) for item in self.owner._answer(request)]
        except Exception as error:
            self.send_json(400, error_body("invalid_request_error", describe_crash(error)))
            return
        start, (end, stop) = opening(request, body), closing(blocks)
        stream = b"".join(map(self.frame, [start, *content_events(blocks), end, stop]))
        usage = start["message"]["usage"] | end["usage"]
        self.owner.exchanges.append(Exchange(request, arrived, time.time()))
        if request.get("stream"):
            self.start_stream()
            self.send_chunk(stream, last=True)
        else:
            self.send_json(200, start["message"] | end["delta"] | {"content": blocks, "usage": usage})
