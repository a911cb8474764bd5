"""The evidence for a finished change, as its final approver reads it."""

from darkfactory.core.markup import bullets, fenced, inline, paragraphs, section
from darkfactory.core.policy import REVIEWERS
from darkfactory.core.snapshot import Attempt, Snapshot, TaskState, Waiver
from darkfactory.core.verdicts import attempts_spent


def gaps(run: Snapshot) -> list[str]:
    """What this run's configuration cannot verify."""
    found = []
    if not run.config.checks:
        found.append("No checks are configured, so only each task's own verify commands run.")
    if not run.config.uat:
        found.append("No application is configured under [uat], so no acceptance test runs.")
    for check in run.base_checks.faults:
        if check.comparable:
            names = ", ".join(check.failed_tests[:10])
            found.append(
                f"{len(check.failed_tests)} tests already fail on the base and stay excused: {names}"
            )
        elif check is run.base_checks.application:
            last_words = check.output.strip().splitlines()[-1:]
            found.append(" ".join(["The application does not start on the base commit.", *last_words]))
    return found + [_waived(waiver) for waiver in run.waived_checks.values()]


def evidence(run: Snapshot) -> str:
    merged = [(task, task.last) for task in run.tasks if task.state == "merged" and task.last]
    waivers = [*(w for _, last in merged for w in last.waivers.values()), *run.acceptance.waivers.values()]
    return paragraphs(
        f"**{inline(run.spec.title)}**",
        f"Head {run.head[:12]} contains {inline(run.source.branch)} at {run.source.commit[:12]}. "
        f"To read it, in {inline(run.source.name)}:",
        fenced(f"git diff {run.source.commit[:12]} {run.head[:12]}  # {run.location}"),
        section("Not verified", bullets([*gaps(run), *map(_waived, waivers)])),
        section(
            "Acceptance", bullets(_criterion(run, item.id) for item in run.spec.criteria if run.config.uat)
        ),
        section("Tasks", bullets(_task(task, last) for task, last in merged)),
        section("Changes to tests", bullets(line for _, last in merged for line in weakenings(last))),
        section("Flaky checks", bullets(dict.fromkeys(line for task in run.tasks for line in _flaky(task)))),
        section("Minor findings", bullets(line for _, last in merged for line in _minor(last))),
        section(
            "Protected files that a person allowed", bullets(sorted({path for path, _ in run.authorised}))
        ),
        section("Proposed for later", bullets(f"{each.title}. {each.reason}" for each in run.proposals)),
        section("Linked runs", bullets(f"{name}: {linked}" for name, linked in run.linked.items())),
    )


def weakenings(attempt: Attempt) -> list[str]:
    reason = attempt.work.test_changes_reason
    return [f"{change}. Reason given: {reason}" for change in (attempt.gate.weakened if attempt.gate else ())]


def _waived(waiver: Waiver) -> str:
    return f"{waiver.by} waived {waiver.what} at {waiver.commit[:12]}: {waiver.reason}"


def _criterion(run: Snapshot, name: str) -> str:
    played = run.acceptance.played
    results = [
        f"{key} {'passed' if key in played and played[key].passed else 'DID NOT PASS'}"
        for key, scenario in run.scenarios.items()
        if name in scenario.criteria
    ]
    return f"{name}: {', '.join(results) or f'NOT TESTED in a browser. {run.unobservable.get(name)}'}"


def _task(task: TaskState, last: Attempt) -> str:
    assert last.gate
    passed = "checks run" if last.author == "merge" else "checks and both reviews done"
    reworked = f", reworked {spent} time{'s' * (spent > 1)}" if (spent := attempts_spent(task)) else ""
    return f"{task.task.title} ({task.key}, {last.head[:12]}): {last.gate.size}; {passed}{reworked}"


def _flaky(task: TaskState) -> list[str]:
    checks = [check for attempt in task.attempts if attempt.gate for check in attempt.gate.checks]
    return [
        f"{check.command} failed, then passed, on {task.key}" for check in checks if check.verdict == "flaky"
    ]


def _minor(attempt: Attempt) -> list[str]:
    reviews = [attempt.reviews[role] for role in REVIEWERS if role in attempt.reviews]
    return [str(finding) for review in reviews for finding in review.findings if finding.severity == "minor"]
