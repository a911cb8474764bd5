"""Looking at runs."""

import json
import shlex
import time
from typing import Annotated, Any

import typer

from darkfactory.actions.saving import save_work
from darkfactory.actions.settings import Home
from darkfactory.cli.dialogue import commands_for, present, present_question
from darkfactory.cli.terminal import AsJson, RunId, say
from darkfactory.core.errors import InputError
from darkfactory.core.reducer import next_actions
from darkfactory.core.status import status as status_of
from darkfactory.core.story import narrate
from darkfactory.deployments.station import Station

commands = typer.Typer()
RECENT = 50


def describe(station: Station, run_id: str) -> dict[str, Any]:
    ledger = station.home.ledger
    run = ledger.snapshot(run_id)
    return status_of(run, next_actions(run, time.time())).model_dump(mode="json") | {
        "cost_usd": round(ledger.cost(run_id), 4),
        "url": station.link(ledger.row(run_id).flow_run_id),
        "asking": run.asking.model_dump(mode="json") if run.asking else None,
        "proposals": [
            {"id": f"{run_id}/{number}", **each.model_dump()} for number, each in enumerate(run.proposals, 1)
        ],
    }


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


@commands.command()
def status(
    run_id: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Default: list the runs.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a run and what it is waiting for, or list the open and the recent runs."""
    station = Station(Home())
    ledger = station.home.ledger
    if run_id is not None:
        run = describe(station, ledger.find(run_id))
        return print_json(run) if as_json else _show(station, run)
    ids = dict.fromkeys(row.id for row in [*ledger.rows(limit=RECENT), *ledger.untidied()])
    runs = [describe(station, each) for each in ids]
    if as_json:
        return print_json(runs)
    say("\n".join(map(_line, runs)) or 'No runs yet. Start one: darkfactory run "…" --repo PATH')
    return _warn_if_down(station, runs)


def _line(run: dict[str, Any]) -> str:
    state = f"waiting for {run['waiting_for']}" if run["waiting_for"] else run["state"]
    return f"{run['id']}  {run['stage']:<9}  {state:<25}  ${run['cost_usd']:<6.2f}  {run['title']}"


def _show(station: Station, described: dict[str, Any]) -> None:
    run = station.home.ledger.snapshot(described["id"])
    lines = [_line(described), described["url"]]
    lines += [
        f"  {task['key']}: {task['state']}, attempts: {task['attempts']}" for task in described["tasks"]
    ]
    lines += [f"  proposal {each['id']}: {each['title']}" for each in described["proposals"]]
    if not run.asking:
        lines.append(next(filter(None, (narrate(event.fact) for event in reversed(run.events))), ""))
    say("\n".join(filter(None, lines)))
    if run.asking:
        present(run.asking)
        for number, question in enumerate(run.asking.questions, 1):
            present_question(number, question)
        say(f"\nTo decide:\n{commands_for(run.id, run.asking)}")
    _warn_if_down(station, [described])


def _warn_if_down(station: Station, runs: list[dict[str, Any]]) -> None:
    if any(run["state"] in ("queued", "running") for run in runs) and not station.running():
        say("Dark Factory is not running. `darkfactory up` continues the work.")


@commands.command()
def export(run_id: RunId) -> None:
    """Print the git command that copies a run's unmerged work into your repository."""
    home = Home()
    run = home.ledger.snapshot(home.ledger.find(run_id))
    started = [task for task in run.tasks if task.base]
    if not started:
        raise InputError(f"Run {run.id} has not written any code.")
    clone = home.forge(run.source.repo).clone
    clone.keep(run.id, save_work(home, run, started[-1]))
    say(shlex.join(["git", "fetch", str(clone.path), f"refs/kept/{run.id}:darkfactory-{run.id}"]))
