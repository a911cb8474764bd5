"""The `darkfactory` command. Only the module of the command that is given is imported."""

import gc
import sys
from collections.abc import Collection
from importlib import import_module

import typer

from darkfactory.cli.terminal import complain, tolerate_any_text
from darkfactory.core.errors import Failure, InputError

COMMANDS = {
    "run": ("starting", "Take a request to a merged change."),
    "watch": ("starting", "Follow a run, and answer it in place."),
    "init": ("configuring", "Write a repository's darkfactory.toml, and save your keys."),
    "check": ("configuring", "Set up, check and start a repository, with no model."),
    "doctor": ("doctor", "Check the installation, and name each fix."),
    "status": ("reporting", "List the runs, or show what one is waiting for."),
    "export": ("export", "Copy out a run's unmerged work, or its acceptance tests."),
    "report": ("report", "Write the page to read before merging."),
    "answer": ("deciding", "Answer the open questions."),
    "approve": ("deciding", "Approve what a run is waiting for."),
    "revise": ("deciding", "Send it back, saying what should change."),
    "reject": ("deciding", "Refuse it, which ends the run."),
    "retry": ("deciding", "Try again after an escalation."),
    "correct": ("deciding", "Say what a scenario should be instead."),
    "reclassify": ("deciding", "Count a scenario as a regression test."),
    "waive": ("deciding", "Let a finding, scenario or check pass, for one commit."),
    "amend": ("deciding", "Change an approved spec."),
    "steer": ("deciding", "Give the working agent a new instruction."),
    "cancel": ("deciding", "Stop a run for good."),
    "verify": ("verifying", "Check a run's receipts, and the invariants."),
    "up": ("serving", "Run Prefect, a worker and the reconciler."),
    "down": ("serving", "Stop `up`."),
    "reconcile": ("serving", "Do now what the nightly schedule does."),
    "demo": ("serving", "Take a bundled application from a request to a merge."),
    "deploy": ("scaling", "Set up a team's own Prefect server."),
    "worker": ("scaling", "Work on a team's runs."),
}
"""Each command's module, and its line in the overview."""


def app_for(names: Collection[str]) -> typer.Typer:
    """These commands work. The others are only listed."""
    app = typer.Typer(
        help="From a vague request to a specified, reviewed and accepted change.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name, (module, line) in COMMANDS.items():
        command = getattr(import_module(f"darkfactory.cli.{module}"), name) if name in names else lambda: None
        app.command(name, short_help=line)(command)
    return app


def run_command() -> None:
    tolerate_any_text()
    try:
        app_for([word for word in sys.argv[1:] if not word.startswith("-")][:1])()
    except InputError as error:
        complain(str(error))
        sys.exit(2)
    except Failure as error:
        complain(str(error))
        sys.exit(1)
    finally:
        gc.freeze()  # searching every imported module for garbage at exit is a fifth of a short command
