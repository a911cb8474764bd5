"""Pipelines, their jobs, and the statuses that outsiders add to them."""

from dataclasses import dataclass, field

from tests.support.gitlab.clock import action
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.people import User

FINAL = ("success", "failed", "canceled", "skipped")


@dataclass(frozen=True)
class Job:
    """How a job will end. With `downstream`, a list of jobs, it is a bridge that mirrors a child pipeline."""

    name: str
    status: str = "success"
    failure_reason: str | None = None
    log: str = ""
    allow_failure: bool = False
    stage: str = "test"
    downstream: list | None = None


@dataclass(eq=False)
class Build:
    """One try of a job; `kind` is build, bridge or external."""

    id: int
    pipeline: "Pipeline" = field(repr=False)
    job: Job
    kind: str
    user: User
    own_status: str
    created_at: float
    attempt: int = 1
    retried: bool = False
    child: "Pipeline | None" = None
    description: str | None = None
    target_url: str | None = None

    @property
    def name(self):
        return self.job.name

    @property
    def status(self):
        return self.child.status if self.child else self.own_status

    @property
    def failure_reason(self):
        return self.job.failure_reason or ("unknown_failure" if self.child else "script_failure")

    @property
    def trace(self):
        if self.status not in ("running", "success", "failed", "canceled"):
            return ""
        at = int(self.created_at)
        ending = {
            "success": "\x1b[32;1mJob succeeded\x1b[0;m\n",
            "failed": "\x1b[31;1mERROR: Job failed: exit code 1\n\x1b[0;m\n",
        }
        return (
            "\x1b[0KRunning with gitlab-runner 19.7.0 (0a1b2c3d)\x1b[0;m\n"
            f"section_start:{at}:step_script\r\x1b[0K"
            '\x1b[0K\x1b[36;1mExecuting "step_script" stage of the job script\x1b[0;m\x1b[0;m\n'
            f"\x1b[32;1m$ ./ci {self.name}\x1b[0;m\n{self.job.log}\n"
            f"section_end:{at}:step_script\r\x1b[0K{ending.get(self.status, '')}"
        )


class Pipeline:
    def __init__(self, project, user, source, ref, sha, *, branch=None, request=None, parent=None):
        self.project, self.gitlab, self.user = project, project.gitlab, user
        self.source, self.ref, self.sha = source, ref, sha
        self.branch, self.request, self.parent = branch or ref, request, parent
        self.source_sha = request.sha if request else sha
        self.id, self.iid = self.gitlab.next_id(), len(project.pipelines) + 1
        self.created_at = self.updated_at = self.gitlab.clock.now()
        self.web_url = f"{project.web_url}/-/pipelines/{self.id}"
        self.before_sha = self.yaml_errors = None
        self.builds = []
        project.pipelines.append(self)

    def __repr__(self):
        return f"<Pipeline {self.id} {self.source} {self.ref} {self.status}>"

    @property
    def latest(self):
        return [build for build in self.builds if not build.retried]

    @property
    def status(self):
        if self.yaml_errors:
            return "failed"
        excused = ("failed", "canceled", "manual")
        states = {
            ("skipped" if it.status == "manual" else "success")
            if it.job.allow_failure and it.status in excused
            else it.status
            for it in self.latest
        } - {"skipped"}
        if len(states) <= 1:
            return next(iter(states), "skipped")
        if states - {*FINAL, "manual", "scheduled", "created"}:
            return "running"
        order = ("manual", "scheduled", "failed", "canceled")
        return next((state for state in order if state in states), "running")

    def add(self, job, user, *, kind="build", attempt=1):
        held = kind != "external" and self.project.settings.hold_pipelines
        self.updated_at = self.gitlab.clock.now()
        status = "running" if held else job.status
        build = Build(self.gitlab.next_id(), self, job, kind, user, status, self.updated_at, attempt)
        for earlier in self.builds:
            earlier.retried |= earlier.name == job.name
        self.builds.append(build)
        if job.downstream is not None:
            place = {"branch": self.branch, "parent": self}
            build.kind = "bridge"
            build.child = Pipeline(self.project, user, "parent_pipeline", self.ref, self.sha, **place)
            for child_job in job.downstream:
                build.child.add(child_job, user, attempt=attempt)
        return build

    @action
    def finish(self, status=None):
        """Unfinished jobs end with `status`, or else as their `Job` says, or else in success."""
        self.updated_at = self.gitlab.clock.now()
        for build in self.latest:
            if build.child:
                build.child.finish(status)
            elif build.kind == "build" and build.status not in (*FINAL, "manual"):
                planned = build.job.status if build.job.status in (*FINAL, "manual") else "success"
                build.own_status = status or planned

    def _planned(self, attempt):
        if self.parent is None:
            return self.project.ci(self.branch, self.sha, attempt) or []
        return [job for bridge in self.parent._planned(attempt) for job in bridge.downstream or []]

    @action
    def retry_job(self, user, build):
        if build.kind == "external" or build.retried or build.status not in ("success", "failed", "canceled"):
            raise Refused(403, "403 Forbidden - Job is not retryable")
        attempt = build.attempt + 1
        job = next((job for job in self._planned(attempt) if job.name == build.name), build.job)
        return self.add(job, user, attempt=attempt)

    @action
    def retry(self, user):
        for build in self.latest:
            if build.kind != "external" and build.status in ("failed", "canceled"):
                self.retry_job(user, build)
