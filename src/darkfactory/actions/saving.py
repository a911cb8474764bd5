"""Keeping a task's unfinished work, before its workspace is reused or removed."""

import json
import uuid
from pathlib import Path

from darkfactory.actions.checkpoints import attempt_of, catch_up, latest_checkpoint
from darkfactory.actions.home import Home
from darkfactory.adapters.files import write_whole
from darkfactory.adapters.git.checkout import Checkout
from darkfactory.adapters.git.clone import Clone
from darkfactory.core.snapshot import Snapshot, TaskState

CODER_WORKSPACE = "coder"


class Occupancy:
    """Which attempt the coder's workspace holds, and which paths its agent has written."""

    def __init__(self, folder: Path, task: TaskState) -> None:
        self._path = folder / "attempt.json"
        self._attempt = list(attempt_of(task))
        record = json.loads(self._path.read_text()) if self._path.exists() else {}
        self.written = set(record["written"]) if record.get("attempt") == self._attempt else None
        """As it was found. None when it holds some other attempt."""
        self.site: str = record.get("site", "")
        """New each time that the workspace is made."""

    def vacate(self) -> None:
        self._path.unlink(missing_ok=True)
        self.site = uuid.uuid4().hex

    def note(self, written: set[str]) -> None:
        record = {"attempt": self._attempt, "site": self.site, "written": sorted(written)}
        write_whole(self._path, json.dumps(record))


def keep(clone: Clone, run: Snapshot, subject: str, commit: str) -> None:
    """Under a name of its own, so that later work never displaces it."""
    clone.keep(f"{run.id}/{subject}/{commit}", commit)


def save_work(home: Home, run: Snapshot, task: TaskState) -> str:
    """The task's latest state as a commit. It has not passed the gate, so it stays in the factory's clone."""
    catch_up(home, run)
    clone, latest = home.forge(run.source.repo).clone, f"{run.id}-{task.key}"
    if tree := _unfinished(home, run, task):
        commit = task.head
        if tree != clone.tree_id(task.head):
            commit = clone.commit(tree, [task.head], f"Unfinished: {task.task.title}")
            keep(clone, run, task.key, commit)
        clone.keep(latest, commit)
    saved = clone.find(f"refs/kept/{latest}")
    return saved if saved and clone.contains(saved, task.head) else task.head


def _unfinished(home: Home, run: Snapshot, task: TaskState) -> str | None:
    """The tree that the agent has made of the current attempt, if it has begun."""
    clone, folder = home.forge(run.source.repo).clone, home.work(run.id) / CODER_WORKSPACE
    here, saved = Occupancy(folder, task), latest_checkpoint(home, run, task)
    if saved and (here.written is None or saved.site != here.site):
        return clone.tree_id(saved.commit)
    return None if here.written is None else Checkout(clone, folder).snapshot()
