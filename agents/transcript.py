"""A stored conversation, and the copy of it that a model is sent.

The copy starts at the latest opening and only ever grows. Entries are of these kinds:
opening, note, prod (the control plane's own words), reply, discarded, began (a tool call) and result.
"""

import json
from typing import Any

from darkfactory.adapters.model.client import encode
from darkfactory.agents.tools import PAGE
from darkfactory.core.markup import clip
from darkfactory.ledger.conversations import Conversation, Entry

LONGEST_RESULT = 2 * PAGE
RECAP_LINES = 80
RECAP_TAIL = 12_000


class Transcript:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._encoded: list[bytes] = []
        self._unsent: list[dict[str, Any]] = []
        self._read = 0
        self._measured_tokens = 0
        self._unmeasured = 0
        self.fingerprint = ""
        self.invocation = "first"
        self.current: list[Entry] = []
        """The entries of this invocation, which the latest note began."""

    @property
    def entries(self) -> list[Entry]:
        return self.conversation.entries

    def catch_up(self) -> None:
        for entry in self.entries[self._read :]:
            self._read += 1
            self._take(entry, self._read)

    def messages(self) -> list[bytes]:
        # The API wants the results of tool calls before any other text.
        blocks = sorted(self._unsent, key=lambda block: block["type"] != "tool_result")
        return [*self._encoded, encode({"role": "user", "content": blocks})]

    @property
    def is_fresh(self) -> bool:
        """Starting again would not make the copy any shorter."""
        return not self._encoded

    @property
    def tokens(self) -> int:
        """The provider's count up to the last reply, and a high guess for what came after."""
        return self._measured_tokens + self._unmeasured // 3

    def unanswered(self) -> list[tuple[dict[str, Any], bool]]:
        """The last reply's calls that have no result, each with whether it had begun."""
        seen = set()
        for entry in reversed(self.entries):
            if entry["kind"] == "reply":
                calls = [call for call in tool_calls(entry) if ("result", call["id"]) not in seen]
                return [(call, ("began", call["id"]) in seen) for call in calls]
            seen.add((entry["kind"], entry.get("id")))
        return []

    def turn_results(self) -> list[Entry]:
        results = []
        for entry in reversed(self.entries):
            if entry["kind"] == "reply":
                break
            results += [entry] if entry["kind"] == "result" else []
        return results

    def _take(self, entry: Entry, number: int) -> None:
        if entry["kind"] == "note":
            self.invocation, self.current = entry["id"], []
        self.current.append(entry)
        if entry["kind"] == "opening":
            self._encoded, self._unsent, self._measured_tokens, self._unmeasured = [], [], 0, 0
            self.fingerprint = entry["fingerprint"]
        match entry["kind"]:
            case "opening" | "note" | "prod":
                self._unsent.append({"type": "text", "text": entry["text"]})
                self._unmeasured += len(encode(entry["text"]))
            case "result":
                text = entry["text"] or "(no output)"
                if len(text) > LONGEST_RESULT:
                    text = f"{clip(text, PAGE)}\n[retrieve_context has all of it, as message {number}]"
                block = {"type": "tool_result", "tool_use_id": entry["id"], "content": text}
                self._unsent.append(block | ({"is_error": True} if entry["error"] else {}))
                self._unmeasured += len(encode(text))
            case "reply":
                self._encoded += [
                    self.messages()[-1],
                    encode({"role": "assistant", "content": entry["content"]}),
                ]
                self._unsent, self._measured_tokens, self._unmeasured = [], sum(entry["usage"].values()), 0

    def recap(self, *, quote_results: bool) -> str:
        """What follows the brief when the copy starts afresh."""
        numbered = [(number, entry) for number, entry in enumerate(self.entries, 1) if text_of(entry)]
        answered = max((number for number, entry in numbered if "accepted" in entry), default=0)
        open_notes = [
            entry["text"] for number, entry in numbered if entry["kind"] == "note" and number > answered
        ]
        told = [(number, entry) for number, entry in numbered if entry["kind"] != "opening"]
        notes = [pair for pair in told[:-RECAP_LINES] if pair[1]["kind"] == "note"][-RECAP_LINES:]
        index = [
            f"{number} {entry['kind']}: {_gist(entry) if quote_results or entry['kind'] != 'result' else '…'}"
            for number, entry in [*notes, *told[-RECAP_LINES:]]
        ]
        latest = (
            "\n\n".join(entry["text"] for entry in reversed(self.turn_results())) if quote_results else ""
        )
        parts = [
            "You are partway through this work: the conversation was restarted to keep it short. Nothing "
            "that you did is undone. retrieve_context returns any earlier message by number. The latest:",
            "\n".join(index),
            f"The results of your last calls:\n{clip(latest, RECAP_TAIL)}" if latest else "",
            "\n\n".join(["Still to be dealt with:", *open_notes]) if open_notes else "",
        ]
        return "\n\n".join(filter(None, parts))


def tool_calls(reply: Entry) -> list[dict[str, Any]]:
    return [block for block in reply["content"] if block["type"] == "tool_use"]


def text_of(entry: Entry) -> str:
    if "content" not in entry:
        return str(entry.get("text", ""))
    said = [block["text"] for block in entry["content"] if block["type"] == "text"]
    calls = [f"{call['name']} {json.dumps(call['input'], ensure_ascii=False)}" for call in tool_calls(entry)]
    return "\n".join([*said, *calls])


def _gist(entry: Entry) -> str:
    return " ".join(text_of(entry)[:400].split())[:120]
