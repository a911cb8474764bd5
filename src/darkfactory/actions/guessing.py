"""A configuration for a repository that has none, fitted to the programs that the sandbox has."""

import shutil
from collections.abc import Callable, Collection

from darkfactory.adapters.sandbox.settings import SandboxSettings
from darkfactory.adapters.sandbox.toolchains import find_toolchains
from darkfactory.core.detection import Files, Guess, guess_config


def guess(files: Collection[str], read: Callable[[str], bytes | None], sandbox: SandboxSettings) -> Guess:
    path = find_toolchains(sandbox).search_path
    return guess_config(Files(set(files), read), lambda program: bool(shutil.which(program, path=path)))
