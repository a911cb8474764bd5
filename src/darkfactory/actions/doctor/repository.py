"""A working copy and its darkfactory.toml."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from darkfactory.actions.doctor.findings import Seen
from darkfactory.adapters.git.command import Git, text
from darkfactory.adapters.git.repository import Repository
from darkfactory.core.config import CONFIG_FILE, Config, read_config
from darkfactory.core.errors import InputError


class WorkingCopy:
    def __init__(self, root: Path) -> None:
        self.root, self._repository = root, Repository(Git(root, personal=True))

    def origin(self) -> str:
        return text(self._repository.git.attempt("remote", "get-url", "origin").stdout).strip()

    def has_pages(self) -> bool:
        with suppress(InputError, OSError):
            uat = read_config((self.root / CONFIG_FILE).read_bytes()).uat
            return bool(uat and uat.start)
        return False

    def look(self, base: str | None) -> Seen:
        if (commit := self._repository.find(base or "HEAD")) is None:
            problem = (
                f"has no branch {base}. Correct --base." if base else "has no commits. Make a first one."
            )
            raise InputError(f"{self.root} {problem}")
        if refusal := self._repository.unsupported(commit):
            yield "failed", refusal
        path, committed = self.root / CONFIG_FILE, self._repository.read(commit, CONFIG_FILE)
        written = path.read_bytes() if base is None and path.is_file() else committed
        if written is None:
            yield "warning", f"With no {path}, an agent has to propose one. `darkfactory init` writes it."
            return
        config = read_config(written, str(path))
        if committed is None or committed.splitlines() != written.splitlines():
            yield "warning", f"{path} is not committed as it stands, and a run reads only that. Commit it."
        if not config.checks:
            yield "warning", f"{path} has no `checks`, so a change is barely tested. Add your test command."
        yield "ok", f"{path}: {', '.join(_contents(config))}. `darkfactory check` tries it"


def _contents(config: Config) -> Iterator[str]:
    yield f"{len(config.checks)} check{'s' * (len(config.checks) != 1)}"
    yield "acceptance tests" if config.uat else "no [uat], so no acceptance tests"
