"""Printing and asking. Text from people and models never reaches the terminal raw."""

import getpass
import io
import json
import sys
from contextlib import suppress
from typing import Annotated

import typer

from darkfactory.core.markup import inert, printable

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or the start of it.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Name = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="Who decides. Default: your login name.")
]


def interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def tolerate_any_text() -> None:
    """A terminal that is not UTF-8 shows an escape for a character that it lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(text: str) -> None:
    print(printable(text), flush=True)


def complain(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def show_markdown(text: str) -> None:
    if not sys.stdout.isatty():
        from darkfactory.core.reflow import unescaped  # slow to import

        say(unescaped(text))
        return
    from rich.console import Console
    from rich.markdown import Markdown

    Console().print(Markdown(inert(text), hyperlinks=False))


def who(name: str | None) -> str:
    with suppress(KeyError, OSError):
        return name or getpass.getuser()
    return "unknown"
