"""The one executor. It reserves, acts and records, and stops work that is no longer wanted."""

import errno
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial

from sqlalchemy.exc import OperationalError

from darkfactory.actions.context import Context
from darkfactory.actions.credit import resume_if_lifted
from darkfactory.actions.exporting import export_if_required
from darkfactory.actions.handlers import handle
from darkfactory.actions.home import Home
from darkfactory.actions.settings import Operator
from darkfactory.adapters.disk import require_room, shortage
from darkfactory.adapters.minder import Minder, minded_by
from darkfactory.adapters.model.client import Model
from darkfactory.adapters.stop import Stop
from darkfactory.core.actions import Agenda, Record, Stage, Step
from darkfactory.core.errors import Failure, InputError, Interrupted, OverBudget
from darkfactory.core.facts import Fact, Failed, Started
from darkfactory.core.reducer import next_actions
from darkfactory.core.snapshot import Snapshot
from darkfactory.ledger.backend import LedgerUnavailable
from darkfactory.ledger.leases import LEASE_SECONDS, Lease, LeaseLost

WATCH_SECONDS = 0.25
LONGEST_SLEEP = 60
"""For a longer wait the driver ends, and the reconciler starts another."""


@dataclass(frozen=True)
class Host:
    """What the orchestrator lends to the executor."""

    show: Callable[[str], None]
    announce: Callable[[Fact], None]
    perform: Callable[[Context], Fact] = handle
    """Does a costly action, or returns its persisted result."""


class Driver:
    def __init__(self, home: Home, lease: Lease, operator: Operator, host: Host) -> None:
        self._home, self._lease, self._operator, self._host = home, lease, operator, host
        self._model: Model | None = None
        home.connect(operator.gitlab)
        self._lock = threading.RLock()
        self._stops: dict[str, Stop] = {}
        self._halted = Stop()
        self._watched, self._renewed = 0, time.time()
        events = home.ledger.events(lease.run_id)
        self._announced = max((event.number for event in events if event.slot), default=0)

    def snapshot(self) -> Snapshot:
        return self._home.ledger.snapshot(self._lease.run_id)

    def agenda(self) -> Agenda:
        self._halted.check()
        return next_actions(self.snapshot(), time.time())

    def drive(self, enter: Callable[[Stage], None]) -> None:
        """Enter one stage after another until the run ends or must wait. Then release the lease."""
        with self._watching():
            while agenda := self._await_steps():
                enter(agenda.stage)

    def work_through(self, stage: Stage) -> None:
        while (agenda := self._await_steps()) and agenda.stage == stage:
            first, *others = agenda.steps
            with ThreadPoolExecutor() as pool:
                beside = [pool.submit(copy_context().run, self._execute, step) for step in others]
                try:
                    self._execute(first)
                    for future in beside:
                        future.result()
                except BaseException:
                    self._halt()
                    raise

    def _await_steps(self) -> Agenda | None:
        while not (agenda := self.agenda()).steps:
            if agenda.wake_at is None or agenda.wake_at > time.time() + LONGEST_SLEEP:
                return None
            self._halted.sleep(WATCH_SECONDS)
        return agenda

    def _execute(self, step: Step) -> None:
        action, stop = step.action, Stop()
        try:
            if isinstance(action, Record):
                self._record(step, action.fact, step.slot)
                return
            with self._stoppable(step, stop):
                self._record(step, Started(key=step.key, doing=action.describe()), step.slot)
                result = self._attempt(step, stop if action.costly else Stop())
            # An effect has happened whether or not it is still wanted. An opinion that comes late is dropped.
            self._record(step if action.costly else None, result, step.slot)
            if isinstance(result, Failed) and result.cause == "quota":
                resume_if_lifted(self._home.ledger, self._lease.run_id)
        except LeaseLost:
            raise
        except Interrupted:
            self._halted.check()

    def _attempt(self, step: Step, stop: Stop) -> Fact:
        context = Context(
            home=self._home,
            operator=self._operator,
            lease=self._lease,
            run=self.snapshot(),
            step=step,
            stop=stop,
            confirm=partial(self._confirm, stop),
            model=self._open_model,
            record=partial(self._record, step),
            show=self._host.show,
        )
        try:
            require_room(self._home.path)
            export_if_required(self._home, self._lease.run_id)
            if not step.action.costly:
                return handle(context)
            result = self._host.perform(context)
            # A check that failed for want of room says nothing about the change.
            require_room(self._home.path)
            return result
        except Interrupted:
            raise
        except Exception as error:
            full = shortage(self._home.path)
            failed = Failed(cause="transient", message=full) if full else _failed(error)
            return failed.model_copy(update={"message": context.masker.mask(failed.message)})

    def _record(self, wanted: Step | None, fact: Fact, slot: str = "") -> None:
        def still_wanted(run: Snapshot) -> None:
            if wanted and not next_actions(run, time.time()).wants(wanted.key):
                raise Interrupted

        self._home.ledger.append(self._lease.run_id, fact, slot=slot, lease=self._lease, check=still_wanted)
        self._announce()

    def _announce(self) -> None:
        with self._lock:
            for event in self._home.ledger.events(self._lease.run_id)[self._announced :]:
                self._announced = event.number
                self._host.announce(event.fact)

    def _open_model(self) -> Model:
        if problem := self._operator.model.problem():
            raise Failure("configuration", problem)
        with self._lock:
            self._model = self._model or Model(self._operator.model)
            return self._model

    @contextmanager
    def _stoppable(self, step: Step, stop: Stop) -> Iterator[None]:
        """A step that is not costly has an effect, and is stopped only in a slow git transfer."""
        self._stops[step.key] = stop
        try:
            self._halted.check()
            with minded_by(Minder(partial(self._renew_after, LEASE_SECONDS / 2), stop.check)):
                yield
        finally:
            self._stops.pop(step.key, None)

    def _halt(self) -> None:
        self._halted.set()
        for stop in list(self._stops.values()):
            stop.set()

    @contextmanager
    def _watching(self) -> Iterator[None]:
        watcher = threading.Thread(target=self._watch, daemon=True)
        watcher.start()
        try:
            self._announce()
            yield
            self._announce()
        finally:
            self._halt()
            watcher.join()
            if self._model:
                self._model.close()
            self._lease.release()

    def _watch(self) -> None:
        try:
            while True:
                self._halted.sleep(WATCH_SECONDS)
                with suppress(OperationalError, LedgerUnavailable):
                    self._renew_after(LEASE_SECONDS / 12)
                    self._stop_unwanted()
        except Interrupted:
            pass
        finally:
            self._halt()

    def _renew_after(self, seconds: float) -> None:
        # The wall clock runs on while a machine sleeps, and may be set back.
        if abs((now := time.time()) - self._renewed) > seconds:
            self._lease.renew()
            self._renewed = now

    def _stop_unwanted(self) -> None:
        if (count := len(self._home.ledger.events(self._lease.run_id))) > self._watched:
            working, agenda = dict(self._stops), self.agenda()
            for key, stop in working.items():
                if not agenda.wants(key):
                    stop.set()
            self._watched = count

    def _confirm(self, stop: Stop) -> None:
        self._stop_unwanted()
        stop.check()
        require_room(self._home.path)


def _failed(error: Exception) -> Failed:
    match error:
        case Failure():
            return Failed(
                cause=error.cause,
                message=str(error),
                retry_after=error.retry_after,
                exhausted=error.whose if isinstance(error, OverBudget) else None,
                progressed=error.progressed,
            )
        case InputError():
            return Failed(cause="configuration", message=str(error))
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return Failed(cause="transient", message=f"A disk is full: {error}")
        case OperationalError():
            return Failed(cause="transient", message=f"The ledger cannot be used: {error.orig}.")
    trace = "".join(traceback.format_exception(error, limit=-6))
    return Failed(cause="configuration", message=f"Unexpected error: {error}\n\n{trace}")
