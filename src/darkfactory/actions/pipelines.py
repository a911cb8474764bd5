"""Waiting for the project's own CI. Waiting costs no model call, and running out of time is never a pass."""

from contextlib import suppress

from darkfactory.actions.context import Context
from darkfactory.actions.integration import take_in
from darkfactory.adapters.backoff import Backoff
from darkfactory.adapters.forge.outcomes import Moved
from darkfactory.adapters.gitlab.client import unless_deleted
from darkfactory.adapters.gitlab.pace import stoppable
from darkfactory.adapters.gitlab.pipelines import Seen
from darkfactory.core.actions import AwaitPipeline
from darkfactory.core.checks import Fault
from darkfactory.core.errors import Failure
from darkfactory.core.facts import Adopted, PipelineRan, Shifted
from darkfactory.core.verdicts import missing_reviews

GRACE_POLLS = 2
"""How long GitLab gets to create a pipeline before its rules are asked whether one will come."""


def await_pipeline(context: Context, action: AwaitPipeline) -> PipelineRan | Adopted | Shifted:
    with stoppable(context.stop):
        return _await(context, action)


def _await(context: Context, action: AwaitPipeline) -> PipelineRan | Adopted | Shifted:
    run, forge = context.run, context.gitlab
    absent = PipelineRan(task=action.task, head=action.head)
    if not forge.runs_ci(action.head, run.source.branch):
        return absent
    branch = run.ref(run.task(action.task) if action.task else None)
    known = run.requests.get(branch)

    def has_moved() -> bool:
        return forge.head(branch) not in (action.head, None)

    requests = forge.merge_requests
    request = unless_deleted(lambda: requests.at_head(known.iid, action.head, has_moved)) if known else None
    if request and request.sha != action.head:
        request = None  # it was merged or closed at another head, and lists no pipeline for this one
    poll, expected = forge.access.poll_seconds, False
    backoff = Backoff(context.stop.sleep, poll / 6, poll)
    while True:
        # A push cancels the pipeline of the commit before it, and voids every verdict on that commit.
        if (pushed := forge.head(branch)) and pushed != action.head:
            return take_in(context, run.task(action.task), branch, pushed) if action.task else Shifted()
        if action.task and not pushed:
            with suppress(Moved):  # no pipeline can start for a branch that someone has deleted
                forge.publish(branch, action.head, None)
        if (seen := forge.pipelines.look(branch, action.head, request)).state in ("passed", "failed"):
            break
        waited = backoff.waited
        if (
            seen.state == "absent"
            and waited > GRACE_POLLS * poll
            and not expected
            and _reviewed(context, action)
        ):
            expected = forge.requires_ci() or forge.pipelines.expected(branch)
            if not expected:
                return absent
        if waited > run.policy.gitlab.pipeline_seconds:
            what = (
                f"The pipeline {seen.url} has not finished"
                if seen.url
                else f"No pipeline has started for {branch}"
            )
            raise Failure(
                "configuration", f"{what} after {waited / 60:.0f} minutes. Check the project's runners."
            )
        backoff.pause()
    return PipelineRan(
        task=action.task, head=action.head, id=seen.id, url=seen.url, faults=_faults(context, seen)
    )


def _reviewed(context: Context, action: AwaitPipeline) -> bool:
    """GitLab cannot foretell a merge request's pipeline, so one is looked for as long as that is free."""
    if not action.task:
        return True
    attempt = context.home.ledger.snapshot(context.run.id).task(action.task).attempts[-1]
    return not missing_reviews(attempt)


def _faults(context: Context, seen: Seen) -> tuple[Fault, ...]:
    source = context.run.source
    already = context.gitlab.pipelines.failing_on(source.branch, source.commit) if seen.failures else set()
    faults = []
    for name, log in seen.failures.items():
        too = f", as it does on {source.branch}" if name in already else ""
        text = f"The CI job {name} failed{too}: {seen.url}\n{context.masker.mask(log)}"
        faults.append(Fault(text=text, for_person=name in already))
    return tuple(faults)
