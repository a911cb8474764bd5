"""The nightly flow: the sweep, the looks that are too slow for it, and a report."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from darkfactory.actions.exporting import export_backlog
from darkfactory.actions.home import Home
from darkfactory.actions.housekeeping import prune
from darkfactory.actions.nightly import clear_orphans, overdue, restore_refs
from darkfactory.actions.rounds import Rounds
from darkfactory.blocks.settings import load_operator
from darkfactory.core.markup import bullets, inert, paragraphs, section
from darkfactory.flows.bulletin import tell
from darkfactory.flows.sweep import Problem, sweep
from darkfactory.flows.zombies import close_zombies


@dataclass
class Report:
    home: Home
    waiting: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)
    cleared: list[str] = field(default_factory=list)
    open_runs: int = 0

    def note(self, into: list[str], look: Callable[[], Iterable[str]], what: str, about: str = "") -> None:
        try:
            for line in look():
                (self.problems if isinstance(line, Problem) else into).append(self._mask(f"{about}{line}"))
        except Exception as error:  # one sick run or service must not hold up the rest
            self.problems.append(self._mask(f"{about}{what}: {error}"))

    def _mask(self, line: str) -> str:
        """The home learns the blocks' secrets during one of the looks."""
        return self.home.masker.mask(line)

    @property
    def lines(self) -> list[str]:
        return [*self.waiting, *self.problems, *self.repaired, *self.cleared]

    @property
    def summary(self) -> str:
        counts = f"Waiting too long: {len(self.waiting)}. Problems: {len(self.problems)}."
        return f"Open runs: {self.open_runs}. {counts}"

    @property
    def markdown(self) -> str:
        return paragraphs(
            self.summary,
            section("Waiting too long", bullets(self.waiting)),
            section("Problems", bullets(self.problems)),
            section("Repaired", bullets(self.repaired)),
            section("Cleared away", bullets(self.cleared)),
        )


@flow(name="reconcile", flow_run_name="reconcile", persist_result=False)
def reconcile() -> State[Any]:
    """Repairs and wakes runs, clears away what is left over, and reports what needs a person."""
    report = _look_at_everything(Home())
    tell(report.summary)
    for line in [*report.waiting, *report.problems]:
        tell(line, logging.WARNING)
    for line in [*report.repaired, *report.cleared]:
        tell(line)
    create_markdown_artifact(inert(report.markdown), key="reconcile", description=report.summary)
    # Nobody opens a green run, and the dashboard lists only the failed ones.
    if report.problems:
        return Failed(name="Problems", message=report.summary)
    return Completed(name="Overdue" if report.waiting else "Completed", message=report.summary)


def reconcile_fully(home: Home) -> list[str]:
    return _look_at_everything(home).lines


def _look_at_everything(home: Home) -> Report:
    report = Report(home)

    def visit_gitlab() -> list[str]:
        home.adopt(load_operator())
        return Rounds(home).go()

    def empty_caches() -> list[str]:
        return [f"Unused cache entries removed: {count}."] if (count := prune(home)) else []

    # Clearing comes first, in case the disk is full.
    report.note(report.cleared, partial(clear_orphans, home), "Leftovers could not be cleared")
    report.note(report.cleared, empty_caches, "The caches could not be cleared")
    report.note(report.problems, partial(export_backlog, home), "Receipts could not be exported")
    report.note(report.problems, visit_gitlab, "GitLab could not be visited")
    report.note(report.repaired, partial(sweep, home, thorough=True), "The runs could not be swept")
    report.note(report.repaired, partial(close_zombies, home), "Flow runs could not be checked")
    refs: dict[str, set[str]] = {}
    for row in reversed([row for row in home.ledger.untidied() if not row.ended]):
        report.open_runs += 1
        about = f"{row.id}: "
        report.note(report.waiting, partial(overdue, home, row, time.time()), "could not be read", about)
        report.note(
            report.repaired, partial(restore_refs, home, row, refs), "its branches need a person", about
        )
        home.ledger.forget(row.id)
    return report
