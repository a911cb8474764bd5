"""From a run's facts to its snapshot."""

import re
from collections.abc import Collection, Sequence

from darkfactory.core import facts
from darkfactory.core.decisions import apply_decision, apply_direction
from darkfactory.core.facts import Draft, Event
from darkfactory.core.results import Proposal, Task, Work
from darkfactory.core.snapshot import Attempt, Progress, Snapshot, TaskState


def fold(run_id: str, events: Sequence[Event]) -> Snapshot:
    requested = events[0].fact
    assert isinstance(requested, facts.Requested)
    source = requested.sources[0]
    run = Snapshot(run_id, requested, source, events=list(events), head=source.commit)
    if spec := requested.spec:
        run.title, run.sections, run.last_shown = spec.title, dict(spec.sections), spec
    for event in events[1:]:
        _track(run, event)
        _apply(run, event)
        _start_next_task(run)
    return run


def _track(run: Snapshot, event: Event) -> None:
    if not event.slot:
        return
    progress = run.progress.setdefault(event.slot, Progress())
    if isinstance(event.fact, facts.Started):
        progress.starts += 1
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
            _hear(run, fact.heard)
            run.questions = fact.questions
            _take_draft(run, fact.draft)
        case facts.Baselined():
            _take_baseline(run, fact)
        case facts.Linked():
            run.linked |= fact.runs
        case facts.Planned():
            _hear(run, fact.heard)
            run.plan_blocked = fact.plan.blocked_reason
            run.planned = not run.plan_blocked
            for task in fact.plan.tasks:
                _add_task(run, task, "planned")
        case facts.ScenariosWritten():
            run.unobservable |= fact.written.unobservable
            for scenario in fact.written.scenarios:
                key = _unused(scenario.key, run.scenarios)
                run.scenarios[key] = scenario.model_copy(update={"key": key})
        case facts.Opened():
            _add_task(run, fact.task, fact.kind)
            run.acceptance.fix_ordered = False
        case facts.Coded():
            _take_work(run, fact)
        case facts.Adopted():
            _adopt(run, fact)
        case facts.Gated() | facts.Reviewed():
            _judge(run, fact)
        case facts.PipelineRan():
            _judge(run, fact) if fact.task else _take_final_pipeline(run, fact)
        case facts.Posted():
            run.posted[fact.key] = fact.digest
            run.requests |= {run.ref(): fact.final_request} if fact.final_request else {}
        case facts.Shifted():
            run.asking, run.base_current, run.merge_approved, run.landing = None, False, "", None
            run.shifts += 1
        case facts.Intruded():
            _review_intrusion(run, fact)
        case facts.Published():
            _publish(run, fact)
        case facts.Shelved():
            run.task(fact.task).shelved = True
        case facts.Scripted():
            run.scripts[fact.scenario] = fact
            _replay(run, facts.Replayed(product=fact.product, played={fact.scenario: fact.played}))
        case facts.Replayed():
            _replay(run, fact)
        case facts.AppDown():
            run.acceptance_of(fact.product).down = fact.check
        case facts.BaseObserved():
            _move_base(run, fact)
        case facts.Landing():
            run.landing = fact
            run.landings += 1
            run.base_current = fact.outcome != "base_moved"
            if fact.outcome == "landed":
                run.outcome, run.asking = "merged", None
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


def _hear(run: Snapshot, heard: Collection[str]) -> None:
    run.heard |= set(heard)
    run.inbox = [note for note in run.inbox if note.id not in heard]


def _take_draft(run: Snapshot, draft: Draft | None) -> None:
    if draft is None:
        return
    if draft.source.repo != run.source.repo:
        run.source, run.head, run.baseline = draft.source, draft.source.commit, None
    if run.draft and run.draft.config != draft.config:
        run.baseline = None
    run.draft = draft


def _take_baseline(run: Snapshot, baseline: facts.Baselined) -> None:
    run.baseline = baseline
    run.baselines += 1
    if not baseline.broken:
        # A waiver lapses with the failure that it was given for.
        failing = {check.command for check in baseline.obstacles}
        run.waived_checks = {name: waiver for name, waiver in run.waived_checks.items() if name in failing}


def _unused(key: str, taken: Collection[str]) -> str:
    lowered = {name.lower() for name in taken}
    candidates = [key, *(f"{key}-{number}" for number in range(2, len(taken) + 3))]
    return next(name for name in candidates if name.lower() not in lowered)


def _add_task(run: Snapshot, task: Task, kind: facts.TaskKind) -> TaskState:
    key = _unused(task.key, [known.key for known in run.tasks])
    run.tasks.append(TaskState(task.model_copy(update={"key": key}), kind, len(run.approved)))
    return run.tasks[-1]


def _start_next_task(run: Snapshot) -> None:
    waiting = next((task for task in run.tasks if task.state in ("pending", "active")), None)
    if waiting and waiting.state == "pending":
        waiting.state, waiting.base, waiting.parents = "active", run.head, (run.head,)


def _take_work(run: Snapshot, fact: facts.Coded) -> None:
    task = run.task(fact.task)
    _hear(run, fact.heard)
    task.submissions += 1
    task.blocked = fact.work.blocked_reason
    for proposal in fact.work.proposals:
        if len(run.proposals) < run.policy.proposals and _gist(proposal) not in map(_gist, run.proposals):
            run.proposals.append(proposal)
    if fact.head:
        attempt = Attempt(fact.head, "agent", fact.work, left_out=fact.left_out)
        # A verdict is about a commit: handing in the same one again gets no second opinion.
        for same in (earlier for earlier in task.attempts if earlier.head == fact.head):
            attempt.reviews, attempt.waivers = dict(same.reviews), same.review_waivers
        task.attempts.append(attempt)
    elif not task.blocked:
        task.attempts.clear()
        task.state = "merged"


def _gist(proposal: Proposal) -> list[str]:
    return re.findall(r"\w+", proposal.title.casefold())


def _adopt(run: Snapshot, fact: facts.Adopted) -> None:
    task = run.task(fact.task)
    if fact.ref:
        task.pushed_to = True
    else:
        task.parents = tuple(parent for parent in task.parents if parent != task.given)
        task.given = "" if fact.commit in task.parents else fact.commit
    reason = "Part of a person's own commit."
    work = Work(summary=f"Continues from {fact.commit[:12]}.", test_changes_reason=reason)
    task.attempts.append(Attempt(fact.head, "person", work))
    task.parents = (*task.parents, fact.commit)
    task.conflicts += fact.conflicts
    task.offered_commit = task.blocked = ""


def _judge(run: Snapshot, fact: facts.Gated | facts.Reviewed | facts.PipelineRan) -> None:
    task = run.task(fact.task)
    if (attempt := task.last) is None or attempt.head != fact.head:
        return
    if isinstance(fact, facts.Gated):
        attempt.gate, attempt.pipeline = fact, None
        # An update goes straight to the final merge request, whose pipeline is then awaited.
        attempt.needs_pipeline = run.source.on_gitlab and task.kind != "update" and attempt.author != "merge"
    elif isinstance(fact, facts.Reviewed):
        attempt.reviews[fact.role] = fact.review
    else:
        attempt.pipeline = fact


def _open_now(run: Snapshot, key: str, title: str, goal: str) -> TaskState:
    task = _add_task(run, Task(key=key, title=title, goal=goal, criteria=()), "revision")
    _start_next_task(run)
    return task


def _take_final_pipeline(run: Snapshot, fact: facts.PipelineRan) -> None:
    """A failure is held against the integration head like any objection: mended, or waived by a person."""
    run.final_pipeline = fact
    if fact.faults and fact.head == run.head and run.active is None:
        gate, earlier = run.integrated[-1][1].gate, sum(task.key.startswith("ci-fix") for task in run.tasks)
        assert gate
        task = _open_now(
            run, "ci-fix", "Make the final pipeline pass", "The finished change fails the project's CI."
        )
        passed = gate.model_copy(update={"faults": (), "weakened": (), "protected": {}, "size": "no change"})
        task.attempts.append(Attempt(run.head, "merge", Work(summary=task.task.title), passed, pipeline=fact))
        if earlier >= run.policy.uat_fixes:
            task.blocked = f"The final pipeline still fails after {earlier} fixes."


def _review_intrusion(run: Snapshot, fact: facts.Intruded) -> None:
    goal = "Someone pushed this to the integration branch. It must be sound, and leave the spec met."
    task = _open_now(run, "pushed", "Take in a commit that someone pushed", goal)
    pushed = facts.Adopted(
        task=task.key, commit=fact.commit, head=fact.head, conflicts=fact.conflicts, ref=run.ref()
    )
    _adopt(run, pushed)


def _publish(run: Snapshot, fact: facts.Published) -> None:
    run.published[fact.ref] = fact.head
    task = run.task(fact.task)
    if fact.request:
        run.requests[fact.ref] = fact.request
    if fact.integrated:
        assert task.last and task.last.gate
        task.state = "merged"
        run.head, run.product, run.location = fact.head, task.last.gate.product, fact.location
        run.base_current = task.kind == "update"


def _replay(run: Snapshot, fact: facts.Replayed) -> None:
    run.acceptance_of(fact.product).played |= fact.played
    run.proven |= {key for key, played in fact.played.items() if played.passed}


def _move_base(run: Snapshot, fact: facts.BaseObserved) -> None:
    run.observations += 1
    if run.base_wanted or fact.commit != run.source.commit:
        run.baseline = None
    run.base_current, run.base_wanted = True, False
    run.source = run.source.model_copy(update={"commit": fact.commit})
    if fact.config and run.draft and not run.frozen:
        run.draft = run.draft.model_copy(update={"config": fact.config, "config_origin": "repository"})
    if fact.merged == fact.commit and not run.tasks:
        run.head = fact.commit
    elif fact.merged:
        if run.active:
            run.active.state = "superseded"
        goal = f"The branch {run.source.branch} has moved on. Make its changes and this run's work together."
        title = f"Merge {run.source.branch}"
        task = _add_task(run, Task(key="base-update", title=title, goal=goal, criteria=()), "update")
        task.state, task.base, task.conflicts = "active", fact.merged, fact.conflicts
        task.parents = (run.head, fact.commit)
        if not fact.conflicts:
            task.attempts.append(Attempt(fact.merged, "merge", Work(summary=title)))
