"""Which commit GitLab has deployed to an environment."""

from typing import Any

from darkfactory.adapters.environments.rollout import Rollout
from darkfactory.adapters.gitlab.forge import GitLabForge
from darkfactory.adapters.gitlab.pipelines import Seen
from darkfactory.core.contract import Contract
from darkfactory.core.errors import Failure

_STALLED = {"canceled": "was cancelled. Run it again", "skipped": "was skipped. Run it"}


class History(Contract):
    """The latest ids from before a push. A commit may have been on the branch before, and replaced since."""

    deployment: int = 0
    pipeline: int = 0


class Deployments:
    def __init__(self, forge: GitLabForge, environment: str, branch: str) -> None:
        self._forge, self._environment, self._branch = forge, environment, branch

    def history(self, commit: str) -> History:
        newest = max((each["id"] for each in self._recent()), default=0)
        return History(deployment=newest, pipeline=self._newest_pipeline(commit))

    def look(self, commit: str, before: History) -> Rollout:
        recent = self._recent()
        ours = [each for each in recent if each["sha"] == commit and each["id"] > before.deployment]
        if not any(each["status"] == "success" for each in ours):
            return self._under_way(commit, before, ours[0] if ours else None)
        serving = _serving(recent)
        if serving["status"] == "running":
            return Rollout("waiting", f"{_named(serving)} is running")
        if serving["sha"] == commit:
            return Rollout("live" if serving["status"] == "success" else "failed", _named(serving))
        if ours[0]["status"] == "created":
            return Rollout("waiting", f"{_named(ours[0])} has not started")
        problem = f"The {_named(serving)} has replaced {commit[:12]}."
        raise Failure("configuration", f"{problem} When it is free, run a pipeline for {self._branch}.")

    def current(self, commit: str) -> Rollout:
        serving = _serving(self._recent())
        if not serving:
            return Rollout("waiting", f"{self._environment} has no deployment")
        is_ours = (serving["sha"], serving["status"]) == (commit, "success")
        return Rollout("live" if is_ours else "waiting", _named(serving))

    def address(self) -> str:
        found = self._forge.project.environments.list(name=self._environment, get_all=False)
        return next((each.attributes.get("external_url") or "" for each in found), "")

    def _under_way(self, commit: str, before: History, latest: dict[str, Any] | None) -> Rollout:
        status = latest["status"] if latest else None
        if latest and status == "blocked":
            return Rollout("waiting", f"{_named(latest)} waits for an approval or a manual job")
        is_new = self._newest_pipeline(commit) > before.pipeline
        seen = self._forge.pipelines.look(self._branch, commit) if is_new else Seen("absent")
        if seen.state == "running":
            return Rollout("waiting", f"the pipeline {seen.url} has not finished")
        if seen.state == "failed":
            logs = (f"The CI job {name} failed: {seen.url}\n{log}" for name, log in seen.failures.items())
            return Rollout("failed", "\n\n".join(logs))
        if latest is None:
            reason = f"the pipeline {seen.url} passed, but" if seen.url else "no pipeline has started, and"
            return Rollout("waiting", f"{reason} nothing was deployed to the environment {self._environment}")
        if status in _STALLED:
            raise Failure("configuration", f"The {_named(latest)} {_STALLED[status]}.")
        return Rollout("failed" if status == "failed" else "waiting", f"{_named(latest)}: {status}")

    def _recent(self) -> list[dict[str, Any]]:
        """Newest first. GitLab cannot filter by commit, and `last_deployment` hides failures."""
        if not self._environment:
            return []
        options: dict[str, Any] = {"environment": self._environment, "order_by": "id", "sort": "desc"}
        return [each.attributes for each in self._forge.project.deployments.list(get_all=False, **options)]

    def _newest_pipeline(self, commit: str) -> int:
        listed = self._forge.project.pipelines.list(ref=self._branch, sha=commit, get_all=False)
        return max((int(each.id) for each in listed), default=0)


def _serving(recent: list[dict[str, Any]]) -> dict[str, Any]:
    """The last deployment to touch the environment. Ids are given when a pipeline starts, not as it ends."""
    good = [each for each in recent if each["status"] == "success"]
    last: dict[str, Any] = max(good, key=lambda each: (each["updated_at"], each["id"]), default={})
    # One whose outcome was never reported stays "running" for ever, so only later news counts.
    since = [each for each in recent if not last or each["updated_at"] >= last["updated_at"]]
    running = (each for each in since if each["status"] == "running")
    # A failure may have left it half changed, unless GitLab merely refused an outdated job.
    failed = (each for each in since if each["status"] == "failed" and each["id"] > last.get("id", 0))
    return next(running, None) or next(failed, None) or last


def _named(deployment: dict[str, Any]) -> str:
    what = f"{deployment['sha'][:12]} from {deployment['ref']}"
    return f"deployment #{deployment['iid']} of {what} to {deployment['environment']['name']}"
