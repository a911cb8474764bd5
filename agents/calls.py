"""One paid model call: reserved at its ceiling, shown as it streams, then settled."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.masking import Masker
from darkfactory.adapters.model.client import CallFailed, Model, Reply, Request
from darkfactory.adapters.stop import Stop
from darkfactory.agents.transcript import Transcript
from darkfactory.core.policy import RoleSettings
from darkfactory.core.pricing import Price, Usage
from darkfactory.ledger.conversations import Entry, Receipt

SHOWN_PER_REPLY = 4000
LINE = 300
PROMPT_TOKENS = 5000
"""Allowed for the system prompt and the tools, until the provider has counted them."""


@dataclass(frozen=True)
class Runtime:
    model: Model
    settings: RoleSettings
    price: Price
    stop: Stop
    masker: Masker
    evidence: Evidence
    show: Callable[[str], None]


class _Ticker:
    """Shows streamed text line by line, up to a limit. It is provisional: nothing acts on it."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._line = ""
        self._room = SHOWN_PER_REPLY

    def feed(self, text: str) -> None:
        taken = text[: self._room]
        self._room -= len(taken)
        *lines, self._line = (self._line + taken).split("\n")
        if len(self._line) > LINE:
            lines, self._line = [*lines, self._line], ""
        for line in filter(str.strip, lines):
            self._show(line)

    def close(self) -> None:
        if self._line.strip():
            self._show(self._line)


def call_model(
    runtime: Runtime,
    transcript: Transcript,
    request: Request,
    seconds: float,
    entries_for: Callable[[Reply], list[Entry]],
) -> None:
    runtime.stop.check()
    conversation, price = transcript.conversation, runtime.price
    most = Usage(
        cache_write=transcript.tokens + PROMPT_TOKENS * transcript.is_fresh, output=request.max_tokens
    )
    call = conversation.reserve(transcript.invocation, price.of(most))
    ticker = _Ticker(runtime.show)
    stream = runtime.masker.stream(ticker.feed)
    started = time.monotonic()
    try:
        reply = runtime.model.complete(
            request,
            stop=runtime.stop,
            on_text=stream.feed,
            stall_seconds=runtime.settings.stall_seconds,
            timeout_seconds=seconds,
        )
    except CallFailed as failure:
        if failure.usage is not None:
            conversation.append(receipt=Receipt(call, "failed", failure.usage, price.of(failure.usage)))
        if time.monotonic() - started >= seconds:
            conversation.append({"kind": "discarded", "seconds": seconds})
        raise
    first, *rest = entries_for(reply)
    first |= {"usage": reply.usage.model_dump(), "seconds": time.monotonic() - started}
    conversation.append(first, *rest, receipt=Receipt(call, "completed", reply.usage, price.of(reply.usage)))
    transcript.catch_up()
    stream.close()
    ticker.close()
