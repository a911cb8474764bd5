"""Issues, and the filters and edits that merge requests share with them."""

from tests.support.gitlab.api import shapes
from tests.support.gitlab.api.routing import route
from tests.support.gitlab.errors import bad_parameter

_AT = "/projects/:project/issues"
_EDITABLE = ("title", "description", "labels", "add_labels", "remove_labels", "state_event", "assignee_ids")


def filtered(call, things, *states):
    params = call.params
    state, iids, labels = params.choice("state", "all", *states), params.words("iids"), params.words("labels")
    unwanted = set(str(params.get("not", {}).get("labels", "")).split(","))
    author = call.user.id if params.get("scope") == "created_by_me" else params.number("author_id")

    def is_wanted(it):
        return (
            state in ("all", it.state)
            and (not iids or str(it.iid) in iids)
            and set(labels) <= set(it.labels)
            and not unwanted & set(it.labels)
            and author in (None, it.author.id)
            and params.get("author_username") in (None, it.author.username)
            and params.get("search", "").lower() in f"{it.title}\n{it.description or ''}".lower()
        )

    return call.ordered(call.in_period(filter(is_wanted, things)), "created_at", "updated_at", "title")


def users_named(call, parameter):
    return [user for user in call.gitlab.users.values() if str(user.id) in call.params.words(parameter)]


def update(call, it, *also_editable):
    params, names = call.params, (*_EDITABLE, *also_editable)
    if not set(names) & set(params):
        raise bad_parameter(f"{', '.join(names)} are missing, at least one parameter must be provided")
    event = params.choice("state_event", None, "close", "reopen")
    it.edit(call.user, title=params.get("title"), description=params.get("description"))
    labels = params.words("labels") if "labels" in params else it.labels
    it.set_labels(call.user, {*labels, *params.words("add_labels")} - set(params.words("remove_labels")))
    if "assignee_ids" in params:
        it.assignees = users_named(call, "assignee_ids")
    if event:
        getattr(it, event)(call.user)


def _issue(it):
    project = f"{it.gitlab.url}/api/v4/projects/{it.project.id}"
    own = f"{project}/issues/{it.iid}"
    links = {"self": own, "notes": f"{own}/notes", "award_emoji": f"{own}/award_emoji", "project": project}
    return shapes.issuable(it) | {
        "type": "ISSUE",
        "issue_type": "issue",
        "confidential": it.confidential,
        "merge_requests_count": 0,
        "blocking_issues_count": 0,
        "due_date": None,
        "has_tasks": False,
        "task_status": "0 of 0 checklist items completed",
        "severity": "UNKNOWN",
        "moved_to_id": None,
        "service_desk_reply_to": None,
        "_links": links | {"closed_as_duplicate_of": None},
    }


def _list(call, projects):
    visible = (it for project in projects for it in project.issues if it.is_visible_to(call.user))
    return call.page(filtered(call, visible, "opened", "closed"), _issue)


def projects_of_group(call):
    group, archived_too = call.group, not call.params.flag("non_archived", True)
    below = (it for it in call.gitlab.projects.values() if it.is_under(group))
    return [it for it in below if archived_too or not it.settings.archived]


@route("GET", _AT)
def project_issues(call):
    return _list(call, [call.project])


@route("GET", "/groups/:group/issues")
def group_issues(call):
    return _list(call, projects_of_group(call))


@route("POST", _AT)
def create(call):
    (title,), params = call.params.need("title"), call.params
    labels, confidential = params.words("labels"), params.flag("confidential", False)
    return _issue(
        call.project.open_issue(
            call.user, title, params.get("description"), labels, confidential=confidential
        )
    )


@route("GET", f"{_AT}/:iid")
def one(call):
    return _issue(call.issue) | {"subscribed": call.user is call.issue.author}


@route("PUT", f"{_AT}/:iid")
def edit(call):
    update(call, call.issue)
    return one(call)


@route("GET", f"{_AT}/:iid/resource_label_events")
def label_events(call):
    def show(event):
        label = {"id": int.from_bytes(event.label.encode()) % 10**6, "name": event.label, "color": "#6699cc"}
        return shapes.attributes(event, "id", "action", "created_at") | {
            "user": shapes.user(event.user),
            "resource_type": "Issue",
            "resource_id": call.issue.id,
            "label": label | {"description": None},
        }

    return call.page(call.issue.label_events, show)
