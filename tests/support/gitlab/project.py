"""A project: its repository, its branches' protection, and what people do in it."""

import re
from dataclasses import dataclass

from tests.support.gitlab import push_checks, text
from tests.support.gitlab.clock import action
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.issuables import Issue
from tests.support.gitlab.merge_requests import MergeRequest
from tests.support.gitlab.people import DEVELOPER, GUEST, MAINTAINER, NO_ONE, Namespace, User
from tests.support.gitlab.pipelines import Job
from tests.support.gitlab.repository import Repository
from tests.support.gitlab.runner import Runner


@dataclass
class Protection:
    id: int
    name: str
    push: int
    merge: int
    allow_force_push: bool


@dataclass
class Upload:
    id: int
    user: User
    filename: str
    content: bytes
    url: str
    created_at: float


@dataclass
class Environment:
    id: int
    name: str
    url: str | None
    created_at: float


@dataclass
class Deployment:
    id: int
    iid: int
    user: User
    environment: Environment
    ref: str
    sha: str
    status: str
    created_at: float
    updated_at: float


class Project(Namespace):
    def __init__(self, gitlab, path, group, default_branch, settings):
        super().__init__(gitlab, path, group)
        self.default_branch, self.settings = default_branch, settings
        self.web_url = f"{gitlab.url}/{path}"
        self.http_url = f"{self.web_url}.git"
        self.bare = gitlab.folder / f"{self.id}.git"
        self.repository = Repository(self.bare)
        self.repository.run("init", "--quiet", "--bare", "--template=", f"--initial-branch={default_branch}")
        self.issues, self.merge_requests, self.pipelines, self.uploads, self.deployments = [], [], [], [], []
        self.protections, self.environments = {}, {}
        self.unnoticed_branches = set()
        self.branch_list_cache = {}
        self.runner = Runner(self)
        # Asked only for commits that have a CI configuration.
        self.ci = lambda ref, sha, attempt: [Job("test")]
        self.protect(default_branch)

    def branches(self):
        """Each name with its head."""
        return self.repository.branches()

    def read(self, ref, path):
        content = self.repository.read(ref, path)
        return None if content is None else content.decode()

    def protect(self, name, *, push=MAINTAINER, merge=MAINTAINER, allow_force_push=False):
        self.protections[name] = Protection(self.gitlab.next_id(), name, push, merge, allow_force_push)

    def protections_of(self, branch):
        def matches(name):
            return re.fullmatch(re.escape(name).replace(r"\*", ".*"), branch)

        return [rule for name, rule in self.protections.items() if matches(name)]

    def _reaches(self, user, levels):
        """Among matching rules the most permissive wins."""
        own = NO_ONE if self.settings.archived else self.level(user)
        return any(NO_ONE < level <= own for level in levels or [DEVELOPER])

    def can_push(self, user, branch):
        return self._reaches(user, [rule.push for rule in self.protections_of(branch)])

    def can_merge(self, user, branch):
        merging = [rule.merge for rule in self.protections_of(branch)]
        return self.can_push(user, branch) or self._reaches(user, merging)

    def require_writable(self, user, level):
        self.require(user, level)
        if self.settings.archived:
            raise Refused(403)

    @action
    def push(self, user, branch, files, message="Change files", *, start=None):
        """One commit, on the branch, or else on the default branch. With `start` it is a force push."""
        heads = self.branches()
        parent = (
            self.repository.resolve(start) if start else heads.get(branch, heads.get(self.default_branch))
        )
        tree = self.repository.tree_with(parent, files)
        sha = self.repository.write_commit(tree, [parent] if parent else [], f"{message}\n", user)
        self.set_branch(user, branch, sha)
        return sha

    @action
    def set_branch(self, user, branch, sha):
        """Push an existing commit, through the same checks as git; None deletes."""
        self.require_writable(user, DEVELOPER)
        old = self.branches().get(branch)
        if complaint := push_checks.refusal(self, self.repository, user, f"refs/heads/{branch}", old, sha):
            raise Refused(403, complaint)
        self.move_branch(user, branch, sha)

    def delete_branch(self, user, branch):
        self.set_branch(user, branch, None)

    def move_branch(self, user, branch, sha, skip_ci=False):
        old = self.branches().get(branch)
        if old != sha:
            self.repository.set_ref(f"refs/heads/{branch}", sha)
            self.branch_moved(user, branch, old, sha, skip_ci)

    def branch_moved(self, user, branch, old, new, skip_ci=False):
        clock, faults = self.gitlab.clock, self.gitlab.faults
        if old is None:
            self.unnoticed_branches.add(branch)
            clock.later(lambda: self.unnoticed_branches.discard(branch), faults.branch_lag)
        clock.later(lambda: self._refresh_merge_requests(user, branch, new), faults.head_lag)
        if new:
            self.runner.pushed(user, branch, old, new, skip_ci)
        if new and old and branch == self.default_branch:
            for commit in self.repository.log("-100", f"{old}..{new}"):
                self.close_issues(user, commit.message, f"commit {commit.sha}")

    def _refresh_merge_requests(self, user, branch, head):
        for request in self.merge_requests:
            if branch in (request.source_branch, request.target_branch):
                request.refresh(user, branch, head)

    def close_issues(self, user, words, cause):
        for where, iid in text.closed_by(words):
            path = (where or self.path).removeprefix(f"{self.gitlab.url}/")
            project = self.gitlab.projects.get(path if "/" in path else f"{self.parent.path}/{path}")
            if project is None or not project.settings.autoclose_referenced_issues:
                continue
            for issue in project.issues:
                if issue.iid == iid and issue.may_edit(user) and not project.settings.archived:
                    issue.close(user, f"closed via {cause}")

    @action
    def open_issue(self, user, title, description=None, labels=(), *, confidential=False):
        self.require_writable(user, GUEST)
        issue = Issue(self, len(self.issues) + 1, user)
        issue.confidential = confidential
        issue.set_labels(user, labels)
        issue.edit(user, title=title, description=description)
        self.issues.append(issue)
        return issue

    @action
    def open_merge_request(self, user, source_branch, target_branch, title, description=None):
        self.require_writable(user, DEVELOPER)
        self.check_branches(source_branch, target_branch)
        request = MergeRequest(self, len(self.merge_requests) + 1, user, source_branch, target_branch)
        request.edit(user, title=title, description=description)
        # The web form starts from the project's default; the API does not.
        request.force_remove_source_branch = self.settings.remove_source_branch_after_merge
        self.merge_requests.append(request)
        self.gitlab.clock.later(request.prepare, self.gitlab.faults.prepare_lag)
        return request

    def check_branches(self, source, target):
        if source == target:
            raise Refused(422, ["You can't use same project/branch for source and target"])
        self.refuse_duplicate(source, target)
        heads = self.branches()
        if source not in heads or source in self.unnoticed_branches:
            raise Refused(400, {"source_branch": ["does not exist"]})
        if target not in heads:
            raise Refused(400, {"target_branch": ["does not exist"]})

    def refuse_duplicate(self, source, target):
        for other in self.merge_requests:
            if (other.state, other.source_branch, other.target_branch) == ("opened", source, target):
                complaint = f"Another open merge request already exists for this source branch: !{other.iid}"
                raise Refused(409, [complaint])

    @action
    def deploy(self, user, environment, ref, *, sha=None, status="success", url=None):
        self.require_writable(user, DEVELOPER)
        next_id, now = self.gitlab.next_id, self.gitlab.clock.now()
        place = self.environments.setdefault(environment, Environment(next_id(), environment, url, now))
        sha, iid = sha or self.repository.resolve(ref), len(self.deployments) + 1
        self.deployments.append(Deployment(next_id(), iid, user, place, ref, sha, status, now, now))
        return self.deployments[-1]
