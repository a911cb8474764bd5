"""Looking after runs that have no driver. Nothing here decides anything for a person."""

import time
from contextlib import suppress

from darkfactory.actions.checkpoints import catch_up, drop_superseded
from darkfactory.actions.exporting import awaits_export
from darkfactory.actions.home import Home
from darkfactory.actions.installing import discard
from darkfactory.actions.listening import merged_in_gitlab
from darkfactory.actions.people import decide
from darkfactory.actions.posting import sign_off
from darkfactory.actions.saving import save_work
from darkfactory.adapters.git.tree import remove
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.facts import Decided, Landing, Tidied
from darkfactory.core.snapshot import Snapshot
from darkfactory.ledger.promotions import promotions

UNUSED_DAYS = 14
REFUSED_PUSH_SECONDS = 600
SIGN_OFF_DAYS = 7


def tidy(home: Home, run: Snapshot) -> None:
    """After a run has ended. Unmerged work is saved first, and its published refs stay."""
    if awaits_export(home, run.id):
        return
    for task in run.tasks:
        if task.base and task.state != "merged" and home.work(run.id).exists():
            save_work(home, run, task)
    remove(home.work(run.id))
    tidied = Tidied(outcome="done")
    try:
        if landing := _late_landing(home, run):
            home.ledger.append(run.id, landing)
            run = home.ledger.snapshot(run.id)
        _withdraw_merged(home, run)
        _end_review_apps(home, run)
        sign_off(home, run)
        drop_superseded(home, run)
    except Failure:
        # The token may be revoked, or the project gone, for good.
        if time.time() < run.events[-1].at + SIGN_OFF_DAYS * 86_400:
            raise
        tidied = Tidied(outcome="given_up")
    if not isinstance(run.events[-1].fact, Tidied):
        home.ledger.append(run.id, tidied)
    home.ledger.change(run.id, tidied=True)
    home.ledger.forget(run.id)


def _late_landing(home: Home, run: Snapshot) -> Landing | None:
    """A person may have ended the run before its merge was known. The base branch has the truth."""
    if run.outcome == "merged" or not (run.merge_approved or run.final_request):
        return None
    catch_up(home, run)
    if run.final_request:
        return merged_in_gitlab(home, run, run.final_request.iid)
    forge = home.forge(run.source.repo)
    landed = forge.clone.contains(forge.fetch(run.source.branch), run.head)
    return Landing(outcome="landed", detail=run.head) if landed else None


def _withdraw_merged(home: Home, run: Snapshot) -> None:
    if run.outcome != "merged":
        return
    # A superseded task's ref may be the only one that holds a person's commit.
    spared = {run.ref(task) for task in run.tasks if task.pushed_to and task.state != "merged"}
    if run.source.on_gitlab and run.landing and not run.landing.verified:
        spared.add(run.ref())  # it may hold work that did not land
    for ref in run.published.keys() - spared:
        home.forge(run.source.repo).withdraw(ref, run.published[ref])


def _end_review_apps(home: Home, run: Snapshot) -> None:
    """GitLab stops a review app when its branch is deleted."""
    for promoted in promotions(home.ledger.database, owner=run.id):
        home.forge(promoted.repo).withdraw(promoted.branch, promoted.sha)


def notice_clear_way(home: Home, run: Snapshot) -> None:
    """An approved change that something was in the way of lands once it is gone."""
    if run.asking is None or run.asking.topic != "landing" or run.source.on_gitlab:
        return
    # A server's refusal shows only when the push is tried, so repeated tries are spaced out.
    patience = min(2.0 ** min(run.landings - 1, 10) - 1, REFUSED_PUSH_SECONDS)
    if time.time() < run.events[-1].at + patience:
        return
    catch_up(home, run)
    if home.forge(run.source.repo).obstacle(run.source.branch, run.head) is None:
        with suppress(InputError):
            decide(
                home, run.id, Decided(asking=run.asking.id, choice="retry", by="reconcile", via="reconciler")
            )


def clear_workspaces(home: Home) -> None:
    """`tidy` reaches one machine, and a run may have worked on several."""
    here = [folder.name for folder in home.work("").glob("*")]
    wanted = {row.id for row in home.ledger.untidied()} if here else set()
    for run_id in here:
        if run_id not in wanted and home.ledger.exists(run_id):
            remove(home.work(run_id))


def prune(home: Home) -> int:
    """Remove setup results and persisted results that nothing has used lately. Both can be made again."""
    cutoff = time.time() - UNUSED_DAYS * 86_400
    results = [path for path in home.results.glob("*") if path.stat().st_mtime < cutoff]
    for path in results:
        remove(path)
    return len(results) + sum(discard(path, cutoff) for path in home.setups.glob("*") if path.is_dir())
