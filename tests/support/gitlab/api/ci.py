"""Pipelines, jobs, commit statuses and the configuration's linter."""

from tests.support.gitlab.api import shapes
from tests.support.gitlab.api.routing import route
from tests.support.gitlab.clock import stamp
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.exchange import as_json, as_text
from tests.support.gitlab.pipelines import FINAL

_AT = "/projects/:project"


def _pipelines(call):
    if not call.code.settings.builds_enabled:
        raise Refused(403)
    return call.project.pipelines


def _pipeline(call):
    return call.pick(_pipelines(call), "pipeline_id")


def _build(call, *kinds):
    return call.pick((it for each in _pipelines(call) for it in each.builds if it.kind in kinds), "job_id")


def _common(build):
    started = build.status in ("running", "success", "failed", "canceled") and build.kind != "external"
    return shapes.attributes(build, "id", "name", "status", "created_at") | {
        "ref": build.pipeline.ref,
        "allow_failure": build.job.allow_failure,
        "coverage": None,
        "started_at": stamp(build.created_at) if started else None,
        "finished_at": stamp(build.pipeline.updated_at) if build.status in FINAL else None,
    }


def _job(build):
    pipeline, project = build.pipeline, build.pipeline.project
    shown = _common(build) | {
        "stage": build.job.stage,
        "tag": False,
        "duration": 1.5 if build.status in FINAL else None,
        "user": shapes.user(build.user),
        "commit": shapes.commit(project, project.repository.commit(pipeline.sha)),
        "pipeline": shapes.pipeline_basic(pipeline),
        "web_url": f"{project.web_url}/-/jobs/{build.id}",
    }
    if build.status == "failed":
        shown["failure_reason"] = build.failure_reason
    if build.kind == "bridge":
        return shown | {"downstream_pipeline": shapes.pipeline_basic(build.child)}
    return shown | {"artifacts": [], "runner": None, "tag_list": [], "archived": False}


def _status(build):
    own = {"sha": build.pipeline.sha, "pipeline_id": build.pipeline.id, "author": shapes.user(build.user)}
    return _common(build) | shapes.attributes(build, "description", "target_url") | own


@route("GET", f"{_AT}/pipelines")
def pipelines(call):
    children = call.params.get("source") == "parent_pipeline"
    listed = (it for it in _pipelines(call) if bool(it.parent) == children)
    wanted = call.in_period(call.matching(listed, "sha", "ref", "status", "source"))
    return call.page(call.ordered(wanted, "id", "status", "ref", "updated_at"), shapes.pipeline_basic)


@route("GET", f"{_AT}/pipelines/:pipeline_id")
def one_pipeline(call):
    return shapes.pipeline(_pipeline(call))


@route("POST", f"{_AT}/pipelines/:pipeline_id/retry")
def retry_pipeline(call):
    pipeline = _pipeline(call)
    call.project.runner.require_rights(call.user, pipeline.ref)
    pipeline.retry(call.user)
    return shapes.pipeline(pipeline)


@route("POST", f"{_AT}/pipelines/:pipeline_id/cancel")
def cancel_pipeline(call):
    pipeline = _pipeline(call)
    call.project.runner.require_rights(call.user, pipeline.ref)
    pipeline.finish("canceled")
    return as_json(200, shapes.pipeline(pipeline))


def _list_builds(call, kind):
    pipeline, scopes = _pipeline(call), call.params.words("scope")
    builds = pipeline.builds if call.params.flag("include_retried") else pipeline.latest
    return call.page(
        (it for it in builds[::-1] if it.kind == kind and it.status in (scopes or [it.status])), _job
    )


@route("GET", f"{_AT}/pipelines/:pipeline_id/jobs")
def jobs(call):
    return _list_builds(call, "build")


@route("GET", f"{_AT}/pipelines/:pipeline_id/bridges")
def bridges(call):
    return _list_builds(call, "bridge")


@route("GET", f"{_AT}/jobs/:job_id")
def one_job(call):
    return _job(_build(call, "build"))


@route("GET", f"{_AT}/jobs/:job_id/trace")
def trace(call):
    return as_text(200, _build(call, "build").trace)


@route("POST", f"{_AT}/jobs/:job_id/retry")
def retry_job(call):
    build = _build(call, "build", "bridge")
    call.project.runner.require_rights(call.user, build.pipeline.ref)
    return _job(build.pipeline.retry_job(call.user, build))


@route("POST", f"{_AT}/statuses/:sha")
def post_status(call):
    params, sha = call.params, call.commit_named(call.segments["sha"])
    params.need("state")
    state = params.choice("state", "pending", "running", *FINAL)
    for name in ("description", "target_url", "ref"):
        if len(params.get(name) or "") > 255:
            raise Refused(400, {name: ["is too long (maximum is 255 characters)"]})
    name = params.get("name") or params.get("context") or "default"
    build = call.project.runner.post_status(
        call.user, sha, state, name, params.get("ref"), params.number("pipeline_id")
    )
    build.description = params.get("description", build.description)
    build.target_url = params.get("target_url", build.target_url)
    return _status(build)


@route("GET", f"{_AT}/repository/commits/:sha/statuses")
def statuses(call):
    sha, wanted = call.commit_named(call.segments["sha"]), call.params.number("pipeline_id")
    own = (it for it in call.matching(_pipelines(call), "ref") if it.sha == sha and wanted in (None, it.id))
    builds = (
        build
        for it in own
        if not it.parent
        for build in (it.builds if call.params.flag("all") else it.latest)
    )
    return call.page(call.ordered(call.matching(builds, "name"), "id", sort="asc"), _status)


def _lint(call, sha, content):
    """The jobs, or a complaint. Only a dry run looks at rules, and it needs the right to run pipelines."""
    project, params = call.project, call.params
    branch = (params.get("dry_run_ref") or params.get("ref") or project.default_branch).removeprefix(
        "refs/heads/"
    )
    if not params.flag("dry_run"):
        return (project.ci(branch, sha, 1) or []) if content else "Please provide content of .gitlab-ci.yml"
    if not project.settings.builds_enabled:
        return "Pipelines are disabled!"
    if not project.can_merge(call.user, branch):
        return f"You do not have sufficient permission to run a pipeline on '{branch}'."
    if branch not in (heads := project.branches()):
        return "Reference not found"
    if not (content or project.runner.is_configured(heads[branch])):
        return "Missing CI config file"
    return project.runner.simulate(branch, heads[branch])


@route("GET", f"{_AT}/ci/lint")
def lint(call):
    if not call.code.branches():
        raise Refused(404, "404 Repository Not Found")
    sha = call.commit_named(call.params.get("content_ref") or call.params.get("sha") or "HEAD")
    content = call.project.runner.configuration(sha)
    result = _lint(call, sha, content)
    errors, planned = ([result], []) if isinstance(result, str) else ([], result)
    shown = {"valid": not errors, "errors": errors, "warnings": [], "includes": []}
    shown["merged_yaml"] = content.decode() if content else None
    if call.params.flag("include_jobs"):
        shown["jobs"] = [shapes.attributes(job, "name", "stage", "allow_failure") for job in planned]
    return shown
