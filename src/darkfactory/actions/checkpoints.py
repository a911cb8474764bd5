"""What lets any machine continue a run. Without a storage, none of it does anything.

Commits go to the storage before the ledger names them. So does the agent's workspace, which is
named in the result of the tool call that changed it: under the lease, and in step with the conversation.
"""

from darkfactory.actions.home import Home
from darkfactory.adapters.git.bundles import Bundles
from darkfactory.core import facts
from darkfactory.core.contract import Contract
from darkfactory.core.snapshot import Snapshot, TaskState

ENTRY_FIELD = "checkpoint"


class Checkpoint(Contract):
    attempt: tuple[str, int, str]
    site: str
    """Names the workspace that it was taken from, which is the only one that may be current."""
    commit: str
    written: tuple[str, ...]


def attempt_of(task: TaskState) -> tuple[str, int, str]:
    return task.key, len(task.attempts), task.head


def bundles_of(home: Home, run: Snapshot) -> Bundles:
    assert home.storage
    forge = home.forge(run.source.repo)
    return Bundles(home.storage, f"checkpoints/{run.id}", forge.clone, forge.source)


def catch_up(home: Home, run: Snapshot) -> None:
    """Give this machine's clone every commit that the run's facts name."""
    if home.storage and run.draft:
        named = _named(run) if run.tasks else []
        bundles_of(home, run).fetch(*dict.fromkeys([run.source.commit, *named]))


def share(home: Home, run: Snapshot, fact: facts.Fact) -> None:
    base = fact.commit if isinstance(fact, facts.BaseObserved) else run.source.commit
    for commit in _commits_in(fact) if home.storage else ():
        bundles_of(home, run).put(commit, base)


def _named(run: Snapshot) -> list[str]:
    return [commit for event in run.events for commit in _commits_in(event.fact)]


def _commits_in(fact: facts.Fact) -> list[str]:
    """Those that only one clone may have, or that the forge may lose with a branch."""
    match fact:
        case facts.Coded(head=str(head)) | facts.Published(head=head):
            return [head]
        case facts.Adopted() | facts.Intruded():
            return [fact.commit, fact.head]
        case facts.BaseObserved(merged=str(merged)) if merged != fact.commit:
            return [merged]
    return []


def latest_checkpoint(home: Home, run: Snapshot, task: TaskState) -> Checkpoint | None:
    """Of the task's current attempt. Its commit is in this machine's clone."""
    if not (found := _checkpoints(home, run, task) if home.storage else []):
        return None
    bundles_of(home, run).fetch(found[-1].commit)
    return found[-1]


def drop_superseded(home: Home, run: Snapshot) -> None:
    """Once a run has ended. The commits of its record and its unfinished work stay, to be read."""
    if home.storage and run.draft:
        unfinished = [each.commit for task in run.tasks for each in _checkpoints(home, run, task)]
        bundles_of(home, run).keep_only([*_named(run), *unfinished])


def _checkpoints(home: Home, run: Snapshot, task: TaskState) -> list[Checkpoint]:
    """Of the task's current attempt. Each builds on the one before."""
    from darkfactory.ledger.conversations import read_conversation  # slow to import, and help needs none

    role = "documenter" if task.kind == "docs" else "coder"
    entries = read_conversation(home.ledger.database, run.id, f"{role}/{task.key}")
    stored = (Checkpoint.model_validate(entry[ENTRY_FIELD]) for entry in entries if ENTRY_FIELD in entry)
    return [each for each in stored if each.attempt == attempt_of(task)]
