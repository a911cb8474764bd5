"""The budgets of one invocation. They are counted from stored entries, so a restart resets nothing."""

import re

from darkfactory.agents.transcript import describe, tool_calls
from darkfactory.core.errors import Failure
from darkfactory.core.policy import RoleSettings
from darkfactory.core.pricing import Usage
from darkfactory.ledger.conversations import Entry

WARN_AFTER_REPEATS = 3
STOP_AFTER_REPEATS = 6
MOST_FRUITLESS_COPIES = 3

# Durations, times of day, addresses and the ids of stored outputs differ between equal results.
_NOISE = re.compile(r"\b[0-9a-f]{64}\b|\b\d+(?:\.\d+| ?ms)|0x[0-9a-f]+|\d\d:\d\d:\d\d")


class Meter:
    def __init__(self, settings: RoleSettings) -> None:
        self._settings = settings
        self._counted = 0
        self._used = dict.fromkeys(("turns", "input_tokens", "output_tokens", "total_tokens", "seconds"), 0.0)
        self._repairs = 0
        self._last_complaint = ""
        self._calls: dict[str, str] = {}
        self._seen: set[int] = set()
        self._seen_in_copy: set[int] = set()
        self._fruitless_copies = 0
        self.repeats = 0
        """Turns in a row in which every call, and its result, was already in the model's copy."""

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
                    "budget", f"The agent used its budget of {limit:,.15g} {name.replace('_', ' ')}."
                )
        if self._repairs > self._settings.repairs:
            tries = f"The agent gave no usable result in {self._repairs} tries."
            raise Failure("agent", f"{tries} It was last told:\n{self._last_complaint}")
        if self.repeats >= STOP_AFTER_REPEATS:
            calls = "\n".join(call[:300] for call in self._calls.values())
            raise Failure(
                "agent", f"The agent is repeating itself without progress. Its last calls:\n{calls}"
            )
        if self._fruitless_copies > MOST_FRUITLESS_COPIES:
            raise Failure(
                "configuration",
                "The agent's conversation has to be restarted again and again, and it makes no progress in "
                "between. Raise its context_tokens, or tell it what to leave unread.",
            )

    def _count(self, entry: Entry) -> None:
        self._used["seconds"] += entry.get("seconds", 0)
        if entry.get("repair"):
            self._repairs += 1
            self._last_complaint = entry["text"]
        if "usage" in entry:
            usage = Usage(**entry["usage"])
            self._used["turns"] += 1
            self._used["input_tokens"] += usage.all_input
            self._used["output_tokens"] += usage.output
            self._used["total_tokens"] += usage.all_input + usage.output
        match entry["kind"]:
            case "opening":
                # Reading again what a fresh copy lacks is no repetition, but it is no progress either.
                self._seen_in_copy.clear()
                self._fruitless_copies += 1
            case "reply":
                self._calls = {call["id"]: describe(call) for call in tool_calls(entry)}
                self.repeats += bool(self._calls)
            case "result":
                answer = _NOISE.sub("", entry["text"]), entry.get("picture")
                self._observe(hash((self._calls.get(entry["id"]), answer)))

    def _observe(self, outcome: int) -> None:
        if outcome not in self._seen_in_copy:
            self._seen_in_copy.add(outcome)
            self.repeats = 0
        if outcome not in self._seen:
            self._seen.add(outcome)
            self._fruitless_copies = 0
