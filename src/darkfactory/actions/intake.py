"""Turning what a person brings into a run, or into one clear message. Nothing here spends money."""

import os
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from darkfactory.actions.settings import Home, Operator
from darkfactory.adapters.forge.local import LocalForge
from darkfactory.adapters.forge.location import locate
from darkfactory.adapters.issues import is_issue_url, read_issue
from darkfactory.adapters.model.access import plain_model_name
from darkfactory.adapters.sandbox import check_sandbox
from darkfactory.core.config import CONFIG_FILE, Config, read_config
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.facts import Requested, Source
from darkfactory.core.policy import ROLES, Policy
from darkfactory.core.pricing import PRICES

MAX_REQUEST_CHARACTERS = 300_000
MAX_REPOSITORIES = 200
MAX_URGENCY = 1000
_LETTERS = "abcdefghjkmnpqrstuvwxyz"


@dataclass(frozen=True)
class Submission:
    request: str
    repos: Sequence[str]
    base: str | None = None
    spec: str | None = None
    config: Config | None = None
    urgency: int = 0
    parent: str | None = None


def new_run_id(seed: str | None = None) -> str:
    """Eight characters that are easy to read out, and never look like a number."""
    choice = random.Random(seed).choice
    return choice(_LETTERS) + "".join(choice(_LETTERS + "23456789") for _ in range(7))


def prepare(home: Home, submission: Submission) -> Requested:
    request, document = submission.request.strip(), submission.spec
    if is_issue_url(request):
        request = read_issue(
            request, server=os.environ.get("GITLAB_URL"), token=os.environ.get("GITLAB_TOKEN")
        )
    _check_sizes(request, submission)
    reading = None
    if document is not None:
        from darkfactory.core.spec_reader import read_spec  # slow to import, and most requests are a sentence

        reading = read_spec(document)
    sources = _sources(home, submission, f"{request} {document or ''}")
    if len(sources) == 1:
        forge = home.forge(sources[0].repo)
        if problem := forge.unsupported(sources[0].commit):
            raise InputError(problem)
        if submission.config is None:
            repository_config(forge, sources[0].commit)
    return Requested(
        request=request,
        document="" if reading or document is None else document.replace("\r\n", "\n"),
        spec=reading.spec if reading else None,
        notices=reading.notices if reading else (),
        sources=sources,
        config=submission.config,
        urgency=submission.urgency,
        parent=submission.parent,
    )


def _check_sizes(request: str, submission: Submission) -> None:
    document = submission.spec
    if document is not None and not document.strip():
        raise InputError("The spec is empty. Write it, or describe the change in the request instead.")
    if not request and document is None:
        raise InputError('The request is empty. Say what you want, such as "Let readers search the posts".')
    if (size := len(request) + len(document or "")) > MAX_REQUEST_CHARACTERS:
        limit = f"the limit is {MAX_REQUEST_CHARACTERS:,}"
        raise InputError(f"The request has {size:,} characters, and {limit}. Split it into several runs.")
    if "\0" in request or "\0" in (document or ""):
        raise InputError("The request is not plain text. Save it as UTF-8 text or Markdown.")
    if not 0 < len(submission.repos) <= MAX_REPOSITORIES:
        raise InputError(f"Name between 1 and {MAX_REPOSITORIES} repositories.")
    if abs(submission.urgency) > MAX_URGENCY:
        raise InputError(f"Give an urgency between -{MAX_URGENCY} and {MAX_URGENCY}.")


def _sources(home: Home, submission: Submission, text: str) -> tuple[Source, ...]:
    forges = [home.forge(repo) for repo in dict.fromkeys(map(locate, submission.repos))]
    if len(forges) > 1:
        words = re.findall(r"\w{3,}", text[:5000])
        forges.sort(key=lambda forge: -forge.peek(words, submission.base))
    sources: list[Source] = []
    for forge in forges:
        base = forge.resolve(submission.base)
        twins = sum(home.forge(source.repo).name == forge.name for source in sources)
        name = f"{forge.name}~{twins + 1}" if twins else forge.name
        sources.append(Source(repo=forge.source, name=name, branch=base.branch, commit=base.commit))
    return tuple(sources)


def repository_config(forge: LocalForge, commit: str) -> Config | None:
    content = forge.read(commit, CONFIG_FILE)
    return None if content is None else read_config(content, f"{CONFIG_FILE}, as committed in {forge.name},")


def priced(policy: Policy) -> Policy:
    """The policy with the price of each model that it uses."""
    known = PRICES | {plain_model_name(model): price for model, price in policy.prices.items()}
    models = {plain_model_name(policy.role(role).model) for role in ROLES}
    if unknown := sorted(models - known.keys()):
        raise InputError(
            f"There is no price for {', '.join(unknown)}, so no spending limit could hold. "
            f"Add it to the policy's prices, or choose one of {', '.join(known)}."
        )
    return policy.model_copy(update={"prices": {model: known[model] for model in models}})


def check_operator(operator: Operator) -> None:
    if problem := operator.model.problem():
        raise InputError(problem)
    priced(operator.policy)
    try:
        check_sandbox(operator.sandbox)
    except Failure as failure:
        raise InputError(str(failure)) from None
