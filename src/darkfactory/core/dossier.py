"""The evidence for a finished change, as its final approver reads it."""

from collections.abc import Iterator
from dataclasses import dataclass

from darkfactory.core.claims import Claim, unverified, verified
from darkfactory.core.facts import Asked
from darkfactory.core.markup import bullets, clip, fenced, inline, listed, paragraphs, section, with_code
from darkfactory.core.policy import REVIEWERS
from darkfactory.core.snapshot import Attempt, Snapshot, TaskState, Waiver
from darkfactory.core.verdicts import attempts_spent

CRITERION_SHOWN = 400


def gaps(run: Snapshot) -> list[str]:
    """What this run's configuration cannot verify."""
    found = []
    if not run.config.checks:
        found.append("No checks are configured, so only each task's own verify commands run.")
    if not run.config.uat:
        found.append("No application is configured under [uat], so no acceptance test runs.")
    for check in run.base_checks.faults:
        if check.comparable:
            found.append(
                f"These tests already fail on the base, and are excused: {listed(check.failed_tests)}"
            )
        elif check is run.base_checks.application:
            last_words = check.output.strip().splitlines()[-1:]
            found.append(" ".join(["The application does not start on the base commit.", *last_words]))
    return found + [_waived(waiver) for waiver in run.waived_checks.values()]


def cautions(run: Snapshot) -> list[str]:
    """What to know before approving the spec."""
    return [*run.requested.notices, *run.spec_draft.notices, *gaps(run)]


def what_changed(run: Snapshot) -> str:
    """In the spec, since a person last saw it."""
    changes = run.spec.changes_since(run.last_shown or run.spec)
    return section("What changed", fenced(changes, "diff") if changes else "")


def doubts(run: Snapshot) -> list[str]:
    """All that was not verified."""
    waivers = [
        *(w for _, last in run.integrated for w in last.waivers.values()),
        *run.acceptance.waivers.values(),
    ]
    found = [
        *gaps(run),
        *_still_failing(run),
        *_untested(run),
        *map(_waived, waivers),
        *unverified(_claims(run)),
    ]
    if run.landing and not run.landing.verified:
        found.insert(0, f"What landed, {run.landing.detail[:12]}, differs from what was tested and approved.")
    return found


def remarks(run: Snapshot) -> dict[str, list[str]]:
    """What else an approver should know, by heading."""
    attempts = [last for _, last in run.integrated]
    found = {
        "Minor findings": [line for last in attempts for line in _minor(last)],
        "Scenarios that a person changed": run.rulings,
        "Changes to tests": [line for last in attempts for line in weakenings(last)],
        "Flaky checks": [line for task in run.tasks for line in _flaky(task)],
        "Protected files that a person allowed": sorted({path for path, _ in run.authorised}),
        "Not committed, because the checks write them": [path for last in attempts for path in last.left_out],
        "Verified in the documentation": verified(_claims(run)),
        "Proposed for later": _proposals(run),
        "Linked runs": [f"{name}: {linked}" for name, linked in run.linked.items()],
    }
    return {heading: list(dict.fromkeys(lines)) for heading, lines in found.items() if lines}


def evidence(run: Snapshot) -> str:
    return paragraphs(
        f"**{inline(run.spec.title)}**",
        asked_again(run),
        f"Head {run.head[:12]} contains {inline(run.source.branch)} at {run.source.commit[:12]}. "
        f"To read it, in {inline(run.source.name)}:",
        fenced(f"git diff {run.source.commit[:12]} {run.head[:12]}  # {run.location}"),
        f"`darkfactory report {run.id}` writes all of this as one page, with the screenshots and the diff.",
        section("Not verified", bullets(doubts(run))),
        section("Evidence by criterion", "\n".join(_by_criterion(run))),
        section("CI", pipeline(run)),
        section("Tasks", bullets(_task(task, last) for task, last in run.integrated)),
        *(section(heading, bullets(lines)) for heading, lines in remarks(run).items()),
    )


def _claims(run: Snapshot) -> list[Claim]:
    return list(run.last_gate.claims if run.last_gate else ())


def questions(asking: Asked) -> str:
    parts = []
    for number, question in enumerate(asking.questions, 1):
        options = [each + " (recommended)" * (each == question.recommended) for each in question.options]
        parts.append(f"**Question {number}: {inline(question.text)}** {inline(question.context)}")
        parts.append("\n".join(f"{index}. {inline(option)}" for index, option in enumerate(options, 1)))
    return paragraphs(*parts)


def pipeline(run: Snapshot) -> str:
    if (final := run.final_pipeline) is None or final.head != run.head:
        return ""
    if final.id is None:
        return "The project starts no pipeline for this head."
    return f"The pipeline {'FAILED, and that was waived' if final.faults else 'passed'}: {final.url}"


def weakenings(attempt: Attempt) -> list[str]:
    reason = attempt.work.test_changes_reason
    return [f"{change}. Reason given: {reason}" for change in (attempt.gate.weakened if attempt.gate else ())]


def times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def asked_again(run: Snapshot) -> str:
    if run.merge_approved in ("", run.head):
        return ""
    return (
        f"{run.merge_approved[:12]} was approved, but {inline(run.source.branch)} moved before it could "
        "land. This head holds both, and needs its own approval."
    )


def _still_failing(run: Snapshot) -> list[str]:
    """Tests that passed in the baseline, and were excused later because they failed without the change."""
    at_base = {name for check in run.base_checks.faults for name in check.failed_tests}
    checks = run.last_gate.checks if run.last_gate else ()
    return [
        f"These tests fail, as they did before the last task: {listed(check.failed_tests)}"
        for check in checks
        if not at_base.issuperset(check.failed_tests)
    ]


def _proposals(run: Snapshot) -> list[str]:
    return [
        f"{run.id}/{number}: {each.title.rstrip('.')}. {clip(each.reason, 1000)}"
        for number, each in enumerate(run.proposals, 1)
    ]


def _waived(waiver: Waiver) -> str:
    return f"{waiver.by} waived {waiver.what} at {waiver.commit[:12]}: {waiver.reason}"


def _untested(run: Snapshot) -> list[str]:
    return [
        *(f"{name} is unverified by acceptance tests: {why}" for name, why in run.unobservable.items()),
        *(f"{key} does not check: {each.unchecked}" for key, each in run.scripts.items() if each.unchecked),
    ]


@dataclass(frozen=True)
class Trail:
    """What stands behind one criterion."""

    name: str
    text: str
    tasks: list[TaskState]
    scenarios: list[str]


def trails(run: Snapshot) -> list[Trail]:
    found = [
        Trail(
            item.id,
            item.text,
            [task for task, _ in run.integrated if item.id in task.task.criteria],
            [key for key, scenario in run.scenarios.items() if item.id in scenario.criteria],
        )
        for item in run.spec.criteria
    ]
    others = [key for key, scenario in run.scenarios.items() if not scenario.criteria]
    return [*found, Trail("Existing behaviour", "It still works.", [], others)] if others else found


def _by_criterion(run: Snapshot) -> Iterator[str]:
    for trail in trails(run):
        results = ", ".join(scenario_result(run, key) for key in trail.scenarios) or "NOT TESTED from outside"
        built = ", ".join(f"{task.key} ({task.head[:12]})" for task in trail.tasks)
        yield bullets([f"{trail.name}: {results}"])
        yield f"  - {with_code(clip(trail.text, CRITERION_SHOWN))}"
        if built:
            yield f"  - Built in {inline(built)}"


def scenario_result(run: Snapshot, key: str) -> str:
    played, scripted = run.acceptance.played.get(key), run.scripts.get(key)
    if not (played and played.passed and scripted):
        return f"{key} DID NOT PASS"
    notes = [f"NOT CHECKED: {scripted.unchecked}"] if scripted.unchecked else []
    if failed := run.acceptance.flaky.get(key):
        notes.append(f"FLAKY, it also failed once: {clip(failed.message, 300)}")
    if run.scenarios[key].kind == "regression" or scripted.on_base == "passed":
        notes.append("as a regression test")
    else:
        notes.append("fails without the change" if scripted.on_base == "failed" else "not tried on the base")
    return f"{key} passed ({'; '.join(notes)})"


def _task(task: TaskState, last: Attempt) -> str:
    assert last.gate
    passed = "checks run" if last.author == "merge" else "checks and both reviews done"
    reworked = f", reworked {times(spent)}" if (spent := attempts_spent(task)) else ""
    return f"{task.task.title} ({task.key}, {last.head[:12]}): {last.gate.size}; {passed}{reworked}"


def _flaky(task: TaskState) -> list[str]:
    checks = [check for attempt in task.attempts if attempt.gate for check in attempt.gate.checks]
    return [
        f"{check.command} failed, then passed, on {task.key}" for check in checks if check.verdict == "flaky"
    ]


def _minor(attempt: Attempt) -> list[str]:
    reviews = [attempt.reviews[role] for role in REVIEWERS if role in attempt.reviews]
    return [str(finding) for review in reviews for finding in review.minor]
