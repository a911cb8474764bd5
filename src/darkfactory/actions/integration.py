"""Everything that changes git or the forge. Each handler looks before it acts, so it can be repeated."""

from darkfactory.actions.coding import commit_for
from darkfactory.actions.context import Context
from darkfactory.actions.intake import repository_config
from darkfactory.actions.saving import save_work
from darkfactory.adapters.forge.outcomes import BaseMoved, Blocked, Moved
from darkfactory.core.actions import Adopt, Integrate, Land, ObserveBase, Publish, Shelve
from darkfactory.core.errors import Failure
from darkfactory.core.facts import Adopted, BaseObserved, Landing, Published, Shelved
from darkfactory.core.snapshot import TaskState


def publish(context: Context, action: Publish) -> Published | Adopted:
    task = context.run.task(action.task)
    return _push(context, task, context.run.ref(task))


def integrate(context: Context, action: Integrate) -> Published | Adopted:
    run, task = context.run, context.run.task(action.task)
    # Pushing the task's own ref again notices a commit that someone added during the reviews.
    if isinstance(own := _push(context, task, run.ref(task)), Adopted):
        return own
    merged = _push(context, task, run.ref())
    if isinstance(merged, Published):
        context.forge.withdraw(run.ref(task), task.head)
    return merged


def _push(context: Context, task: TaskState, ref: str) -> Published | Adopted:
    run, clone = context.run, context.clone
    expected = run.published.get(ref)
    try:
        context.forge.publish(ref, task.head, expected)
    except Moved as moved:
        ours = task.head
        if expected and not clone.contains(ours, expected) and clone.contains(moved.commit, expected):
            # They built on an attempt that has been replaced since, so that attempt is the common ground.
            ours = clone.commit(clone.tree_id(ours), [expected], "The latest attempt")
        merge = clone.merge(ours, moved.commit, "Merge")
        message = f"{task.task.title}\n\nTakes in {moved.commit}, which was pushed to its branch."
        head = commit_for(context, (*task.parents, moved.commit), clone.tree_id(merge.commit), message)
        clone.keep(f"{run.id}/{task.key}/{head}", head)
        return Adopted(task=task.key, commit=moved.commit, head=head, conflicts=merge.conflicts, ref=ref)
    location = context.forge.published_ref(ref)
    return Published(task=task.key, ref=ref, head=task.head, location=location, integrated=ref == run.ref())


def adopt(context: Context, action: Adopt) -> Adopted:
    clone, task = context.clone, context.run.task(action.task)
    save_work(context.home, context.run, task)
    head = commit = context.forge.fetch_commit(action.revision)
    conflicts: tuple[str, ...] = ()
    for parent in task.parents:
        merge = clone.merge(head, parent, f"{task.task.title}\n\nContinues from {commit}.")
        head, conflicts = merge.commit, (*conflicts, *merge.conflicts)
    clone.keep(f"{context.run.id}/{task.key}/{head}", head)
    return Adopted(task=task.key, commit=commit, head=head, conflicts=conflicts)


def shelve(context: Context, action: Shelve) -> Shelved:
    run, task = context.run, context.run.task(action.task)
    save_work(context.home, run, task)
    if published := run.published.get(run.ref(task)):
        context.forge.withdraw(run.ref(task), published)
    return Shelved(task=task.key)


def observe_base(context: Context, _: ObserveBase) -> BaseObserved:
    run, forge, clone = context.run, context.forge, context.clone
    commit = forge.fetch(run.source.branch)
    if problem := forge.unsupported(commit):
        raise Failure("configuration", problem)
    config = None if run.frozen or run.requested.config else repository_config(forge, commit)
    if not run.tasks:
        return BaseObserved(commit=commit, merged=None if commit == run.head else commit, config=config)
    if not clone.contains(commit, run.source.commit):
        raise Failure(
            "configuration",
            f"{run.source.branch} was rewritten: it no longer contains {run.source.commit[:12]}, on which "
            "this run was built. Merging would bring back what was removed. Restore the branch, or start a "
            "new run.",
        )
    if clone.contains(run.head, commit):
        return BaseObserved(commit=commit, config=config)
    merge = clone.merge(run.head, commit, f"Merge {run.source.branch}\n\nDark-Factory-Run: {run.id}")
    clone.keep(f"{run.id}/base/{merge.commit}", merge.commit)
    return BaseObserved(commit=commit, merged=merge.commit, conflicts=merge.conflicts, config=config)


def land(context: Context, action: Land) -> Landing:
    outcome = context.forge.land(context.run.source.branch, action.head, action.base)
    if isinstance(outcome, Blocked):
        return Landing(outcome="blocked", detail=outcome.reason)
    if isinstance(outcome, BaseMoved):
        return Landing(outcome="base_moved", detail=outcome.commit)
    verified = context.clone.tree_id(outcome.commit) == context.clone.tree_id(action.head)
    return Landing(outcome="landed", detail=outcome.commit, verified=verified)
