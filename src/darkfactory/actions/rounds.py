"""Visiting each run in GitLab, within the request budget. Apart from the sweep, which must stay quick."""

import time

from filelock import FileLock

from darkfactory.actions.housekeeping import tidy
from darkfactory.actions.listening import listen
from darkfactory.actions.settings import Home
from darkfactory.ledger.leases import is_held


class Rounds:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._visited: dict[tuple[str, bool], float] = {}

    def go(self) -> list[str]:
        """Returns what it could not do."""
        home, problems = self._home, []
        visits = {(row.id, row.ended) for row in home.ledger.untidied()}
        self._visited = {visit: self._visited.get(visit, 0) for visit in visits}
        for visit in sorted(visits, key=self._visited.__getitem__):
            if time.time() < self._visited[visit] + home.gitlab.poll_seconds or not home.pace.has_spare():
                break
            self._visited[visit] = time.time()
            try:
                self._visit(visit[0])
            except Exception as error:  # one sick run must not hold up the others
                problems.append(f"{visit[0]}: could not be reconciled with GitLab: {error}")
        return problems

    def _visit(self, run_id: str) -> None:
        home = self._home
        with FileLock(home.path / "rounds.lock"):
            run = home.ledger.snapshot(run_id)
            if run.uses_gitlab and not run.outcome:
                listen(home, run)
            elif run.uses_gitlab and not (row := home.ledger.row(run_id)).tidied and not is_held(row):
                tidy(home, run)
