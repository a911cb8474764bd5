"""Merging through GitLab. Git, not the API's word, shows what landed."""

from typing import NamedTuple

from darkfactory.actions.context import Context
from darkfactory.actions.posting import open_findings, open_task_request
from darkfactory.adapters.forge.outcomes import BaseMoved, Blocked, Landed
from darkfactory.adapters.gitlab.client import unless_deleted
from darkfactory.adapters.gitlab.merge_requests import Route
from darkfactory.adapters.gitlab.text import as_text
from darkfactory.core.errors import Failure
from darkfactory.core.snapshot import Snapshot, TaskState
from darkfactory.core.sources import MergeRequest


def integration_head(context: Context) -> str:
    """Makes the branch if it is not there: a task's merge request needs a target."""
    run = context.run
    if (head := context.forge.head(run.ref())) is None:
        context.forge.publish(run.ref(), head := run.head, None)
    return head


def uses_request(run: Snapshot, task: TaskState) -> bool:
    # A squash would drop the base from the history of an update, so that is pushed as it is.
    return run.source.on_gitlab and run.policy.gitlab.task_merge_requests and task.kind != "update"


def request_for(context: Context, task: TaskState) -> MergeRequest | None:
    if not uses_request(context.run, task):
        return None
    if context.clone.tree_id(integration_head(context)) == context.clone.tree_id(task.head):
        return None
    return open_task_request(context, task)


class Standing(NamedTuple):
    request: MergeRequest | None = None
    landed: str | None = None


def standing_of(context: Context, task: TaskState) -> Standing:
    """What has become of the task's request. One that was deleted, or merged elsewhere, is as none."""
    run = context.run
    if (request := run.requests.get(run.ref(task))) is None:
        return Standing()
    found = unless_deleted(lambda: context.gitlab.merge_requests.get(request.iid))
    if found and found.state != "merged":
        return Standing(request)
    if found and found.target_branch == run.ref():
        return Standing(request, context.gitlab.landing_of(found, run.ref(), run.head).commit)
    return Standing()


def merge_task(context: Context, task: TaskState, request: MergeRequest, onto: str) -> str:
    run, forge = context.run, context.gitlab
    thread = forge.request_thread(request.iid)
    thread.resolve(open_findings(run, thread))
    if task.pushed_to or task.given:
        # A person's `fixup!` commit makes the request a draft.
        found = forge.merge_requests.at_head(
            request.iid, task.head, lambda: forge.head(run.ref(task)) != task.head
        )
        forge.merge_requests.rewrite(found, title=as_text(task.task.title, "title"))
    message = run.commit_message(task.task.title, task.attempts[-1].work.summary)
    outcome = forge.merge(request.iid, Route(run.ref(task), run.ref()), task.head, onto, message)
    if isinstance(outcome, BaseMoved):
        raise Failure("transient", f"Someone pushed while {request.url} was being merged.")
    if isinstance(outcome, Blocked):
        raise Failure("configuration", outcome.reason)
    return outcome.commit


def merge_final(context: Context, head: str, base: str) -> Landed | BaseMoved | Blocked:
    run, forge = context.run, context.gitlab
    assert run.final_request
    if forge.access.merge_token is None:
        return Blocked(f"There is no token that may merge. Merge {run.final_request.url} in GitLab.")
    message = run.commit_message(run.spec.title, run.spec.sections["Goal"])
    route = Route(run.ref(), run.source.branch)
    return forge.merge(run.final_request.iid, route, head, base, message, as_merger=True)
