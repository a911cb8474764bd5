"""The JSON that several endpoints share."""

from tests.support.gitlab.clock import stamp


def attributes(thing, *names):
    """The named attributes, with times in GitLab's format."""
    return {
        name: stamp(getattr(thing, name)) if name.endswith("_at") else getattr(thing, name) for name in names
    }


def user(it):
    if it is None:
        return None
    fixed = {"public_email": None, "locked": False, "avatar_url": f"{it.web_url}.png"}
    return attributes(it, "id", "username", "name", "state", "web_url") | fixed


def commit(project, it):
    people = ("author_name", "author_email", "committer_name", "committer_email")
    authored, committed = (f"{date[:19]}.000{date[19:]}" for date in (it.authored_date, it.committed_date))
    return attributes(it, "title", "message", *people) | {
        "id": it.sha,
        "short_id": it.sha[:8],
        "parent_ids": it.parents,
        "created_at": committed,
        "authored_date": authored,
        "committed_date": committed,
        "trailers": {},
        "extended_trailers": {},
        "web_url": f"{project.web_url}/-/commit/{it.sha}",
    }


def pipeline_basic(it):
    if it is None:
        return None
    names = ("id", "iid", "sha", "ref", "status", "source", "created_at", "updated_at", "web_url")
    return attributes(it, *names) | {"project_id": it.project.id}


def pipeline(it):
    if it is None:
        return None
    finished = it.status in ("success", "failed", "canceled", "skipped")
    word = "passed" if it.status == "success" else it.status
    return pipeline_basic(it) | {
        "before_sha": it.before_sha or "0" * 40,
        "tag": False,
        "yaml_errors": it.yaml_errors,
        "user": user(it.user),
        "started_at": stamp(it.created_at),
        "finished_at": stamp(it.updated_at) if finished else None,
        "committed_at": None,
        "duration": int(it.updated_at - it.created_at) if finished else None,
        "queued_duration": None,
        "coverage": None,
        "detailed_status": {
            "icon": f"status_{it.status}",
            "text": word.title(),
            "label": word,
            "group": it.status,
            "tooltip": word,
            "has_details": True,
            "details_path": it.web_url.removeprefix(it.gitlab.origin),
            "favicon": f"/assets/ci_favicons/favicon_status_{it.status}.png",
        },
    }


def issuable(it):
    own = ("id", "iid", "title", "description", "state", "labels", "web_url")
    return attributes(it, *own, "created_at", "updated_at", "closed_at") | {
        "project_id": it.project.id,
        "author": user(it.author),
        "closed_by": user(it.closed_by),
        "assignee": user(next(iter(it.assignees), None)),
        "assignees": [user(assignee) for assignee in it.assignees],
        "user_notes_count": len(it.comments),
        "references": {
            "short": it.reference,
            "relative": it.reference,
            "full": it.project.path + it.reference,
        },
        "milestone": None,
        "upvotes": 0,
        "downvotes": 0,
        "discussion_locked": None,
        "imported": False,
        "imported_from": "none",
        "task_completion_status": {"count": 0, "completed_count": 0},
        "time_stats": {
            "time_estimate": 0,
            "total_time_spent": 0,
            "human_time_estimate": None,
            "human_total_time_spent": None,
        },
    }
