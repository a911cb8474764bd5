"""Deployments and environments."""

import re

from tests.support.gitlab.api import shapes
from tests.support.gitlab.api.routing import route
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.people import DEVELOPER

_AT = "/projects/:project"
_STATES = ("running", "success", "failed", "canceled")


def _environment(it):
    return shapes.attributes(it, "id", "name", "created_at") | {
        "slug": re.sub(r"[^a-z0-9]+", "-", it.name.lower()),
        "external_url": it.url,
        "state": "available",
        "tier": "other",
        "auto_stop_at": None,
    }


def _deployment(it):
    own = shapes.attributes(it, "id", "iid", "ref", "sha", "status", "created_at", "updated_at")
    place = {name: _environment(it.environment)[name] for name in ("id", "name", "slug", "external_url")}
    return own | {"user": shapes.user(it.user), "environment": place, "deployable": None}


@route("GET", f"{_AT}/deployments")
def deployments(call):
    params = call.params
    if {"updated_after", "updated_before"} & set(params) and params.get("order_by") != "updated_at":
        raise Refused(400, "400 Bad request - `updated_at` filter requires `updated_at` sort")
    there = (it for it in call.code.deployments if params.get("environment") in (None, it.environment.name))
    wanted = call.in_period(call.matching(there, "status"))
    return call.page(call.ordered(wanted, "id", "iid", "created_at", "updated_at", sort="asc"), _deployment)


@route("POST", f"{_AT}/deployments")
def create(call):
    environment, sha, ref, _, _ = call.params.need("environment", "sha", "ref", "tag", "status")
    status = call.params.choice("status", *_STATES)
    return _deployment(call.project.deploy(call.user, environment, ref, sha=sha, status=status))


@route("GET", f"{_AT}/deployments/:deployment_id")
def one(call):
    return _deployment(call.pick(call.code.deployments, "deployment_id"))


@route("PUT", f"{_AT}/deployments/:deployment_id")
def update(call):
    it = call.pick(call.code.deployments, "deployment_id")
    call.project.require_writable(call.user, DEVELOPER)
    call.params.need("status")
    it.status, it.updated_at = call.params.choice("status", *_STATES), call.record.time
    return _deployment(it)


@route("GET", f"{_AT}/environments")
def environments(call):
    return call.page(call.matching(call.code.environments.values(), "name"), _environment)


@route("GET", f"{_AT}/environments/:environment_id")
def environment(call):
    it = call.pick(call.code.environments.values(), "environment_id")
    good = [each for each in call.project.deployments if each.environment is it and each.status == "success"]
    return _environment(it) | {"last_deployment": _deployment(good[-1]) if good else None}
