"""The gate: the checks, the task's own conditions and a look at the diff. No model is involved."""

import os
import posixpath
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from darkfactory.actions.checks import run_checks, second_chance
from darkfactory.actions.context import Context
from darkfactory.actions.inspection import Inspection, weakenings
from darkfactory.actions.installing import BaseBroken, rule_out_the_machine
from darkfactory.actions.proofreading import proofread
from darkfactory.actions.workspace import Broken, Workspace
from darkfactory.agents.reading import relative
from darkfactory.agents.tools import Refused
from darkfactory.core import blame
from darkfactory.core.actions import CheckAll, Gate
from darkfactory.core.checks import Check, Fault
from darkfactory.core.contract import digest
from darkfactory.core.facts import CheckedAll, Gated
from darkfactory.core.guides import documentation
from darkfactory.core.results import Task
from darkfactory.core.snapshot import TaskState


def run_gate(context: Context, action: Gate) -> Gated:
    run, clone, head = context.run, context.clone, action.head
    task = run.task(action.task)
    changed = clone.changed_paths(task.base, head)
    inspection, trial = Inspection(context, task), _Trial(context, task, blame.triggered(run, task, changed))
    checks, failures = trial.hold()
    claims, untrue = proofread(context, task, checks)
    faults = [*inspection.faults(), *failures, *untrue]
    weakened = weakenings(context, task.base, head)
    if task.kind != "update":
        weakened += blame.lost_tests(trial.standard, checks).values()
    if weakened and task.last and not task.last.work.test_changes_reason:
        faults.append(Fault(text="\n".join(["Undo these, or give a test_changes_reason:", *weakened])))
    protected, protected_diff = inspection.protected()
    docs = set(documentation(run.config, clone.files(head)))
    return Gated(
        task=task.key,
        head=head,
        faults=tuple(faults),
        checks=_without_output(checks),
        skipped=tuple(command for command in run.config.checks if command not in trial.commands),
        weakened=tuple(weakened),
        protected=protected,
        protected_diff=protected_diff,
        product=digest({path: entry for path, entry in clone.entries(head).items() if path not in docs}),
        size=clone.diffstat(task.base, head).strip().rpartition("\n")[2].strip() or "no change",
        claims=tuple(claims),
    )


def check_all(context: Context, action: CheckAll) -> CheckedAll:
    whole = Task(key="all", title="The whole change", goal="Pass.", criteria=(), verify=action.commands)
    trial = _Trial(context, TaskState(whole, "revision", base=action.head), [])
    checks, faults = trial.hold()
    if lost := blame.lost_tests(trial.standard, checks):
        advice = (
            "Bring these tests back. If they were meant to go, a person must agree: give a blocked_reason."
        )
        faults.append(Fault(text="\n".join([advice, *lost.values()])))
    return CheckedAll(head=action.head, faults=tuple(faults), checks=_without_output(checks))


def _without_output(checks: list[Check]) -> tuple[Check, ...]:
    return tuple(check.model_copy(update={"output": ""}) for check in checks)


class _Trial:
    """Runs a task's head, and blames it only for what it broke."""

    def __init__(self, context: Context, task: TaskState, checks: list[str]) -> None:
        self._context, self._run, self._task = context, context.run, task
        self._workspace = Workspace.named(context, "clean")
        self.standard = blame.standard(context.run, task)
        self.commands = list(dict.fromkeys([*checks, *task.task.verify]))

    def hold(self) -> tuple[list[Check], list[Fault]]:
        try:
            return self._once()
        except Broken as broken:
            rule_out_the_machine(self._context, broken)
        try:
            # The machine is sound now, but a download or a service may have faltered a moment ago.
            return self._once()
        except Broken as broken:
            return [broken.check], [Fault(text=self._report(broken.check), waivable=False)]

    def _once(self) -> tuple[list[Check], list[Fault]]:
        workspace, task = self._workspace, self._task
        first = run_checks(workspace, task.head, self.commands)
        missing = [
            fault for name in task.task.artifacts if (fault := _missing(workspace.checkout.tree, name))
        ]
        excuse = partial(blame.excused, self._run, task, self.standard)
        checks = [second_chance(workspace, task.head, check, excuse) for check in first]
        self._renew_standard([check.command for check in checks if check.verdict == "failed"])
        checks = [check for check in map(excuse, checks) if not self._is_inherited(check)]
        self.commands = [check.command for check in checks]
        return checks, [*(self._fault(check) for check in checks if check.verdict == "failed"), *missing]

    def _renew_standard(self, failing: list[str]) -> None:
        """A check can turn red by itself, with the date or the machine. So try it without the change."""
        starts = {c: blame.last_checked(self._run, self._task, c) for c in failing if c in self.standard}
        for start in dict.fromkeys(starts.values()):
            checks = self._control(start, [command for command in starts if starts[command] == start])
            self.standard |= {check.command: check for check in checks}

    def _is_inherited(self, check: Check) -> bool:
        """An earlier task, which skipped this check, broke it. That waits for a task of its own."""
        run, command = self._run, check.command
        if check.verdict != "failed" or command not in self.standard or command in self._task.task.verify:
            return False
        if self._task.kind == "update" or blame.last_checked(run, self._task, command) == run.head:
            return False
        [before] = self._control(run.head, [command])
        return blame.excused(run, self._task, self.standard, before).verdict == "failed"

    def _control(self, commit: str, commands: list[str]) -> list[Check]:
        try:
            return run_checks(Workspace.named(self._context, "control"), commit, commands)
        except Broken as broken:
            raise BaseBroken(broken) from None

    def _fault(self, check: Check) -> Fault:
        before = self.standard.get(check.command)
        if before is None and blame.cannot_run(self._task, check):
            text = f"The plan's verify command cannot run: {check.command}\n{check.output}"
            return Fault(text=text, for_person=True)
        if before and before.verdict == "failed" and not before.comparable:
            text = f"This command now fails without the change too: {check.command}\n{before.output}"
            return Fault(text=text, for_person=True)
        return Fault(text=self._report(check))

    def _report(self, check: Check) -> str:
        lines = [f"This command failed: {check.command}", check.output]
        old = sorted(blame.known_failures(self.standard).intersection(check.failed_tests))
        if old and check.command in self.standard:
            lines.append(
                f"These failed before your change, and are not held against it: {', '.join(old[:20])}"
            )
            if check.tests_run < self.standard[check.command].tests_run:
                lines.append("But fewer tests ran than before. Undo that, or give a test_changes_reason.")
        if check.stored:
            lines.append(f"The whole output has the id {check.stored}.")
        return "\n".join(lines)


def _missing(root: Path, artifact: str) -> Fault | None:
    try:
        wanted = relative(artifact)
    except Refused:
        return Fault(text=f"The plan requires {artifact}, which is outside the repository.", for_person=True)
    patterns = (wanted or "*", wanted.replace("**/", ""))
    # Not glob, which would follow a committed link out of the checkout.
    for folder, folders, files in os.walk(root):
        prefix = os.path.relpath(folder, root)
        for path in (posixpath.normpath(f"{prefix}/{name}") for name in (*files, *folders)):
            if path == wanted or any(fnmatchcase(path, pattern) for pattern in patterns):
                return None
    return Fault(text=f"{artifact} must exist after this task, and does not.")
