"""A task runs the checks for what it touched. Before handoff, the rest run too."""

from darkfactory.core.actions import Action, CheckAll
from darkfactory.core.snapshot import Snapshot


def all_checks(run: Snapshot) -> list[Action]:
    skipped = [name for _, last in run.integrated[-1:] if last.gate for name in last.gate.skipped]
    return [CheckAll(run.head, tuple(skipped))] if skipped else []
