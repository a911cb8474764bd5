"""The commands that need a Prefect server."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from darkfactory.actions.home import Home
from darkfactory.actions.settings import operator_from_environment
from darkfactory.actions.team import require_sharing
from darkfactory.cli.dialogue import converse, present, present_questions
from darkfactory.cli.following import follow
from darkfactory.cli.terminal import AsJson, interactive, print_json, say, who
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.facts import Asked, Decided
from darkfactory.deployments import background
from darkfactory.deployments.lifeline import end_with_input
from darkfactory.deployments.station import DEFAULT_PORT, Station


def up(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = DEFAULT_PORT,
    attached: Annotated[bool, typer.Option(hidden=True, help="Stop when the input closes.")] = False,
) -> None:
    """Run the Prefect server, the deployments and the reconciler, in the foreground."""
    from darkfactory.deployments.up import up

    operator_from_environment()
    if team := (station := Station(Home())).team:
        raise InputError(
            f"This ledger belongs to the team at {team.url}. Run `darkfactory worker` to work for it, "
            "or unset DARKFACTORY_DATABASE_URL to work alone."
        )
    if attached:
        end_with_input(background.STOP_SECONDS)
    with suppress(KeyboardInterrupt):
        up(station, port, say)
    say("Stopped. Runs go on from where they were at the next `darkfactory up`.")


def down() -> None:
    """Stop `up`. Runs go on from where they were when it next starts."""
    say("Stopped." if background.stop(Station(Home())) else "Dark Factory is not running.")


def reconcile(as_json: AsJson = False) -> None:
    """Do now what the nightly schedule does."""
    station = Station(Home())
    if station.team:
        from darkfactory.deployments.team import check_server

        require_sharing(station.home)
        check_server()
    elif station.running():
        station.enter(station.await_ready().url)
    else:
        raise Failure(
            "configuration", "Dark Factory is not running. `darkfactory up` reconciles as it starts."
        )
    from darkfactory.flows.reconcile import reconcile_fully

    done = reconcile_fully(station.home)
    print_json(done) if as_json else say("\n".join(done) or "Nothing needed doing.")


def demo(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Play the person's part too.")] = False,
) -> None:
    """Take a bundled application from a request to a merge. Only the model is scripted."""
    from darkfactory.demo.stage import staged

    unattended = yes or not interactive()
    say("The model is scripted: it is served over HTTP to the real SDK, needs no key and costs nothing.")
    say("All else is real: git, Prefect, the sandbox, the checks and Chromium.")
    if unattended:
        say("The demo plays the person's part too: it takes each recommendation and approves.")
    with staged(say) as show:
        run = follow(
            show.station, show.run_id, _stand_in if unattended else partial(converse, name=who(None))
        )
        if run.outcome != "merged":
            raise Failure("agent", f"The demo run was {run.outcome}.")
        say(f"\nThe application's history is now:\n{show.history()}")
        if not unattended:
            typer.prompt(
                "Look around the Prefect UI, then press Enter to remove the demo", "", show_default=False
            )
    say('The demo is done. For real use: darkfactory run "…" --repo PATH')


def _stand_in(asking: Asked) -> Decided:
    present(asking)
    present_questions(asking.questions)
    if asking.topic not in ("questions", "spec", "merge"):
        raise Failure("configuration", "The demo cannot go on by itself from here.")
    answers = tuple(question.recommended for question in asking.questions)
    return Decided(asking=asking.id, choice=asking.choices[0], by="The demo", via="cli", answers=answers)
