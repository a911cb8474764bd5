"""What people may decide, and what follows from it."""

from darkfactory.core.acceptance import retry_acceptance, rule_on_scenarios
from darkfactory.core.errors import InputError
from darkfactory.core.facts import NAMING, Asked, Decided, Directed
from darkfactory.core.fold_tasks import add_task
from darkfactory.core.installers import unusual_setup
from darkfactory.core.results import Task
from darkfactory.core.snapshot import Answer, Note, Progress, Snapshot, Waiver
from darkfactory.core.verdicts import attempts_allowed, attempts_spent, needs_person, objections

MAX_COMMENT = 20_000
_NEEDS_TEXT = {
    "revise": "Say what should change.",
    "amend": "Say how the spec should change.",
    "steer": "Give the instruction.",
    "correct": "Say what the scenario should be instead.",
    "reclassify": "Say why this is existing behaviour: the final approver sees it.",
    "waive": "Give the reason for the waiver: the final approver sees it.",
}


def check_decision(run: Snapshot, decision: Decided) -> None:
    asking = run.asking
    if asking is None or asking.id != decision.asking:
        raise InputError(_too_late(run, decision))
    if decision.choice not in asking.choices:
        choices = ", ".join(asking.choices)
        raise InputError(f"Run {run.id} is asking: {asking.title}. The choices are {choices}.")
    verified = decision.via == "gitlab" and decision.by.lower() in map(str.lower, run.approvers)
    if run.approvers and decision.choice in ("answer", "approve", *NAMING) and not verified:
        who = ", ".join(run.approvers)
        raise InputError(f"In this project only {who} may {decision.choice}, by a comment in GitLab.")
    _check_text(decision.choice, decision.by, decision.text, *decision.answers)
    given = sum(bool(answer.strip()) for answer in decision.answers)
    if decision.choice == "answer" and not given == len(decision.answers) == len(asking.questions):
        raise InputError(f"Answer each of the {len(asking.questions)} questions; {given} were answered.")
    if decision.choice in NAMING:
        names = [name for name in asking.waivable if decision.choice == "waive" or name in run.scenarios]
        if not (decision.waived and set(decision.waived) <= set(names)):
            raise InputError(f"Name what you {decision.choice}, out of: {', '.join(names)}.")
    if decision.commit and (decision.choice != "retry" or asking.topic != "task"):
        raise InputError("A commit of your own can only go with retrying a task that has escalated.")


def check_direction(run: Snapshot, direction: Directed, *, landing: bool) -> None:
    if run.outcome:
        raise InputError(f"Run {run.id} has ended: it was {run.outcome}.")
    if landing and direction.verb != "retry":
        raise InputError(f"Run {run.id} is being merged at this moment. Check its status, then try again.")
    _check_text(direction.verb, direction.by, direction.text)
    if direction.verb == "amend" and not run.frozen:
        raise InputError(f"Run {run.id} has no approved spec to amend. Use revise or steer.")
    if direction.verb == "steer" and run.asking and run.asking.topic not in ("merge", "landing"):
        choices = ", ".join(run.asking.choices)
        raise InputError(f"Run {run.id} is asking: {run.asking.title}. Decide that instead: {choices}.")
    if direction.verb == "retry" and not any(progress.failures for progress in run.progress.values()):
        raise InputError(f"Run {run.id} has nothing to retry.")


def _check_text(verb: str, by: str, text: str, *more: str) -> None:
    if not by.strip():
        raise InputError("Give your name.")
    if verb in _NEEDS_TEXT and not text.strip():
        raise InputError(_NEEDS_TEXT[verb])
    if max(map(len, (by, text, *more))) > MAX_COMMENT:
        raise InputError(f"That text is longer than {MAX_COMMENT:,} characters. Shorten it.")


def _too_late(run: Snapshot, decision: Decided) -> str:
    for event in run.events:
        if isinstance(earlier := event.fact, Decided) and earlier.asking == decision.asking:
            return f"{earlier.by} has already decided this: {earlier.choice}. Nothing was changed."
    return f"Run {run.id} is no longer asking that. Nothing was changed."


def apply_direction(run: Snapshot, direction: Directed, note_id: str) -> None:
    run.asking = None
    match direction.verb:
        case "cancel":
            run.outcome = "cancelled"
        case "close":
            run.outcome = "rejected"
        case "amend":
            _amend(run, note_id, direction.by, direction.text)
        case "steer":
            run.landing, run.merge_approved = None, ""
            text = (
                f"An instruction from {direction.by}. It cannot override an approved spec:\n{direction.text}"
            )
            run.inbox.append(Note(note_id, text))
        case "retry":
            for progress in run.progress.values():
                progress.failures.clear()


def apply_decision(run: Snapshot, decision: Decided) -> None:
    asking, run.asking = run.asking, None
    assert asking is not None
    if asking.topic == "spec":
        run.last_shown = run.spec
    match decision.choice:
        case "reject":
            run.outcome = "rejected"
        case "amend":
            _amend(run, asking.id, decision.by, decision.text)
        case "answer":
            _answer(run, asking, decision)
        case "approve":
            _approve(run, asking)
        case "revise":
            _revise(run, asking, decision)
        case "retry":
            _retry(run, asking, decision)
        case "correct" | "reclassify" | "waive" if asking.topic in ("uat", "dispute"):
            rule_on_scenarios(run, decision)
        case "waive":
            _waive(run, asking, decision)


def _answer(run: Snapshot, asking: Asked, decision: Decided) -> None:
    pairs = zip(asking.questions, decision.answers, strict=True)
    answers = [Answer(question.text, answer, decision.signature) for question, answer in pairs]
    run.answers += answers
    run.questions = ()
    lines = [f"- {answer.question}\n  Answer: {answer.answer}" for answer in answers]
    run.inbox.append(Note(asking.id, "\n".join([f"{decision.by} answered:", *lines, decision.text]).strip()))


def _approve(run: Snapshot, asking: Asked) -> None:
    match asking.topic:
        case "setup":
            run.trusted_setup |= set(unusual_setup(run.config))
        case "spec":
            _freeze(run)
        case "protected":
            assert run.active and run.active.last and run.active.last.gate
            run.authorised |= set(run.active.last.gate.protected.items())
        case "merge":
            run.merge_approved = asking.subject


def _freeze(run: Snapshot) -> None:
    unchanged = run.spec.unchanged_since(run.approved[-1].spec) if run.approved else set()
    run.scenarios = {key: kept for key, kept in run.scenarios.items() if set(kept.criteria) <= unchanged}
    run.unobservable = {name: why for name, why in run.unobservable.items() if name in unchanged}
    run.scripts = {key: script for key, script in run.scripts.items() if key in run.scenarios}
    run.approved.append(run.spec_draft)
    run.frozen = True


def _revise(run: Snapshot, asking: Asked, decision: Decided) -> None:
    if asking.topic == "merge":
        goal = f"{decision.by} reviewed the finished change and asks:\n{decision.text}"
        key = f"revision-{run.askings}"
        task = Task(key=key, title="Address the final approver's comment", goal=goal, criteria=())
        add_task(run, task, "revision")
    else:
        text = f'{decision.by} was asked "{asking.title}" and sent it back:\n{decision.text}'
        run.inbox.append(Note(asking.id, text))


def _amend(run: Snapshot, note_id: str, by: str, text: str) -> None:
    merged = ", ".join(task.task.title for task in run.tasks if task.state == "merged") or "none"
    for task in run.tasks:
        # A merge of the base has nothing to do with the spec, and the base has moved either way.
        if task.state in ("pending", "active") and task.kind != "update":
            task.state = "superseded"
    run.frozen = run.planned = run.landing_begun = False
    run.plan_blocked = run.merge_approved = ""
    run.landing = None
    advice = "Leave unaffected criteria word for word, ids included, so that their acceptance tests stand."
    run.inbox.append(
        Note(note_id, f"{by} amends the approved spec:\n{text}\n\nTasks done: {merged}. {advice}")
    )


def _retry(run: Snapshot, asking: Asked, decision: Decided) -> None:
    note = Note(asking.id, f"{decision.by} asks you to try again. {decision.text}".strip())
    match asking.topic:
        case "failure":
            _retry_failure(run, asking.subject, note)
        case "baseline":
            run.base_wanted = True
        case "landing":
            run.landing = None
        case "moving":
            run.shifts = 0
        case "plan":
            run.plan_blocked = ""
            run.inbox.append(note)
        case "uat":
            retry_acceptance(run, decision, note)
        case "task" | "dispute":
            _retry_task(run, decision, note)


def _retry_failure(run: Snapshot, slot: str, note: Note) -> None:
    progress = run.progress.setdefault(slot, Progress())
    for _, failed in progress.failures[-1:]:
        run.budget_extensions += failed.exhausted == "run"
        if run.active:
            run.active.budget_extensions += failed.exhausted == "task"
        # The fix may be another model or a price, so the operator's policy is pinned anew.
        run.admitted &= failed.cause != "configuration"
        # What stopped this action stopped those beside it too, and one decision answers for all.
        if failed.exhausted or failed.cause in ("configuration", "transient"):
            for other in run.progress.values():
                if any((f.cause, f.exhausted) == (failed.cause, failed.exhausted) for _, f in other.failures):
                    other.failures.clear()
    progress.failures.clear()
    progress.starts = 0
    progress.guidance.append(note)


def _retry_task(run: Snapshot, decision: Decided, note: Note) -> None:
    task = run.active
    assert task
    if attempts_spent(task) >= attempts_allowed(run, task):
        task.extensions += 1
    if not (decision.text or decision.commit or task.blocked) and task.last and needs_person(task.last):
        # The agent has nothing to mend and nothing new to hear, so only the gate runs again.
        task.last.gate, task.last.waivers = None, task.last.review_waivers
    elif decision.text or not decision.commit:
        run.inbox.append(note)
    task.blocked, task.disputes, task.offered_commit = "", (), decision.commit


def _waive(run: Snapshot, asking: Asked, decision: Decided) -> None:
    def waiver(what: str, commit: str) -> Waiver:
        return Waiver(what, commit, decision.text, decision.signature)

    if asking.topic == "baseline":
        for name, check in zip(asking.waivable, run.base_checks.obstacles, strict=True):
            if name in decision.waived:
                run.waived_checks[check.command] = waiver(f"the check {check.command}", run.source.commit)
    else:
        task = run.active
        assert task and task.last
        for objection in objections(task.last):
            if objection.id in decision.waived:
                task.last.waivers[objection.id] = waiver(objection.headline, task.head)
        if not objections(task.last):
            task.blocked = ""
