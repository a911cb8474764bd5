"""Projects, their rules and their uploads."""

import re
import secrets
from pathlib import PurePath

from tests.support.gitlab.api import shapes
from tests.support.gitlab.api.routing import route
from tests.support.gitlab.clock import stamp
from tests.support.gitlab.errors import bad_parameter, found
from tests.support.gitlab.people import DEVELOPER, GUEST, MAINTAINER, NO_ONE, REPORTER
from tests.support.gitlab.project import Upload

_SETTINGS = (
    "description", "archived", "autoclose_referenced_issues", "merge_method", "squash_option",
    "remove_source_branch_after_merge", "merge_request_title_regex", "only_allow_merge_if_pipeline_succeeds",
    "allow_merge_on_skipped_pipeline", "only_allow_merge_if_all_discussions_are_resolved",
    "auto_devops_enabled",
)  # fmt: skip
_PUSH_RULES = (
    "commit_message_regex", "commit_message_negative_regex", "branch_name_regex", "author_email_regex",
    "commit_committer_check",
)  # fmt: skip
_LEVEL_NAMES = {NO_ONE: "No one", DEVELOPER: "Developers + Maintainers", MAINTAINER: "Maintainers"}


def _project(project, user):
    settings, group = project.settings, project.parent
    shown = shapes.attributes(project, "id", "name", "web_url", "created_at")
    shown |= shapes.attributes(settings, *_SETTINGS)
    shown |= {
        "path": project.name,
        "path_with_namespace": project.path,
        "name_with_namespace": project.path.replace("/", " / "),
        "http_url_to_repo": project.http_url,
        "ssh_url_to_repo": f"git@127.0.0.1:{project.path}.git",
        "last_activity_at": stamp(project.created_at),
        "visibility": settings.visibility,
        "topics": [],
        "avatar_url": None,
        "marked_for_deletion_on": None,
        "empty_repo": not project.branches(),
        "namespace": shapes.attributes(group, "id", "name", "web_url")
        | {"path": group.name, "full_path": group.path, "kind": "group", "avatar_url": None}
        | {"parent_id": group.parent and group.parent.id},
        "shared_with_groups": [
            {
                "group_id": it.id,
                "group_name": it.name,
                "group_full_path": it.path,
                "group_access_level": level,
            }
            for it, level in project.shared_with.items()
        ],
        "issues_enabled": True,
        "merge_requests_enabled": True,
        "issues_access_level": "enabled",
        "merge_requests_access_level": "enabled",
        "repository_access_level": "enabled",
        "jobs_enabled": settings.builds_enabled,
        "builds_access_level": settings.builds_access_level if settings.builds_enabled else "disabled",
        "merge_pipelines_enabled": settings.ci_mode == "merged_results",
        "merge_trains_enabled": False,
        "automatic_rebase_enabled": settings.automatic_rebase,
        "merge_commit_template": None,
        "squash_commit_template": None,
    }
    if project.level(user) >= REPORTER:
        shown |= {"default_branch": project.default_branch, "ci_config_path": settings.ci_config_path}
    return shown


@route("GET", "/projects/:project")
def one_project(call):
    def access(level):
        return {"access_level": level, "notification_level": 3} if level else None

    project = call.project
    permissions = {
        "project_access": access(project.members.get(call.user)),
        "group_access": access(project.parent.level(call.user)),
    }
    return _project(project, call.user) | {"permissions": permissions}


@route("GET", "/groups/:group/projects")
def group_projects(call):
    group, flag = call.group, call.params.flag

    def is_listed(project):
        homes = [project.parent, *(project.shared_with if flag("with_shared", True) else ())]
        inside = any(it is group or (flag("include_subgroups") and it.is_under(group)) for it in homes)
        allowed = project.level(call.user) >= call.params.number("min_access_level", GUEST)
        named = call.params.get("search", "").lower() in project.name.lower()
        return inside and allowed and named and flag("archived") in (None, project.settings.archived)

    listed = call.ordered(
        filter(is_listed, call.gitlab.projects.values()), "created_at", "id", "name", "path"
    )
    return call.page(listed, lambda it: _project(it, call.user))


def _protection(rule):
    def levels(level):
        who = {"user_id": None, "group_id": None}
        return [{"id": rule.id, "access_level": level, "access_level_description": _LEVEL_NAMES[level]} | who]

    return shapes.attributes(rule, "id", "name", "allow_force_push") | {
        "push_access_levels": levels(rule.push),
        "merge_access_levels": levels(rule.merge),
        "code_owner_approval_required": False,
    }


@route("GET", "/projects/:project/protected_branches")
def protected_branches(call):
    return call.page(call.code.protections.values(), _protection)


@route("GET", "/projects/:project/protected_branches/:name")
def protected_branch(call):
    return _protection(found(call.code.protections.get(call.segments["name"])))


@route("GET", "/projects/:project/push_rule")
def push_rule(call):
    project = call.project
    project.require(call.user, MAINTAINER)
    rules = shapes.attributes(project.settings, *_PUSH_RULES)
    identity = {"id": project.id, "project_id": project.id, "created_at": stamp(project.created_at)}
    return identity | rules if any(rules.values()) else None


@route("GET", "/projects/:project/approval_rules")
def approval_rules(call):
    required = call.code.settings.approvals_required
    rule = {
        "id": call.project.id,
        "name": "All Members",
        "rule_type": "any_approver",
        "protected_branches": [],
    }
    rule |= {"approvals_required": required, "applies_to_all_protected_branches": False}
    return call.page([rule] if required else [], dict)


@route("POST", "/projects/:project/uploads")
def upload(call):
    project = call.project
    project.require_writable(call.user, GUEST)
    if not isinstance(file := call.params.need("file")[0], tuple):
        raise bad_parameter("file is invalid")
    name = PurePath(re.sub(r"[^\w.+-]", "_", PurePath(file[0]).name))
    url = f"/uploads/{secrets.token_hex(16)}/{name}"
    project.uploads.append(
        Upload(call.gitlab.next_id(), call.user, str(name), file[1], url, call.record.time)
    )
    is_image = name.suffix.lower() in (".png", ".jpg", ".jpeg", ".gif", ".webp")
    alt = name.stem if is_image else name.name
    return {
        "id": project.uploads[-1].id,
        "alt": alt,
        "url": url,
        "full_path": f"{call.gitlab.root}/-/project/{project.id}{url}",
        "markdown": f"{'!' * is_image}[{alt}]({url})",
    }


@route("GET", "/projects/:project/uploads")
def uploads(call):
    """For Maintainers only, and without the secret part of each address."""

    def show(it):
        more = {"size": len(it.content), "uploaded_by": shapes.attributes(it.user, "id", "username", "name")}
        return shapes.attributes(it, "id", "filename", "created_at") | more

    call.project.require(call.user, MAINTAINER)
    return call.page(reversed(call.project.uploads), show)
