"""Small runs whose coder can be caught between two turns, and what must be true of each at its end."""

import queue
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

from sqlmodel import select

from darkfactory.actions import people
from darkfactory.actions.verifying import verify
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Decided, Failed, Landing
from darkfactory.ledger.tables import CallRow
from tests.support.cast import call
from tests.support.repos import git
from tests.support.waiting import PATIENCE_SECONDS

CALLS = {"planner": 1, "coder": 2, "code_reviewer": 1, "security_reviewer": 1, "documenter": 1}


class Trial:
    def __init__(self, team):
        self.team, self.jobs = team, []
        self._victims, self._caught, self._released = (), queue.Queue(), threading.Event()

    def job(self):
        job = self.team.job()
        job.cast.will("coder", *[lambda request: self._code(job, request)] * 20)
        self.jobs.append(job)
        return job

    def _code(self, job, request):
        """The second turn fails unless it finds the file of the first."""
        if len(request["messages"]) == 1:
            return [call("write_file", path="feature.py", content="STATE = 'begun'\n")]
        released = self._released
        for worker in self._victims:
            if self.team.is_driving(worker, job):
                self._caught.put((worker, job))
                released.wait(PATIENCE_SECONDS * 10)
        return [
            call("edit_file", path="feature.py", old="begun", new="done"),
            call("submit_work", summary="Done."),
        ]

    def arm(self, *workers):
        self._victims, self._caught, self._released = workers, queue.Queue(), threading.Event()

    @contextmanager
    def caught(self):
        """An armed worker, and a job whose coder has unfinished work there and is waiting for the model."""
        try:
            self.until(lambda: not self._caught.empty())
            yield self._caught.get()
        finally:
            self._victims = ()
            self._released.set()

    def until(self, observe):
        """Approves whatever is asked meanwhile, and is patient for as long as any run moves."""
        while not observe():
            seen = self._progress()
            self.jobs[0].until(lambda: observe() or self._progress() != seen)  # noqa: B023

    def _progress(self):
        time.sleep(0.5)  # this process also serves the model and S3
        ledger = self.team.home.ledger
        rows = ledger.untidied()
        for row in rows:
            if asking := ledger.snapshot(row.id).asking:
                assert asking.topic in ("spec", "merge"), asking.text
                with suppress(InputError):
                    decision = Decided(asking=asking.id, choice="approve", by="Pat", via="cli")
                    people.decide(self.team.home, row.id, decision)
        return [(row.id, row.receipts) for row in rows]

    def finish(self):
        """Returns the figures."""
        self.until(lambda: not self.team.home.ledger.untidied())
        assert self.team.server.violations == []
        return sum((self._audit(job) for job in self.jobs), Counter())

    def _audit(self, job):
        run, home = job.run, self.team.home
        assert run.outcome == "merged" and verify(home, job.id).faults == []
        assert [each.outcome for each in job.facts(Landing)] == ["landed"]
        assert git(job.bare, "rev-list", "--count", "main") == "2"
        assert git(job.bare, "show", "main:feature.py") == "STATE = 'done'"
        assert len(run.task("t1").attempts) == 1 and {each.cause for each in job.facts(Failed)} <= {
            "transient"
        }

        query = select(CallRow.role, CallRow.outcome).where(CallRow.run_id == job.id)
        calls = home.ledger.database.read(lambda connection: connection.execute(query).all())
        assert Counter(role for role, outcome in calls if outcome == "completed") == CALLS
        # Whatever else the model was asked was cut off, and is in the ledger as such.
        assert sum(map(len, job.cast.requests.values())) <= len(calls)
        return Counter(
            merged=1,
            completed_calls=sum(CALLS.values()),
            calls_cut_off=len(calls) - sum(CALLS.values()),
            transient_failures=len(job.facts(Failed)),
            branches_left=len(git(job.bare, "branch", "--list", "darkfactory/*").split()),
        )
