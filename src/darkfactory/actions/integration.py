"""Everything that changes git or the forge. Each handler looks before it acts, so it can be repeated."""

from darkfactory.actions.context import Context
from darkfactory.actions.merge_requests import (
    integration_head,
    merge_final,
    merge_task,
    request_for,
    standing_of,
    uses_request,
)
from darkfactory.actions.posting import open_task_request
from darkfactory.actions.saving import keep, save_work
from darkfactory.actions.sources import repository_config
from darkfactory.actions.submitting import commit_for
from darkfactory.adapters.forge.outcomes import BaseMoved, Blocked, Moved
from darkfactory.core.actions import Adopt, Integrate, Land, ObserveBase, Publish, Shelve
from darkfactory.core.errors import Failure
from darkfactory.core.facts import Adopted, BaseObserved, Intruded, Landing, Published, Shelved
from darkfactory.core.snapshot import TaskState
from darkfactory.core.sources import MergeRequest


def publish(context: Context, action: Publish) -> Published | Adopted:
    task = context.run.task(action.task)
    if isinstance(pushed := _push(context, task, context.run.ref(task)), Adopted):
        return pushed
    return pushed.model_copy(update={"request": request_for(context, task)})


def integrate(context: Context, action: Integrate) -> Published | Adopted:
    run, task = context.run, context.run.task(action.task)
    request, landed = standing_of(context, task)
    if landed:
        merged = _verified(context, task, landed)
    # Pushing the task's own ref again notices a commit that someone added during the reviews.
    elif isinstance(own := _push(context, task, run.ref(task)), Adopted):
        return own
    elif not uses_request(run, task):
        merged = _push(context, task, run.ref())
    else:
        merged = _merge_in_gitlab(context, task, request)
    if isinstance(merged, Published):
        context.forge.withdraw(run.ref(task), task.head)
    return merged


def _merge_in_gitlab(context: Context, task: TaskState, request: MergeRequest | None) -> Published | Adopted:
    clone, onto = context.clone, integration_head(context)
    if not clone.contains(task.head, onto):
        return take_in(context, task, context.run.ref(), onto)
    if clone.tree_id(onto) == clone.tree_id(task.head):
        return _verified(context, task, onto)
    return _verified(
        context, task, merge_task(context, task, request or open_task_request(context, task), onto)
    )


def _verified(context: Context, task: TaskState, landed: str) -> Published | Adopted:
    """Whatever the merge method, what landed holds exactly the reviewed files, or is judged again."""
    ref = context.run.ref()
    if context.clone.tree_id(landed) != context.clone.tree_id(task.head):
        return take_in(context, task, ref, landed)
    return Published(
        task=task.key, ref=ref, head=landed, location=context.forge.published_ref(ref), integrated=True
    )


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
                return take_in(context, task, ref, moved.commit)
            expected = moved.commit
    location = context.forge.published_ref(ref)
    return Published(task=task.key, ref=ref, head=task.head, location=location, integrated=ref == run.ref())


def take_in(context: Context, task: TaskState, ref: str, theirs: str) -> Adopted:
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
        head, more = _merge(context, head, parent, task.task.title)
        conflicts += more
    keep(clone, context.run, task.key, head)
    return Adopted(task=task.key, commit=commit, head=head, conflicts=conflicts)


def shelve(context: Context, action: Shelve) -> Shelved:
    run, task = context.run, context.run.task(action.task)
    save_work(context.home, run, task)
    if (published := run.published.get(run.ref(task))) and not task.pushed_to:
        context.forge.withdraw(run.ref(task), published)
    return Shelved(task=task.key)


def observe_base(context: Context, _: ObserveBase) -> BaseObserved | Intruded:
    run, forge, clone = context.run, context.forge, context.clone
    if run.frozen and run.integrated and not run.active and (intruded := _intrusion(context)):
        return intruded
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
    merged, conflicts = _merge(context, run.head, commit, f"Merge {run.source.branch}")
    return BaseObserved(commit=commit, merged=merged, conflicts=conflicts, config=config)


def _intrusion(context: Context) -> Intruded | None:
    run, pushed = context.run, integration_head(context)
    if context.clone.contains(run.head, pushed):
        context.forge.publish(run.ref(), run.head, pushed)
        return None
    head, conflicts = _merge(context, pushed, run.head, "Take in a commit that someone pushed")
    return Intruded(commit=pushed, head=head, conflicts=conflicts)


def _merge(context: Context, ours: str, theirs: str, message: str) -> tuple[str, tuple[str, ...]]:
    clone = context.clone
    merge = clone.merge(ours, theirs, "Merge")
    if merge.commit == ours:
        return ours, ()
    commit = context.forge.commit(
        clone.tree_id(merge.commit), [ours, theirs], context.run.commit_message(message, "")
    )
    keep(clone, context.run, "merge", commit)
    return commit, merge.conflicts


def land(context: Context, action: Land) -> Landing:
    source = context.run.source
    if source.on_gitlab:
        outcome = merge_final(context, action.head, action.base)
    else:
        outcome = context.forge.land(source.branch, action.head, action.base)
    if isinstance(outcome, Blocked):
        return Landing(outcome="blocked", detail=outcome.reason)
    if isinstance(outcome, BaseMoved):
        return Landing(outcome="base_moved", detail=outcome.commit)
    verified = context.clone.tree_id(outcome.commit) == context.clone.tree_id(action.head)
    return Landing(outcome="landed", detail=outcome.commit, verified=verified)
