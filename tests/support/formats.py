"""A home with runs in mid-flight, kept as text, which every later release must be able to finish.

`make ledger-fixture` writes the current format's. That of a released format is never written again.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, select

import tests.conftest  # noqa: F401 (it clears inherited settings and credentials)
from darkfactory.actions.intake import Submission, prepare
from darkfactory.adapters.git.clone import Clone
from darkfactory.ledger.backend import Patience
from darkfactory.ledger.database import MIGRATIONS, SCHEMA, VERSION_TABLE, backend_for
from darkfactory.ledger.leases import Lease, LeaseLost
from tests.support.cast import SPEC, Cast, call, review
from tests.support.model_server import ModelServer
from tests.support.repos import git, make_bare, make_repo
from tests.support.world import FILES, World

FORMATS = Path(__file__).parents[1] / "ledger" / "formats"
REPO = "file:///fixture/greeter.git"
"""Digests and receipts cover a repository's name, so it stays, and git is told where it really is."""


def redirect(folder):
    """Returns the file for GIT_CONFIG_GLOBAL."""
    git(folder, "config", "--file", "gitconfig", f"url.{folder}/greeter.git.insteadOf", REPO)
    return str(folder / "gitconfig")


def restore(fixture, folder, location):
    """Into `folder`/home, with the tables as they were in that format: opening the ledger migrates them."""
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main", "greeter.git")
    _import(folder / "greeter.git", fixture / "greeter.git.txt")
    for stream in fixture.glob("clones/*.txt"):
        _import(Clone(folder / "home" / "clones" / stream.stem).path, stream)
    backend = backend_for(location, Patience())
    with backend.engine.begin() as connection:
        backend.begin_writing(connection)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, fixture.name)
        rows = [json.loads(line) for line in (fixture / "ledger.jsonl").read_text().splitlines()]
        for table in _tables(connection):
            if own := [row for name, row in rows if name == table.name]:
                connection.execute(table.insert(), own)
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(
                "SELECT setval(pg_get_serial_sequence('calls', 'id'), max(id)) FROM calls"
            )
    backend.engine.dispose()


def _import(repository, stream):
    subprocess.run(["git", "-C", repository, "fast-import", "--quiet"], input=stream.read_bytes(), check=True)


def _tables(connection):
    (found := MetaData()).reflect(connection)
    return [table for table in found.sorted_tables if table.name != VERSION_TABLE]


def _start(world, name, **submission):
    """Each on a branch of its own, so that no merge moves another's base."""
    git(world.repo, "branch", name, "main")
    requested = prepare(world.home, Submission(repos=[str(world.repo)], base=name, **submission))
    source = requested.sources[0].model_copy(update={"repo": REPO})
    world.id = name
    world.home.ledger.create(name, requested.model_copy(update={"sources": (source,)}))
    return world


def _leave_in_mid_flight(world):
    def die(_):
        Lease(world.home.ledger.database, world.id, world.home.ledger.row(world.id).epoch).release()
        return [call("list_files")]

    _start(world, "approval", request="Greet people by name").until("spec")
    _start(world, "merge", request="", spec=SPEC).until("merge")
    _start(world, "rework", request="", spec=SPEC).until("spec")
    world.decide("approve")

    def reject(_):
        world.cast.will("coder", [call("read_file", path="greeting.py")], die)
        return review(("major", "The name is not escaped."))

    world.cast.will("security_reviewer", reject)
    with suppress(LeaseLost):
        world.settle()
    assert world.run.active.submissions == 1 and not world.run.asking, world.shown


def _dump(world):
    with world.home.ledger.database.reading() as connection:
        rows = [
            json.dumps([table.name, dict(row._mapping)])
            for table in _tables(connection)
            for row in connection.execute(select(table).order_by(*table.primary_key))
        ]
    files = {"ledger.jsonl": "\n".join(rows)}
    clone = world.home.forge(REPO).clone.path
    for name, repository in {"greeter.git.txt": world.repo, f"clones/{clone.name}.txt": clone}.items():
        files[name] = git(repository, "fast-export", "--all")
    return files


def write_fixture():
    with tempfile.TemporaryDirectory() as scratch, ModelServer(cast := Cast()) as server:
        folder = Path(scratch).resolve()
        os.environ["GIT_CONFIG_GLOBAL"] = redirect(folder)
        world = World(folder, cast, server)
        world.repo = make_bare(folder / "greeter.git", make_repo(folder / "first", FILES))
        _leave_in_mid_flight(world)
        files = _dump(world)
    for mark in (str(folder), sys.prefix, str(Path.cwd()), f"{Path.home()}/", f"{socket.gethostname()}/"):
        assert not any(mark in text for text in files.values()), f"The fixture would hold {mark}."
    shutil.rmtree(FORMATS / SCHEMA, ignore_errors=True)
    (FORMATS / SCHEMA / "clones").mkdir(parents=True)
    for name, text in files.items():
        (FORMATS / SCHEMA / name).write_text(text + "\n")
    print(f"Wrote tests/ledger/formats/{SCHEMA}.")


if __name__ == "__main__":
    write_fixture()
