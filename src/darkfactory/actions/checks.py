"""Running a repository's checks on a clean checkout."""

import glob
import math
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress

from darkfactory.actions.installing import fresh
from darkfactory.actions.workspace import Workspace, check_from
from darkfactory.adapters.junit import read_report
from darkfactory.adapters.sandbox import Sandbox
from darkfactory.adapters.unittest_summary import count_in_summary
from darkfactory.agents.editing import WorkTree
from darkfactory.agents.tools import Refused
from darkfactory.core.checks import Check

PYTEST_REPORT = ".darkfactory-report.xml"
_STOPPED_EARLY = re.compile(r"^!+ (stopping after|Interrupted|xdist\.|.*Exit:)", re.MULTILINE)


def run_checks(workspace: Workspace, commit: str, commands: Sequence[str]) -> list[Check]:
    """The checkout stays as the checks left it. Raises `Broken` if they cannot run."""
    with fresh(workspace, commit) as sandbox:
        return [run_check(workspace, sandbox, command) for command in commands]


def second_chance(
    workspace: Workspace, commit: str, check: Check, excuse: Callable[[Check], Check] = lambda check: check
) -> Check:
    """Tells a flaky check from a failing one. One that was killed at a limit is not worth another wait."""
    check = excuse(check)
    if check.verdict != "failed" or check.exit_code is None:
        return check
    # From a clean checkout again: a formatter or a snapshot test passes on what it has just written.
    [again] = map(excuse, run_checks(workspace, commit, [check.command]))
    return check if again.verdict == "failed" else again.model_copy(update={"verdict": "flaky"})


def run_check(workspace: Workspace, sandbox: Sandbox, command: str) -> Check:
    project = workspace.project
    project.begin("check", command)
    table = project.config.check_tables.get(command)
    patterns = (
        PYTEST_REPORT,
        *project.config.reports,
        *([table.report_path] if table and table.report else []),
    )
    before = _reports(workspace, patterns)
    # A repository may shorten the operator's limit, and never lengthen it.
    timeout = min((table and table.timeout) or math.inf, project.policy.command_seconds)
    options = f'{workspace.env.get("PYTEST_ADDOPTS", "")} --junitxml="{sandbox.workspace / PYTEST_REPORT}"'
    # In a group, so that no part of `a; b` runs at the root when the folder is missing.
    script = f"cd ./{shlex.quote(table.folder)} && {{ {table.run}\n}}" if table and table.folder else command
    outcome = sandbox.run(script, timeout=timeout, env={"PYTEST_ADDOPTS": options})
    tests: dict[str, str] = {}
    for path, written in _reports(workspace, patterns).items():
        if written != before.get(path) and outcome.ending == "exited":
            with suppress(Refused):
                tests |= read_report(WorkTree(workspace.checkout).read(path) or b"") or {}
    sandbox.run(f"rm -rf {PYTEST_REPORT}", timeout=60)
    failed = tuple(name for name, result in tests.items() if result == "failed")
    stopped_early = not outcome.ok and _STOPPED_EARLY.search(outcome.output)
    ran = 0 if stopped_early else sum(result != "skipped" for result in tests.values())
    if outcome.ok and not tests:
        ran = count_in_summary(outcome.output)
    return check_from(command, outcome).model_copy(update={"tests_run": ran, "failed_tests": failed})


def _reports(workspace: Workspace, patterns: Sequence[str]) -> dict[str, int]:
    """When each was written."""
    root = workspace.checkout.tree
    found = (path for pattern in patterns for path in glob.glob(pattern, root_dir=root, recursive=True))
    return {path: (root / path).lstat().st_mtime_ns for path in found}
