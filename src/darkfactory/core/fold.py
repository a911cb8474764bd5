"""From a run's facts to its snapshot."""

from collections.abc import Sequence
from typing import Any

from darkfactory.core import facts, fold_checks, fold_tasks
from darkfactory.core.acceptance import APPLICATION
from darkfactory.core.decisions import apply_decision, apply_direction
from darkfactory.core.drafts import Draft
from darkfactory.core.facts import Event
from darkfactory.core.snapshot import Acceptance, Attempt, Progress, Snapshot, TaskState

_MUTABLE = {list, dict, set, TaskState, Attempt, Progress, Acceptance}


def fold(run_id: str, events: Sequence[Event]) -> Snapshot:
    requested = events[0].fact
    assert isinstance(requested, facts.Requested)
    source = requested.sources[0]
    run = Snapshot(run_id, requested, source, events=[events[0]], head=source.commit)
    if spec := requested.spec:
        run.title, run.sections, run.last_shown = spec.title, dict(spec.sections), spec
    for event in events[1:]:
        advance(run, event)
    return run


def refold(earlier: Snapshot, events: Sequence[Event]) -> Snapshot:
    """As `fold`, but quicker if `events` go on from those of `earlier`, which stays as it is."""
    known = len(earlier.events)
    # The last fact is compared, not counted: the one that was folded may never have been committed.
    if len(events) < known or events[known - 1] != earlier.events[-1]:
        return fold(earlier.id, events)
    run = _copied(earlier) if len(events) > known else earlier
    for event in events[known:]:
        advance(run, event)
    return run


def _copied(value: Any) -> Any:
    """Shares whatever is immutable. `deepcopy` would take longer than a fold."""
    if isinstance(value, list):
        return [_copied(each) if type(each) in _MUTABLE else each for each in value]
    if isinstance(value, dict):
        # Reading a snapshot can add to a dictionary, perhaps in another thread.
        return {key: _copied(each) if type(each) in _MUTABLE else each for key, each in value.copy().items()}
    if isinstance(value, set):
        return value.copy()
    copy = object.__new__(type(value))
    copy.__dict__ = _copied(vars(value))
    return copy


def advance(run: Snapshot, event: Event) -> None:
    run.events.append(event)
    _track(run, event)
    _apply(run, event)
    fold_tasks.start_next_task(run)


def _track(run: Snapshot, event: Event) -> None:
    if not event.slot:
        return
    progress = run.progress.setdefault(event.slot, Progress())
    if isinstance(event.fact, facts.Started):
        progress.starts += 1
        run.landing_begun |= event.slot.startswith("Land-")
        return
    progress.starts = 0
    progress.tries += 1
    if isinstance(event.fact, facts.Failed):
        progress.failures.append((event.at, event.fact))
    else:
        progress.failures.clear()


def _apply(run: Snapshot, event: Event) -> None:
    match fact := event.fact:
        case facts.Admitted():
            _pin(run, fact)
            _take_draft(run, fact.draft)
        case facts.Drafted():
            run.title = fact.title or run.title
            run.sections |= fact.sections
        case facts.Refined():
            fold_tasks.hear(run, fact.heard)
            run.questions = fact.questions
            _take_draft(run, fact.draft)
        case facts.Baselined():
            _take_baseline(run, fact)
        case facts.Linked():
            run.linked |= fact.runs
        case facts.Planned():
            fold_tasks.hear(run, fact.heard)
            run.plan_blocked = fact.plan.blocked_reason
            run.planned = not run.plan_blocked
            for task in fact.plan.tasks:
                fold_tasks.add_task(run, task, "planned")
        case facts.ScenariosWritten():
            run.unobservable |= fact.written.unobservable
            for scenario in fact.written.scenarios:
                key = fold_tasks.unused(scenario.key, [APPLICATION, *run.scenarios])
                run.scenarios[key] = scenario.model_copy(update={"key": key})
        case facts.Opened():
            fold_tasks.add_task(run, fact.task, fact.kind)
            run.acceptance.fix_ordered = False
        case facts.Coded():
            fold_tasks.take_work(run, fact)
        case facts.Adopted():
            fold_tasks.adopt(run, fact)
        case facts.Gated() | facts.Reviewed():
            fold_tasks.judge(run, fact)
        case facts.PipelineRan():
            fold_tasks.judge(run, fact) if fact.task else fold_checks.take_final_pipeline(run, fact)
        case facts.CheckedAll():
            fold_checks.take_all_checks(run, fact)
        case facts.Posted():
            run.posted[fact.key] = fact.digest
            run.requests |= {run.ref(): fact.final_request} if fact.final_request else {}
        case facts.Shifted():
            run.asking, run.base_current, run.merge_approved, run.landing = None, False, "", None
            run.shifts += 1
        case facts.Intruded():
            fold_tasks.review_intrusion(run, fact)
        case facts.Published():
            fold_tasks.publish(run, fact)
        case facts.Shelved():
            run.task(fact.task).shelved = True
        case facts.Scripted():
            run.scripts[fact.scenario] = fact
            flaky = {fact.scenario: fact.flaky} if fact.flaky else {}
            _replay(
                run, facts.Replayed(product=fact.product, played={fact.scenario: fact.played}, flaky=flaky)
            )
        case facts.Untestable():
            run.acceptance_of(fact.product).lacking[fact.scenario] = fact.lacking
        case facts.PlayFailed():
            run.acceptance_of(fact.product).failures[fact.script] = fact.played
        case facts.Replayed():
            _replay(run, fact)
        case facts.AppDown():
            run.acceptance_of(fact.product).down = fact.check
        case facts.BaseObserved():
            fold_tasks.move_base(run, fact)
        case facts.Landing():
            run.landing, run.landing_begun = fact, False
            run.landings += 1
            run.base_current = fact.outcome != "base_moved"
            if fact.outcome == "landed":
                run.outcome, run.asking = "merged", None
        case facts.CreditRestored():
            for progress in run.progress.values():
                if progress.failures and progress.failures[-1][1].cause == "quota":
                    progress.failures.clear()
        case facts.Asked():
            run.asking = fact
            run.askings += 1
        case facts.Decided():
            apply_decision(run, fact)
        case facts.Directed():
            apply_direction(run, fact, f"direction-{event.number}")


def _pin(run: Snapshot, fact: facts.Admitted) -> None:
    policy = fact.policy
    if run.published:
        # Branches that exist keep their names.
        named = policy.gitlab.model_copy(update={"branch_template": run.policy.gitlab.branch_template})
        policy = policy.model_copy(update={"gitlab": named})
    run.admitted, run.policy, run.merge_token = True, policy, fact.merge_token


def _take_draft(run: Snapshot, draft: Draft | None) -> None:
    if draft is None:
        return
    if draft.source.repo != run.source.repo:
        run.source, run.head, run.baseline = draft.source, draft.source.commit, None
    if run.draft and run.draft.config != draft.config:
        run.baseline = None
    run.set_draft(draft)


def _take_baseline(run: Snapshot, baseline: facts.Baselined) -> None:
    run.baseline = baseline
    run.baselines += 1
    if not baseline.broken:
        # A waiver lapses with the failure that it was given for.
        failing = {check.command for check in baseline.obstacles}
        run.waived_checks = {name: waiver for name, waiver in run.waived_checks.items() if name in failing}


def _replay(run: Snapshot, fact: facts.Replayed) -> None:
    run.acceptance_of(fact.product).played |= fact.played
    run.acceptance_of(fact.product).flaky |= fact.flaky
