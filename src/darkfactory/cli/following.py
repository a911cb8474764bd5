"""Following a run in the terminal until it ends."""

import time
from collections.abc import Callable

from darkfactory.actions.people import decide
from darkfactory.cli.dialogue import commands_for
from darkfactory.cli.terminal import complain, say
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.facts import Asked, Decided
from darkfactory.core.fold import fold
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.story import narrate
from darkfactory.deployments.station import Station

POLL_SECONDS = 0.1
PATIENCE_SECONDS = 5


def follow(station: Station, run_id: str, person: Callable[[Asked], Decided] | None) -> Snapshot:
    """With no `person`, decisions are left to the forms and the other commands."""
    ledger, told, seen_up = station.home.ledger, 0, time.monotonic()
    while True:
        events = ledger.events(run_id)
        if len(events) > told:
            run = fold(run_id, events)
            for line in filter(None, (narrate(event.fact) for event in events[told:])):
                say(line)
            told = len(events)
            if run.outcome:
                return run
            if run.asking and not person:
                say(commands_for(run_id, run.asking))
        elif run.asking and person:
            try:
                decide(station.home, run_id, person(run.asking))
            except InputError as error:
                complain(str(error))
            seen_up = time.monotonic()
        elif station.running():
            seen_up = time.monotonic()
        elif time.monotonic() > seen_up + PATIENCE_SECONDS:
            raise Failure(
                "transient", f"Dark Factory is not running. `darkfactory up` continues run {run_id}."
            )
        time.sleep(POLL_SECONDS)
