"""Writing a first darkfactory.toml, and trying one."""

import os
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from darkfactory.actions.home import Home
from darkfactory.actions.settings import Operator, operator_from_environment
from darkfactory.adapters.forge.location import is_address, locate
from darkfactory.adapters.git.working_copy import working_files
from darkfactory.cli.inputs import read_bytes
from darkfactory.cli.terminal import AsJson, interactive, print_json, say
from darkfactory.core.config import CONFIG_FILE, Config, read_config
from darkfactory.core.errors import Failure, InputError

if TYPE_CHECKING:
    from darkfactory.actions.dry_run import Tried


Repo = Annotated[
    str, typer.Option(metavar="PATH", help="The working copy. Default: here.", show_default=False)
]


def init(repo: Repo = ".") -> None:
    """Write a repository's first darkfactory.toml. In a terminal, also set up the model, GitLab and AWS."""
    if not interactive():
        _write_config(_working_copy(repo))
        return
    from darkfactory.cli.interview import interview

    try:
        root = _working_copy(repo)
    except InputError:
        if repo != ".":
            raise
        say(f"This is not a working copy, so no {CONFIG_FILE} is written.")
    else:
        if os.path.lexists(root / CONFIG_FILE):
            say(f"{root / CONFIG_FILE} stays as it is.")
        else:
            _write_config(root)
    interview(operator_from_environment())


def _write_config(root: Path) -> None:
    from darkfactory.actions.guessing import guess

    target = root / CONFIG_FILE

    def read(name: str) -> bytes | None:
        return None if (root / name).is_symlink() else (root / name).read_bytes()

    try:
        guessed = guess(working_files(root), read, operator_from_environment().sandbox)
        with target.open("x", encoding="utf-8") as file:
            file.write(guessed.commented)
    except FileExistsError:
        raise InputError(
            f"{target} exists already. Try it with `darkfactory check`, or move it away."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot use {error.filename or target}: {error.strerror}.") from None
    say(
        "\n".join(
            [f"Wrote {target}.", *guessed.advice, "Read it, try it with `darkfactory check`, and commit it."]
        )
    )


def check(
    repo: Repo = ".",
    config: Annotated[str | None, typer.Option(metavar="FILE", help="Use this as darkfactory.toml.")] = None,
    as_json: AsJson = False,
) -> None:
    """Set up, check and start the working copy as a run would. It calls no model and changes nothing."""
    from darkfactory.actions.dry_run import dry_run

    root = _working_copy(repo)
    if config is None and not os.path.lexists(root / CONFIG_FILE):
        raise InputError(f"{root} has no {CONFIG_FILE}. `darkfactory init` writes one.")
    name = str(root / CONFIG_FILE) if config is None else config
    chosen, steps = read_config(read_bytes(name), name), []

    def report(step: "Tried") -> None:
        steps.append(step)
        if not as_json:
            say(_described(step))

    home = Home()
    operator, doubts = _settings_of_a_run(home)
    dry_run(home, operator, root, chosen, report)
    failed = sum(not step.ok for step in steps)
    notes = [*doubts, *_notes(chosen, steps)]
    if as_json:
        print_json({"ok": not failed, "steps": list(map(asdict, steps)), "notes": notes})
    else:
        say("\n".join([*notes, f"{failed} of {len(steps)} steps failed." if failed else "Nothing failed."]))
    raise typer.Exit(1 if failed else 0)


def _settings_of_a_run(home: Home) -> tuple[Operator, list[str]]:
    """And a note, if they may not be."""
    from darkfactory.deployments.block_store import open_block_store
    from darkfactory.deployments.station import Station

    own, station = operator_from_environment(), Station(home)
    last = station.last_beacon()
    try:
        if not (station.team or station.running() or (last and last.blocks_shape_commands)):
            return own, []
        with open_block_store(station) as store:
            return store.operator(), []
    except (InputError, Failure) as error:
        return own, [f"This shell's settings were used, since the blocks could not be read: {error}"]


def _working_copy(repo: str) -> Path:
    if is_address(repo) or not ((root := Path(locate(repo))) / ".git").exists():
        raise InputError("That is not a working copy. Clone the repository, and give the clone's folder.")
    return root


def _described(step: "Tried") -> str:
    first, *more = step.command.splitlines()
    tests = f", {step.tests_run} tests" if step.tests_run else ""
    verdict, command = "ok" if step.ok else "FAILED", first + " …" * bool(more)
    lines = [f"{verdict:6} {step.phase:7} {command} ({step.seconds} s{tests})"]
    lines += [textwrap.indent(step.output, "    ")] if step.output else []
    return "\n".join([*lines, f"Fix: {step.fix}"] if step.fix else lines)


def _notes(config: Config, steps: list["Tried"]) -> list[str]:
    notes = []
    if config.setup and not any(step.phase == "setup" for step in steps):
        notes.append("Setup did not run again: its inputs have not changed.")
    if not config.checks:
        notes.append("There are no `checks`, so a run would test a change only by its plan's own commands.")
    if not config.uat:
        notes.append("There is no [uat], so a run would have no acceptance tests.")
    return notes
