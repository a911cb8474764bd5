"""The documentation is brought up to date after the last change to the product."""

from darkfactory.core.actions import Action, Record
from darkfactory.core.facts import Opened
from darkfactory.core.results import Task
from darkfactory.core.snapshot import Snapshot

_TASK = Task(
    key="docs",
    title="Update the documentation",
    goal="Make the documentation true of the changed product, and change nothing else.",
    criteria=(),
)


def document(run: Snapshot) -> list[Action]:
    merged = [task.kind for task in run.tasks if task.state == "merged" and task.kind != "update"]
    return [] if merged[-1:] == ["docs"] else [Record(Opened(task=_TASK, kind="docs"))]
