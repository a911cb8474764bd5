"""What the project's CI says about one commit."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from gitlab.v4.objects import Project, ProjectMergeRequest
from requests import RequestException

from darkfactory.adapters.gitlab.client import Refusal, unless_missing
from darkfactory.core.errors import Failure

STATUS_NAME = "darkfactory/reviews"
RUNNER_RETRIES = 2
LOG_BYTES = 6000
_THE_CHANGE = ("script_failure", "job_execution_timeout", "downstream_pipeline_creation_failed")
_NEEDS_A_PERSON = {
    "canceled": "was cancelled. Run it again",
    "manual": "waits for a manual job. Run that",
    "skipped": "was skipped. Run one",
}
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|section_(?:start|end):\d+:\S+?\r|\r")


@dataclass(frozen=True)
class Seen:
    state: Literal["absent", "running", "passed", "failed"]
    id: int | None = None
    url: str = ""
    failures: dict[str, str] = field(default_factory=dict)
    """The end of each failed job's log, by the job's name."""


class Pipelines:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._tests: dict[tuple[str, str], bool] = {}

    def look(self, branch: str, head: str, request: ProjectMergeRequest | None = None) -> Seen:
        """Retries the jobs that a runner lost."""
        listed = request.pipelines.list(get_all=False) if request else self._for(branch, head)
        newest_first = sorted((each.attributes for each in listed), key=_rank, reverse=True)
        pipeline = next((each for each in newest_first if self._is_ci_for(each, head)), None)
        if pipeline is None:
            return Seen("absent")
        status, url = pipeline["status"], pipeline["web_url"]
        if status in _NEEDS_A_PERSON:
            raise Failure("configuration", f"The pipeline {url} {_NEEDS_A_PERSON[status]}.")
        if status != "failed":
            return Seen("passed" if status == "success" else "running", pipeline["id"], url)
        failures = self._failures(pipeline["id"], url)
        return Seen("failed" if failures else "running", pipeline["id"], url, failures)

    def failing_on(self, branch: str, commit: str) -> set[str]:
        """The jobs that fail on a commit from before the change."""
        for pipeline in self._for(branch, commit)[:1]:
            return {job.name for job in pipeline.jobs.list(scope="failed", iterator=True)}
        return set()

    def have_run_on(self, branch: str) -> bool:
        return bool(self._project.pipelines.list(ref=branch, per_page=1, get_all=False))

    def expected(self, branch: str) -> bool:
        """Whether the project's rules create a branch pipeline. GitLab can simulate no other kind."""
        options = {"dry_run": True, "include_jobs": True, "content_ref": branch, "dry_run_ref": branch}
        lint = self._project.ci_lint.get(**options).attributes
        return bool(lint["valid"] and lint.get("jobs"))

    def report(self, pipeline_id: int, head: str) -> None:
        """Adds the reviews' pass to a real pipeline. Given no id, GitLab would make one and count it."""
        commit, state = self._project.commits.get(head, lazy=True), "success"
        posted = commit.statuses.list(name=STATUS_NAME, get_all=False)
        if not any(each.status == state for each in posted):
            try:
                commit.statuses.create({"state": state, "name": STATUS_NAME, "pipeline_id": pipeline_id})
            except Refusal as refusal:
                # A merged-results pipeline is another commit's, and a state may have been reached already.
                if refusal.status not in (400, 403, 404):
                    raise

    def _for(self, branch: str, commit: str) -> list[Any]:
        return list(self._project.pipelines.list(ref=branch, sha=commit, get_all=False))

    def _is_ci_for(self, pipeline: dict[str, Any], head: str) -> bool:
        sha = pipeline["sha"]
        if pipeline.get("source") == "external":
            statuses = (
                self._project.commits.get(sha, lazy=True).statuses.list(get_all=False) if sha == head else []
            )
            return any(each.name != STATUS_NAME for each in statuses)
        if sha != head and pipeline["ref"].endswith("/merge") and (sha, head) not in self._tests:
            merged = unless_missing(lambda: self._project.commits.get(sha))
            self._tests[sha, head] = merged is not None and head in merged.parent_ids[1:]
        return sha == head or self._tests.get((sha, head), False)

    def _failures(self, pipeline_id: int, url: str) -> dict[str, str]:
        pipeline = self._project.pipelines.get(pipeline_id, lazy=True)
        every_try = sorted(pipeline.jobs.list(include_retried=True, iterator=True), key=lambda job: job.id)
        tries, latest = Counter(job.name for job in every_try), {job.name: job for job in every_try}
        failed = [job for job in latest.values() if job.status == "failed" and not job.allow_failure]
        if own := [job for job in failed if job.attributes.get("failure_reason") in _THE_CHANGE]:
            return {job.name: self._log(job.id) for job in own[:5]}
        for job in failed:
            if tries[job.name] > RUNNER_RETRIES:
                reason = job.attributes.get("failure_reason")
                raise Failure("configuration", f"The job {job.name} of {url} keeps failing with {reason}.")
            self._project.jobs.get(job.id, lazy=True).retry()
        if failed or any(job.status in ("created", "pending", "running") for job in latest.values()):
            return {}
        bridges = [each.name for each in pipeline.bridges.list(scope="failed", iterator=True)]
        errors = self._project.pipelines.get(pipeline_id).attributes.get("yaml_errors")
        elsewhere = f"It failed outside this pipeline's own jobs. See {url}"
        return dict.fromkeys(bridges, elsewhere) or {"pipeline": errors or elsewhere}

    def _log(self, job_id: int) -> str:
        job, tail = self._project.jobs.get(job_id, lazy=True), b""
        try:
            for chunk in unless_missing(lambda: job.trace(iterator=True, chunk_size=1 << 16)) or ():
                tail = (tail + chunk)[-LOG_BYTES:]
        except RequestException:
            raise Failure("transient", f"The connection broke during the log of job {job_id}.") from None
        return _TERMINAL_CODES.sub("", tail.decode(errors="replace"))


def _rank(pipeline: dict[str, Any]) -> tuple[bool, int]:
    """As GitLab itself ranks them: a merge request's pipeline before its branch's."""
    return pipeline["ref"].startswith("refs/merge-requests/"), pipeline["id"]
