"""Merging and rebasing: the checks in GitLab's order, what lands, and what follows."""

import re
from contextlib import suppress

from tests.support.gitlab import push_checks
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.pipelines import FINAL

_UNMERGEABLE = "Branch cannot be merged"


def blocker(request):
    """The first reason not to merge, with CI last."""
    if request.state != "opened":
        return "not_open"
    project, settings = request.project, request.project.settings
    heads = project.branches()
    target = heads.get(request.target_branch)
    if not (target and request.source_branch in heads and request.versions and request.versions[-1].commits):
        return "commits_status"
    must_be_current = settings.merge_method != "merge" and not settings.automatic_rebase
    title_pattern = settings.merge_request_title_regex
    reasons = {
        "draft_status": request.draft,
        "title_regex": title_pattern and not re.search(title_pattern, request.title),
        "discussions_not_resolved": request.discussions_block,
        "not_approved": request.approvals_left,
        request.blocked_by: request.blocked_by,
        "conflict": request.merge_status == "cannot_be_merged",
        "need_rebase": must_be_current and not project.repository.contains(request.sha, target),
    }
    return next((reason for reason, holds in reasons.items() if holds), None) or _ci_blocker(request)


def _ci_blocker(request):
    settings, pipeline = request.project.settings, request.head_pipeline
    if not settings.only_allow_merge_if_pipeline_succeeds:
        return None
    if pipeline is None or pipeline.source_sha != request.sha:
        return "ci_must_pass"
    if pipeline.status == "success" or (
        pipeline.status == "skipped" and settings.allow_merge_on_skipped_pipeline
    ):
        return None
    return "ci_must_pass" if pipeline.status in FINAL else "ci_still_running"


def check_sha(request, sha):
    if sha and sha != request.sha:
        raise Refused(409, f"SHA does not match HEAD of source branch: {request.sha or ''}")


def _check(request, user, sha):
    project, faults = request.project, request.gitlab.faults
    if project.settings.require_sha_for_merge and not sha:
        raise Refused(400, "SHA must be provided when merging")
    if not project.can_merge(user, request.target_branch):
        raise Refused(401)
    if not faults.old_merge_order:
        check_sha(request, sha)
    request.check()
    reason = blocker(request)
    if faults.old_merge_order and reason in ("conflict", "need_rebase"):
        raise Refused(422, _UNMERGEABLE)
    if reason or faults.use("early_merges"):
        raise Refused(405)
    check_sha(request, sha)


def merge(
    request, user, *, sha=None, squash=None, remove_source_branch=None, message=None, squash_message=None
):
    project = request.project
    _check(request, user, sha)
    request.squash = squash or request.squash
    target = project.branches()[request.target_branch]
    head, merge_commit, squash_commit = _build(request, user, target, message, squash_message)
    if interfere := request.gitlab.faults.take("during_merge"):
        interfere(request)
    if project.branches().get(request.target_branch) != target:
        _fail(request, "An error occurred while merging")
    if complaint := push_checks.broken_message_rule(project, project.repository.commit(head).message):
        _fail(request, complaint)
    request.merge_commit_sha, request.squash_commit_sha = merge_commit, squash_commit
    request.should_remove_source_branch, request.merge_error = remove_source_branch, None
    mark_merged(request, user)
    project.move_branch(user, request.target_branch, head)
    if request.force_remove_source_branch if remove_source_branch is None else remove_source_branch:
        request.gitlab.clock.later(lambda: _remove_source(request, user), request.gitlab.faults.deletion_lag)
    return head


def _fail(request, why):
    request.merge_error = why
    raise Refused(422, _UNMERGEABLE)


def _build(request, user, target, message, squash_message):
    """The target's new head, the merge commit and the squash commit."""
    repository, method = request.project.repository, request.project.settings.merge_method
    head, squash_commit = request.sha, None
    if method != "merge":
        head = repository.rebased(head, target, user) or _fail(request, "Rebase failed: conflicts")
    if request.squash_on_merge:
        base, author = repository.merge_base(target, head), (request.author.name, request.author.email)
        words = squash_message or request.title
        head = squash_commit = repository.write_commit(f"{head}^{{tree}}", [base], words, user, author)
    if method == "ff":
        return head, None, squash_commit
    tree = repository.merged_tree(target, head) or _fail(request, "Merge conflict")
    message = message or (
        f"Merge branch '{request.source_branch}' into '{request.target_branch}'\n\n{request.title}\n\n"
        f"See merge request {request.project.path}{request.reference}"
    )
    merge_commit = repository.write_commit(tree, [target, head], message, user)
    return merge_commit, merge_commit, squash_commit


def mark_merged(request, user):
    project = request.project
    request.state, request.merged_by, request.merged_at = "merged", user, request.gitlab.clock.now()
    request.merge_status = "can_be_merged"
    request.system_note(user, "merged")
    request.touch()
    if request.target_branch == project.default_branch:
        messages = (commit.message for commit in request.versions[-1].commits)
        words = "\n".join([request.title, request.description or "", *messages])
        project.close_issues(user, words, f"merge request {request.reference}")


def _remove_source(request, user):
    project, branch = request.project, request.source_branch
    kept = project.protections_of(branch) or branch == project.default_branch
    if kept or project.branches().get(branch) != request.sha:
        return
    chained = [it for it in project.merge_requests if it.state == "opened" and it.target_branch == branch]
    for other in chained[:4]:
        with suppress(Refused):
            other.retarget(user, request.target_branch)
    project.move_branch(user, branch, None)


def rebase(request, user, skip_ci):
    project = request.project
    if request.source_branch not in project.branches():
        raise Refused(403, "403 Forbidden - Source branch does not exist")
    if not project.can_push(user, request.source_branch):
        raise Refused(403, "403 Forbidden - Cannot push to source branch")
    if request.rebase_in_progress or request.state != "opened":
        raise Refused(
            409, "Failed to enqueue the rebase operation, possibly due to a long-lived transaction."
        )

    def work():
        heads = project.branches()
        head = project.repository.rebased(heads[request.source_branch], heads[request.target_branch], user)
        request.rebase_in_progress = False
        if head is None:
            request.merge_error = (
                "Rebase failed: Rebase locally, resolve all conflicts, then push the branch."
            )
        else:
            project.move_branch(user, request.source_branch, head, skip_ci=skip_ci)

    request.rebase_in_progress, request.merge_error = True, None
    request.gitlab.clock.later(work, request.gitlab.faults.rebase_lag)
