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
TEAM_POLL_SECONDS = 0.5
PATIENCE_SECONDS = 5
"""Long enough for `up` to be restarted."""

Person = Callable[[Asked], Decided]


def follow(station: Station, run_id: str, person: Person | None) -> Snapshot:
    """With no `person`, decisions are left to the forms and the other commands."""
    told = 0
    while True:
        events = station.home.ledger.events(run_id)
        for line in filter(None, (narrate(event.fact) for event in events[told:])):
            say(line)
        told, run = len(events), fold(run_id, events)
        if run.outcome:
            return run
        if run.asking and person:
            try:
                decide(station.home, run_id, person(run.asking))
            except InputError as error:
                complain(str(error))
            continue
        if run.asking:
            say(commands_for(run_id, run.asking))
        _await_news(station, run_id, told)


def _await_news(station: Station, run_id: str, told: int) -> None:
    seen_up, problem = time.monotonic(), None
    while len(station.home.ledger.events(run_id)) == told:
        if beacon := station.running():
            if beacon.problem and beacon.problem != problem:
                complain(beacon.problem)
            problem = beacon.problem
        if not (idle := station.idle()):
            seen_up = time.monotonic()
        elif time.monotonic() > seen_up + PATIENCE_SECONDS:
            raise Failure("transient", f"{idle} `darkfactory watch {run_id}` comes back to this run.")
        time.sleep(TEAM_POLL_SECONDS if station.team else POLL_SECONDS)
