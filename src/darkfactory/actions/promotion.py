"""Putting a commit on an environment's branch, at the cost of nobody's work."""

import time

from darkfactory.actions.context import Context
from darkfactory.adapters.forge.outcomes import Moved
from darkfactory.adapters.gitlab.deployments import Deployments
from darkfactory.core.errors import Failure
from darkfactory.ledger.promotions import note_promotion, promotions
from darkfactory.ledger.tables import PromotionRow


def promote(
    context: Context, deployments: Deployments, branch: str, commit: str, *, per_run: bool
) -> PromotionRow:
    """Does nothing if the commit is there already. Returns the record of how it got there."""
    run, forge = context.run, context.gitlab
    tip, place = forge.head(branch), {"repo": run.source.repo, "branch": branch}
    known = {row.sha: row for row in promotions(context.lease.database, **place)}
    _refuse_working_branch(context, branch)
    if tip == commit:
        return known.get(commit) or PromotionRow(**place, sha=commit, at=0, history="{}")
    if tip and tip not in known and not _is_kept_elsewhere(context, tip, commit):
        base = run.source.branch
        problem = f"{branch} is at {tip[:12]}, with work that is neither the factory's nor in {base}."
        fix = f"Merge that work or keep it on another branch, then delete {branch} or reset it to {base}."
        raise Failure("configuration", f"{problem} Promoting would overwrite it. {fix}")
    history = deployments.history(commit).model_dump_json()
    row = PromotionRow(**place, sha=commit, at=time.time(), owner=run.id if per_run else "", history=history)
    context.confirm()
    note_promotion(context.lease, row)
    context.show(f"Promoting {commit[:12]} to {branch}")
    try:
        forge.publish(branch, commit, tip)
    except Moved as moved:
        raise pushed_over(branch, moved.commit) from None
    except Failure as failure:
        if failure.cause == "transient":
            raise
        fix = f"The bot must be allowed to push to {branch}, and to force-push."
        raise Failure(failure.cause, f"{commit[:12]} cannot be promoted. {fix}\n{failure}") from None
    return row


def pushed_over(branch: str, tip: str | None) -> Failure:
    what = f"moved {branch} to {tip[:12]}" if tip else f"deleted {branch}"
    return Failure("transient", f"Someone {what} while it was being deployed.")


def _refuse_working_branch(context: Context, branch: str) -> None:
    """A promotion is a forced push of code that no person has approved."""
    run = context.run
    if branch in (run.source.branch, run.ref(), *run.published, context.gitlab.resolve(None).branch):
        problem = f"The environment's branch is {branch}, which holds work and must not be overwritten."
        raise Failure("configuration", f"{problem} Give it a branch of its own, such as uat.")


def _is_kept_elsewhere(context: Context, tip: str, commit: str) -> bool:
    contains = context.clone.contains
    return contains(commit, tip) or contains(context.gitlab.fetch(context.run.source.branch), tip)
