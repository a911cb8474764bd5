"""Running a repository's checks on a clean checkout."""

import glob
from collections.abc import Callable, Sequence
from contextlib import suppress

from darkfactory.actions.context import Context
from darkfactory.actions.workspace import Workspace, check_from
from darkfactory.adapters.junit import read_report
from darkfactory.adapters.sandbox import Sandbox
from darkfactory.agents.editing import WorkTree
from darkfactory.agents.tools import Refused
from darkfactory.core.facts import Check

PYTEST_REPORT = ".darkfactory-report.xml"


def run_checks(
    context: Context,
    workspace: Workspace,
    commit: str,
    commands: Sequence[str],
    *,
    excuse: Callable[[Check], Check] = lambda check: check,
    inspect: Callable[[], None],
) -> list[Check]:
    """`inspect` may look at the checkout once the checks have run. Raises `Broken` if they cannot."""
    with workspace.fresh(commit) as sandbox:
        checks = [excuse(_run(context, workspace, sandbox, command)) for command in commands]
    inspect()
    for index, check in enumerate(checks):
        if check.verdict == "failed" and "limit]" not in check.output[-200:]:
            # From a clean checkout again: a formatter or a snapshot test passes on what it has just written.
            with workspace.fresh(commit) as sandbox:
                again = excuse(_run(context, workspace, sandbox, check.command))
            if again.verdict != "failed":
                checks[index] = check.model_copy(update={"verdict": "flaky"})
    return checks


def _run(context: Context, workspace: Workspace, sandbox: Sandbox, command: str) -> Check:
    config, root = context.run.config, workspace.checkout.tree

    def reports() -> dict[str, int]:
        patterns = (PYTEST_REPORT, *config.reports)
        found = (path for pattern in patterns for path in glob.glob(pattern, root_dir=root, recursive=True))
        return {path: (root / path).lstat().st_mtime_ns for path in found}

    before = reports()
    options = f'{config.env.get("PYTEST_ADDOPTS", "")} --junitxml="{sandbox.workspace / PYTEST_REPORT}"'
    outcome = sandbox.run(
        command, timeout=context.run.policy.command_seconds, env={"PYTEST_ADDOPTS": options}
    )
    tests: dict[str, str] = {}
    for path, written in reports().items():
        if written != before.get(path) and outcome.ending == "exited":
            with suppress(Refused):
                tests |= read_report(WorkTree(workspace.checkout).read(path) or b"") or {}
    sandbox.run(f"rm -rf {PYTEST_REPORT}", timeout=60)
    failed = tuple(name for name, result in tests.items() if result == "failed")
    counts = {"tests_run": sum(result != "skipped" for result in tests.values()), "failed_tests": failed}
    return check_from(command, outcome).model_copy(update=counts)
