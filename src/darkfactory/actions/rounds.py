"""Visiting each run in GitLab, within the request budget. Apart from the sweep, which must stay quick."""

import time
from dataclasses import dataclass

from darkfactory.actions.home import Home
from darkfactory.actions.housekeeping import tidy
from darkfactory.actions.listening import listen
from darkfactory.ledger.leases import is_held

LONGEST_BACKOFF_POLLS = 16


@dataclass
class _Visit:
    due: float = 0
    failures: int = 0
    problem: str = ""


class Rounds:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._visits: dict[tuple[str, bool], _Visit] = {}

    def go(self) -> list[str]:
        """Returns what it could not do, unless it has just said so."""
        home, problems = self._home, []
        # A run that has just ended is due at once.
        runs = {(row.id, row.ended): row.uses_gitlab for row in home.ledger.untidied()}
        for run_id in {known for known, _ in self._visits} - {run_id for run_id, _ in runs}:
            home.ledger.forget(run_id)  # another machine may have tidied it
        self._visits = {run: self._visits.get(run, _Visit()) for run in runs}
        hosted = [(run, visit) for run, visit in self._visits.items() if runs[run]]
        for (run_id, _), visit in sorted(hosted, key=lambda pair: pair[1].due):
            if time.time() < visit.due or not home.pace.has_spare():
                break
            wait = home.gitlab.poll_seconds
            try:
                self._visit(run_id)
                visit.failures, visit.problem = 0, ""
            except Exception as error:  # one sick run must not hold up the others
                wait *= min(2**visit.failures, LONGEST_BACKOFF_POLLS)
                wait = max(wait, min(getattr(error, "retry_after", 0), 3600))
                if str(error) != visit.problem:
                    problems.append(f"{run_id}: could not be reconciled with GitLab: {error}")
                visit.failures, visit.problem = visit.failures + 1, str(error)
            visit.due = time.time() + wait
        return problems

    def _visit(self, run_id: str) -> None:
        home = self._home
        with home.ledger.database.lock("rounds"):
            run = home.ledger.snapshot(run_id)
            if run.uses_gitlab and not run.outcome:
                listen(home, run)
            elif run.uses_gitlab and not (row := home.ledger.row(run_id)).tidied and not is_held(row):
                tidy(home, run)
