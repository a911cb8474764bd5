"""The programs and the data on this machine."""

import os
import platform
import stat
from contextlib import closing
from importlib import metadata

from packaging.requirements import Requirement

from darkfactory.actions.doctor.findings import Seen
from darkfactory.actions.home import Home
from darkfactory.adapters.browser.chromium import Chromium, find_chromium
from darkfactory.adapters.git.command import require_git
from darkfactory.adapters.sandbox import SandboxSettings, check_sandbox
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Failure
from darkfactory.ledger.database import SCHEMA
from darkfactory.ledger.survey import Survey

DISTRIBUTION = "prefect-darkfactory"


def versions() -> Seen:
    for text in metadata.requires(DISTRIBUTION) or ():
        yield from unmet(Requirement(text))
    ours, prefect = map(metadata.version, (DISTRIBUTION, "prefect"))
    yield (
        "ok",
        f"Dark Factory {ours}, Python {platform.python_version()}, Prefect {prefect}, git {require_git()}",
    )


def unmet(wanted: Requirement) -> Seen:
    if wanted.marker and not wanted.marker.evaluate({"extra": ""}):
        return
    fix = f"Run: pip install '{wanted.name}{wanted.specifier}'"
    try:
        installed = metadata.version(wanted.name)
    except metadata.PackageNotFoundError:
        yield "failed", f"{wanted.name} is not installed. {fix}"
    else:
        if not wanted.specifier.contains(installed, prereleases=True):
            yield "failed", f"{wanted.name} {installed} does not suit this Dark Factory. {fix}"


def data_folder(home: Home) -> Seen:
    nearest = next(folder for folder in (home.path, *home.path.parents) if os.path.lexists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield "failed", f"{nearest} is not a folder that you can write to. Set DARKFACTORY_HOME to one."
    elif nearest != home.path:
        yield "ok", f"{home.path} will be made on first use"
    elif stat.S_IMODE(nearest.stat().st_mode) & 0o077:
        yield "warning", f"Other users can open {home.path}, which holds secrets. Run: chmod 700 {home.path}"
    else:
        yield "ok", str(home.path)


def database(found: Survey) -> Seen:
    if not found.format:
        yield "ok", f"{found.name} will get its tables on first use"
    elif found.format != SCHEMA:
        yield (
            "warning",
            f"The next command migrates {found.name} from format {found.format}. Back it up first.",
        )
    else:
        yield "ok", f"{found.name}, format {SCHEMA}"


def sandbox(settings: SandboxSettings) -> Seen:
    if settings.kind == "none":
        yield "warning", 'Repository code runs with all your rights. Set the sandbox\'s kind to "auto".'
        return
    check_sandbox(settings)
    yield "ok", f"{settings.walls} ran a command"


def browser(*, needed: bool) -> Seen:
    try:
        with closing(Chromium(Stop())) as chromium:
            chromium.launch()
    except Failure as failure:
        yield "failed" if needed else "warning", str(failure)
    else:
        yield "ok", f"{find_chromium()} started"
