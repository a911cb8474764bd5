"""A task runs the checks for what it touched. Before handoff, the rest run too."""

from darkfactory.core.actions import Action, CheckAll
from darkfactory.core.snapshot import Snapshot


def all_checks(run: Snapshot) -> list[Action]:
    skipped = run.last_gate.skipped if run.last_gate else ()
    return [CheckAll(run.head, skipped)] if skipped else []
