"""A merge request's life up to the merge: its stored diff, its blockers and how pushes refresh it."""

import re
from dataclasses import dataclass

from tests.support.gitlab import diffs, merging
from tests.support.gitlab.clock import action
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.issuables import Issuable
from tests.support.gitlab.people import DEVELOPER

_DRAFT = re.compile(r"\A(?:\s*(?:draft:|\[draft\]|\(draft\)))+\s*", re.IGNORECASE)
_DRAFT_COMMIT = re.compile(r"\A\s*(?i:draft:|\[draft\]|\(draft\))|.*(?:fixup|squash)![ \t]")
_BAD_LINE = '400 Bad request - Note {:line_code=>["can\'t be blank", "must be a valid line code"]}'


@dataclass(frozen=True)
class Version:
    id: int
    base: str | None
    start: str
    head: str
    commits: list
    changes: list
    created_at: float


class MergeRequest(Issuable):
    kind = "MergeRequest"
    editor_level = DEVELOPER

    def __init__(self, project, iid, author, source_branch, target_branch):
        super().__init__(project, iid, author)
        self.source_branch, self.target_branch = source_branch, target_branch
        self.versions, self.approved_by, self.reviewers = [], [], []
        self.merge_status = "preparing"
        self.squash = project.settings.squash_option in ("always", "default_on")
        self.force_remove_source_branch = self.should_remove_source_branch = None
        self.prepared_at = self.head_pipeline = self.merge_error = None
        self.merged_at = self.merged_by = self.merge_commit_sha = self.squash_commit_sha = None
        self.rebase_in_progress = False
        # Any `detailed_merge_status` that is not modelled, such as "requested_changes".
        self.blocked_by = None

    @property
    def reference(self):
        return f"!{self.iid}"

    @property
    def web_url(self):
        return f"{self.project.web_url}/-/merge_requests/{self.iid}"

    @property
    def draft(self):
        return bool(_DRAFT.match(self.title))

    @property
    def sha(self):
        """The head of the stored diff, which may be behind the branch."""
        return self.versions[-1].head if self.versions else None

    @property
    def squash_on_merge(self):
        return {"always": True, "never": False}.get(self.project.settings.squash_option, self.squash)

    @property
    def approvals_left(self):
        return max(0, self.project.settings.approvals_required - len(self.approved_by))

    @property
    def discussions_block(self):
        required = self.project.settings.only_allow_merge_if_all_discussions_are_resolved
        return required and not all(thread.resolved for thread in self.threads)

    @property
    def detailed_merge_status(self):
        if self.state == "opened" and self.merge_status in ("preparing", "unchecked", "checking"):
            return self.merge_status
        return merging.blocker(self) or "mergeable"

    def prepare(self):
        self.store_diff()
        self.prepared_at = self.gitlab.clock.now()
        self.merge_status = "unchecked"
        self.project.runner.merge_request_changed(self, self.author)
        self.schedule_check()

    def store_diff(self):
        repository, heads = self.project.repository, self.project.branches()
        head, start = heads.get(self.source_branch), heads.get(self.target_branch)
        if not (head and start):
            return
        base = repository.merge_base(start, head)
        commits, changes = repository.log(f"{start}..{head}"), diffs.changes(repository, base or start, head)
        now = self.gitlab.clock.now()
        self.versions.append(Version(self.gitlab.next_id(), base, start, head, commits, changes, now))
        repository.set_ref(f"refs/merge-requests/{self.iid}/head", head)
        self.touch()

    def schedule_check(self):
        if self.state == "opened" and self.merge_status == "unchecked":
            self.merge_status = "checking"
            self.gitlab.clock.later(self.check, self.gitlab.faults.check_lag)

    def check(self):
        if self.merge_status in ("unchecked", "checking"):
            target = self.project.branches().get(self.target_branch)
            has_commits = self.versions and self.versions[-1].commits
            clean = target and has_commits and self.project.repository.merged_tree(target, self.sha)
            self.merge_status = "can_be_merged" if clean else "cannot_be_merged"

    def refresh(self, user, branch, head):
        """What GitLab does, in the background, after a push to either of its branches."""
        if self.state != "opened" or not self.versions:
            return
        repository = self.project.repository
        self.merge_status = "unchecked"
        if branch == self.source_branch and head is None:
            self.close(user)
        elif branch == self.source_branch:
            self._take_new_head(user)
        elif head and self.versions[-1].commits and repository.contains(head, self.sha):
            merges = repository.log("--merges", "--ancestry-path", f"{self.sha}..{head}")
            self.merge_commit_sha = merges[-1].sha if merges else None
            merging.mark_merged(self, user)

    def _take_new_head(self, user):
        before = self.versions[-1]
        if self.project.branches().get(self.source_branch) in (None, before.head):
            return
        self.store_diff()
        added = [commit for commit in self.versions[-1].commits if commit not in before.commits]
        self.system_note(user, f"added {len(added)} commit{'' if len(added) == 1 else 's'}")
        if self.project.settings.reset_approvals_on_push:
            self.approved_by = []
        if not self.draft and any(_DRAFT_COMMIT.match(commit.message) for commit in added):
            self.title = f"Draft: {self.title}"
            self.system_note(user, f"marked this merge request as **draft** from {added[0].sha}")
        self.merge_error = None
        self.project.runner.merge_request_changed(self, user)

    @action
    def reopen(self, user):
        if self.state == "closed":
            self.project.refuse_duplicate(self.source_branch, self.target_branch)
            super().reopen(user)
            self.store_diff()
            self.merge_status = "unchecked"

    @action
    def retarget(self, user, branch):
        self._require_editor(user)
        if self.state == "merged" or branch == self.target_branch:
            return
        self.project.check_branches(self.source_branch, branch)
        self.system_note(user, f"changed target branch from `{self.target_branch}` to `{branch}`")
        self.target_branch, self.merge_status, self.approved_by = branch, "unchecked", []
        self.store_diff()

    @action
    def set_draft(self, user, draft=True):
        self.edit(user, title=("Draft: " if draft else "") + _DRAFT.sub("", self.title))

    def may_approve(self, user):
        barred = user is self.author and not self.project.settings.merge_requests_author_approval
        eligible = self.state != "merged" and self.project.level(user) >= DEVELOPER
        return eligible and not barred and user not in self.approved_by

    @action
    def approve(self, user, sha=None):
        merging.check_sha(self, sha)
        if not self.may_approve(user):
            raise Refused(401)
        self.approved_by.append(user)
        self.system_note(user, "approved this merge request")

    @action
    def unapprove(self, user):
        if user not in self.approved_by:
            raise Refused(404)
        self.approved_by.remove(user)
        self.system_note(user, "unapproved this merge request")

    @action
    def merge(self, user, **options):
        """Returns the target's new head."""
        return merging.merge(self, user, **options)

    @action
    def rebase(self, user, skip_ci=False):
        merging.rebase(self, user, skip_ci)

    def check_position(self, position):
        shas = tuple(position.get(f"{end}_sha") for end in ("base", "start", "head"))
        repository = self.project.repository
        if not all(sha and repository.resolve(sha) for sha in shas):
            raise Refused(400, '400 Bad request - Note {:position=>["is incomplete"]}')
        paths = (position.get("old_path"), position.get("new_path"))
        changed = {(it.old_path, it.new_path): it for it in diffs.changes(repository, shas[0], shas[2])}
        if self.gitlab.faults.refuse_positions or paths not in changed:
            raise Refused(400, _BAD_LINE)
        line = (position.get("old_line"), position.get("new_line"))
        on_a_line = position["position_type"] == "text"
        if on_a_line and line not in diffs.commentable_lines(repository, changed[paths]):
            raise Refused(400, _BAD_LINE)

    def _effects(self, user, argument, sha):
        return super()._effects(user, argument, sha) | {
            "approve": lambda: self.approve(user),
            "unapprove": lambda: self.unapprove(user),
            "draft": lambda: self.set_draft(user),
            "ready": lambda: self.set_draft(user, False),
            "rebase": lambda: self.rebase(user),
            "target_branch": lambda: self.retarget(user, argument),
            "merge": lambda: self.merge(user, sha=sha),
        }
