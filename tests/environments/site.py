"""An application that the GitLab test server's pipelines deploy, on a loopback port of its own."""

from tests.support.gitlab import Job

PASSWORD = "correct-horse-battery"


class Site:
    """It serves a commit's index.html. A commit with the file `crash` is unhealthy, and one with
    `undeployable` fails its job."""

    def __init__(self, world, server):
        self.world, self.server, self.url = world, server, server.url
        self.commit, self.down, self.status, self.asked = None, False, "success", []
        self.rolled_out = lambda commit: None
        server.respond, world.project.ci = self._respond, self._ci

    def settings(self, **more):
        return {"kind": "pipeline", "repositories": ["acme"], "url": self.url} | more

    def has(self, commit, name):
        return self.world.project.read(commit, name) is not None

    def deploy(self, ref, commit, status="success"):
        if status == "success":
            self.commit = commit
            self.rolled_out(commit)
        world = self.world
        return world.project.deploy(world.lead, ref, ref, sha=commit, status=status, url=self.url)

    def _ci(self, ref, commit, _):
        if not ref.startswith(("uat", "review/")):
            return [Job("test")]
        self.asked.append(commit)
        status = "failed" if self.has(commit, "undeployable") else self.status
        self.deploy(ref, commit, status)
        return [Job("deploy", status, "script_failure", log=f"cannot migrate as {PASSWORD}")]

    def _respond(self, request):
        if request.path == "/version":
            return 200, {}, f"build {self.commit}"
        if self.down or not self.commit or self.has(self.commit, "crash"):
            return 503, {}, "Service unavailable"
        return 200, {}, self.world.project.read(self.commit, "index.html")
