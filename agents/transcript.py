"""A stored conversation, and the copy of it that a model is sent.

The copy starts at the latest opening and only ever grows. Entries are of these kinds:

opening    the brief; after the first, also a recap of what came before
note       a person's or a judge's word, which begins a new invocation
prod       the loop's own word
reply      what the model said; `discarded` if it must not be sent back
began      a tool call that is unsafe to repeat has started
result     of a tool call; `accepted` holds the role's result, and `picture` names a PNG in the evidence
"""

import json
from itertools import takewhile
from typing import Any

from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.model.client import encode
from darkfactory.agents.pictures import Album
from darkfactory.agents.tools import PAGE
from darkfactory.core.markup import clip
from darkfactory.ledger.conversations import Conversation, Entry, Receipt

Call = dict[str, Any]

BYTES_PER_TOKEN = 3
"""Few enough to make a guess from it a high one."""
LONGEST_RESULT = 2 * PAGE


class Transcript:
    def __init__(self, conversation: Conversation, evidence: Evidence, preamble_bytes: int) -> None:
        """`preamble_bytes` is the size of the system prompt and the tools."""
        self.conversation = conversation
        self.preamble_bytes = preamble_bytes
        self._album = Album(evidence)
        self._encoded: list[bytes] = []
        self._unsent: list[dict[str, Any]] = []
        self._measured_tokens = 0
        self._unmeasured_bytes = 0
        self.opening: Entry = {}
        self.spent = False
        """The copy cannot be continued."""
        self.invocation = "first"
        self.current: list[Entry] = []
        """The entries of this invocation."""
        self.accepted: dict[str, Any] | None = None
        """The result of this invocation."""
        openings = (number for number, entry in enumerate(self.entries, 1) if entry["kind"] == "opening")
        self._resumed_copy = max(openings, default=0)
        """The pictures before this entry are never sent again, so they are not read."""
        for number, entry in enumerate(self.entries, 1):
            self._take(entry, number)

    @property
    def entries(self) -> list[Entry]:
        return self.conversation.entries

    def append(self, *entries: Entry, receipt: Receipt | None = None) -> None:
        first = len(self.entries) + 1
        self.conversation.append(*entries, receipt=receipt)
        for number, entry in enumerate(entries, first):
            self._take(entry, number)

    def messages(self) -> list[bytes]:
        return [*self._encoded, self._next_message()]

    @property
    def is_fresh(self) -> bool:
        """The copy holds no reply yet."""
        return not self._encoded

    @property
    def tokens(self) -> int:
        """The provider's count up to the last reply, and a high guess for what came after."""
        return self._measured_tokens + self._unmeasured_bytes // BYTES_PER_TOKEN

    def unanswered(self) -> list[tuple[Call, bool]]:
        """The last reply's calls that have no result, each with whether it had begun."""
        seen = set()
        for entry in reversed(self.entries):
            if entry["kind"] == "reply":
                calls = [call for call in tool_calls(entry) if ("result", call["id"]) not in seen]
                return [(call, ("began", call["id"]) in seen) for call in calls]
            seen.add((entry["kind"], entry.get("id")))
        return []

    def turn_results(self) -> list[Entry]:
        """The results so far of the last reply's calls."""
        since = takewhile(lambda entry: entry["kind"] != "reply", reversed(self.entries))
        return [entry for entry in since if entry["kind"] == "result"][::-1]

    def _next_message(self) -> bytes:
        # The API wants the results of tool calls before any other text.
        blocks = sorted(self._unsent, key=lambda block: block["type"] != "tool_result")
        return encode({"role": "user", "content": blocks})

    def _take(self, entry: Entry, number: int) -> None:
        match entry["kind"]:
            case "opening":
                self.opening, self.spent, self._encoded, self._unsent = entry, False, [], []
                self._measured_tokens, self._unmeasured_bytes = 0, self.preamble_bytes
                self._album.clear()
                self._queue({"type": "text", "text": entry["text"]})
            case "note":
                self.invocation, self.current, self.accepted = entry["id"], [], None
                self._queue({"type": "text", "text": entry["text"]})
            case "prod":
                self._queue({"type": "text", "text": entry["text"]})
            case "result":
                self.accepted = entry.get("accepted", self.accepted)
                self._queue(block := _result_block(entry, number))
                if "picture" in entry and number > self._resumed_copy:
                    self._illustrate(block, entry["picture"])
            case "reply":
                reply = encode({"role": "assistant", "content": entry["content"]})
                self._encoded += [self._next_message(), reply]
                self._unsent = []
                self._measured_tokens, self._unmeasured_bytes = sum(entry["usage"].values()), 0
        self.spent |= entry.get("ends_copy", False)
        self.current.append(entry)

    def _queue(self, block: dict[str, Any]) -> None:
        self._unsent.append(block)
        self._unmeasured_bytes += len(encode(block))

    def _illustrate(self, result: dict[str, Any], picture: str) -> None:
        block, tokens = self._album.add(picture)
        result["content"] = [{"type": "text", "text": result["content"]}, block]
        self._unmeasured_bytes += tokens * BYTES_PER_TOKEN
        self.spent |= self._album.overfull


def _result_block(entry: Entry, number: int) -> dict[str, Any]:
    text = entry["text"] if entry["text"].strip() else "(no output)"
    if len(text) > LONGEST_RESULT:
        text = f"{clip(text, PAGE)}\n[retrieve_context has all of it, as message {number}]"
    block = {"type": "tool_result", "tool_use_id": entry["id"], "content": text}
    return block | ({"is_error": True} if entry["error"] else {})


def result_of(call: Call, text: str, *, error: bool) -> Entry:
    return {"kind": "result", "id": call["id"], "text": text, "error": error}


def tool_calls(reply: Entry) -> list[Call]:
    return [block for block in reply["content"] if block["type"] == "tool_use"]


def describe(call: Call) -> str:
    return f"{call['name']} {json.dumps(call['input'], ensure_ascii=False)}"


def text_of(entry: Entry) -> str:
    if "content" not in entry:
        return str(entry.get("text", ""))
    said = [block["text"] for block in entry["content"] if block["type"] == "text"]
    return "\n".join([*said, *map(describe, tool_calls(entry))])
