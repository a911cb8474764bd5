"""A request given as the address of an issue."""

import re
from itertools import islice
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from darkfactory.core.errors import InputError

if TYPE_CHECKING:
    from gitlab.v4.objects import ProjectIssue

_ISSUE = re.compile(
    r"(?P<origin>https?://[^/\s?#]+)(?P<project>/[^\s?#]+?)(?P<gitlab>/-)?"
    r"/(?:issues|work_items)/(?P<number>\d+)/?(?:[?#]\S*)?",
    re.IGNORECASE,
)
_PASTE = "paste the issue's text as the request, or pipe it in"
_TIMEOUT = 30
_MAX_NOTES = 2000


def is_issue_url(text: str) -> bool:
    return bool(_ISSUE.fullmatch(text.strip()))


def read_issue(url: str, *, server: str | None, token: str | None) -> str:
    """The issue and people's comments as Markdown. Any server but `server` is asked without the token."""
    issue = _ISSUE.fullmatch(url.strip())
    if not issue:
        raise InputError(
            "That is not an issue's address, such as https://gitlab.example/team/shop/-/issues/7."
        )
    if "@" in issue["origin"]:
        raise InputError("Take the credentials out of the issue's address, and set GITLAB_TOKEN instead.")
    root, path = issue["origin"], issue["project"]
    prefix = urlsplit(server).path.rstrip("/") if server and _origin(server) == _origin(root) else None
    configured = prefix is not None and path.startswith(prefix + "/")
    if prefix and configured:
        root, path = root + prefix, path.removeprefix(prefix)
    if not (configured or issue["gitlab"]):
        raise InputError(f"Only GitLab issues can be fetched. For this one, {_PASTE}.")
    if path.startswith("/groups/"):
        raise InputError(f"That work item belongs to a group. Give a project's issue, or {_PASTE}.")
    source = f"{issue['origin']}{issue['project']}/-/issues/{issue['number']}"
    return _fetch(source, root, unquote(path[1:]), int(issue["number"]), token if configured else None)


def _origin(url: str) -> tuple[str, str | None, int]:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        raise InputError("The issue's address or GITLAB_URL has a malformed host or port.") from None


def _fetch(source: str, root: str, project: str, number: int, token: str | None) -> str:
    import gitlab
    import requests

    class OneOrigin(requests.Session):
        """Redirects and links to further pages would otherwise take the token wherever they lead."""

        def send(self, request: requests.PreparedRequest, **options: object) -> requests.Response:
            if _origin(request.url or "") != _origin(root):
                raise InputError(
                    f"{root} points to another server. Use the issue's present address, or {_PASTE}."
                )
            return super().send(request, **options)

    try:
        with gitlab.Gitlab(root, token, timeout=_TIMEOUT, session=OneOrigin(), keep_base_url=True) as client:
            issue = client.projects.get(project, lazy=True).issues.get(number, obey_rate_limit=False)
            parts = [f"# {issue.title}", f"From {source}", (issue.description or "").strip()]
            return "\n\n".join(filter(None, parts + _comments(issue, signed_in=bool(token)))) + "\n"
    except gitlab.GitlabError as error:
        raise InputError(f"Cannot read {source}: {_refusal(error.response_code, bool(token))}") from None
    except requests.RequestException as error:
        cause = type(error).__name__
        raise InputError(
            f"Cannot reach {root} ({cause}). Check the address and the network, or {_PASTE}."
        ) from None
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"Cannot read {source}: {_refusal(None, bool(token))}") from None


def _comments(issue: "ProjectIssue", *, signed_in: bool) -> list[str]:
    import gitlab

    try:
        pages = issue.notes.list(iterator=True, per_page=100, sort="asc", obey_rate_limit=False)
        notes = list(islice(pages, _MAX_NOTES + 1))
    except gitlab.GitlabError as error:
        # GitLab shows a public issue to anyone, but its comments only to those who sign in.
        if signed_in or error.response_code not in (401, 403):
            raise
        return ["(Comments were not read: GitLab shows them only with GITLAB_URL and GITLAB_TOKEN set.)"]
    if len(notes) > _MAX_NOTES:
        raise InputError(f"The issue has more than {_MAX_NOTES} comments. Write what matters as the request.")
    # Internal notes stay out: the request is quoted in places that more people can read.
    return [
        f"## Comment by {note.author['username']}\n\n{note.body.strip()}"
        for note in notes
        if not any(note.attributes.get(flag) for flag in ("system", "internal", "confidential"))
        and not re.match(r"(?:project|group)_\d+_bot", note.author["username"])
    ]


def _refusal(status: int | None, signed_in: bool) -> str:
    if status in (401, 403, 404) and not signed_in:
        return f"it is private or does not exist. Set GITLAB_URL and GITLAB_TOKEN for it, or {_PASTE}."
    if status in (401, 403):
        return "GitLab refused GITLAB_TOKEN. Use a token that is current and has the api or read_api scope."
    if status == 404:
        return "there is no such issue, or GITLAB_TOKEN may not see it. Check the address."
    if status and status >= 400:
        return f"GitLab answered {status}. Try again shortly, or {_PASTE}."
    return f"the answer did not come from GitLab's API. Check GITLAB_URL, or {_PASTE}."
