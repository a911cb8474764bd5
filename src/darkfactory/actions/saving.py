"""Keeping a task's unfinished work, before its workspace is reused or removed."""

import json
from pathlib import Path

from darkfactory.actions.settings import Home
from darkfactory.adapters.git.checkout import Checkout
from darkfactory.adapters.git.clone import Clone
from darkfactory.core.snapshot import Snapshot, TaskState

CODER_WORKSPACE = "coder"


class Occupancy:
    """Which attempt the coder's workspace holds, and which paths its agent has written."""

    def __init__(self, folder: Path, task: TaskState) -> None:
        self._path = folder / "attempt.json"
        self._attempt = [task.key, len(task.attempts), task.head]

    def written(self) -> set[str] | None:
        """None when it holds some other attempt."""
        record = json.loads(self._path.read_text()) if self._path.exists() else {}
        return set(record["written"]) if record.get("attempt") == self._attempt else None

    def vacate(self) -> None:
        self._path.unlink(missing_ok=True)

    def note(self, written: set[str]) -> None:
        draft = self._path.with_suffix(".draft")
        draft.write_text(json.dumps({"attempt": self._attempt, "written": sorted(written)}))
        draft.replace(self._path)


def keep(clone: Clone, run: Snapshot, subject: str, commit: str) -> None:
    """Under a name of its own, so that later work never displaces it."""
    clone.keep(f"{run.id}/{subject}/{commit}", commit)


def save_work(home: Home, run: Snapshot, task: TaskState) -> str:
    """The task's latest state as a commit. It has not passed the gate, so it stays in the factory's clone."""
    clone, folder = home.forge(run.source.repo).clone, home.work(run.id) / CODER_WORKSPACE
    latest = f"{run.id}-{task.key}"
    if Occupancy(folder, task).written() is not None:
        tree, commit = Checkout(clone, folder).snapshot(), task.head
        if tree != clone.tree_id(task.head):
            commit = clone.commit(tree, [task.head], f"Unfinished: {task.task.title}")
            keep(clone, run, task.key, commit)
        clone.keep(latest, commit)
    saved = clone.find(f"refs/kept/{latest}")
    return saved if saved and clone.contains(saved, task.head) else task.head
