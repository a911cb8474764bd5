"""One paid model call: reserved at its ceiling, shown as it streams, then settled."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.masking import Masker
from darkfactory.adapters.model.client import CallFailed, Model, Reply, Request, encode
from darkfactory.adapters.stop import Stop
from darkfactory.agents.replies import entries_for
from darkfactory.agents.transcript import BYTES_PER_TOKEN, Transcript
from darkfactory.core.policy import RoleSettings
from darkfactory.core.pricing import Price, Usage
from darkfactory.ledger.conversations import Receipt

SHOWN_PER_REPLY = 4000
LINE = 300


@dataclass(frozen=True)
class Runtime:
    model: Model
    settings: RoleSettings
    price: Price
    stop: Stop
    confirm: Callable[[], None]
    """Raises `Interrupted` if the work is no longer wanted. `stop` learns of that a moment later."""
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
    runtime: Runtime, transcript: Transcript, request: Request, seconds: float, finals: str
) -> Reply | None:
    """The reply, once it is in the transcript. None when `seconds` ran out first."""
    runtime.stop.check()
    price = runtime.price
    ceiling = Usage(cache_write=transcript.tokens, output=request.max_tokens)
    call = transcript.conversation.reserve(transcript.invocation, price.of(ceiling))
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
            transcript.append(receipt=Receipt(call, "failed", failure.usage, price.of(failure.usage)))
        elif (elapsed := time.monotonic() - started) >= seconds:
            transcript.append({"kind": "discarded", "seconds": elapsed})
            return None
        raise
    usage = reply.usage
    if not usage.all_input:
        # A gateway that reports no usage would otherwise be free, and its context endless.
        usage = Usage(input=transcript.tokens, output=len(encode(reply.content)) // BYTES_PER_TOKEN)
    first, *rest = entries_for(reply, runtime.masker, finals)
    first |= {"usage": usage.model_dump(), "seconds": time.monotonic() - started}
    transcript.append(first, *rest, receipt=Receipt(call, "completed", usage, price.of(usage)))
    stream.close()
    ticker.close()
    return reply
