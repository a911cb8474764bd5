"""The reconciler's slow looks: at what people have let wait, at the forge's refs, and at this machine."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from darkfactory.actions.checkpoints import catch_up
from darkfactory.actions.home import Home
from darkfactory.actions.housekeeping import UNUSED_DAYS
from darkfactory.actions.saving import CODER_WORKSPACE
from darkfactory.adapters.git.checkout import Checkout
from darkfactory.adapters.git.clone import Clone
from darkfactory.adapters.git.tree import remove
from darkfactory.adapters.scratch import clear_abandoned
from darkfactory.core.errors import Failure
from darkfactory.core.facts import Failed, Restored, Started
from darkfactory.core.reducer import next_actions
from darkfactory.ledger.leases import is_held
from darkfactory.ledger.tables import RunRow

OVERDUE_HOURS = 24


def overdue(home: Home, row: RunRow, now: float) -> Iterator[str]:
    run = home.ledger.snapshot(row.id)
    if run.asking:
        since = next(event.at for event in run.events if event.fact == run.asking)
        what = f"a decision: {run.asking.title}. `darkfactory status {run.id}` shows it"
    elif next_actions(run, now).out_of_quota:
        since, what = _last_progress(home, row), "model credit"
    elif not run.outcome and not is_held(row):
        since, what = _last_progress(home, row), "a worker or a place in the queue"
    else:
        return
    if (hours := int(now - since) // 3600) >= OVERDUE_HOURS:
        waited = f"{hours // 24} days" if hours >= 48 else f"{hours} hours"
        yield f"{run.heading} has waited {waited} for {what}."


def _last_progress(home: Home, row: RunRow) -> float:
    events = home.ledger.events(row.id)
    return next(event.at for event in reversed(events) if not isinstance(event.fact, Started | Failed))


def restore_refs(home: Home, row: RunRow, listed: dict[str, set[str]]) -> Iterator[str]:
    """A run at work does this itself. One that waits would show a person a ref that is gone.

    Many runs share a repository, so its refs are asked for once, and noted in `listed`.
    """
    run = home.ledger.snapshot(row.id)
    # Deleting the branch of an open merge request closes it, which the rounds take as a person's word.
    if not run.asking or is_held(row) or run.final_request:
        return
    forge = home.forge(run.source.repo)
    if run.source.repo not in listed:
        listed[run.source.repo] = forge.refs()
    there = listed[run.source.repo]
    for ref in [run.ref(), *([run.ref(run.active)] if run.active else [])]:
        head = run.published.get(ref)
        if head and forge.published_ref(ref) not in there and forge.head(ref) is None:
            catch_up(home, run)
            forge.publish(ref, head, None)
            home.ledger.append(run.id, Restored(ref=ref, head=head))
            yield f"{forge.published_ref(ref)} had been deleted, and was made again."
    if run.source.branch not in there:
        forge.fetch(run.source.branch)  # fails if it is gone, which only a person can mend


def clear_orphans(home: Home) -> Iterator[str]:
    processes, folders = clear_abandoned()
    if folders:
        yield f"Left by processes that died: {folders} temporary folders and {processes} processes."
    cutoff = time.time() - UNUSED_DAYS * 86_400
    for folder in sorted(home.work("").glob("*")):
        # It may belong to another ledger, to which the operator is about to switch back.
        if folder.stat().st_mtime < cutoff and not home.ledger.exists(folder.name):
            yield _clear_workspace(folder)


def _clear_workspace(folder: Path) -> str:
    unknown, coder, saved = f"{folder} belongs to no run in the ledger", folder / CODER_WORKSPACE, ""
    try:
        if (coder / "tree").exists():
            saved = _save(coder, f"orphan-{folder.name}")
        remove(folder)
    except (Failure, OSError) as error:
        return f"{unknown}. It stays, since its work could not be saved: {error}"
    return f"{unknown}, and was removed.{saved}"


def _save(workspace: Path, name: str) -> str:
    objects = Path(os.fsdecode((workspace / "git/objects/info/alternates").read_bytes()).removesuffix("\n"))
    clone = Clone(objects.resolve(strict=True).parent)
    head = (workspace / "git/HEAD").read_text().strip()
    clone.keep(name, clone.commit(Checkout(clone, workspace).snapshot(), [head], "Unfinished work"))
    return f" Its work is refs/kept/{name} in {clone.path}."
