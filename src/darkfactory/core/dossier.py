"""The evidence for a finished change, as its final approver reads it."""

from darkfactory.core.claims import unverified, verified
from darkfactory.core.facts import Asked, Check
from darkfactory.core.markup import bullets, clip, fenced, inline, paragraphs, section
from darkfactory.core.policy import REVIEWERS
from darkfactory.core.snapshot import Attempt, Snapshot, TaskState, Waiver
from darkfactory.core.verdicts import attempts_spent

TESTS_NAMED = 10


def gaps(run: Snapshot) -> list[str]:
    """What this run's configuration cannot verify."""
    found = []
    if not run.config.checks:
        found.append("No checks are configured, so only each task's own verify commands run.")
    if not run.config.uat:
        found.append("No application is configured under [uat], so no acceptance test runs.")
    for check in run.base_checks.faults:
        if check.comparable:
            found.append(f"These tests already fail on the base, and are excused: {_failing(check)}")
        elif check is run.base_checks.application:
            last_words = check.output.strip().splitlines()[-1:]
            found.append(" ".join(["The application does not start on the base commit.", *last_words]))
    return found + [_waived(waiver) for waiver in run.waived_checks.values()]


def evidence(run: Snapshot) -> str:
    merged = run.integrated
    waivers = [*(w for _, last in merged for w in last.waivers.values()), *run.acceptance.waivers.values()]
    claims = [claim for _, last in merged[-1:] if last.gate for claim in last.gate.claims]
    return paragraphs(
        f"**{inline(run.spec.title)}**",
        _asked_again(run),
        f"Head {run.head[:12]} contains {inline(run.source.branch)} at {run.source.commit[:12]}. "
        f"To read it, in {inline(run.source.name)}:",
        fenced(f"git diff {run.source.commit[:12]} {run.head[:12]}  # {run.location}"),
        section(
            "Not verified",
            bullets(
                [
                    *gaps(run),
                    *_still_failing(run),
                    *_untested(run),
                    *map(_waived, waivers),
                    *unverified(claims),
                ]
            ),
        ),
        section("Acceptance", bullets(_acceptance(run))),
        section("Scenarios that a person changed", bullets(run.rulings)),
        section("Verified in the documentation", bullets(verified(claims))),
        section("CI", _pipeline(run)),
        section("Tasks", bullets(_task(task, last) for task, last in merged)),
        section("Changes to tests", bullets(line for _, last in merged for line in weakenings(last))),
        section("Flaky checks", bullets(dict.fromkeys(line for task in run.tasks for line in _flaky(task)))),
        section(
            "Not committed, because the checks write them",
            bullets(dict.fromkeys(path for _, last in merged for path in last.left_out)),
        ),
        section("Minor findings", bullets(line for _, last in merged for line in _minor(last))),
        section(
            "Protected files that a person allowed", bullets(sorted({path for path, _ in run.authorised}))
        ),
        section("Proposed for later", bullets(_proposals(run))),
        section("Linked runs", bullets(f"{name}: {linked}" for name, linked in run.linked.items())),
    )


def questions(asking: Asked) -> str:
    parts = []
    for number, question in enumerate(asking.questions, 1):
        options = [each + " (recommended)" * (each == question.recommended) for each in question.options]
        parts.append(f"**Question {number}: {inline(question.text)}** {inline(question.context)}")
        parts.append("\n".join(f"{index}. {inline(option)}" for index, option in enumerate(options, 1)))
    return paragraphs(*parts)


def _pipeline(run: Snapshot) -> str:
    if (pipeline := run.final_pipeline) is None or pipeline.head != run.head:
        return ""
    if pipeline.id is None:
        return "The project starts no pipeline for this head."
    return f"The pipeline {'FAILED, and that was waived' if pipeline.faults else 'passed'}: {pipeline.url}"


def weakenings(attempt: Attempt) -> list[str]:
    reason = attempt.work.test_changes_reason
    return [f"{change}. Reason given: {reason}" for change in (attempt.gate.weakened if attempt.gate else ())]


def times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def _asked_again(run: Snapshot) -> str:
    if run.merge_approved in ("", run.head):
        return ""
    return (
        f"{run.merge_approved[:12]} was approved, but {inline(run.source.branch)} moved before it could "
        "land. This head holds both, and needs its own approval."
    )


def _failing(check: Check) -> str:
    more = len(check.failed_tests) - TESTS_NAMED
    return ", ".join(check.failed_tests[:TESTS_NAMED]) + (f" and {more} more" if more > 0 else "")


def _still_failing(run: Snapshot) -> list[str]:
    """Tests that passed in the baseline, and were excused later because they failed without the change."""
    at_base = {name for check in run.base_checks.faults for name in check.failed_tests}
    checks = [check for _, last in run.integrated[-1:] if last.gate for check in last.gate.checks]
    return [
        f"These tests fail, as they did before the last task: {_failing(check)}"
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
    return [f"{name} is unverified by acceptance tests: {why}" for name, why in run.unobservable.items()]


def _acceptance(run: Snapshot) -> list[str]:
    if not run.config.uat:
        return []
    groups: dict[str, list[str]] = {item.id: [] for item in run.spec.criteria}
    for key, scenario in run.scenarios.items():
        for name in scenario.criteria or ["Existing behaviour"]:
            groups.setdefault(name, []).append(scenario_result(run, key))
    return [f"{name}: {', '.join(results) or 'NOT TESTED'}" for name, results in groups.items()]


def scenario_result(run: Snapshot, key: str) -> str:
    played, scripted = run.acceptance.played.get(key), run.scripts.get(key)
    if not (played and played.passed and scripted):
        return f"{key} DID NOT PASS"
    remarks = [f"NOT CHECKED: {scripted.unchecked}"] if scripted.unchecked else []
    if failed := run.acceptance.flaky.get(key):
        remarks.append(f"FLAKY, it also failed once: {clip(failed.message, 300)}")
    if run.scenarios[key].kind == "regression" or scripted.on_base == "passed":
        remarks.append("as a regression test")
    else:
        remarks.append(
            "fails without the change" if scripted.on_base == "failed" else "not tried on the base"
        )
    return f"{key} passed ({'; '.join(remarks)})"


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
    return [str(finding) for review in reviews for finding in review.findings if finding.severity == "minor"]
