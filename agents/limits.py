"""The budgets of one invocation. They are counted from stored entries, so a restart resets nothing."""

import json
import re

from darkfactory.agents.transcript import tool_calls
from darkfactory.core.errors import Failure
from darkfactory.core.policy import RoleSettings
from darkfactory.ledger.conversations import Entry

WARN_AFTER_REPEATS = 3
STOP_AFTER_REPEATS = 6

_NOISE = re.compile(r"\d+\.\d+|0x[0-9a-f]+|\d+ ?ms|\d\d:\d\d:\d\d")


class Meter:
    def __init__(self, settings: RoleSettings) -> None:
        self._settings = settings
        self._counted = 0
        self._used = dict.fromkeys(("turns", "input_tokens", "output_tokens", "total_tokens", "seconds"), 0.0)
        self._repairs = 0
        self._last_complaint = ""
        self._calls: dict[str, str] = {}
        self._seen: set[int] = set()
        self.repeats = 0
        """Turns in a row in which every call, and its result, had been seen before."""

    @property
    def seconds_left(self) -> float:
        return self._settings.seconds - self._used["seconds"]

    def check(self, entries: list[Entry]) -> None:
        for entry in entries[self._counted :]:
            self._count(entry)
        self._counted = len(entries)
        for name, used in self._used.items():
            if used >= (limit := getattr(self._settings, name)):
                raise Failure(
                    "budget", f"The agent used its budget of {limit:,.0f} {name.replace('_', ' ')}."
                )
        if self._repairs > self._settings.repairs:
            tries = f"The agent gave no usable result in {self._repairs} tries."
            raise Failure("agent", f"{tries} It was last told:\n{self._last_complaint}")
        if self.repeats >= STOP_AFTER_REPEATS:
            calls = "\n".join(call[:300] for call in self._calls.values())
            raise Failure(
                "agent", f"The agent is repeating itself without progress. Its last calls:\n{calls}"
            )

    def _count(self, entry: Entry) -> None:
        self._used["seconds"] += entry.get("seconds", 0)
        if entry.get("repair"):
            self._repairs += 1
            self._last_complaint = entry["text"]
        if usage := entry.get("usage"):
            total = sum(usage.values())
            self._used["turns"] += 1
            self._used["input_tokens"] += total - usage["output"]
            self._used["output_tokens"] += usage["output"]
            self._used["total_tokens"] += total
        if entry["kind"] == "opening":
            self._seen.clear()
        elif entry["kind"] == "reply":
            self._calls = {
                call["id"]: f"{call['name']} {json.dumps(call['input'])}" for call in tool_calls(entry)
            }
            self.repeats += bool(self._calls)
        elif entry["kind"] == "result":
            outcome = hash((self._calls.get(entry["id"]), _NOISE.sub("", entry["text"])))
            if outcome not in self._seen:
                self._seen.add(outcome)
                self.repeats = 0
