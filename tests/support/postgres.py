"""A real PostgreSQL server on loopback, which a test may stop, crash and start again."""

import glob
import itertools
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg

from tests.support.waiting import eventually

PASSWORD = "dummy-ledger-password"
# The machine itself does not crash, so nothing needs to reach the disk.
_SETTINGS = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "shared_buffers=16MB")


def _program(name):
    found = sorted(glob.glob(f"/usr/lib/postgresql/*/bin/{name}")) or [shutil.which(name)]
    assert found[-1], "PostgreSQL is not installed. `make test` installs it."
    return found[-1]


def _free_port():
    """Below the range that clients get, or one of them could take it during a restart."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", random.randrange(15_000, 30_000))) as free:
            return free.getsockname()[1]


class Postgres:
    """`with Postgres() as server: url = server.new_database()`"""

    def __enter__(self):
        self._folder, self._numbers = Path(tempfile.mkdtemp(prefix="postgres-")), itertools.count(1)
        self.port, self._process = _free_port(), None
        self._as = {"cwd": self._folder, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:  # it refuses to run as root
            user = pwd.getpwnam("nobody")
            os.chown(self._folder, user.pw_uid, user.pw_gid)
            self._as |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        (self._folder / "password").write_text(PASSWORD)
        (self._folder / "password").chmod(0o644)
        options = ["--username=factory", "--pwfile=password", "--auth=md5", "--encoding=UTF8", "--no-sync"]
        subprocess.run([_program("initdb"), *options, "data"], check=True, capture_output=True, **self._as)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self._folder)

    def url(self, database="postgres", port=None):
        return f"postgresql://factory:{PASSWORD}@127.0.0.1:{port or self.port}/{database}?sslmode=disable"

    def new_database(self, options=""):
        name = f"ledger{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        return self.url(name)

    def new_schema(self):
        """Many times cheaper than a database. Ledgers that are made so share their named locks."""
        name = f"ledger{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}&options=-csearch_path%3D{name}"

    def start(self):
        command = [_program("postgres"), "-D", "data", "-p", str(self.port), *(f"--{s}" for s in _SETTINGS)]
        with (log := self._folder / "log").open("ab") as output:
            self._process = subprocess.Popen(command, stdout=output, stderr=output, **self._as)
        eventually(self._answers, log.read_text)

    def stop(self, crash=False):
        """A crash skips the checkpoint, so the next start recovers from the write-ahead log."""
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait()

    def restart(self, crash=False):
        self.stop(crash)
        self.start()

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False
