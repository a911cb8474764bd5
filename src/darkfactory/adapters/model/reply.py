"""A reply, and how it is put together from a stream's events."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from darkfactory.adapters.model.request import Json, encode, well_formed
from darkfactory.core.pricing import Usage

_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_USAGE_FIELDS = {
    "input": "input_tokens",
    "cache_write": "cache_creation_input_tokens",
    "cache_read": "cache_read_input_tokens",
    "output": "output_tokens",
}


@dataclass(frozen=True)
class Reply:
    content: list[Json]
    """The blocks exactly as they must be sent back. There may be none."""
    broken: frozenset[str]
    """Ids of the tool calls whose input was not a complete JSON object. Their input is `{}`."""
    stop_reason: str
    refusal: str | None
    usage: Usage


class Assembly:
    """Takes one stream's events in order. An event that makes no sense raises."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[int, defaultdict[str, list[str]]] = {}
        self._ending: Json = {}
        self._tokens: dict[str, int] = {}

    def add(self, event: Json) -> Reply | None:
        """The reply, once its last event has come."""
        match event["type"]:
            case "message_start":
                self._count(event["message"]["usage"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
                self._pieces[event["index"]] = defaultdict(list)
            case "content_block_delta" if field := _DELTA_FIELDS.get(event["delta"]["type"]):
                self._pieces[event["index"]][field].append(event["delta"][field])
                if field == "text":
                    self._on_text(well_formed(event["delta"][field]))
            case "message_delta":
                self._ending |= _present(event["delta"])
                self._count(event["usage"])
            case "message_stop" if "stop_reason" in self._ending:
                return self._reply()
        return None

    def _count(self, usage: Json) -> None:
        """Counts are cumulative, so the latest one stands."""
        self._tokens |= _present({ours: usage.get(theirs) for ours, theirs in _USAGE_FIELDS.items()})

    def _reply(self) -> Reply:
        stop_reason = self._ending["stop_reason"]
        content, broken = [], set()
        for index, opened in self._blocks.items():
            streamed = {field: "".join(pieces) for field, pieces in self._pieces[index].items()}
            written = streamed.pop("partial_json", "")
            block = _present(opened) | {
                field: opened.get(field, "") + text for field, text in streamed.items()
            }
            # A call without arguments streams no input, but neither does one cut off at its very start.
            cut_off = stop_reason != "tool_use" and index == max(self._blocks)
            if block["type"] == "tool_use" and (written or cut_off):
                arguments = _json_object(written)
                block["input"] = arguments or {}
                if arguments is None:
                    broken.add(block["id"])
            if _may_be_sent_back(block):
                content.append(block)
        return Reply(
            content=json.loads(encode(content)),
            broken=frozenset(broken),
            stop_reason=stop_reason,
            refusal=self._refusal() if stop_reason == "refusal" else None,
            usage=Usage(**self._tokens),
        )

    def _refusal(self) -> str:
        details = self._ending.get("stop_details", {})
        given = filter(None, (details.get("category"), details.get("explanation")))
        return well_formed(": ".join(given)) or "no reason given"


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _json_object(text: str) -> Json | None:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)  # Python reads NaN, but the API would refuse it on the way back
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _may_be_sent_back(block: Json) -> bool:
    """The API can produce blank text, and thinking cut off before its signature, yet accepts neither."""
    match block["type"]:
        case "text":
            return bool(block["text"].strip())
        case "thinking":
            return bool(block.get("signature"))
        case _:
            return True
