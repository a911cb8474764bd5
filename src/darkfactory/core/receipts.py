"""Receipts: one for each fact, chained. Checking one needs only stored text, never today's reducer."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from darkfactory.core.facts import Fact
from darkfactory.core.snapshot import Snapshot

FORMAT = 1

_EVIDENCE = frozenset({
    "asking", "broken", "by", "cause", "check", "checks", "choice", "commit", "digest", "exit_code",
    "faults", "final_request", "findings", "for_person", "head", "id", "iid", "integrated", "key", "kind",
    "merged", "outcome", "passed", "plan", "played", "product", "ref", "request", "review", "role",
    "scenario", "severity", "sources", "stored", "subject", "task", "tasks", "tests_run", "topic", "verb",
    "verdict", "verified", "via", "waivable", "waived",
})  # fmt: skip
"""The fields that a receipt repeats. Any other is left out, so a new field leaks nothing."""
_LONGEST_NAME = 200


class Stored(NamedTuple):
    """A fact, as the ledger holds it."""

    number: int
    at: float
    epoch: int | None
    slot: str
    kind: str
    body: str


class Sealed(NamedTuple):
    number: int
    body: str
    digest: str


def seal(stored: Stored, fact: Fact, after: Snapshot, previous: Sealed | None) -> Sealed:
    state = _state(after)
    body = _canonical(
        {
            "format": FORMAT,
            **_about(after.id, stored),
            "evidence": _redacted(fact),
            "state": state,
            "before": _state_digest(previous),
            "after": _sha256(_canonical(state)),
            "previous": previous.digest if previous else None,
        }
    )
    return Sealed(stored.number, body, _sha256(body))


def broken_links(
    run_id: str, facts: Sequence[Stored], receipts: Sequence[Sealed]
) -> Iterator[tuple[int, str]]:
    """Each fault of the chain, with the number of its fact."""
    stored, sealed = {each.number: each for each in facts}, {each.number: each for each in receipts}
    numbers = sorted(stored.keys() | sealed.keys())
    if not numbers:
        yield 1, "The run has no record."
    for last, number in zip([0, *numbers], numbers, strict=False):
        if number > last + 1:
            yield last + 1, f"Facts and receipts are missing from here to {number - 1}."
        if number not in sealed:
            yield number, "The fact has no receipt."
        elif number not in stored:
            yield number, "The receipt's fact is missing."
        else:
            faults = _faults(run_id, stored[number], sealed[number], sealed.get(number - 1))
            yield from ((number, fault) for fault in faults)


def _faults(run_id: str, stored: Stored, receipt: Sealed, previous: Sealed | None) -> Iterator[str]:
    said = _parsed(receipt)
    if _sha256(receipt.body) != receipt.digest or said.get("after") != _sha256(_canonical(said.get("state"))):
        yield "The receipt was changed."
    if differing := [name for name, value in _about(run_id, stored).items() if said.get(name) != value]:
        yield f"The fact differs from its receipt in: {', '.join(differing)}."
    link = (previous.digest if previous else None, _state_digest(previous))
    if (previous or stored.number == 1) and (said.get("previous"), said.get("before")) != link:
        yield "The receipt does not follow the one before it."


def _about(run_id: str, stored: Stored) -> dict[str, Any]:
    return {"run": run_id, **stored._asdict(), "body": _sha256(stored.body)}


def _state(run: Snapshot) -> dict[str, Any]:
    """Kept in the receipt, so a later release may say more or less here and old digests still hold."""
    landed = run.landing if run.landing and run.landing.outcome == "landed" else None
    return {
        "outcome": run.outcome,
        "asking": run.asking.id if run.asking else None,
        "spec": run.spec_digest if run.frozen else None,
        "base": run.source.commit,
        "head": run.head,
        "landed": landed.detail if landed else None,
        "tasks": [[task.key, task.state, task.head] for task in run.tasks],
    }


def _redacted(value: object) -> object:
    """Names, commits, verdicts and counts. Prose, code and output stay in the ledger."""
    if isinstance(value, BaseModel):
        prose = {"request"} if isinstance(getattr(value, "request", None), str) else set()
        return {name: _redacted(inner) for name, inner in value if name in _EVIDENCE and name not in prose}
    if isinstance(value, Mapping):
        return {name: _redacted(inner) for name, inner in value.items()}
    if isinstance(value, tuple):
        return [_redacted(inner) for inner in value]
    return value[:_LONGEST_NAME] if isinstance(value, str) else value


def _state_digest(receipt: Sealed | None) -> object:
    return _parsed(receipt).get("after") if receipt else None


def _parsed(receipt: Sealed) -> dict[str, Any]:
    try:
        said = json.loads(receipt.body)
    except ValueError:
        return {}
    return said if isinstance(said, dict) else {}


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
