"""Opening and merging merge requests. After any doubt one is read again, so no write is repeated blind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from gitlab.v4.objects import Project, ProjectMergeRequest

from darkfactory.adapters.gitlab.client import Refusal, caught_up
from darkfactory.adapters.gitlab.text import as_text
from darkfactory.core.errors import Failure

_SETTLING = ("preparing", "unchecked", "checking", "approvals_syncing", "ci_still_running")
_AMBIGUOUS = ("ci_must_pass", "commits_status")
"""A blocker, or else a pipeline or a diff that GitLab has yet to link to the request."""
_BLOCKERS = {
    "ci_must_pass": "the project requires a successful pipeline, and this head has none",
    "not_approved": "it needs approvals",
    "discussions_not_resolved": "it has unresolved threads",
    "draft_status": "it is marked as a draft",
    "requested_changes": "a reviewer has requested changes",
    "need_rebase": "its target has moved",
    "conflict": "it conflicts with its target",
}


class NotMergeable(Exception):
    """GitLab will not merge it as it stands. The message says why."""

    def __init__(self, reason: str, *, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.may_pass = may_pass


@dataclass(frozen=True)
class Route:
    """What a merge request must be, to be the one that was reviewed."""

    source: str
    target: str


class MergeRequests:
    def __init__(self, project: Project, bot_id: int, poll_seconds: float) -> None:
        self._project, self._bot_id, self._poll_seconds = project, bot_id, poll_seconds

    def get(self, iid: int) -> ProjectMergeRequest:
        return self._project.mergerequests.get(iid)

    def _from(self, branch: str, state: str) -> Iterator[ProjectMergeRequest]:
        """The bot's own, each read afresh: a list's entries may be hours old."""
        for each in self._project.mergerequests.list(source_branch=branch, state=state, iterator=True):
            if each.author["id"] == self._bot_id and each.source_project_id == each.target_project_id:
                yield self.get(each.iid)

    def find(self, route: Route, head: str) -> ProjectMergeRequest | None:
        """The open one, or else the one that merged `head`. GitLab itself refuses only an open duplicate."""
        for each in self._from(route.source, "all"):
            landed = (each.state, each.sha, each.target_branch) == ("merged", head, route.target)
            if each.state in ("opened", "locked") or landed:
                return each
        return None

    def open(self, route: Route, head: str, title: str, description: str) -> ProjectMergeRequest:
        """`title` and `description` have been through `as_text`."""

        def attempt() -> ProjectMergeRequest | None:
            fields = {"source_branch": route.source, "target_branch": route.target, "title": title}
            try:
                return self._project.mergerequests.create(
                    fields | {"description": description, "remove_source_branch": False, "squash": False}
                )
            except Refusal as refusal:
                # The branch was pushed, so it exists: GitLab can take a minute to see that.
                if refusal.status == 400 and "does not exist" in refusal.said:
                    return None
                if refusal.status == 409 and (twin := self.find(route, head)):
                    return twin
                if refusal.status == 409 and "already exists" in refusal.said:
                    problem = f"Someone else has opened a merge request from {route.source}. Close it."
                    raise Failure("configuration", f"{problem} GitLab says: {refusal.said}") from None
                raise

        return self.find(route, head) or caught_up(
            attempt, self._poll_seconds, f"it cannot see {route.source}"
        )

    def rewrite(self, request: ProjectMergeRequest, **fields: str) -> None:
        """`fields` have been through `as_text`."""
        if request.state == "opened" and any(request.attributes[name] != fields[name] for name in fields):
            self._project.mergerequests.update(request.iid, fields)

    def at_head(self, iid: int, head: str, has_moved: Callable[[], bool]) -> ProjectMergeRequest:
        """Once its stored diff has caught up with a push of ours, or never will."""

        def look() -> ProjectMergeRequest | None:
            request = self.get(iid)
            shown = request.sha == head and request.diff_refs
            return request if shown or request.state != "opened" or has_moved() else None

        return caught_up(look, self._poll_seconds, f"!{iid} does not show {head[:12]}")

    def merge(self, iid: int, route: Route, head: str, message: str) -> ProjectMergeRequest | None:
        """The merged request. None means that GitLab is still working, or that a branch has moved."""
        request = self.get(iid)
        self._check(request, route)
        if request.state == "merged":
            return request
        status = request.detailed_merge_status
        if request.state == "locked" or request.sha != head or status in _SETTLING:
            return None
        if status != "mergeable":
            reason = f"GitLab will not merge {request.web_url}: {_BLOCKERS.get(status, status)}."
            raise NotMergeable(reason, may_pass=status in _AMBIGUOUS)
        messages = dict.fromkeys(
            ("merge_commit_message", "squash_commit_message"), as_text(message, "commit")
        )
        merge = partial(self._project.manager.gitlab.http_put, f"{request.manager.path}/{iid}/merge")
        try:
            # Not `request.merge`, which puts the SHA in the query string and can drop it silently.
            merge(post_data={"sha": head, "should_remove_source_branch": False, **messages})
        except Refusal as refusal:
            if refusal.status == 401:
                raise NotMergeable(
                    f"The token may not merge {request.web_url} into {route.target}."
                ) from None
            if refusal.status not in (405, 409, 422):
                raise
            if (again := self.get(iid)).state == "opened" and again.attributes.get("merge_error"):
                raise NotMergeable(f"GitLab could not merge {request.web_url}: {again.merge_error}") from None
        request = self.get(iid)
        return request if request.state == "merged" else None

    def close_from(self, branch: str) -> None:
        """By its branch, since a request whose creation was never answered has no known number."""
        for request in self._from(branch, "opened"):
            self._project.mergerequests.update(request.iid, {"state_event": "close"})

    def _check(self, request: ProjectMergeRequest, route: Route) -> None:
        if request.state == "closed":
            raise NotMergeable(f"{request.web_url} has been closed. Reopen it.")
        if request.source_project_id != request.target_project_id or request.source_branch != route.source:
            raise Failure("configuration", f"{request.web_url} does not come from {route.source}.")
        if problem := misrouted(request, route):
            raise NotMergeable(problem)


def misrouted(request: ProjectMergeRequest, route: Route) -> str | None:
    if request.target_branch == route.target:
        return None
    return f"{request.web_url} now targets {request.target_branch}. Set it back to {route.target}."


def landed_commit(request: ProjectMergeRequest) -> str | None:
    """What a merged request says that it put on its target. With a fast-forward, it says nothing."""
    named: str | None = request.merge_commit_sha or request.squash_commit_sha
    return named
