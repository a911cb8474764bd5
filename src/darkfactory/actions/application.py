"""The application under test: a fresh instance in the sandbox, reachable from outside on loopback."""

import http.client
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial

from darkfactory.actions.installing import fresh
from darkfactory.actions.workspace import Broken, Workspace, check_from, ending_of
from darkfactory.adapters.masking import Masker
from darkfactory.adapters.sandbox import Sandbox

LOOPBACK = "127.0.0.1"
KILLED = 137
"""What a shell reports for a killed command."""


@dataclass(frozen=True)
class Application:
    url: str | None
    """None for a project without pages."""
    log: Callable[[], str]
    passwords: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By actor."""
    origins: tuple[str, ...] = ()
    """Those that the operator allows, besides its own."""
    command: Callable[[str], tuple[int, str]] | None = None
    """Runs a command beside it, and gives the exit code and the output."""


def password_variables(passwords: Mapping[str, str]) -> dict[str, str]:
    return {f"UAT_PASSWORD_{actor.upper().replace('-', '_')}": word for actor, word in passwords.items()}


@contextmanager
def running(workspace: Workspace, commit: str, origins: tuple[str, ...] = ()) -> Iterator[Application]:
    """Raises `Broken` if it does not come up."""
    run = workspace.context.run
    uat = run.config.uat
    assert uat is not None
    # One of each kind of character, for applications with rules about passwords.
    passwords = {actor: f"Uat7-{secrets.token_hex(10)}" for actor in uat.actors}
    masker, url, log = Masker(passwords.values()), None, lambda: ""
    with fresh(workspace, commit) as sandbox, ExitStack() as stack:
        try:
            if uat.seed:
                _seed(sandbox, uat.seed, passwords, run.policy.command_seconds)
            if uat.start:
                port = sandbox.free_port()
                outer = stack.enter_context(sandbox.bridge(port))
                url, is_up = f"http://{LOOPBACK}:{outer}", partial(_healthy, outer, uat.health)
                log = workspace.launch(sandbox, uat.start, is_up, PORT=str(port))
        except Broken as broken:
            raise Broken(masker.masked(broken.check)) from None
        command = partial(_command, sandbox, masker, run.policy.startup_seconds)
        yield Application(url, lambda: masker.mask(log()), passwords, origins, command)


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


def _healthy(port: int, path: str) -> bool:
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status < 400
    except (OSError, http.client.HTTPException):
        return False
