"""Looking at runs."""

import time
from typing import Annotated, Any

import typer

from darkfactory.actions.home import Home
from darkfactory.cli.dialogue import briefing_for, commands_for, present, present_questions
from darkfactory.cli.terminal import AsJson, print_json, say
from darkfactory.core import progress
from darkfactory.core.markup import one_line
from darkfactory.core.reducer import next_actions
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.status import status as status_of
from darkfactory.core.story import narrate
from darkfactory.deployments.station import Station

RECENT = 50


def describe(station: Station, run_id: str) -> dict[str, Any]:
    from darkfactory.actions.queue import waits_for_room  # slow to import, and help needs no ledger
    from darkfactory.ledger.activity import cost_so_far

    ledger = station.home.ledger
    run = ledger.snapshot(run_id)
    agenda = next_actions(run, time.time())
    standing, cost = status_of(run, agenda), cost_so_far(ledger.database, run, agenda)
    if standing.state == "running" and waits_for_room(ledger, run_id, run.policy.concurrent_runs):
        standing = standing.model_copy(update={"state": "queued"})
    return standing.model_dump(mode="json") | {
        "cost_usd": round(cost.settled, 4),
        "in_flight_usd": round(cost.in_flight, 4),
        "url": station.link(ledger.row(run_id).flow_run_id),
        "asking": run.asking.model_dump(mode="json") if run.asking else None,
        "proposals": [
            {"id": f"{run_id}/{number}", **each.model_dump()} for number, each in enumerate(run.proposals, 1)
        ],
    }


def status(
    run_id: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Default: list the runs.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a run and what it is waiting for, or list the open and the recent runs."""
    station = Station(Home())
    ledger = station.home.ledger
    if run_id is None:
        ids = list(dict.fromkeys(row.id for row in [*ledger.rows(limit=RECENT), *ledger.untidied()]))
    else:
        ids = [ledger.find(run_id)]
    runs = [describe(station, each) for each in ids]
    if as_json:
        print_json(runs if run_id is None else runs[0])
        return
    if run_id is None:
        say("\n".join(map(_line, runs)) or 'No runs yet. Start one: darkfactory run "…" --repo PATH')
        for run in runs:
            if run["waiting_for"]:
                say(f"\n{_wait(station.home.ledger.snapshot(run['id']))}")
    else:
        _show(station, runs[0])
    if any(run["state"] in ("queued", "running") for run in runs) and (idle := station.idle()):
        say(idle)


def _line(run: dict[str, Any]) -> str:
    state = f"waiting for {run['waiting_for'].replace('_', ' ')}" if run["waiting_for"] else run["state"]
    return f"{run['id']}  {run['stage']:<9}  {state:<25}  ${run['cost_usd']:<6.2f}  {run['title']}"


def _wait(run: Snapshot) -> str:
    if run.asking is None:
        return f"{run.id} waits for the operator: Add credit to the model key\n  darkfactory retry {run.id}"
    whom = f"{', '.join(run.approvers)}, in GitLab" if run.approvers else "anyone"
    asked_at = next(event.at for event in reversed(run.events) if event.fact == run.asking)
    since = time.strftime("%a %d %b %H:%M", time.localtime(asked_at))
    lines = [f"{run.id} waits for {whom}, since {since}: {one_line(run.asking.title)}"]
    if run.asking.topic == "merge":
        lines += [f"  {run.final_request.url}"] if run.final_request else []
        lines.append(f"  darkfactory report {run.id}   # writes the page to read first")
    read = f"  darkfactory watch {run.id}    # shows it and asks you. Or decide with one of these:"
    return "\n".join([*lines, read, commands_for(run.id, run.asking)])


def _show(station: Station, described: dict[str, Any]) -> None:
    run = station.home.ledger.snapshot(described["id"])
    lines = [_line(described), described["url"]]
    attempts = {task["key"]: task["attempts"] for task in [*described["tasks"], *described["upkeep"]]}
    for task in run.tasks:
        again = f", attempt {attempts[task.key]}" * (attempts[task.key] > 1)
        lines.append(f"  {task.key}: {progress.standing(run, task)}{again}. {one_line(task.task.title)}")
    if in_flight := described["in_flight_usd"]:
        lines.append(f"Model calls that are under way may add up to ${in_flight:.2f}.")
    lines += [f"  proposal {each['id']}: {one_line(each['title'])}" for each in described["proposals"]]
    if not run.asking:
        lines.append(next(filter(None, (narrate(event.fact) for event in reversed(run.events))), ""))
    say("\n".join(filter(None, lines)))
    if run.asking:
        present(run.asking)
        present_questions(run.asking.questions)
        say(f"\n{briefing_for(station.home.ledger, run)}\nTo decide:\n{commands_for(run.id, run.asking)}")
