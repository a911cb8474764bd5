"""A driver in a process of its own, for tests that kill it."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from darkfactory.actions.executor import Driver, Host
from darkfactory.actions.home import Home
from darkfactory.actions.settings import Operator
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.sandbox import SandboxSettings
from darkfactory.core.policy import Policy
from darkfactory.ledger.leases import acquire
from tests.support.model_server import API_KEY


@contextmanager
def killed_afterwards(world):
    """Drive the world's run until the block ends, then send SIGKILL."""
    given = json.dumps([str(world.home.path), world.id, world.server.url, world.policy.model_dump()])
    with subprocess.Popen([sys.executable, "-m", __name__, given], cwd=Path(__file__).parents[2]) as process:
        try:
            yield process
        finally:
            process.kill()


def _drive(path, run_id, url, policy):
    home = Home(Path(path))
    operator = Operator(Policy(**policy), SandboxSettings(), ModelAccess(api_key=API_KEY, base_url=url))
    driver = Driver(home, acquire(home.ledger.database, run_id), operator, Host(print, lambda fact: None))
    driver.drive(driver.work_through)


if __name__ == "__main__":
    _drive(*json.loads(sys.argv[1]))
