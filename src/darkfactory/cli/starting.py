"""Starting a run."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from darkfactory.actions.intake import MAX_REQUEST_CHARACTERS, Submission, check_operator, new_run_id, prepare
from darkfactory.actions.settings import Home, operator_from_environment
from darkfactory.cli.dialogue import converse
from darkfactory.cli.following import follow
from darkfactory.cli.reporting import describe, print_json
from darkfactory.cli.terminal import AsJson, Name, RunId, complain, interactive, say, who
from darkfactory.core.config import read_config
from darkfactory.core.errors import InputError
from darkfactory.deployments.background import start_in_background
from darkfactory.deployments.station import Station

commands = typer.Typer()
_LARGEST_FILE = 4 * MAX_REQUEST_CHARACTERS


@commands.command()
def run(
    request: Annotated[
        str, typer.Argument(help="What you want: text, a file, an issue's URL, or - for input.")
    ] = "",
    spec: Annotated[str | None, typer.Option(metavar="FILE", help="A spec, or any other document.")] = None,
    repo: Annotated[
        list[str] | None, typer.Option(help="A path or git URL; repeatable. Default: here.")
    ] = None,
    base: Annotated[str | None, typer.Option(help="The branch to change. Default: the current one.")] = None,
    config: Annotated[str | None, typer.Option(metavar="FILE", help="Use this as darkfactory.toml.")] = None,
    urgency: Annotated[int, typer.Option(help="Higher goes first in a queue.")] = 0,
    proposal: Annotated[str | None, typer.Option(metavar="ID", help="Start an agent's proposal.")] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Print the run's id and return.")] = False,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Take a request to a merged change."""
    station, parent = Station(Home()), None
    if request == "-" or _is_file(request):
        request = _text(request)
    if proposal:
        parent, proposed, source, branch = _proposed(station.home, proposal)
        request, repo, base = f"{proposed}\n\n{request}", repo or [source], base or branch
    submission = Submission(
        request=request,
        repos=repo or ["."],
        base=base,
        spec=_text(spec) if spec else None,
        config=read_config(_bytes(config), config) if config else None,
        urgency=urgency,
        parent=parent,
    )
    requested = prepare(station.home, submission)
    _make_ready(station)
    station.home.ledger.create(run_id := new_run_id(), requested)
    if not station.running():
        complain("Dark Factory is not running. The run starts when you run `darkfactory up`.")
    elif not detach and not as_json:
        say(f"Run {run_id}. Ctrl-C leaves it running, and `darkfactory watch {run_id}` comes back to it.")
        return watch(run_id, name)
    return print_json(describe(station, run_id)) if as_json else say(run_id)


@commands.command()
def watch(run_id: RunId, name: Name = None) -> None:
    """Follow a run to its end. In a terminal, it asks you its questions in place."""
    station = Station(Home())
    run_id = station.home.ledger.find(run_id)
    ended = follow(station, run_id, partial(converse, name=who(name)) if interactive() else None)
    say(f"Run {run_id} was {ended.outcome}. It cost ${station.home.ledger.cost(run_id):.2f}.")
    raise typer.Exit(0 if ended.outcome == "merged" else 1)


def _make_ready(station: Station) -> None:
    if station.running() is None:
        # A block may hold what the environment lacks, but only once a server has run here.
        last = station.last_beacon()
        if last is None or not last.ready or last.problem or not last.uses_blocks:
            check_operator(operator_from_environment())
        if not interactive():
            return
        say("Starting Dark Factory in the background. `darkfactory down` stops it.")
        beacon = start_in_background(station)
        say(f"The Prefect UI is at {beacon.url}. Sign in with the password {station.password}")
    if problem := station.await_ready().problem:
        raise InputError(f"{problem} Then restart `darkfactory up`, or save a block in the Prefect UI.")


def _proposed(home: Home, name: str) -> tuple[str, str, str, str]:
    prefix, _, number = name.partition("/")
    parent = home.ledger.snapshot(home.ledger.find(prefix))
    proposals = {str(index): each for index, each in enumerate(parent.proposals, 1)}
    if number not in proposals:
        raise InputError(f"There is no proposal {name}. `darkfactory status {parent.id}` lists that run's.")
    text = f"{proposals[number].title}\n\n{proposals[number].reason}"
    return parent.id, text, parent.source.repo, parent.source.branch


def _is_file(request: str) -> bool:
    """A single word that looks like a file's name must be one: a typo would otherwise become the request."""
    looks_like_one = " " not in request and "://" not in request and request.endswith((".md", ".txt"))
    try:
        return looks_like_one or Path(request).is_file()
    except (OSError, ValueError):
        return False


def _bytes(name: str) -> bytes:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).expanduser().open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    if len(content) > _LARGEST_FILE:
        raise InputError(f"{name} is too large: the limit is {MAX_REQUEST_CHARACTERS:,} characters.")
    return content


def _text(name: str) -> str:
    try:
        return _bytes(name).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{'The input' if name == '-' else name} is not UTF-8 text. Save it as UTF-8."
        ) from None
