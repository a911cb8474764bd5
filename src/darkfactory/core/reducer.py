"""The one place that decides what happens next."""

from dataclasses import replace

from darkfactory.core import askings
from darkfactory.core.actions import Action, Agenda, Record, Stage, Step
from darkfactory.core.contract import digest
from darkfactory.core.facts import Asked, Failed
from darkfactory.core.postings import postings_due
from darkfactory.core.rules.accept import accept
from darkfactory.core.rules.document import document
from darkfactory.core.rules.hand_off import hand_off
from darkfactory.core.rules.implement import implement
from darkfactory.core.rules.plan import plan
from darkfactory.core.rules.refine import refine
from darkfactory.core.rules.review import review
from darkfactory.core.snapshot import Progress, Snapshot

MAX_RESTARTS = 20
MAX_BACKOFF_SECONDS = 300

_RULES = (refine, plan, implement, review, accept, document, hand_off)


def next_actions(run: Snapshot, now: float) -> Agenda:
    stage, actions = _wanted(run)
    if posts := postings_due(run, stage):
        # Agents work on beside a posting. Effects wait: a request must be a draft before its head moves.
        actions = [*posts, *(action for action in actions if action.costly)]
    if run.asking:
        actions = [*posts]
    if run.outcome or not actions:
        return Agenda(stage)
    ready, delayed, stuck = [], [], []
    for action in actions:
        step = _step(run, action)
        progress = run.progress.get(step.slot, Progress())
        # A question that GitLab cannot show gives way to one about that, and is asked again afterwards.
        if (trouble := _trouble(run, progress)) and not (run.asking and run.asking.topic == "failure"):
            stuck.append(askings.failure(run, step, trouble))
        elif (due := _due(run, progress)) > now:
            delayed.append(Agenda(stage, wake_at=due, out_of_quota=progress.failures[-1][1].cause == "quota"))
        else:
            ready.append(replace(step, guidance=tuple(progress.guidance)))
    if ready:
        return Agenda(stage, tuple(ready))
    if stuck:
        return Agenda(stage, (_step(run, stuck[0]),))
    return min(delayed, key=lambda agenda: agenda.wake_at or 0)


def stalled(run: Snapshot, now: float, wakes: int, reason: str) -> Asked | None:
    """The question for a run that so many wakes have not moved, once that has lasted as long as an outage."""
    steps = next_actions(run, now).steps
    waited = sum(map(wake_backoff, range(1, wakes)))
    if run.asking or not steps or waited < run.policy.outage_seconds:
        return None
    message = f"Prefect could not run it in {wakes} tries. {reason}".strip()
    asked = askings.failure(run, steps[0], Failed(cause="transient", message=message)).fact
    assert isinstance(asked, Asked)
    return asked


def wake_backoff(fruitless_wakes: int) -> int:
    return int(min(2 ** min(fruitless_wakes, 10) - 1, MAX_BACKOFF_SECONDS))


def is_landing(run: Snapshot) -> bool:
    """The base branch may already have moved, so nothing may change the run's course."""
    return run.landing_begun and not run.asking


def _wanted(run: Snapshot) -> tuple[Stage, list[Action]]:
    for rule in _RULES:
        if actions := rule(run):
            stage: Stage = rule.__name__  # type: ignore[assignment]
            documenting = rule in (implement, review) and run.active and run.active.kind == "docs"
            return "document" if documenting else stage, actions
    return "hand_off", []


def _step(run: Snapshot, action: Action) -> Step:
    inputs = (run.askings, len(run.tasks)) if isinstance(action, Record) else vars(action)
    slot = f"{type(action).__name__}-{digest(run.spec_digest, len(run.approved), inputs)[:16]}"
    return Step(action, slot, key=f"{run.id}-{slot}-{run.progress.get(slot, Progress()).tries}")


def _trouble(run: Snapshot, progress: Progress) -> Failed | None:
    """A failure that waiting will not mend."""
    if progress.starts > MAX_RESTARTS:
        return Failed(cause="transient", message=f"The process died {MAX_RESTARTS} times during this step.")
    if not progress.failures:
        return None
    at, failed = progress.failures[-1]
    if failed.cause == "transient":
        return failed if at - _outage(progress)[0] >= run.policy.outage_seconds else None
    return None if failed.cause == "quota" else failed


def _outage(progress: Progress) -> list[float]:
    """When the latest series of transient failures happened, with no progress between them."""
    times: list[float] = []
    for at, failed in progress.failures:
        if failed.cause != "transient" or failed.progressed:
            times.clear()
        if failed.cause == "transient":
            times.append(at)
    return times


def _due(run: Snapshot, progress: Progress) -> float:
    if not progress.failures:
        return 0
    at, failed = progress.failures[-1]
    if failed.cause != "transient":
        return at + (run.policy.quota_seconds if failed.cause == "quota" else MAX_BACKOFF_SECONDS)
    backoff = min(2.0 ** min(len(_outage(progress)) - 1, 10), MAX_BACKOFF_SECONDS)
    return at + max(backoff, min(failed.retry_after, run.policy.outage_seconds))
