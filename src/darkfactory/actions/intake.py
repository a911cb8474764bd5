"""Turning what a person brings into a run, or into one clear message. Nothing here spends money."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from darkfactory.actions.home import Home
from darkfactory.actions.sources import choose_sources
from darkfactory.actions.team import team_of
from darkfactory.adapters.issues import is_issue_url, read_issue
from darkfactory.core.config import Config
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Requested
from darkfactory.core.sources import GITLAB, Issue, Source
from darkfactory.core.spec import Spec

MAX_REQUEST_CHARACTERS = 300_000
MAX_PARTS = 500
MAX_REPOSITORIES = 200
MAX_URGENCY = 1000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_LETTERS = "abcdefghjkmnpqrstuvwxyz"


@dataclass(frozen=True)
class Submission:
    request: str
    repos: Sequence[str]
    """Empty means the issue's project, or else the current folder."""
    base: str | None = None
    spec: str | None = None
    config: Config | None = None
    urgency: int = 0
    parent: str | None = None


class _Read(NamedTuple):
    request: str
    document: str
    spec: Spec | None = None
    notices: tuple[str, ...] = ()


def new_run_id(seed: str | None = None) -> str:
    """Eight characters that are easy to read out, and never look like a number."""
    choice = random.Random(seed).choice
    return choice(_LETTERS) + "".join(choice(_LETTERS + "23456789") for _ in range(7))


def prepare(home: Home, submission: Submission) -> Requested:
    request, document = submission.request.strip(), submission.spec
    from_issue = read_issue(request, home.gitlab, home.pace) if is_issue_url(request) else None
    issue = None
    if from_issue:
        request = from_issue.text
        issue = Issue(repo=GITLAB + from_issue.project, iid=from_issue.iid) if from_issue.project else None
    if not submission.repos:
        submission = replace(submission, repos=[issue.repo.removeprefix(GITLAB) if issue else "."])
    _check_limits(request, submission)
    brought, masker = (request, document or ""), home.masker
    masked = [masker.mask(text) for text in brought]
    notices = ["What looked like a secret in your text was masked."] if tuple(masked) != brought else []
    # An issue's comments come from anyone, so even one in our form is read by the agent.
    read = _read(*(re.sub("\r\n?", "\n", text) for text in masked), may_be_spec=not from_issue)
    chosen = choose_sources(
        home, submission.repos, submission.base, " ".join(masked), configured=submission.config is not None
    )
    _check_reach(home, chosen.sources)
    if from_issue and from_issue.confidential:
        _check_private(home, chosen.sources)
    return Requested(
        request=read.request,
        issue=issue,
        document=read.document,
        spec=read.spec,
        notices=(*notices, *read.notices, *chosen.notices),
        sources=chosen.sources,
        config=submission.config,
        urgency=submission.urgency,
        parent=submission.parent,
    )


def _check_reach(home: Home, sources: Sequence[Source]) -> None:
    if (paths := [source.repo for source in sources if source.repo.startswith("/")]) and team_of(home):
        raise InputError(
            f"{paths[0]} is a folder on this machine, which the team's workers cannot reach. Give --repo "
            "the repository's URL: `git remote get-url origin` prints it."
        )


def _check_private(home: Home, sources: Sequence[Source]) -> None:
    for source in sources:
        if source.on_gitlab and not home.gitlab_forge(source.repo).is_private():
            raise InputError(
                f"The issue is confidential and {source.name} is not private, so its branches and merge "
                "requests would disclose it. Give a private fork with --repo."
            )


def _read(request: str, document: str, *, may_be_spec: bool) -> _Read:
    """A spec in our form is one however it was given. Any other text stays whole."""
    text = document or request
    if "\n" not in text:
        return _Read(request, document)
    # Slow to import, and most requests are a sentence.
    from darkfactory.core.outline import outline
    from darkfactory.core.spec_reader import read_spec

    if (document or may_be_spec) and (reading := read_spec(text)):
        return _Read(request if document else "", "", reading.spec, reading.notices)
    if (parts := len(outline(text))) > MAX_PARTS:
        raise InputError(
            f"The document has {parts:,} headings and criteria, and the limit is {MAX_PARTS}. "
            "Split it into several runs."
        )
    return _Read(request, document)


def _check_limits(request: str, submission: Submission) -> None:
    document = submission.spec
    if document is not None and not document.strip():
        raise InputError("The spec is empty. Write it, or describe the change in the request instead.")
    if not request and document is None:
        raise InputError('The request is empty. Say what you want, such as "Let readers search the posts".')
    if (size := len(request) + len(document or "")) > MAX_REQUEST_CHARACTERS:
        limit = f"the limit is {MAX_REQUEST_CHARACTERS:,}"
        raise InputError(f"The request has {size:,} characters, and {limit}. Split it into several runs.")
    if _NOT_TEXT.search(request + (document or "")):
        raise InputError("The request is not plain text. Give it as UTF-8 text or Markdown.")
    if not 0 < len(submission.repos) <= MAX_REPOSITORIES:
        raise InputError(f"Name between 1 and {MAX_REPOSITORIES} repositories.")
    if abs(submission.urgency) > MAX_URGENCY:
        raise InputError(f"Give an urgency between -{MAX_URGENCY} and {MAX_URGENCY}.")
