"""Merge requests."""

from tests.support.gitlab import diffs
from tests.support.gitlab.api import issues, shapes
from tests.support.gitlab.api.routing import route
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.exchange import as_json
from tests.support.gitlab.people import DEVELOPER, REPORTER

_AT = "/projects/:project/merge_requests"
_PLAIN = (
    "source_branch", "target_branch", "draft", "sha", "merge_commit_sha", "squash_commit_sha", "squash",
    "squash_on_merge", "detailed_merge_status", "should_remove_source_branch", "force_remove_source_branch",
    "reference", "merged_at", "prepared_at",
)  # fmt: skip


def _basic(it):
    more = {
        "source_project_id": it.project.id,
        "target_project_id": it.project.id,
        "merged_by": shapes.user(it.merged_by),
        "merge_user": shapes.user(it.merged_by),
        "reviewers": [shapes.user(user) for user in it.reviewers],
        "work_in_progress": it.draft,
        "merge_status": "checking" if it.merge_status == "preparing" else it.merge_status,
        "has_conflicts": it.merge_status == "cannot_be_merged",
        "blocking_discussions_resolved": not it.discussions_block,
        "merge_when_pipeline_succeeds": False,
        "merge_after": None,
        "approvals_before_merge": None,
    }
    return shapes.issuable(it) | shapes.attributes(it, *_PLAIN) | more


def _full(call, it):
    diff, pipeline = it.versions[-1] if it.versions else None, it.head_pipeline
    shown = _basic(it) | {
        "subscribed": call.user is it.author,
        "changes_count": str(len(diff.changes)) if diff and diff.changes else None,
        "latest_build_started_at": None,
        "latest_build_finished_at": None,
        "first_deployed_to_production_at": None,
        "first_contribution": False,
        "diff_refs": diff and {"base_sha": diff.base, "head_sha": diff.head, "start_sha": diff.start},
        "merge_error": it.merge_error,
        "user": {"can_merge": it.project.can_merge(call.user, it.target_branch)},
    }
    if it.project.settings.builds_enabled:
        shown |= {"pipeline": shapes.pipeline_basic(pipeline), "head_pipeline": shapes.pipeline(pipeline)}
    if call.params.flag("include_rebase_in_progress"):
        shown["rebase_in_progress"] = it.rebase_in_progress
    if call.params.flag("include_diverged_commits_count"):
        target = it.project.branches().get(it.target_branch)
        behind = it.project.repository.log(f"{it.sha}..{target}") if target and it.sha else []
        shown["diverged_commits_count"] = len(behind)
    return shown


def _recheck(call, request):
    if request.project.level(call.user) >= DEVELOPER:
        request.schedule_check()


def _list(call, projects):
    def show(it):
        if call.params.flag("with_merge_status_recheck"):
            _recheck(call, it)
        return _basic(it)

    readable = (
        it for project in projects if project.level(call.user) >= REPORTER for it in project.merge_requests
    )
    wanted = call.matching(readable, "source_branch", "target_branch")
    return call.page(issues.filtered(call, wanted, "opened", "closed", "locked", "merged"), show)


@route("GET", _AT)
def project_merge_requests(call):
    return _list(call, [call.code])


@route("GET", "/groups/:group/merge_requests")
def group_merge_requests(call):
    return _list(call, issues.projects_of_group(call))


def _set_options(call, it):
    it.squash = call.params.flag("squash", it.squash)
    it.force_remove_source_branch = call.params.flag("remove_source_branch", it.force_remove_source_branch)
    if "reviewer_ids" in call.params:
        it.reviewers = issues.users_named(call, "reviewer_ids")


@route("POST", _AT)
def create(call):
    needed = call.params.need("source_branch", "target_branch", "title")
    it = call.project.open_merge_request(call.user, *needed, call.params.get("description"))
    it.set_labels(call.user, [*it.labels, *call.params.words("labels")])
    it.assignees, it.force_remove_source_branch = issues.users_named(call, "assignee_ids"), None
    _set_options(call, it)
    return _full(call, it)


@route("GET", f"{_AT}/:iid")
def one(call):
    _recheck(call, call.merge_request)
    return _full(call, call.merge_request)


@route("PUT", f"{_AT}/:iid")
def edit(call):
    it = call.merge_request
    issues.update(call, it, "target_branch", "squash", "remove_source_branch", "reviewer_ids")
    _set_options(call, it)
    if target := call.params.get("target_branch"):
        it.retarget(call.user, target)
    return _full(call, it)


@route("PUT", f"{_AT}/:iid/merge")
def merge(call):
    it, params = call.merge_request, call.params
    it.merge(
        call.user,
        sha=params.get("sha"),
        squash=params.flag("squash"),
        remove_source_branch=params.flag("should_remove_source_branch"),
        message=params.get("merge_commit_message"),
        squash_message=params.get("squash_commit_message"),
    )
    return _full(call, it)


@route("PUT", f"{_AT}/:iid/rebase")
def rebase(call):
    call.merge_request.rebase(call.user, call.params.flag("skip_ci", False))
    return as_json(202, {"rebase_in_progress": True})


@route("GET", f"{_AT}/:iid/versions")
def versions(call):
    def show(it):
        return shapes.attributes(it, "id", "created_at") | {
            "head_commit_sha": it.head,
            "base_commit_sha": it.base,
            "start_commit_sha": it.start,
            "merge_request_id": call.merge_request.id,
            "state": "collected" if it.changes else "empty",
            "real_size": str(len(it.changes)),
        }

    return call.page(reversed(call.merge_request.versions), show)


@route("GET", f"{_AT}/:iid/commits")
def commits(call):
    stored = (commit for version in call.merge_request.versions[-1:] for commit in version.commits)
    return call.page(stored, lambda it: shapes.commit(call.project, it))


@route("GET", f"{_AT}/:iid/diffs")
def changed_files(call):
    def show(it):
        return shapes.attributes(it, "old_path", "new_path") | {
            "diff": diffs.patch(call.project.repository, it),
            "a_mode": it.old_mode.replace("000000", "0"),
            "b_mode": it.new_mode.replace("000000", "0"),
            "new_file": it.status == "A",
            "renamed_file": it.status == "R",
            "deleted_file": it.status == "D",
        }

    return call.page((it for version in call.merge_request.versions[-1:] for it in version.changes), show)


@route("GET", f"{_AT}/:iid/pipelines")
def pipelines(call):
    return call.page(call.project.runner.pipelines_of(call.merge_request), shapes.pipeline_basic)


@route("POST", f"{_AT}/:iid/pipelines")
def run_pipeline(call):
    call.project.require_writable(call.user, DEVELOPER)
    if pipeline := call.project.runner.run_for(call.merge_request, call.user):
        return as_json(200, shapes.pipeline(pipeline))
    raise Refused(400, {"base": ["No stages / jobs for this pipeline."]})


@route("GET", f"{_AT}/:iid/approvals")
def approvals(call):
    it = call.merge_request
    names = ("id", "iid", "title", "description", "state", "created_at", "updated_at", "merge_status")
    return shapes.attributes(it, *names, "approvals_left") | {
        "project_id": it.project.id,
        "approved": not it.approvals_left,
        "approvals_required": it.project.settings.approvals_required,
        "approved_by": [{"user": shapes.user(user)} for user in it.approved_by],
        "user_has_approved": call.user in it.approved_by,
        "user_can_approve": it.may_approve(call.user),
    }


@route("GET", f"{_AT}/:iid/approval_state")
def approval_state(call):
    it, required = call.merge_request, call.project.settings.approvals_required
    rule = {"id": it.id, "name": "All Members", "rule_type": "any_approver", "approvals_required": required}
    rule |= {"approved": not it.approvals_left, "approved_by": [shapes.user(user) for user in it.approved_by]}
    return {"approval_rules_overwritten": False, "rules": [rule] if required else []}


@route("POST", f"{_AT}/:iid/approve")
def approve(call):
    call.merge_request.approve(call.user, call.params.get("sha"))
    return approvals(call)


@route("POST", f"{_AT}/:iid/unapprove")
def unapprove(call):
    call.merge_request.unapprove(call.user)
    return approvals(call)
