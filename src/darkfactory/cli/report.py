"""The page that an approver reads before merging."""

from pathlib import Path
from typing import Annotated

import typer

from darkfactory.actions.home import Home
from darkfactory.cli.terminal import RunId, say
from darkfactory.core.errors import InputError
from darkfactory.deployments.reaching import reach_work
from darkfactory.deployments.station import Station

_OUTPUT = "Default: darkfactory-RUN.html here. A name that ends in .md gets Markdown, and - prints that."


def report(
    run_id: RunId,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help=_OUTPUT)] = None,
) -> None:
    """Write a run's evidence, screenshots, diff, decisions and cost as one self-contained page."""
    from darkfactory.actions.report.page import as_html, as_markdown

    home = Home()
    run = home.ledger.snapshot(home.ledger.find(run_id))
    reach_work(Station(home), run)
    path = output or Path(f"darkfactory-{run.id}.html")
    if str(path) == "-":
        say(as_markdown(home, run))
        return
    content = as_markdown(home, run) if path.suffix.lower() == ".md" else as_html(home, run)
    try:
        path.write_text(content, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another --output.") from None
    say(str(path.resolve()))
