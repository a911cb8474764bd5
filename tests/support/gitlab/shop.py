"""A ready scene for the server's own tests: one project, three people and real clients."""

from contextlib import contextmanager

import gitlab as python_gitlab
import requests

from tests.support.gitlab import DEVELOPER, GUEST, MAINTAINER, GitLab
from tests.support.repos import git

FILES = {"app.py": "".join(f"line {number}\n" for number in range(1, 21)), "docs/guide.md": "Guide\n"}


class Shop:
    def __init__(self, server, folder):
        self.server, self.folder, self.faults = server, folder, server.faults
        self.bot, self.maria, self.guest = (
            server.user("bot", bot=True),
            server.user("maria"),
            server.user("gus"),
        )
        self.project = server.project("acme/shop/web", files=FILES)
        self.settings = self.project.settings
        server.group("acme").add_member(self.maria, MAINTAINER)
        self.project.add_member(self.bot, DEVELOPER)
        self.project.add_member(self.guest, GUEST)
        self.project.set_branch(self.bot, "work", self.project.branches()["main"])
        self.client = python_gitlab.Gitlab(server.url, self.bot.token, timeout=20, ssl_verify=self.verify)
        self.api = self.client.projects.get(self.project.id, lazy=True)

    @property
    def verify(self):
        return str(self.server.ca) if self.server.ca else True

    def http(self, method, path, user=None, *, token=None, timeout=20, **body):
        """A path without a leading slash is under the project."""
        path = path if path.startswith("/") else f"/projects/{self.project.id}/{path}"
        return requests.request(
            method,
            f"{self.server.url}/api/v4{path}",
            headers={"PRIVATE-TOKEN": token or (user or self.bot).token},
            json=body or None,
            timeout=timeout,
            verify=self.verify,
        )

    def get(self, path, user=None):
        reply = self.http("GET", path, user)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def propose(self, branch="task", files=None, *, target="work", message="Add a file", **more):
        self.project.push(self.bot, branch, files or {f"{branch}.txt": "new\n"}, message)
        self.api.mergerequests.create(
            {"source_branch": branch, "target_branch": target, "title": "Task"} | more
        )
        return self.project.merge_requests[-1]

    def status(self, request):
        """The first read only schedules the check."""
        self.get(f"merge_requests/{request.iid}")
        return self.get(f"merge_requests/{request.iid}")["detailed_merge_status"]

    def merge(self, request, user=None, **body):
        return self.http("PUT", f"merge_requests/{request.iid}/merge", user, **{"sha": request.sha} | body)

    def use_ci(self, ci=None):
        sha = self.project.push(self.maria, "main", {".gitlab-ci.yml": "test:\n  script: ./ci\n"})
        self.project.set_branch(self.bot, "work", sha)
        self.project.ci = ci or self.project.ci

    def clone(self, token=None, name="clone"):
        url = self.project.http_url.replace("://", f"://anyone:{token or self.bot.token}@")
        trust = ["--config", f"http.sslCAInfo={self.server.ca}"] if self.server.ca else []
        git(self.folder, "clone", "--quiet", *trust, url, name)
        return self.folder / name


@contextmanager
def open_shop(folder, **options):
    with GitLab(folder, **options) as server:
        yield Shop(server, folder)
