"""What a flow run shows of its run: the story in its log, and its artifacts."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler
from prefect.states import Failed

from darkfactory.actions.home import Home
from darkfactory.core import facts
from darkfactory.core.markup import printable
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.story import narrate
from darkfactory.flows.artifacts import Artifacts

REFRESH_SECONDS = 2

# Apart from Prefect's loggers, whose account of the machinery would bury the story.
_story = logging.getLogger("darkfactory.run")
_story.setLevel(logging.INFO)
_story.addHandler(APILogHandler())
_story.propagate = False


def tell(line: str, level: int = logging.INFO, flow_run_id: UUID | None = None) -> None:
    """Write to the log of the current flow run, and of the one that is given."""
    context = FlowRunContext.get()
    current = context.flow_run.id if context and context.flow_run else None
    for each in {flow_run_id, current} - {None}:
        _story.log(level, "%s", printable(line), extra={"flow_run_id": each})


def refused(error: Exception) -> State[Any]:
    """The UI opens on the log, and keeps a state's message out of sight."""
    tell(str(error), logging.ERROR)
    return Failed(name="Refused", message=printable(str(error)))


class Bulletin:
    def __init__(self, client: SyncPrefectClient, home: Home, run_id: str, flow_run_id: UUID) -> None:
        self._home, self._run_id, self._flow_run_id = home, run_id, flow_run_id
        self._artifacts = Artifacts(client, home, run_id, flow_run_id)
        self._stale = False

    def show(self, line: str, level: int = logging.INFO) -> None:
        tell(line, level, self._flow_run_id)

    def announce(self, fact: facts.Fact) -> None:
        if line := narrate(fact):
            self.show(line, logging.WARNING if isinstance(fact, facts.Failed) else logging.INFO)
        self._stale = True

    @contextmanager
    def kept_current(self) -> Iterator[None]:
        """From a thread of its own, so that no step waits for Prefect and a burst of facts is one write."""
        done = threading.Event()

        def keep() -> None:
            while not done.wait(REFRESH_SECONDS):
                if self._stale:
                    self.refresh()

        keeper = threading.Thread(target=keep, daemon=True)
        keeper.start()
        try:
            yield
        finally:
            done.set()
        keeper.join()
        self.refresh()

    def refresh(self) -> None:
        self._stale = False
        with self._tolerantly():
            self._artifacts.refresh()

    def sign_off(self, outcome: str) -> None:
        self.show(f"The run was {outcome}. It cost ${self._home.ledger.cost(self._run_id):.2f}.")

    def catch_up(self, outcome: str) -> None:
        """A run that ends while it waits has no process of its own to show that."""
        if self._artifacts.lag_behind(outcome):
            last = self._home.ledger.events(self._run_id)[-1]
            self.announce(last.fact)
            self.refresh()
            self.sign_off(outcome)

    def pages_for(self, run: Snapshot) -> dict[str, str]:
        with self._tolerantly():
            return self._artifacts.for_asking(run)
        return {}

    @contextmanager
    def _tolerantly(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the ledger has it all, and a missing copy is no reason to stop work
            self.show(f"The artifacts could not be brought up to date: {error}", logging.WARNING)
