"""A real `darkfactory up` on a free port, with a scripted model, as a user or a script would use it."""

import os
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress

import psutil
import requests

from darkfactory.actions import people
from darkfactory.actions.home import Home
from darkfactory.actions.intake import new_run_id
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Directed
from darkfactory.deployments.station import Station
from tests.support.cast import Cast
from tests.support.job import FINAL, Job, label_of
from tests.support.model_server import API_KEY, ModelServer
from tests.support.repos import make_repo
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.world import FILES

COMMAND = [sys.executable, "-m", "darkfactory"]
SERVER, FLOWS = "darkfactory.deployments.server", "darkfactory.deployments.preload"
"""In the command lines of the Prefect server, and of the fork server and its flow processes."""


def call_prefect(url, sign_in, method, path, body, verify=True):
    """A signed-in call to its API, with a CSRF token if the server issues them."""
    with requests.Session() as session:
        session.trust_env, session.auth, session.verify = False, tuple(sign_in.split(":")), verify
        client, headers = new_run_id(), {}
        if method != "GET" and (issued := session.get(f"{url}/api/csrf-token", params={"client": client})).ok:
            headers = {"Prefect-Csrf-Client": client, "Prefect-Csrf-Token": issued.json()["token"]}
        return session.request(method, f"{url}/api{path}", json=body, headers=headers)


class Factory:
    def __init__(self, folder, database_url=""):
        self.folder, self._database_url = folder, database_url
        self.home = Home(folder / "home", database_url)
        self.station = Station(self.home)
        self.casts = defaultdict(Cast)
        self.server = ModelServer(lambda request: self.casts[label_of(request)](request))
        self.process, self.greeting = None, ""
        self._output = folder / "up.txt"
        self._stack = ExitStack()
        self._labels = 0

    def __enter__(self):
        self._stack.enter_context(self.server)
        self._stack.callback(self.down)
        self.env = os.environ | {
            "DARKFACTORY_HOME": str(self.home.path),
            "DARKFACTORY_DATABASE_URL": self._database_url,
            "ANTHROPIC_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": self.server.url,
        }
        return self

    def __exit__(self, *_):
        self._stack.close()

    def up(self):
        self._output.write_text("")
        with self._output.open("a") as output:
            self.process = subprocess.Popen(
                [*COMMAND, "up", "--port", "0"],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        eventually(lambda: "Sign in" in self.output or self.process.poll() is not None, lambda: self.output)
        assert self.process.poll() is None, self.output
        self.greeting = self.output
        return self

    def down(self):
        assert self.cli("down").returncode == 0
        if self.process:
            self.process.wait(PATIENCE_SECONDS)

    @property
    def output(self):
        return self._output.read_text() if self._output.exists() else ""

    def forget_output(self):
        """Returns what `up` and its server have said since the last time."""
        said = self.output + self.station.log.read_text()
        for path in (self._output, self.station.log):
            path.write_text("")
        return said

    @property
    def url(self):
        return self.station.running().url

    def processes(self):
        up = psutil.Process(self.station.running().pid)
        return [up, *up.children(recursive=True)]

    def cli(self, *arguments):
        return subprocess.run(
            [*COMMAND, *map(str, arguments)],
            env=self.env,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def request(self, method, path, body=None):
        return call_prefect(self.url, self.station.password, method, path, body)

    def api(self, path, body=None, method=None):
        response = self.request(method or ("GET" if body is None else "POST"), path, body)
        assert response.ok, response.text
        return response.json() if response.content else None

    def deployment(self, name):
        return self.api(f"/deployments/name/{name}/{name}")

    def trigger(self, name, /, **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.api(path, {"parameters": parameters})["id"]

    def state(self, flow_run_id):
        return self.api(f"/flow_runs/{flow_run_id}")["state"]

    def ended(self, flow_run_id):
        eventually(lambda: self.state(flow_run_id)["type"] in FINAL, lambda: self.state(flow_run_id))
        return self.state(flow_run_id)

    def log(self, flow_run_id):
        query = {"logs": {"flow_run_id": {"any_": [flow_run_id]}}, "sort": "TIMESTAMP_ASC"}
        return "\n".join(line["message"] for line in self.api("/logs/filter", query))

    def cancel_open_runs(self):
        for row in self.home.ledger.untidied():
            with suppress(InputError):
                people.direct(self.home, row.id, Directed(verb="cancel", by="Pat"))
        if self.station.running():
            eventually(lambda: not self.home.ledger.untidied(), lambda: self.output)

    @contextmanager
    def block(self, kind, **data):
        """Save the block named "default" for a while."""
        slug = f"/block_types/slug/dark-factory-{kind}"
        type_id = self.api(slug)["id"]
        schemas = self.api("/block_schemas/filter", {"block_schemas": {"block_type_id": {"any_": [type_id]}}})
        ids = {"block_type_id": type_id, "block_schema_id": schemas[0]["id"]}
        saved = self.api("/block_documents/", {"name": "default", "data": data, **ids})
        try:
            yield saved
        finally:
            self.api(f"/block_documents/{saved['id']}", method="DELETE")

    def job(self, files=None, repo=None):
        """A request with a repository and a cast of its own, not yet handed in."""
        self._labels += 1
        label = f"job-{self._labels}"
        return Job(self, label, repo or make_repo(self.folder / label, FILES | (files or {})))
