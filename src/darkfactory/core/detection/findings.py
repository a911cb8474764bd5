"""What the detectors read, and what they report."""

import json
import posixpath
import shlex
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from darkfactory.core.config import CheckTable, Config
from darkfactory.core.patterns import matching
from darkfactory.core.toml_text import toml_text


@dataclass(frozen=True)
class Files:
    """A repository, seen from one of its folders."""

    every: Collection[str]
    read: Callable[[str], bytes | None]
    folder: str = ""

    def at(self, folder: str) -> "Files":
        return Files(self.every, self.read, folder)

    def path(self, name: str) -> str:
        return posixpath.join(self.folder, name)

    def has(self, *names: str) -> bool:
        return any(self.path(name) in self.every for name in names)

    def find(self, *patterns: str) -> list[str]:
        """The nearest first."""
        prefix = self.path("")
        inside = (path.removeprefix(prefix) for path in self.every if path.startswith(prefix))
        return sorted(matching(patterns, inside), key=lambda path: (path.count("/"), path))

    def text(self, *names: str) -> str:
        contents = (self.read(self.path(name)) or b"" for name in names if self.has(name))
        return "\n".join(content.decode("utf-8-sig", errors="replace") for content in contents)

    def table(self, name: str, *keys: str) -> dict[str, Any]:
        """Part of a JSON or TOML manifest. Its own tool explains a malformed one better, during setup."""
        try:
            value = (json.loads if name.endswith(".json") else tomllib.loads)(self.text(name))
        except (ValueError, RecursionError):
            return {}
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, dict) else {}

    def here(self, command: str) -> str:
        return f"cd {shlex.quote(self.folder)} && {command}" if self.folder else command


@dataclass
class Part:
    """One project of the repository. Its commands are for its own folder."""

    files: Files
    tools: list[str] = field(default_factory=list)
    """Installs its package manager, where the sandbox has none."""
    setup: list[str] = field(default_factory=list)
    build: list[str] = field(default_factory=list)
    late_build: list[str] = field(default_factory=list)
    """Gathers what the other parts have built."""
    checks: list[CheckTable] = field(default_factory=list)
    packages: set[str] = field(default_factory=set)
    seed: str = ""
    actors: tuple[str, ...] = ()
    start: str = ""
    health: str = "/"
    front_end: bool = False
    api_port: str = ""
    """Where a front end's proxy expects its API."""
    command_line: bool = False


@dataclass(frozen=True)
class Guess:
    config: Config
    advice: tuple[str, ...]
    """What a person should still look at."""

    @property
    def commented(self) -> str:
        values: dict[str, Any] = {"setup": [], "build": [], "checks": []}
        values |= self.config.model_dump(mode="json", exclude_defaults=True)
        examples = [example for name, example in _EXAMPLES.items() if name not in values]
        return "\n\n".join([_HEADING, toml_text(values, _COMMENTS), *examples]) + "\n"


_HEADING = """\
# How Dark Factory sets up, checks and starts this repository. Try it with `darkfactory check`.
# Each command has a shell of its own, at the root of a clean checkout, in a sandbox with no Docker."""
_SERVICE = "Started empty for the coder, the gate and each acceptance test."
_COMMENTS = {
    "setup": "Installs dependencies. The only commands with a network. Rerun when what they read changes.",
    "build": "Runs for every commit, before the checks and the application.",
    "checks": (
        "Each must exit 0. A check is a command, or a table such as\n"
        '{ run = "npm test", folder = "web", timeout = 600, report = "junit.xml", paths = ["/web/"] }\n'
        "A task that touches none of `paths` skips it. Every check runs before handoff."
    ),
    "docs": "What the documenter may change. The application must never read these.",
    "env": "For every command. No secrets: agents and approvers see these.",
    "services.postgres": _SERVICE,
    "services.redis": _SERVICE,
    "uat": "For acceptance tests. Without `start`, the tester runs commands instead of a browser.",
    "uat.seed": "Fills the empty services, before the application starts.",
    "uat.start": "Serves in the foreground, on 127.0.0.1:$PORT.",
    "uat.health": "Answers below 400 once it is up.",
    "uat.actors": "Accounts that `seed` creates, each with the password in $UAT_PASSWORD_<NAME>.",
    "uat.processes.api": "Started before the front end.",
}
_EXAMPLES = {
    "services": '# [services.db]\n# kind = "postgresql"  # or "redis", or your own `start` and `ready`',
    "uat": '# Without [uat], no acceptance test runs.\n# [uat]\n# start = "./serve --port $PORT"',
}
