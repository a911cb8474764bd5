"""The gate, and the baseline that it compares with. No model is involved."""

import glob
import re
from collections.abc import Iterator
from functools import partial

from darkfactory.actions.application import running
from darkfactory.actions.checks import run_checks
from darkfactory.actions.context import Context
from darkfactory.actions.workspace import Broken, SetupBroken, Workspace, toolchain
from darkfactory.adapters.git.clone import Clone
from darkfactory.adapters.secret_scan import new_secrets
from darkfactory.core.actions import Gate, RunBaseline
from darkfactory.core.config import matching
from darkfactory.core.contract import digest
from darkfactory.core.errors import Failure
from darkfactory.core.facts import Baselined, Check, Fault, Gated
from darkfactory.core.markup import clip
from darkfactory.core.policy import ALWAYS_PROTECTED
from darkfactory.core.snapshot import Snapshot, TaskState
from darkfactory.core.weakening import weakened_tests

_CONFLICT_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)
PROTECTED_DIFF = 60_000


def baseline_key(context: Context) -> str:
    """Runs that share this have the same baseline."""
    run = context.run
    return digest(run.source.repo, run.source.commit, run.config, toolchain(context))


def run_baseline(context: Context, action: RunBaseline) -> Baselined:
    config, workspace = context.run.config, Workspace.named(context, "clean")
    dirtied: list[str] = []
    generated: list[str] = []

    def note_leftovers() -> None:
        dirtied.extend(workspace.checkout.dirty())
        generated.extend(workspace.checkout.untracked())

    try:
        checks = run_checks(context, workspace, action.commit, config.checks, inspect=note_leftovers)
    except Broken as broken:
        return Baselined(broken=broken.check)
    application = None
    if config.uat:
        try:
            with running(context, workspace, action.commit):
                application = Check(command=config.uat.start, verdict="passed")
            note_leftovers()
        except Broken as broken:
            application = broken.check
    return Baselined(
        checks=tuple(checks),
        application=application,
        hosts=workspace.hosts,
        dirtied=tuple(sorted(set(dirtied))),
        generated=tuple(sorted(set(generated))),
    )


def run_gate(context: Context, action: Gate) -> Gated:
    run, clone, head = context.run, context.clone, action.head
    task = run.task(action.task)
    changed = [change.path for change in clone.changes(task.base, head)]
    weakened = weakenings(clone, task.base, head)
    faults = list(_read_diff(clone, task, changed))
    checks, failures = _try_out(context, task)
    files = clone.files(head)
    protected = [*matching(ALWAYS_PROTECTED, changed), *matching(run.policy.protected, changed)]
    docs = set(matching(run.config.docs, files))
    return Gated(
        task=task.key,
        head=head,
        faults=(*faults, *failures),
        checks=tuple(check.model_copy(update={"output": ""}) for check in checks),
        weakened=tuple(weakened),
        protected={path: files.get(path, "") for path in protected},
        protected_diff=clip(clone.diff(task.base, head, *protected), PROTECTED_DIFF) if protected else "",
        product=digest({path: entry for path, entry in clone.entries(head).items() if path not in docs}),
        size=clone.diffstat(task.base, head).strip().rpartition("\n")[2].strip() or "no change",
    )


def weakenings(clone: Clone, old: str, new: str) -> list[str]:
    def text(commit: str, path: str) -> str:
        return (clone.read(commit, path) or b"").decode(errors="replace")

    changes = [(change.path, change.status) for change in clone.changes(old, new)]
    return [
        f"{each.path}: {each.what}"
        for each in weakened_tests(changes, partial(text, old), partial(text, new))
    ]


def _read_diff(clone: Clone, task: TaskState, changed: list[str]) -> Iterator[Fault]:
    if not changed and task.kind != "update":
        yield Fault(text="The change is empty: the commit has the same files as before the task.")
    for path in changed:
        before, after = clone.read(task.base, path) or b"", clone.read(task.head, path) or b""
        for secret in new_secrets(path, before, after):
            yield Fault(text=f"{path}:{secret.line} looks like a secret ({secret.kind}). Take it out.")
    for path in task.conflicts:
        if _CONFLICT_MARKER.search(clone.read(task.head, path) or b""):
            yield Fault(text=f"{path} still holds conflict markers. Resolve the conflict.")


def _try_out(context: Context, task: TaskState) -> tuple[list[Check], list[Fault]]:
    run, workspace = context.run, Workspace.named(context, "clean")
    commands = list(dict.fromkeys([*run.config.checks, *task.task.verify]))
    faults: list[Fault] = []

    def look_for_artifacts() -> None:
        root = workspace.checkout.tree
        for artifact in task.task.artifacts:
            patterns = (glob.escape(artifact), artifact)
            if not any(
                glob.glob(each, root_dir=root, recursive=True, include_hidden=True) for each in patterns
            ):
                faults.append(Fault(text=f"{artifact} must exist after this task, and does not."))

    try:
        excuse = partial(_excused, run, task)
        checks = run_checks(
            context, workspace, task.head, commands, excuse=excuse, inspect=look_for_artifacts
        )
    except Broken as broken:
        _rule_out_the_machine(context, broken)
        return [broken.check], [Fault(text=_report(run, broken.check), waivable=False)]
    return checks, [
        *(Fault(text=_report(run, check)) for check in checks if check.verdict == "failed"),
        *faults,
    ]


def _rule_out_the_machine(context: Context, broken: Broken) -> None:
    """If the base commit fails in the same way now, the change is not to blame."""
    run, control = context.run, Workspace.named(context, "control")
    try:
        if isinstance(broken, SetupBroken):
            control.reset(run.source.commit)
            with control.sandbox() as sandbox:
                control.run_setup(sandbox, run.config.setup, None)
        else:
            with control.fresh(run.source.commit):
                pass
    except Broken as too:
        raise Failure(
            "transient", f"This now fails on the base commit too: {_report(run, too.check)}"
        ) from None


def _known_failures(run: Snapshot) -> set[str]:
    return {name for check in run.base_checks.faults for name in check.failed_tests}


def _excused(run: Snapshot, task: TaskState, check: Check) -> Check:
    if check.verdict != "failed":
        return check
    at_base = next((each for each in run.base_checks.checks if each.command == check.command), None)
    if at_base in run.base_checks.obstacles and check.command in run.waived_checks:
        return check.model_copy(update={"verdict": "waived"})
    removals_explained = any(
        each.last and each.last.gate and each.last.gate.weakened for each in run.tasks
    ) or (task.last is not None and bool(task.last.work.test_changes_reason))
    # Fewer tests than at the base means that the suite stopped early, and could hide a new failure.
    whole = at_base is None or check.tests_run >= at_base.tests_run or removals_explained
    if whole and check.failed_tests and set(check.failed_tests) <= _known_failures(run):
        return check.model_copy(update={"verdict": "known_failures"})
    return check


def _report(run: Snapshot, check: Check) -> str:
    lines = [f"This command failed: {check.command}", check.output]
    if old := sorted(_known_failures(run).intersection(check.failed_tests)):
        lines.append(
            f"These already failed before your change and are not held against it: {', '.join(old[:20])}"
        )
    if check.stored:
        lines.append(f"The whole output has the id {check.stored}.")
    return "\n".join(lines)
