"""How a reply is stored, and what each way of ending one leads to."""

from typing import Any

from darkfactory.adapters.masking import Masker
from darkfactory.adapters.model.client import Reply
from darkfactory.agents.transcript import result_of, tool_calls
from darkfactory.ledger.conversations import Entry

_WRITTEN = ("text", "thinking", "input")
_PLAIN = "Nobody reads plain replies. Go on with your tools, and end by calling {finals}."
_UNUSABLE = "Your last reply could not be used, and nothing in it was run. Try again."
# The endings after which a reply may be sent back, with what to say when it has no calls to run.
_ANSWERS = {
    "tool_use": _PLAIN,
    "end_turn": _PLAIN,
    "stop_sequence": _PLAIN,
    "max_tokens": "Your reply was cut off at its length limit. Do less in each reply.",
    "pause_turn": "Continue.",
}


def entries_for(reply: Reply, masker: Masker, finals: str) -> list[Entry]:
    """The reply and the loop's answer to it, unless that is to run its tools."""
    ending = reply.stop_reason
    content = [_masked(block, masker) for block in reply.content]
    changed = [block for block, sent in zip(content, reply.content, strict=True) if block != sent]
    kept = ending in _ANSWERS and any(block["type"] in ("text", "tool_use") for block in content)
    entry: Entry = {"kind": "reply" if kept else "discarded", "content": content, "stop_reason": ending}

    if ending == "refusal":
        return [entry]
    if ending == "model_context_window_exceeded":
        return [entry | {"ends_copy": True}]
    if kept and any(block["type"] == "thinking" for block in changed):
        entry["ends_copy"] = True  # the API takes thinking back only as it was sent

    calls = tool_calls(entry) if kept else []
    if calls and ending == "tool_use":
        broken = [call for call in calls if call["id"] in reply.broken]
        unrun = [result_of(call, "Not run: its input was not valid JSON.", error=True) for call in broken]
        # A masked call can be run from memory only, so after a crash it counts as begun.
        return [entry, *unrun, *({"kind": "began", "id": call["id"]} for call in calls if call in changed)]
    unrun = [result_of(call, "Not run: the reply did not end properly.", error=True) for call in calls]
    answer = _ANSWERS.get(ending, _UNUSABLE).format(finals=finals)
    return [entry, *unrun, {"kind": "prod", "text": answer, "repair": ending != "pause_turn"}]


def _masked(block: dict[str, Any], masker: Masker) -> dict[str, Any]:
    return block | {name: masker.mask_within(block[name]) for name in _WRITTEN if name in block}
