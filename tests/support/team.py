"""A team as the manual describes it: Prefect's own server on PostgreSQL, and workers with separate homes."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress

import psutil

from darkfactory.actions.home import Home
from tests.support.factory import COMMAND, Factory, call_prefect
from tests.support.job import Job
from tests.support.postgres import PASSWORD, Postgres, _free_port
from tests.support.repos import make_bare, make_repo
from tests.support.waiting import eventually, kill
from tests.support.world import FILES

PREFECT = [sys.executable, "-m", "prefect"]
SIGN_IN = "team:dummy-prefect-password"
_NO_TELEMETRY = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


def listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Program:
    def __init__(self, name, command, env, folder):
        self.name, self.log, self._how = name, folder / f"{name}.log", (command, env, folder)
        self.start()

    def start(self):
        command, env, folder = self._how
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def until(self, observe):
        eventually(lambda: self.process.poll() is not None or observe(), self.log.read_text)
        assert self.process.poll() is None, self.log.read_text()

    def processes(self):
        with suppress(psutil.NoSuchProcess):
            top = psutil.Process(self.process.pid)
            return [top, *top.children(recursive=True)]
        return []

    def kill(self):
        if self.process.poll() is None:
            kill(self.processes())
            self.process.wait()


class Team(Factory):
    """`home` and `cli` are a person's, on a machine that does no work."""

    def __init__(self, folder, storage, variables=None):
        super().__init__(folder)
        self._shared = {"DARKFACTORY_STORAGE": str(storage), **(variables or {})}
        self.programs, self.authority = [], True

    def __enter__(self):
        self.postgres = self._stack.enter_context(Postgres())
        super().__enter__()
        database = self.postgres.new_database()
        self.home = Home(self.home.path, database)
        self.port, self._git_port = _free_port(), _free_port()
        self.address = f"http://127.0.0.1:{self.port}"
        self.env |= self._shared | _NO_TELEMETRY
        self.env |= {"DARKFACTORY_DATABASE_URL": database, "PREFECT_HOME": str(self.folder / "profile")}
        self.env |= {"PREFECT_API_URL": f"{self.address}/api", "PREFECT_API_AUTH_STRING": SIGN_IN}
        (served := self.folder / "git").mkdir()
        daemon = ["git", "daemon", "--listen=127.0.0.1", f"--port={self._git_port}", f"--base-path={served}"]
        self.launch("git", [*daemon, "--export-all", "--enable=receive-pack"], os.environ)
        return self

    def down(self):
        for program in reversed(self.programs):
            program.kill()
        self.home.ledger.database.close()

    def launch(self, name, command, env):
        self.programs.append(Program(name, command, env, self.folder))
        return self.programs[-1]

    def start_prefect(self, **settings):
        name = self.postgres.new_database().rpartition("/")[2].partition("?")[0]
        database = f"postgresql+asyncpg://factory:{PASSWORD}@127.0.0.1:{self.postgres.port}/{name}"
        usual = {
            "PREFECT_HOME": str(self.folder / "server"),
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": database,
            "PREFECT_SERVER_API_AUTH_STRING": SIGN_IN,
            "PREFECT_SERVER_UI_ENABLED": "false",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.folder / "server/ui"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        }
        command = [*PREFECT, "server", "start", "--host", "127.0.0.1", "--port", str(self.port)]
        return self.launch("prefect", command, os.environ | _NO_TELEMETRY | usual | settings)

    def worker(self, name, command=None, *, own_host=False):
        """With `own_host` it has another host name, so nobody can look its processes up by their ids."""
        command = command or [*COMMAND, "worker", "--name", name]
        host = ["bwrap", "--dev-bind", "/", "/", "--unshare-uts", "--hostname", name] if own_host else []
        homes = {"DARKFACTORY_HOME": self.folder / name, "PREFECT_HOME": self.folder / f"{name}-profile"}
        return self.launch(name, [*host, *command], self.env | homes)

    def said(self, *arguments):
        done = self.cli(*arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    def request(self, method, path, body=None):
        return call_prefect(self.address, SIGN_IN, method, path, body, self.authority)

    @property
    def output(self):
        return "\n".join(f"{each.name}:\n{each.log.read_text()[-3000:]}" for each in self.programs)

    def job(self, files=None):
        self._labels += 1
        label = f"job-{self._labels}"
        bare = make_bare(self.folder / "git" / label, make_repo(self.folder / label, FILES | (files or {})))
        job = Job(self, label, f"git://127.0.0.1:{self._git_port}/{label}")
        job.bare = bare
        return job

    def is_driving(self, worker, job):
        holder = self.home.ledger.row(job.id).holder
        return bool(holder) and int(holder.split()[-2]) in {each.pid for each in worker.processes()}
