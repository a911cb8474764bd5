"""A request given as the address of an issue."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from darkfactory.adapters.addresses import origin_of
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.core.errors import Failure, InputError

if TYPE_CHECKING:
    from darkfactory.adapters.gitlab.pace import Pace

_ISSUE = re.compile(
    r"(?P<origin>https?://[^/\s?#]+)(?P<project>/[^\s?#]+?)(?P<gitlab>/-)?"
    r"/(?:issues(?:/incident)?|work_items)/(?P<number>\d+)/?(?:[?#]\S*)?",
    re.IGNORECASE,
)
_PASTE = "paste the issue's text as the request, or pipe it in"
_MAX_NOTES = 2000


@dataclass(frozen=True)
class ReadIssue:
    text: str
    """The issue and people's comments, as Markdown."""
    project: str | None
    """Its project's web address, if that is on the server for which there is a token."""
    iid: int
    confidential: bool


def is_issue_url(text: str) -> bool:
    return bool(_ISSUE.fullmatch(text.strip()))


def read_issue(url: str, access: GitLabAccess, pace: "Pace | None" = None) -> ReadIssue:
    """Any server but the configured one is asked without the token."""
    # python-gitlab is slow to import, and most requests are not addresses.
    from gitlab import GitlabError

    from darkfactory.adapters.gitlab.client import Client, Refusal

    found = _ISSUE.fullmatch(url.strip())
    if not found:
        raise InputError(
            "That is not an issue's address, such as https://gitlab.example/team/shop/-/issues/7."
        )
    if "@" in found["origin"]:
        raise InputError("Take the credentials out of the issue's address, and set GITLAB_TOKEN instead.")
    if origin_of(found["origin"]) is None:
        raise InputError("The issue's address has a malformed host or port. Copy it again.")
    address, iid = found["origin"] + found["project"], int(found["number"])
    if (path := access.path_of(address)) is None:
        if not found["gitlab"]:
            raise InputError(f"Only GitLab issues can be fetched. For this one, {_PASTE}.")
        access, path = GitLabAccess(url=found["origin"]), unquote(found["project"][1:])
    if path.startswith("groups/"):
        raise InputError(f"That work item belongs to a group. Give a project's issue, or {_PASTE}.")
    source, token = f"{address}/-/issues/{iid}", access.read_token or access.token
    try:
        with Client(access, token, pace) as client:
            issue = client.projects.get(path, lazy=True).issues.get(iid)
            parts = [f"# {issue.title}", f"From {source}", (issue.description or "").strip()]
            text = "\n\n".join(filter(None, parts + _comments(issue, signed_in=bool(token)))) + "\n"
    except Refusal as refusal:
        raise InputError(f"Cannot read {source}: {_refusal(refusal.status, bool(token))}") from None
    except Failure as failure:
        raise InputError(f"Cannot reach {access.url}. {failure} Put that right, or {_PASTE}.") from None
    except (GitlabError, AttributeError, KeyError, TypeError):
        raise InputError(f"Cannot read {source}: {_refusal(None, bool(token))}") from None
    # GitLab reads a moved project under its old path, but takes no comment there.
    path = issue.attributes.get("references", {}).get("full", "").rpartition("#")[0] or path
    project = f"{access.url}/{path}" if access.token else None
    return ReadIssue(text, project, iid, bool(issue.attributes.get("confidential")))


def _comments(issue: Any, *, signed_in: bool) -> list[str]:
    from darkfactory.adapters.gitlab.client import Refusal
    from darkfactory.adapters.gitlab.members import is_machine

    try:
        notes = list(islice(issue.notes.list(iterator=True, sort="asc"), _MAX_NOTES + 1))
    except Refusal as refusal:
        # GitLab shows a public issue to anyone, but its comments only to those who sign in.
        if signed_in or refusal.status not in (401, 403):
            raise
        return ["(Comments were not read: GitLab shows them only with GITLAB_URL and GITLAB_TOKEN set.)"]
    if len(notes) > _MAX_NOTES:
        raise InputError(f"The issue has more than {_MAX_NOTES} comments. Write what matters as the request.")
    # Internal notes stay out: the request is quoted in places that more people can read.
    return [
        f"## Comment by {note.author['username']}\n\n{note.body.strip()}"
        for note in notes
        if not any(note.attributes.get(flag) for flag in ("system", "internal", "confidential"))
        and not is_machine(note.author["username"])
        and not note.body.startswith("<!-- darkfactory ")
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
