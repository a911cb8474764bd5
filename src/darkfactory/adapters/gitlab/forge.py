"""A GitLab project: the same git operations as any remote, with a token, and its API beside them."""

from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gitlab.v4.objects import Project, ProjectMergeRequest
from pydantic import SecretStr

from darkfactory.adapters.forge.local import LocalForge
from darkfactory.adapters.forge.outcomes import BaseMoved, Blocked, Landed
from darkfactory.adapters.forge.remote import BRANCHES
from darkfactory.adapters.git.command import Git, ref_safe
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.gitlab.client import HOW_TO_CONNECT, Client, Lagging, caught_up
from darkfactory.adapters.gitlab.members import Members
from darkfactory.adapters.gitlab.merge_requests import MergeRequests, NotMergeable, Route, landed_commit
from darkfactory.adapters.gitlab.pace import Pace
from darkfactory.adapters.gitlab.pipelines import Pipelines
from darkfactory.adapters.gitlab.text import as_text
from darkfactory.adapters.gitlab.threads import Thread
from darkfactory.core.errors import Failure
from darkfactory.core.sources import GITLAB

_SURVIVES_A_REBASE = "--format=%at %ae %s"


class GitLabForge(LocalForge):
    def __init__(self, url: str, clones: Path, access: GitLabAccess, pace: Pace) -> None:
        """`url` is the project's web address."""
        self.url, self.access, self._pace = url, access, pace
        self._settings: dict[str, Any] = {}
        reader, writer = self._git(access.read_token or access.token), self._git(access.token)
        super().__init__(f"{url}.git", clones, reader, writer)
        self.repo = GITLAB + url

    def _git(self, token: SecretStr | None) -> Git:
        authority = {"GIT_SSL_CAINFO": self.access.ca_file} if self.access.ca_file else {}
        return Git(personal=True, variables=authority, settings=self.access.git_settings(token))

    @cached_property
    def path(self) -> str:
        if (path := self.access.path_of(self.url)) is None or self.access.token is None:
            raise Failure("configuration", f"There are no credentials for {self.url}. {HOW_TO_CONNECT}")
        return path

    @cached_property
    def _client(self) -> Client:
        assert self.path
        return Client(self.access, self.access.token, self._pace)

    @cached_property
    def project(self) -> Project:
        return self._client.projects.get(self.path, lazy=True)

    @cached_property
    def bot(self) -> dict[str, str]:
        user = self._client.http_get("/user")
        assert isinstance(user, dict)
        return user

    @cached_property
    def merge_requests(self) -> MergeRequests:
        return MergeRequests(self.project, int(self.bot["id"]), self.access.poll_seconds)

    @cached_property
    def pipelines(self) -> Pipelines:
        return Pipelines(self.project)

    def issue_thread(self, iid: int) -> Thread:
        return Thread(self.project.issues.get(iid, lazy=True), int(self.bot["id"]))

    def request_thread(self, iid: int) -> Thread:
        return Thread(self.project.mergerequests.get(iid, lazy=True), int(self.bot["id"]))

    @cached_property
    def members(self) -> Members:
        return Members(self.project)

    def is_private(self) -> bool:
        """Only members who may read confidential issues can then read its code and merge requests."""
        return bool(self._client.projects.get(self.path).visibility == "private")

    def requires_ci(self) -> bool:
        """As `runs_ci` last saw it."""
        return bool(self._settings.get("only_allow_merge_if_pipeline_succeeds"))

    def runs_ci(self, head: str, base_branch: str) -> bool:
        """False when nothing could start a pipeline for this commit, so there is no need to wait and see."""
        project = self._settings = self._client.projects.get(self.path).attributes
        if self.requires_ci():
            return True
        if project.get("builds_access_level") == "disabled":
            return False
        config = project.get("ci_config_path") or ".gitlab-ci.yml"
        elsewhere = "@" in config or "://" in config
        if elsewhere or project.get("auto_devops_enabled") or config in self.clone.files(head):
            return True
        # An outside service, or a group's policy, needs no file in the project.
        return self.pipelines.have_run_on(base_branch)

    def upload(self, name: str, content: bytes) -> str:
        """The Markdown that shows it."""
        # Read in full: python-gitlab encodes a lazy project's path twice for an upload.
        return str(self._client.projects.get(self.path).upload(name, filedata=content)["markdown"])

    def commit(self, tree: str, parents: list[str], message: str) -> str:
        """As the bot, which push rules may demand."""
        unlisted = f"{self.bot['id']}-{self.bot['username']}@users.noreply.{urlsplit(self.url).hostname}"
        email = self.bot.get("commit_email") or self.bot.get("email") or unlisted
        return self.clone.commit(tree, parents, as_text(message, "commit"), author=(self.bot["name"], email))

    def land(self, branch: str, commit: str, expected_base: str) -> Blocked:
        """A push would go round the project's approvals and pipelines."""
        return Blocked(f"In GitLab, {branch} changes only through a merge request.")

    def merge(
        self, iid: int, route: Route, head: str, onto: str, message: str, *, as_merger: bool = False
    ) -> Landed | BaseMoved | Blocked:
        """Merge `head` while the target is still at `onto`. Git, not the API, says where the branches are."""
        requests = self.merge_requests
        if as_merger:
            project = Client(self.access, self.access.merge_token, self._pace).projects.get(
                self.path, lazy=True
            )
            requests = MergeRequests(project, int(self.bot["id"]), self.access.poll_seconds)

        doubt: Blocked | None = None

        def attempt() -> Landed | BaseMoved | Blocked | None:
            nonlocal doubt
            source, target, doubt = self.head(route.source), self.fetch(route.target), None
            if (source, target) != (head, onto):
                if (request := requests.get(iid)).state == "merged":
                    return self.landing_of(request, route.target, onto)
                return None if request.state == "locked" else BaseMoved(target)
            try:
                merged = requests.merge(iid, route, head, message)
            except NotMergeable as refusal:
                doubt = Blocked(str(refusal))
                return None if refusal.may_pass else doubt
            return self.landing_of(merged, route.target, onto) if merged else None

        try:
            return caught_up(attempt, self.access.poll_seconds, f"!{iid} cannot be merged yet")
        except Lagging:
            if doubt:
                return doubt
            raise

    def landing_of(self, request: ProjectMergeRequest, branch: str, onto: str) -> Landed:
        """The commit that a merged request put on `branch`, as git shows it. `onto` was there before."""
        if request.target_branch != branch:
            raise Failure(
                "configuration", f"{request.web_url} was merged into {request.target_branch}, not {branch}."
            )
        tip, named = self.fetch(branch), landed_commit(request) or request.sha
        if named and self.clone.find(named) and self.clone.contains(tip, named):
            return Landed(named)
        if tip == onto:
            raise Lagging(f"{branch} does not show the merge of !{request.iid}")
        # If the branch has been rewritten since, its tip is what callers must compare with what they tested.
        return Landed(self._rebased(request.sha, tip, onto) or tip)

    def _rebased(self, head: str | None, tip: str, onto: str) -> str | None:
        """No field names a fast-forward that GitLab rebased by itself."""
        if not head or not self.clone.find(head):
            return None
        git = self.clone.git
        wanted = git.line("log", "-1", _SURVIVES_A_REBASE, head)
        history = git.line("log", f"{_SURVIVES_A_REBASE} %H", tip, f"^{onto}").split("\n")
        return next((line[-40:] for line in history if line[:-41] == wanted), None)

    def _ref(self, name: str) -> str:
        return BRANCHES + ref_safe(name)
