"""Git's smart HTTP: GitLab's checks in front of `git http-backend`."""

import base64
import io
import tempfile

from tests.support.gitlab import push_checks
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.exchange import Reply, as_text
from tests.support.gitlab.people import DEVELOPER, REPORTER
from tests.support.gitlab.repository import ZERO, Repository

_CONFIGURATION = (
    "http.receivePack=true",
    "receive.advertisePushOptions=true",
    "receive.autoGc=false",
    "receive.hideRefs=refs/merge-requests",
    "uploadpack.allowAnySHA1InWant=true",
    "uploadpack.allowFilter=true",
)
_DENIED = (
    "HTTP Basic: Access denied. If a password was provided for Git authentication, the password was "
    "incorrect or you're required to use a token instead of a password. If a token was provided, it was "
    "either incorrect, expired, or improperly scoped."
)


def install_hook(folder):
    """The decision is made before git runs; the hook only delivers it as GitLab's does."""
    hook = folder / "hooks" / "pre-receive"
    hook.parent.mkdir()
    hook.write_text(
        '#!/bin/sh\ncat >/dev/null\n[ -z "$REFUSAL" ] && exit 0\n'
        'printf "GitLab: %s\\n" "$REFUSAL" >&2\nexit 1\n'
    )
    hook.chmod(0o755)


def serve(gitlab, record, content):
    path, _, service = record.path.removeprefix("/").rpartition(".git/")
    pushing = "git-receive-pack" in (service, record.query.get("service"))
    with gitlab.clock.turn():
        try:
            user, project = _admit(gitlab, record, path, pushing)
        except Refused as refusal:
            return as_text(refusal.status, refusal.message, refusal.headers)
        if service == "git-receive-pack":
            return _receive(project, user, record, content)
    return _backend(project, record, service, content)


def _admit(gitlab, record, path, pushing):
    scheme, _, encoded = record.headers.get("Authorization", "").partition(" ")
    name, _, secret = base64.b64decode(encoded if scheme.lower() == "basic" else "").decode().partition(":")
    token = gitlab.authenticate(secret) if name.strip() else None
    if token is None or not {"api", "read_repository", "write_repository"} & set(token.scopes):
        raise Refused(401, _DENIED, headers={"WWW-Authenticate": 'Basic realm="GitLab"'})
    record.user, project = token.user.username, gitlab.projects.get(path)
    if project is None or not (level := project.level(token.user)):
        raise Refused(
            404,
            "The project you were looking for could not be found or you don't have permission to view it.",
        )
    if not pushing and level < REPORTER:
        raise Refused(403, "You are not allowed to download code from this project.")
    if pushing and not {"api", "write_repository"} & set(token.scopes):
        raise Refused(403, "You are not allowed to upload code.")
    if pushing and project.settings.archived:
        raise Refused(403, "You can't push code to an archived project.")
    if pushing and level < DEVELOPER:
        raise Refused(403, "You are not allowed to push code to this project.")
    return token.user, project


def _packets(stream):
    while size := int(stream.read(4) or b"0", 16):
        yield stream.read(size - 4).decode().removesuffix("\n")


def _receive(project, user, record, content):
    stream = io.BytesIO(content)
    lines = [line for line in _packets(stream) if not line.startswith("shallow ")]
    options = list(_packets(stream)) if lines and "push-options" in lines[0].partition("\0")[2] else []
    commands = (line.partition("\0")[0].split(" ") for line in lines)
    record.body = [(ref, *(None if sha == ZERO else sha for sha in (old, new))) for old, new, ref in commands]
    before = project.branches()
    refusal = _refusal(project, user, record.body, stream.read())
    reply = _backend(project, record, "git-receive-pack", content, REFUSAL=refusal)
    after = project.branches()
    for branch in sorted(before | after):
        if before.get(branch) != after.get(branch):
            project.branch_moved(user, branch, before.get(branch), after.get(branch), "ci.skip" in options)
            reply.write = (record.path, *record.body)
    return reply


def _refusal(project, user, updates, pack):
    with tempfile.TemporaryDirectory() as quarantine:
        view = Repository(
            project.bare,
            GIT_OBJECT_DIRECTORY=quarantine,
            GIT_ALTERNATE_OBJECT_DIRECTORIES=str(project.bare / "objects"),
        )
        if pack:
            view.run("unpack-objects", "-q", stdin=pack)
        refusals = (push_checks.refusal(project, view, user, *update) for update in updates)
        return next(filter(None, refusals), "")


def _backend(project, record, service, content, **environment):
    settings = (*_CONFIGURATION, f"core.hooksPath={project.gitlab.folder / 'hooks'}")
    output = project.repository.run(
        *(word for setting in settings for word in ("-c", setting)),
        "http-backend",
        stdin=content,
        check=False,
        GIT_PROJECT_ROOT=str(project.bare.parent),
        GIT_HTTP_EXPORT_ALL="1",
        GIT_PROTOCOL=record.headers.get("Git-Protocol", ""),
        PATH_INFO=f"/{project.bare.name}/{service}",
        REQUEST_METHOD=record.method,
        QUERY_STRING=record.target.partition("?")[2],
        CONTENT_TYPE=record.headers.get("Content-Type", ""),
        CONTENT_LENGTH=str(len(content)),
        **environment,
    ).stdout
    head, _, body = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Reply(int(headers.pop("Status", "200")[:3]), body, headers)
