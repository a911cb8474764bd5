"""Starting a run."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from darkfactory.actions.home import Home
from darkfactory.actions.intake import Submission, new_run_id, prepare
from darkfactory.actions.operator_checks import check_operator
from darkfactory.actions.settings import operator_from_environment
from darkfactory.cli.dialogue import converse
from darkfactory.cli.following import follow
from darkfactory.cli.inputs import read_bytes, read_request, read_text
from darkfactory.cli.reporting import describe
from darkfactory.cli.terminal import AsJson, Name, RunId, complain, interactive, print_json, say, who
from darkfactory.core.config import read_config
from darkfactory.core.errors import InputError
from darkfactory.core.markup import paragraphs
from darkfactory.core.sources import GITLAB
from darkfactory.deployments.background import start_in_background
from darkfactory.deployments.doorbell import ring
from darkfactory.deployments.reaching import (
    connect_gitlab,
    has_secrets_to_learn,
    lacks_token_for,
    learn_secrets,
)
from darkfactory.deployments.station import Station


def run(
    request: Annotated[
        str, typer.Argument(help="What you want: text, a file, an issue's URL, or - for input.")
    ] = "",
    spec: Annotated[str | None, typer.Option(metavar="FILE", help="A spec, or any other document.")] = None,
    repo: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH|URL", help="Repeatable. Default: the issue's project, or else here."),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="BRANCH", help="The branch to change. Default: the current one.")
    ] = None,
    config: Annotated[str | None, typer.Option(metavar="FILE", help="Use this as darkfactory.toml.")] = None,
    urgency: Annotated[
        int, typer.Option(metavar="N", help="From -1000 to 1000. Higher goes first in a queue.")
    ] = 0,
    proposal: Annotated[str | None, typer.Option(metavar="ID", help="Start an agent's proposal.")] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Print the run's id and return.")] = False,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Take a request to a merged change."""
    station = Station(Home())
    if [request, spec, config].count("-") > 1:
        raise InputError("Only one of the request, --spec and --config can come from standard input.")
    submission = Submission(
        request=read_request(request),
        repos=repo or (),
        base=base,
        spec=None if spec is None else read_text(spec),
        config=None if config is None else read_config(read_bytes(config), config),
        urgency=urgency,
    )
    if proposal is not None:
        submission = _from_proposal(station.home, proposal, submission)
    if addresses := [text for text in (submission.request, *submission.repos) if _is_address(text)]:
        _open_gitlab(station, addresses)
    if has_secrets_to_learn(station):
        _make_ready(station)  # or a server would be started twice
        learn_secrets(station)
    requested = prepare(station.home, submission)
    _make_ready(station)
    station.home.ledger.create(run_id := new_run_id(), requested)
    ring(station.home.path)
    for notice in requested.notices:
        complain(notice)
    if idle := station.idle():
        complain(idle)
    if as_json:
        print_json(describe(station, run_id))
    elif detach or idle:
        say(run_id)
    else:
        say(f"Run {run_id}. Ctrl-C leaves it running, and `darkfactory watch {run_id}` comes back to it.")
        watch(run_id, name)


def watch(run_id: RunId, name: Name = None) -> None:
    """Follow a run to its end. In a terminal, it asks you its questions in place."""
    station = Station(Home())
    run_id = station.home.ledger.find(run_id)
    ended = follow(station, run_id, partial(converse, name=who(name)) if interactive() else None)
    say(f"Run {run_id} was {ended.outcome}. It cost ${station.home.ledger.cost(run_id):.2f}.")
    raise typer.Exit(0 if ended.outcome == "merged" else 1)


def _is_address(text: str) -> bool:
    return ":" in text and " " not in text


def _open_gitlab(station: Station, addresses: list[str]) -> None:
    """Without its token, a project would pass for a plain repository, and get no merge request."""
    if station.running() or lacks_token_for(station, addresses):
        _make_ready(station)
    connect_gitlab(station)
    if lacks_token_for(station, addresses):
        raise InputError(
            "That is on Dark Factory's GitLab, and this command has no token for it. Set GITLAB_URL and "
            "GITLAB_TOKEN here too, or save a Dark Factory GitLab block and have `darkfactory up` running, "
            "or your team's Prefect profile chosen."
        )


def _make_ready(station: Station) -> None:
    if station.team:
        return  # each worker has checked its own settings
    if station.running() is None:
        # A block may hold what the environment lacks, but only once a server has run here.
        last = station.last_beacon()
        if last is None or not last.ready or last.problem or not last.uses_blocks:
            check_operator(operator_from_environment())
        if not interactive():
            return
        complain("Starting Dark Factory in the background. `darkfactory down` stops it.")
        beacon = start_in_background(station)
        complain(f"The Prefect UI is at {beacon.url}. Sign in with the password {station.password}")
    if problem := station.await_ready().problem:
        raise InputError(f"{problem} Then restart `darkfactory up`, or save a block in the Prefect UI.")


def _from_proposal(home: Home, name: str, submission: Submission) -> Submission:
    prefix, _, number = name.partition("/")
    parent = home.ledger.snapshot(home.ledger.find(prefix))
    proposals = {str(index): each for index, each in enumerate(parent.proposals, 1)}
    if number not in proposals:
        raise InputError(f"There is no proposal {name}. `darkfactory status {parent.id}` lists that run's.")
    request = paragraphs(proposals[number].title, proposals[number].reason, submission.request)
    if not submission.repos:
        # Its parent's branch and configuration make sense only in its parent's repository.
        submission = replace(
            submission,
            repos=[parent.source.repo.removeprefix(GITLAB)],
            base=submission.base or parent.source.branch,
            config=submission.config or parent.requested.config,
        )
    return replace(submission, request=request, parent=parent.id)
