"""A build of the demo application, judged as a run would judge it: in the sandbox, seeded, by the player."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

from darkfactory.actions.application import password_variables
from darkfactory.actions.context import Context
from darkfactory.actions.exported_tests import write_tests
from darkfactory.actions.replaying import open_stand
from darkfactory.actions.settings import Operator
from darkfactory.adapters.stop import Stop
from tests.defects.planted import build
from tests.defects.scripts import SCENARIOS, SCRIPTS
from tests.support.exported import run_exported
from tests.support.meddling import begin
from tests.support.waiting import eventually


@contextmanager
def stand_for(world, defect=None):
    begin(world, build(defect)).until("spec")
    run = world.run
    assert [(check.command, check.verdict) for check in run.base_checks.checks] == [
        ("python3 -m unittest", "passed")
    ]
    operator = Operator(world.policy, world.sandbox, world.server.access, world.home.gitlab)
    unused = dict.fromkeys(["lease", "step", "confirm", "model", "record"])
    context = Context(home=world.home, operator=operator, run=run, stop=Stop(), show=print, **unused)
    with open_stand(context) as stand:
        yield stand


def assert_caught(stand, defect):
    played = stand.play(SCRIPTS[defect.script])
    assert not played.passed and defect.failure in played.message, played.message
    assert not played.lost and played.trace
    return played


def exported_outcomes(folder, keys, defect=None):
    """The same scripts as pytest-playwright tests, against the application outside the sandbox."""
    for name, text in build(defect).items():
        (folder / name).write_text(text)
    write_tests(folder / "uat", "Reading list", [(SCENARIOS[key], SCRIPTS[key]) for key in keys])
    passwords = password_variables({"librarian": "dummy-one", "reader": "dummy-two"})
    subprocess.run([sys.executable, "accounts.py"], cwd=folder, env=os.environ | passwords, check=True)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    empty = f"import sqlite3; sqlite3.connect('{folder}/books.db').executescript('DELETE FROM books')"
    with subprocess.Popen(
        [sys.executable, "app.py", str(port)], cwd=folder, stderr=subprocess.DEVNULL
    ) as server:
        try:
            eventually(is_up)
            reset = f'{sys.executable} -c "{empty}"'
            return run_exported(folder / "uat", f"http://127.0.0.1:{port}", UAT_RESET=reset, **passwords)
        finally:
            server.kill()
