"""The repositories that a run may work in: which are usable, and which matter most to its request."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from darkfactory.actions.home import Home
from darkfactory.adapters.forge.local import LocalForge
from darkfactory.adapters.forge.location import locate
from darkfactory.core.config import CONFIG_FILE, Config, read_config
from darkfactory.core.errors import InputError
from darkfactory.core.sources import GITLAB, Source

GROUP_PROJECTS = 30
"""How many of a group's projects, the most relevant first, the requirements agent may choose from."""


class Chosen(NamedTuple):
    sources: tuple[Source, ...]
    notices: tuple[str, ...]


def choose_sources(
    home: Home, repos: Sequence[str], base: str | None, text: str, *, configured: bool
) -> Chosen:
    """The most relevant to `text` first. One that cannot be used is left out, unless none can."""
    refusals: list[str] = []
    forges: dict[str, LocalForge] = {}
    for repo in repos:
        try:
            forges |= {located: home.forge(located) for located in _locate(home, repo, text)}
        except InputError as error:
            refusals.append(str(error))
    sources: list[Source] = []
    for forge in _ranked(list(forges.values()), base, text):
        try:
            head = forge.resolve(base)
            # Looking inside a remote repository clones it, so the others wait until the agent opens them.
            if _is_local(forge.source) or not sources:
                check_source(forge, head.commit, configured=configured)
            project = home.gitlab.path_of(forge.repo.removeprefix(GITLAB)) or ""
            sources.append(
                Source(
                    repo=forge.repo, name=forge.name, branch=head.branch, commit=head.commit, project=project
                )
            )
        except InputError as error:
            refusals.append(str(error))
    if not sources:
        raise InputError("\n".join(refusals))
    notices = [f"A repository was left out: {refusal}" for refusal in refusals]
    if not configured:
        notices += filter(None, (_uncommitted_config(home, source) for source in sources))
    return Chosen(_named_apart(sources), tuple(notices))


def _locate(home: Home, repo: str, text: str) -> list[str]:
    path = home.gitlab.path_of(repo) if ":" in repo and home.gitlab.token else None
    if path is None:
        return [locate(repo)]
    from darkfactory.adapters.gitlab.discovery import projects_at  # slow to import

    projects = projects_at(home.gitlab_reader(), path, _words(text))
    return [f"{GITLAB}{home.gitlab.url}/{project}" for project in projects[:GROUP_PROJECTS]]


def _words(text: str) -> list[str]:
    return re.findall(r"\w{3,}", text[:5000].lower())


def check_source(forge: LocalForge, commit: str, *, configured: bool) -> None:
    """With `configured`, the run brings its own configuration and the repository's is never read."""
    if problem := forge.unsupported(commit):
        raise InputError(f"{forge.name}: {problem}")
    if not configured:
        repository_config(forge, commit)


def repository_config(forge: LocalForge, commit: str) -> Config | None:
    content = forge.read(commit, CONFIG_FILE)
    return None if content is None else read_config(content, f"{CONFIG_FILE}, as committed in {forge.name},")


def _is_local(repo: str) -> bool:
    return repo.startswith("/")


def _ranked(forges: list[LocalForge], base: str | None, text: str) -> list[LocalForge]:
    words = _words(text)

    def relevance(forge: LocalForge) -> float:
        if _is_local(forge.source):
            return forge.peek(words, base)
        # Git shows nothing of a remote repository without cloning it, so its name has to do.
        return sum(word in forge.name.lower() for word in words) / max(len(words), 1)

    return sorted(forges, key=relevance, reverse=True) if len(forges) > 1 else forges


def _named_apart(sources: list[Source]) -> tuple[Source, ...]:
    seen: Counter[str] = Counter()
    named = []
    for source in sources:
        seen[source.name] += 1
        suffix = f"~{seen[source.name]}" if seen[source.name] > 1 else ""
        named.append(source.model_copy(update={"name": source.name + suffix}))
    return tuple(named)


def _uncommitted_config(home: Home, source: Source) -> str | None:
    path = Path(source.repo, CONFIG_FILE)
    with suppress(OSError):
        if _is_local(source.repo) and path.is_file():
            committed = home.forge(source.repo).read(source.commit, CONFIG_FILE)
            if committed is None or committed.splitlines() != path.read_bytes().splitlines():
                what = "is" if committed is None else "has changes that are"
                return (
                    f"{path} {what} not committed on {source.branch}, and only what is committed counts. "
                    "To use it, commit it or give it with --config, in a new run."
                )
    return None
