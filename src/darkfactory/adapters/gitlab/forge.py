"""A GitLab project: the same git operations as any remote, with a token, and its API beside them."""

from functools import cached_property
from pathlib import Path
from typing import Any

from gitlab.v4.objects import Project
from pydantic import SecretStr

from darkfactory.adapters.forge.local import LocalForge
from darkfactory.adapters.forge.outcomes import BaseMoved, Blocked, Landed
from darkfactory.adapters.forge.remote import BRANCHES
from darkfactory.adapters.git.command import Git, ref_safe
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.gitlab.client import Client, caught_up, unless_missing
from darkfactory.adapters.gitlab.merge_requests import MergeRequests, NotMergeable, Route, landed_commit
from darkfactory.adapters.gitlab.pace import Pace
from darkfactory.adapters.gitlab.pipelines import Pipelines
from darkfactory.adapters.gitlab.text import as_text
from darkfactory.adapters.gitlab.threads import Thread
from darkfactory.core.errors import Failure
from darkfactory.core.facts import GITLAB

DEVELOPER = 30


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
            fix = "Set GITLAB_URL and GITLAB_TOKEN for it, or save a Dark Factory GitLab block."
            raise Failure("configuration", f"There are no credentials for {self.url}. {fix}")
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

    def may_direct(self, user_id: int) -> bool:
        member = unless_missing(lambda: self.project.members_all.get(user_id))
        return bool(member and member.access_level >= DEVELOPER and member.state == "active")

    def requires_ci(self) -> bool:
        """As `runs_ci` last saw it."""
        return bool(self._settings.get("only_allow_merge_if_pipeline_succeeds"))

    def runs_ci(self, head: str) -> bool:
        """False when nothing could start a pipeline for this commit, so there is no need to wait and see."""
        project = self._settings = self._client.projects.get(self.path).attributes
        if self.requires_ci():
            return True
        if project.get("builds_access_level") == "disabled":
            return False
        config = project.get("ci_config_path") or ".gitlab-ci.yml"
        elsewhere = "@" in config or "://" in config
        return bool(elsewhere or project.get("auto_devops_enabled") or config in self.clone.files(head))

    def upload(self, name: str, content: bytes) -> str:
        """The Markdown that shows it."""
        # Read in full: python-gitlab encodes a lazy project's path twice for an upload.
        return str(self._client.projects.get(self.path).upload(name, filedata=content)["markdown"])

    def commit(self, tree: str, parents: list[str], message: str) -> str:
        """As the bot, which push rules may demand."""
        email = self.bot.get("commit_email") or self.bot.get("email") or self.bot["public_email"]
        return self.clone.commit(tree, parents, as_text(message, "commit"), author=(self.bot["name"], email))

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

        def attempt() -> Landed | BaseMoved | Blocked | None:
            source, target = self.head(route.source), self.fetch(route.target)
            if (source, target) != (head, onto):
                request = requests.get(iid)
                if request.state == "merged":
                    return self.landing_of(iid, route.target, onto)
                return None if request.state == "locked" else BaseMoved(target)
            return (
                self.landing_of(iid, route.target, onto)
                if requests.merge(iid, route, head, message)
                else None
            )

        try:
            return caught_up(attempt, self.access.poll_seconds, f"!{iid} cannot be merged yet")
        except NotMergeable as refusal:
            return Blocked(str(refusal))

    def landing_of(self, iid: int, branch: str, onto: str) -> Landed:
        """The commit that a merged request put on `branch`, as git shows it."""
        request = self.merge_requests.get(iid)
        if request.target_branch != branch:
            raise Failure(
                "configuration", f"{request.web_url} was merged into {request.target_branch}, not {branch}."
            )
        tip = self.fetch(branch)
        history = self.clone.git.line("rev-list", tip, f"^{onto}").split()
        named = next((each for each in (landed_commit(request), request.sha) if each in history), None)
        # No field names a fast-forward that GitLab rebased by itself. The tip is then all there is.
        return Landed(named or tip)

    def _ref(self, name: str) -> str:
        return BRANCHES + ref_safe(name)
