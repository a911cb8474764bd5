"""Whether a failing check is the fault of the change that is being judged."""

import re
from collections.abc import Collection, Iterable

from darkfactory.core.checks import Check
from darkfactory.core.patterns import matching
from darkfactory.core.snapshot import Snapshot, TaskState

_NOT_FOUND, _NOT_EXECUTABLE = 127, 126
_MALFORMED = re.compile(r"^\S*sh: -c: line \d+: (syntax error|unexpected EOF)", re.MULTILINE)


def standard(run: Snapshot, task: TaskState) -> dict[str, Check]:
    """How each of the repository's checks stood before the task, so that what was mended must stay so."""
    before = list(run.base_checks.checks)
    if task.kind != "update":
        before += [check for _, last in run.integrated if last.gate for check in last.gate.checks]
    return {check.command: check for check in before if check.command in run.config.checks}


def triggered(run: Snapshot, task: TaskState, changed: Collection[str]) -> list[str]:
    """The repository's checks that this task must pass. A moved base can have changed anything."""
    return [
        command
        for command, check in run.config.check_tables.items()
        if not check.paths
        or task.kind == "update"
        or command in task.task.verify
        or matching(check.paths, changed)
    ]


def last_checked(run: Snapshot, task: TaskState, command: str) -> str:
    """The latest commit before the task on which a check was judged."""
    if task.kind == "update":
        return run.source.commit
    integrated = [last for _, last in run.integrated if last.gate]
    ran = [last for last in integrated if last.gate and any(c.command == command for c in last.gate.checks)]
    if ran[-1:] == integrated[-1:]:
        return run.head
    return ran[-1].head if ran else run.source.commit


def may_run_fewer_tests(run: Snapshot, task: TaskState) -> bool:
    if task.kind == "update" and any(last.gate and last.gate.weakened for _, last in run.integrated):
        return True  # it is compared with the base, which still has the tests that this run removed
    return bool(task.last and task.last.work.test_changes_reason)


def excused(run: Snapshot, task: TaskState, before: dict[str, Check], check: Check) -> Check:
    """`check`, with another verdict if its failure is an old one."""
    if check.verdict != "failed":
        return check
    earlier = before.get(check.command)
    if earlier and earlier.verdict in ("failed", "waived") and check.command in run.waived_checks:
        return check.model_copy(update={"verdict": "waived"})
    if earlier is None:
        # A verify command that names a failing test is there to see it pass.
        known = {name for name in known_failures(before) if not _names(check.command, name)}
        whole = check.comparable
    else:
        known = set(earlier.failed_tests) if earlier.comparable else set()
        enough = check.tests_run >= earlier.tests_run or may_run_fewer_tests(run, task)
        # Another exit code means that something besides those tests failed.
        whole = check.comparable and enough and check.exit_code == earlier.exit_code
    if whole and known.issuperset(check.failed_tests):
        return check.model_copy(update={"verdict": "known_failures"})
    return check


def known_failures(before: dict[str, Check]) -> set[str]:
    return {name for check in before.values() for name in check.failed_tests}


def lost_tests(before: dict[str, Check], checks: Iterable[Check]) -> dict[str, str]:
    """By command. The reports show a shrunken suite however it was shrunk."""
    return {
        check.command: f"{check.command}: runs {check.tests_run} tests, where it ran {earlier.tests_run}"
        for check in checks
        if check.verdict not in ("failed", "waived")
        and (earlier := before.get(check.command))
        and check.tests_run < earlier.tests_run
    }


def cannot_run(task: TaskState, check: Check) -> bool:
    """A verify command that is malformed, or calls a program that the task was not meant to write."""
    if _MALFORMED.search(check.output):
        return True
    promised = any(path in check.output for path in (*task.task.files, *task.task.artifacts))
    return check.exit_code in (_NOT_FOUND, _NOT_EXECUTABLE) and not promised


def _names(command: str, test: str) -> bool:
    name = test.rpartition("::")[2].partition("[")[0]
    return re.search(rf"(?<![\w/]){re.escape(name)}(?![\w.])", command) is not None
