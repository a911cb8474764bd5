"""Everything that changes git or the forge. Each handler looks before it acts, so it can be repeated."""

from darkfactory.actions.context import Context
from darkfactory.actions.saving import keep, save_work
from darkfactory.actions.sources import repository_config
from darkfactory.actions.submitting import commit_for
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
    run = context.run
    # A push that a crash kept from being recorded leaves one of these on the ref.
    our_own = {attempt.head for each in run.tasks for attempt in each.attempts if attempt.author != "person"}
    expected = run.published.get(ref)
    while True:
        try:
            context.forge.publish(ref, task.head, expected)
            break
        except Moved as moved:
            if moved.commit not in our_own and not context.clone.contains(task.head, moved.commit):
                return _take_in(context, task, ref, moved.commit)
            expected = moved.commit
    location = context.forge.published_ref(ref)
    return Published(task=task.key, ref=ref, head=task.head, location=location, integrated=ref == run.ref())


def _take_in(context: Context, task: TaskState, ref: str, theirs: str) -> Adopted:
    """Someone else's commit is never overwritten. It joins the task, which is then judged again."""
    clone, ours = context.clone, task.head
    built_on = [attempt.head for attempt in task.attempts if clone.contains(theirs, attempt.head)]
    if built_on and not clone.contains(ours, built_on[-1]):
        # They built on an attempt that has been replaced since, so that attempt is the common ground.
        ours = commit_for(context, (built_on[-1], *task.parents), clone.tree_id(ours), "The latest attempt")
    merge = clone.merge(ours, theirs, "Merge")
    message = f"{task.task.title}\n\nTakes in {theirs}, which was pushed to its branch."
    head = commit_for(context, (*task.parents, theirs), clone.tree_id(merge.commit), message)
    keep(clone, context.run, task.key, head)
    return Adopted(task=task.key, commit=theirs, head=head, conflicts=merge.conflicts, ref=ref)


def adopt(context: Context, action: Adopt) -> Adopted:
    clone, task = context.clone, context.run.task(action.task)
    save_work(context.home, context.run, task)
    head = commit = context.forge.fetch_commit(action.revision)
    conflicts: tuple[str, ...] = ()
    for parent in (parent for parent in task.parents if parent != task.given):
        merge = clone.merge(head, parent, f"{task.task.title}\n\nContinues from {commit}.")
        head, conflicts = merge.commit, (*conflicts, *merge.conflicts)
    keep(clone, context.run, task.key, head)
    return Adopted(task=task.key, commit=commit, head=head, conflicts=conflicts)


def shelve(context: Context, action: Shelve) -> Shelved:
    run, task = context.run, context.run.task(action.task)
    save_work(context.home, run, task)
    if (published := run.published.get(run.ref(task))) and not task.pushed_to:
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
    keep(clone, run, "base", merge.commit)
    return BaseObserved(commit=commit, merged=merge.commit, conflicts=merge.conflicts, config=config)


def land(context: Context, action: Land) -> Landing:
    outcome = context.forge.land(context.run.source.branch, action.head, action.base)
    if isinstance(outcome, Blocked):
        return Landing(outcome="blocked", detail=outcome.reason)
    if isinstance(outcome, BaseMoved):
        return Landing(outcome="base_moved", detail=outcome.commit)
    verified = context.clone.tree_id(outcome.commit) == context.clone.tree_id(action.head)
    return Landing(outcome="landed", detail=outcome.commit, verified=verified)
