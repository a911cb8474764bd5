"""The merge gate: whether a task's head may merge, and what stands against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from darkfactory.core.checks import Fault
from darkfactory.core.policy import REVIEWERS, Reviewer
from darkfactory.core.snapshot import Attempt, Snapshot, TaskState


@dataclass(frozen=True)
class Objection:
    id: str
    text: str
    waivable: bool = True
    for_person: bool = False

    @property
    def headline(self) -> str:
        return self.text.partition("\n")[0]


def _standing(attempt: Attempt, source: str, faults: Sequence[Fault]) -> list[Objection]:
    found = [Objection(f"{source}-{n}", f.text, f.waivable, f.for_person) for n, f in enumerate(faults, 1)]
    return [objection for objection in found if objection.id not in attempt.waivers]


def gate_objections(attempt: Attempt) -> list[Objection]:
    return _standing(attempt, "gate", attempt.gate.faults if attempt.gate else ())


def objections(attempt: Attempt) -> list[Objection]:
    findings = [
        Objection(f"{role.removesuffix('_reviewer')}-{number}", str(finding))
        for role in REVIEWERS
        if role in attempt.reviews
        for number, finding in enumerate(attempt.reviews[role].serious, 1)
    ]
    return [
        *gate_objections(attempt),
        *(finding for finding in findings if finding.id not in attempt.waivers),
        *_standing(attempt, "ci", attempt.pipeline.faults if attempt.pipeline else ()),
    ]


def missing_reviews(attempt: Attempt) -> list[Reviewer]:
    # A clean merge of the base holds no line that a reviewer or the base's own authors have not seen.
    return [] if attempt.author == "merge" else [role for role in REVIEWERS if role not in attempt.reviews]


def merge_gate(attempt: Attempt) -> Literal["hold", "blocked", "approve"]:
    if attempt.gate is None:
        return "hold"
    if missing_reviews(attempt) and not gate_objections(attempt):
        return "hold"
    if objections(attempt):
        return "blocked"
    return "hold" if awaits_pipeline(attempt) else "approve"


def awaits_pipeline(attempt: Attempt) -> bool:
    return attempt.needs_pipeline and attempt.pipeline is None


def needs_person(attempt: Attempt) -> bool:
    """It is blocked, and by nothing that the agent could mend."""
    return merge_gate(attempt) == "blocked" and all(each.for_person for each in objections(attempt))


def attempts_spent(task: TaskState) -> int:
    blocked = [attempt for attempt in task.attempts if merge_gate(attempt) == "blocked"]
    return sum(attempt.author == "agent" and not needs_person(attempt) for attempt in blocked)


def attempts_allowed(run: Snapshot, task: TaskState) -> int:
    each = run.policy.conflict_attempts if task.kind == "update" else run.policy.attempts
    return each * (1 + task.extensions)


def unauthorised(run: Snapshot, attempt: Attempt) -> list[str]:
    protected = attempt.gate.protected if attempt.gate else {}
    return [path for path, blob in protected.items() if (path, blob) not in run.authorised]
