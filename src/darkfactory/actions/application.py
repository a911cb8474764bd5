"""The application under test: a fresh instance in the sandbox, reachable from outside on loopback."""

import http.client
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial

from darkfactory.actions.installing import fresh
from darkfactory.actions.workspace import Broken, Workspace, check_from, ending_of, not_up
from darkfactory.adapters.masking import Masker
from darkfactory.adapters.sandbox import LOOPBACK, Process, Sandbox
from darkfactory.adapters.sandbox.commands import KILLED
from darkfactory.core.config import Uat, password_variable, port_variable, variable_name

_MAIN = ""
"""Among the processes, the name of `uat.start`."""
_LOG_TAIL = 2000


@dataclass(frozen=True)
class Application:
    url: str | None
    """None for a project without pages."""
    log: Callable[[], str]
    passwords: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By actor."""
    origins: tuple[str, ...] = ()
    """Besides its own: those of its other processes, and those that the operator allows."""
    command: Callable[[str], tuple[int, str]] | None = None
    """Runs a command beside it, and gives the exit code and the output."""


def password_variables(passwords: Mapping[str, str]) -> dict[str, str]:
    return {password_variable(actor): word for actor, word in passwords.items()}


@contextmanager
def running(workspace: Workspace, commit: str, origins: tuple[str, ...] = ()) -> Iterator[Application]:
    """Raises `Broken` if it does not come up."""
    project = workspace.project
    uat = project.config.uat
    assert uat is not None
    # One of each kind of character, for applications with rules about passwords.
    passwords = {actor: f"Uat7-{secrets.token_hex(10)}" for actor in uat.actors}
    masker = Masker(passwords.values())
    with fresh(workspace, commit) as sandbox, ExitStack() as stack:
        parts = _Parts(workspace, sandbox, uat, stack)
        try:
            if uat.seed:
                project.begin("seed", uat.seed)
                _seed(sandbox, uat.seed, passwords, project.policy.command_seconds)
            parts.start()
        except Broken as broken:
            raise Broken(masker.masked(broken.check)) from None
        may_run = uat.commands or not uat.start
        command = partial(_command, sandbox, masker, project.policy.startup_seconds) if may_run else None
        others = tuple(url for name, url in parts.urls.items() if name != _MAIN)
        yield Application(
            parts.urls.get(_MAIN), lambda: masker.mask(parts.log()), passwords, (*others, *origins), command
        )


class _Parts:
    """The application's processes. Every address is settled first, so that each can be told the others'."""

    def __init__(self, workspace: Workspace, sandbox: Sandbox, uat: Uat, stack: ExitStack) -> None:
        self._workspace, self._sandbox = workspace, sandbox
        self._wanted = {name: (process.start, process.health) for name, process in uat.processes.items()}
        self._wanted |= {_MAIN: (uat.start, uat.health)} if uat.start else {}
        self._ports = {name: self._port(name) for name in self._wanted}
        self._outer = {
            name: stack.enter_context(sandbox.bridge(self._ports[name]))
            for name, (_, health) in self._wanted.items()
            if health
        }
        self.urls = {name: f"http://{LOOPBACK}:{port}" for name, port in self._outer.items()}
        self._started: dict[str, Process] = {}

    def _port(self, name: str) -> int:
        given = name != _MAIN and self._workspace.env.get(port_variable(name))
        return int(given or self._sandbox.free_port())

    def start(self) -> None:
        env = {"UAT_URL" + (name and f"_{variable_name(name)}"): url for name, url in self.urls.items()}
        env |= {port_variable(name): str(port) for name, port in self._ports.items() if name != _MAIN}
        for name, (command, health) in self._wanted.items():
            self._workspace.project.begin("start", command)
            self._started[name] = self._sandbox.start(command, env=env | {"PORT": str(self._ports[name])})
            if health:
                self._await(name, command, health)
        self._require_alive()

    def _await(self, name: str, command: str, health: str) -> None:
        status = None

        def is_up() -> bool:
            nonlocal status
            self._require_alive()
            status = _status(self._outer[name], health)
            return status is not None and status < 400

        try:
            self._workspace.await_start(self._started[name], command, is_up)
        except Broken as broken:
            self._require_alive()
            seen = f"{health} answers {status}" if status else f"nothing answers on {LOOPBACK}:$PORT"
            raise broken.adding(f"[{seen}]") from None

    def _require_alive(self) -> None:
        for name, process in self._started.items():
            if process.exit_code is not None:
                raise not_up(process, self._wanted[name][0])

    def log(self) -> str:
        outputs = {name: process.output() for name, process in self._started.items()}
        main = outputs.pop(_MAIN, "")
        # Readers take the end, and the cause of a failed page is mostly behind it.
        return "\n".join([main, *(f"[{name}]\n{text[-_LOG_TAIL:]}" for name, text in outputs.items())])


def _seed(sandbox: Sandbox, command: str, passwords: Mapping[str, str], timeout: float) -> None:
    outcome = sandbox.run(command, timeout=timeout, env=password_variables(passwords), store=not passwords)
    if not outcome.ok:
        raise Broken(check_from(command, outcome))


def _command(sandbox: Sandbox, masker: Masker, timeout: float, command: str) -> tuple[int, str]:
    outcome = sandbox.run(command, timeout=timeout, store=False)
    output = masker.mask(outcome.output)
    if outcome.ending != "exited" or outcome.exit_code is None:
        return KILLED, f"{output}\n{ending_of(outcome)}"
    return outcome.exit_code, output


def _status(port: int, path: str) -> int | None:
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status
    except (OSError, http.client.HTTPException):
        return None
