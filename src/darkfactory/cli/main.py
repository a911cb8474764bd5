"""The `darkfactory` command."""

import gc
import sys

import typer

from darkfactory.cli import (
    configuring,
    deciding,
    doctor,
    export,
    report,
    reporting,
    scaling,
    serving,
    starting,
    verifying,
)
from darkfactory.cli.terminal import complain, tolerate_any_text
from darkfactory.core.errors import Failure, InputError

app = typer.Typer(
    help="From a vague request to a specified, reviewed and accepted change.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_MODULES = (starting, configuring, doctor, reporting, export, report, deciding, verifying, serving, scaling)
for module in _MODULES:
    app.add_typer(module.commands)


def run_command() -> None:
    tolerate_any_text()
    try:
        app()
    except InputError as error:
        complain(str(error))
        sys.exit(2)
    except Failure as error:
        complain(str(error))
        sys.exit(1)
    finally:
        gc.freeze()  # searching every imported module for garbage at exit is a fifth of a short command
