"""Following a run in the terminal until it ends."""

import sys
import time
from collections.abc import Callable

from darkfactory.actions.people import decide
from darkfactory.cli.dialogue import briefing_for, commands_for
from darkfactory.cli.terminal import complain, say
from darkfactory.core import progress
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.facts import Asked, Decided
from darkfactory.core.fold import fold
from darkfactory.core.markup import paragraphs
from darkfactory.core.reducer import next_actions
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.story import narrate
from darkfactory.deployments.reaching import learn_secrets
from darkfactory.deployments.station import Station

POLL_SECONDS = 0.1
TEAM_POLL_SECONDS = 0.5
PATIENCE_SECONDS = 5
"""Long enough for `up` to be restarted."""

Person = Callable[[Asked], Decided]


def follow(station: Station, run_id: str, person: Person | None) -> Snapshot:
    """With no `person`, decisions are left to the forms and the other commands."""
    from darkfactory.cli.dashboard import Dashboard, spent_so_far  # slow to import

    ledger, told, heading = station.home.ledger, 0, ""
    while True:
        events = ledger.events(run_id)
        for line in filter(None, (narrate(event.fact) for event in events[told:])):
            say(line)
        told, run = len(events), fold(run_id, events)
        if run.outcome:
            return run
        if run.asking and person:
            # At the end, where a long text leaves the eye.
            text = paragraphs(run.asking.text, briefing_for(ledger, run))
            try:
                decision = person(run.asking.model_copy(update={"text": text}))
                if decision.text or decision.answers:
                    learn_secrets(station)
                decide(station.home, run_id, decision)
            except InputError as error:
                complain(str(error))
            continue
        if run.asking:
            say(f"{briefing_for(ledger, run)}\n{commands_for(run_id, run.asking)}")
        if sys.stdout.isatty():
            with (dashboard := Dashboard(ledger, run_id)).shown():
                _await_news(station, run_id, told, dashboard.tick)
            continue
        agenda = next_actions(run, time.time())
        if not run.asking and heading != progress.headline(run, agenda):
            heading = progress.headline(run, agenda)
            say(f"[{heading}: {spent_so_far(ledger, run, agenda)}]")
        _await_news(station, run_id, told)


def _await_news(station: Station, run_id: str, told: int, tick: Callable[[], None] = lambda: None) -> None:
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
        tick()
        time.sleep(TEAM_POLL_SECONDS if station.team else POLL_SECONDS)
