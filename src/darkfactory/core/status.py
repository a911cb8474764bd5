"""A run in a few words: the shape that `status --json` prints."""

from typing import Literal

from darkfactory.core.actions import Agenda, Stage
from darkfactory.core.contract import Contract
from darkfactory.core.facts import Topic
from darkfactory.core.snapshot import Snapshot, TaskState
from darkfactory.core.verdicts import attempts_spent, merge_gate

State = Literal["queued", "running", "waiting", "merged", "rejected", "cancelled"]
WaitingFor = Literal["answers", "spec_approval", "authority", "escalation", "quota", "merge"]

_WAITING_FOR: dict[Topic, WaitingFor] = {
    "questions": "answers",
    "spec": "spec_approval",
    "setup": "authority",
    "protected": "authority",
    "merge": "merge",
    "landing": "merge",
}
_UPKEEP = ("docs", "update")


class TaskStatus(Contract):
    key: str
    state: str
    attempts: int


class Status(Contract):
    id: str
    title: str
    stage: Stage
    state: State
    waiting_for: WaitingFor | None
    tasks: tuple[TaskStatus, ...]
    upkeep: tuple[TaskStatus, ...]
    """The tasks that build nothing: the documentation, and taking in a base that has moved."""


def status(run: Snapshot, agenda: Agenda) -> Status:
    waiting_for: WaitingFor | None = None
    if run.asking:
        waiting_for = _WAITING_FOR.get(run.asking.topic, "escalation")
    elif agenda.out_of_quota:
        waiting_for = "quota"
    moving: State = "running" if run.progress else "queued"
    return Status(
        id=run.id,
        title=run.heading,
        stage=agenda.stage,
        state=run.outcome or ("waiting" if waiting_for else moving),
        waiting_for=waiting_for,
        tasks=tuple(_task(task) for task in run.tasks if task.kind not in _UPKEEP),
        upkeep=tuple(_task(task) for task in run.tasks if task.kind in _UPKEEP),
    )


def _task(task: TaskState) -> TaskStatus:
    standing = task.last is not None and merge_gate(task.last) != "blocked"
    return TaskStatus(key=task.key, state=task.state, attempts=attempts_spent(task) + standing)
