"""The instance, users, tokens, groups and members."""

from tests.support.gitlab.api import shapes
from tests.support.gitlab.api.routing import route
from tests.support.gitlab.clock import stamp

_ANY_SCOPE = ("read_user", "read_repository", "write_repository")


def _profile(user):
    return shapes.user(user) | shapes.attributes(user, "bot", "created_at") | {"bio": ""}


@route("GET", "/user", ["read_user"])
def current_user(call):
    return _profile(call.user) | {
        "email": call.user.email,
        "commit_email": call.user.email,
        "external": False,
    }


@route("GET", "/users", ["read_user"])
def users(call):
    name = call.params.get("username", "").lower()
    return call.page(
        (it for it in call.gitlab.users.values() if name in ("", it.username.lower())), shapes.user
    )


@route("GET", "/users/:id", ["read_user"])
def one_user(call):
    return _profile(call.pick(call.gitlab.users.values(), "id", "User"))


@route("GET", "/version", ["read_user"])
@route("GET", "/metadata", ["read_user"])
def metadata(call):
    kas = {"enabled": False, "externalUrl": None, "version": None}
    return {"version": call.gitlab.version, "revision": "0a1b2c3d", "kas": kas, "enterprise": True}


@route("GET", "/personal_access_tokens/self", _ANY_SCOPE)
def own_token(call):
    return shapes.attributes(call.token, "id", "revoked", "scopes", "created_at") | {
        "name": "token",
        "description": None,
        "user_id": call.user.id,
        "active": True,
        "last_used_at": stamp(call.record.time),
        "expires_at": call.token.expires_at,
    }


def _group(group):
    return shapes.attributes(group, "id", "name", "web_url", "created_at") | {
        "path": group.name,
        "full_path": group.path,
        "full_name": group.path.replace("/", " / "),
        "parent_id": group.parent and group.parent.id,
        "description": "",
        "visibility": "private",
        "avatar_url": None,
    }


@route("GET", "/groups/:group")
def one_group(call):
    return _group(call.group)


def _groups_below(call):
    top = call.group
    below = (it for it in call.gitlab.groups.values() if it.is_under(top) and it.is_visible_to(call.user))
    return call.ordered(below, "name", "path", "id", sort="asc")


@route("GET", "/groups/:group/descendant_groups")
def descendant_groups(call):
    return call.page(_groups_below(call), _group)


@route("GET", "/groups/:group/subgroups")
def subgroups(call):
    return call.page((it for it in _groups_below(call) if it.parent is call.group), _group)


def _members(call, inherited):
    place = call.project if "project" in call.segments else call.group
    levels = {it: place.level(it) for it in call.gitlab.users.values()} if inherited else place.members

    def show(user):
        membership = {"access_level": levels[user], "expires_at": None, "membership_state": "active"}
        return shapes.user(user) | {"created_at": stamp(user.created_at)} | membership

    members = [user for user, level in levels.items() if level]
    if "user_id" not in call.segments:
        return call.page(members, show)
    return show(call.pick(members, "user_id"))


for _place in ("/projects/:project", "/groups/:group"):
    for _tail in ("/all", "/all/:user_id", "", "/:user_id"):
        route("GET", f"{_place}/members{_tail}")(lambda call, tail=_tail: _members(call, "all" in tail))
