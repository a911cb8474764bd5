"""Taking a run's unmerged work, or its acceptance tests, out of the factory."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from darkfactory.actions.home import Home
from darkfactory.actions.saving import save_work
from darkfactory.cli.terminal import AsJson, RunId, print_json, say
from darkfactory.core.errors import InputError
from darkfactory.deployments.reaching import reach_work
from darkfactory.deployments.station import Station


def export(
    run_id: RunId,
    task: Annotated[str | None, typer.Option(metavar="KEY", help="Default: the latest task.")] = None,
    tests: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write its passing acceptance scripts there, as pytest tests."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the git command that copies a run's unmerged work into your repository, or export its tests."""
    if tests is not None and task is not None:
        raise InputError("Acceptance tests belong to the whole run. Give --tests or --task, not both.")
    home = Home()
    run = home.ledger.snapshot(home.ledger.find(run_id))
    if tests is not None:
        from darkfactory.actions.exported_tests import export_tests  # slow to import

        exported = export_tests(run, tests)
        print_json(exported.model_dump(mode="json")) if as_json else say(exported.describe())
        return
    started = {each.key: each for each in run.tasks if each.base}
    if not started:
        raise InputError(f"Run {run.id} has not written any code.")
    if task is not None and task not in started:
        raise InputError(f"Run {run.id} has not started a task {task}. Choose one of: {', '.join(started)}.")
    reach_work(Station(home), run)
    commit = save_work(home, run, started[task or next(reversed(started))])
    # A later attempt replaces this one, so one branch for all of them would refuse the second fetch.
    clone, branch = home.forge(run.source.repo).clone, f"darkfactory-{run.id}-{commit[:7]}"
    clone.keep(branch, commit)
    command = shlex.join(["git", "fetch", str(clone.path), f"refs/kept/{branch}:{branch}"])
    print_json({"commit": commit, "branch": branch, "command": command}) if as_json else say(command)
