"""The application under test: a fresh instance in the sandbox, reachable from outside on loopback."""

import http.client
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

from darkfactory.actions.installing import fresh
from darkfactory.actions.workspace import Workspace

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Application:
    url: str
    log: Callable[[], str]


@contextmanager
def running(workspace: Workspace, commit: str) -> Iterator[Application]:
    """Raises `Broken` if it does not come up."""
    uat = workspace.context.run.config.uat
    assert uat is not None
    with fresh(workspace, commit) as sandbox:
        workspace.require(sandbox, [uat.seed])
        port = sandbox.free_port()
        with sandbox.bridge(port) as outer:
            log = workspace.launch(sandbox, uat.start, partial(_healthy, outer, uat.health), PORT=str(port))
            yield Application(f"http://{LOOPBACK}:{outer}", log)


def _healthy(port: int, path: str) -> bool:
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status < 400
    except (OSError, http.client.HTTPException):
        return False
