"""The repository: branches, files, trees, commits and search."""

import base64
import hashlib
from pathlib import PurePosixPath

from tests.support.gitlab.api import shapes
from tests.support.gitlab.api.routing import route
from tests.support.gitlab.errors import Refused, found
from tests.support.gitlab.exchange import Reply, as_text
from tests.support.gitlab.people import DEVELOPER, MAINTAINER

_AT = "/projects/:project/repository"
BRANCH_LIST_SECONDS = 30


def _branch(call, name, sha):
    project = call.project
    rules, repository = project.protections_of(name), project.repository
    main = project.branches().get(project.default_branch)
    return {
        "name": name,
        "commit": shapes.commit(project, repository.commit(sha)),
        "merged": main not in (None, sha) and repository.contains(main, sha),
        "protected": bool(rules),
        "developers_can_push": any(rule.push == DEVELOPER for rule in rules),
        "developers_can_merge": any(rule.merge == DEVELOPER for rule in rules),
        "can_push": project.can_push(call.user, name),
        "default": name == project.default_branch,
        "web_url": f"{project.web_url}/-/tree/{name}",
    }


def _is_sought(name, search):
    plain = search.removeprefix("^").removesuffix("$").lower()
    starts = name.lower().startswith(plain) or not search.startswith("^")
    ends = name.lower().endswith(plain) or not search.endswith("$")
    return plain in name.lower() and starts and ends


@route("GET", f"{_AT}/branches")
def branches(call):
    cache, key = call.code.branch_list_cache, (call.user, call.record.target)
    if key not in cache or call.record.time - cache[key][0] > BRANCH_LIST_SECONDS:
        cache[key] = (call.record.time, call.project.branches())
    sought = (it for it in cache[key][1].items() if _is_sought(it[0], call.params.get("search", "")))
    return call.page(sought, lambda it: _branch(call, *it))


@route("GET", f"{_AT}/branches/:name")
def branch(call):
    name = call.segments["name"]
    return _branch(call, name, found(call.code.branches().get(name), "Branch"))


@route("POST", f"{_AT}/branches")
def create_branch(call):
    project, (name, start) = call.project, call.params.need("branch", "ref")
    project.require_writable(call.user, DEVELOPER)
    heads = project.branches()
    if project.repository.run("check-ref-format", "--branch", name, check=False).returncode:
        raise Refused(400, "Branch name is invalid")
    if name in heads:
        raise Refused(400, "Branch already exists")
    clash = any(f"{name}/".startswith(f"{it}/") or it.startswith(f"{name}/") for it in heads)
    if clash or not (sha := project.repository.resolve(start)):
        raise Refused(400, f"Failed to create branch '{name}': invalid reference name '{start}'")
    try:
        project.set_branch(call.user, name, sha)
    except Refused as refusal:
        raise Refused(400, refusal.message) from None
    return _branch(call, name, sha)


@route("DELETE", f"{_AT}/branches/:name")
def delete_branch(call):
    project, name = call.project, call.segments["name"]
    project.require_writable(call.user, MAINTAINER if project.protections_of(name) else DEVELOPER)
    found(project.branches().get(name), "Branch")
    if name == project.default_branch:
        raise Refused(400, "The default branch of a project cannot be deleted.")
    project.move_branch(call.user, name, None)
    return Reply(204)


def _file(call, ref):
    sha = call.commit_named(ref)
    return sha, found(call.project.repository.read(sha, call.segments["path"]), "File")


@route("GET", f"{_AT}/files/:path/raw", ["read_repository"])
def raw_file(call):
    return as_text(200, _file(call, call.params.get("ref", "HEAD"))[1])


@route("GET", f"{_AT}/files/:path", ["read_repository"])
def file(call):
    (ref,), path, repository = call.params.need("ref"), call.segments["path"], call.project.repository
    sha, content = _file(call, ref)
    mode, _, blob, _ = repository.entries(sha, "--", path)[0]
    return {
        "file_name": PurePosixPath(path).name,
        "file_path": path,
        "size": len(content),
        "encoding": "base64",
        "content": base64.b64encode(content).decode(),
        "content_sha256": hashlib.sha256(content).hexdigest(),
        "ref": ref,
        "blob_id": blob,
        "commit_id": sha,
        "last_commit_id": repository.text("rev-list", "-1", sha, "--", path),
        "execute_filemode": mode == "100755",
    }


@route("GET", f"{_AT}/tree")
def tree(call):
    def show(entry):
        mode, kind, name, path = entry
        return {"id": name, "name": PurePosixPath(path).name, "type": kind, "path": path, "mode": mode}

    sha, folder = (
        call.commit_named(call.params.get("ref", "HEAD"), "Tree"),
        call.params.get("path", "").strip("/"),
    )
    prefix = f"{folder}/" if folder else ""
    options = [*(["-r", "-t"] if call.params.flag("recursive") else []), *(["--", prefix] if prefix else [])]
    entries = [it for it in call.project.repository.entries(sha, *options) if it[3].startswith(prefix)]
    if folder and not entries:
        raise Refused(404, "404 invalid revision or path Not Found")
    return call.page(sorted(entries, key=lambda it: it[1] != "tree"), show)


@route("GET", f"{_AT}/commits")
def commits(call):
    project = call.code
    sha = project.repository.resolve(call.params.get("ref_name", "HEAD"))
    return call.page(project.repository.log(sha) if sha else [], lambda it: shapes.commit(project, it))


@route("GET", f"{_AT}/commits/:sha")
def commit(call):
    project, sha = call.project, call.commit_named(call.segments["sha"])
    counts = project.repository.text("show", "--numstat", "--format=", "--first-parent", sha).splitlines()
    added, removed = (sum(int(line.split()[side].replace("-", "0")) for line in counts) for side in (0, 1))
    last = next((it for it in reversed(project.pipelines) if it.sha == sha and not it.parent), None)
    return shapes.commit(project, project.repository.commit(sha)) | {
        "project_id": project.id,
        "stats": {"additions": added, "deletions": removed, "total": added + removed},
        "status": last and last.status,
        "last_pipeline": shapes.pipeline_basic(last),
    }


@route("GET", f"{_AT}/merge_base")
def merge_base(call):
    repository, refs = call.code.repository, call.params.words("refs")
    if len(refs) < 2:
        raise Refused(400, "Provide at least 2 refs")
    if unknown := [ref for ref in refs if not repository.resolve(ref)]:
        raise Refused(400, f"Could not find ref: {', '.join(unknown)}")
    base = found(repository.merge_base(*map(repository.resolve, refs)), "Merge Base")
    return shapes.commit(call.project, repository.commit(base))


@route("GET", "/projects/:project/search")
def search(call):
    """Basic search: a literal, in any case, in the names and the lines of files."""
    project, (_, words) = call.code, call.params.need("scope", "search")
    call.params.choice("scope", "blobs")
    ref = call.params.get("ref", project.default_branch)
    sha, hits = project.repository.resolve(ref), []
    for _, kind, _, path in project.repository.entries(sha, "-r") if sha else []:
        if kind != "blob" or b"\0" in (content := project.repository.read(sha, path)):
            continue
        lines = content.decode(errors="replace").splitlines(keepends=True)
        numbers = [number for number, line in enumerate(lines) if words.lower() in line.lower()]
        for number in numbers or [0] * (words.lower() in path.lower()):
            start = max(0, number - 2)
            hits.append(
                {"basename": path.removesuffix(PurePosixPath(path).suffix), "path": path, "filename": path}
                | {"data": "".join(lines[start : number + 3]), "startline": start + 1}
                | {"id": None, "ref": ref, "project_id": project.id}
            )
    return call.page(hits, dict)
