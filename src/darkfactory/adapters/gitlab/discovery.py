"""Finding projects and labelled issues, without cloning anything."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from darkfactory.adapters.gitlab.client import Client, unless_missing
from darkfactory.core.errors import InputError


@dataclass(frozen=True)
class LabelledIssue:
    project: str
    project_id: int
    iid: int


def projects_at(client: Client, path: str, words: Sequence[str]) -> list[str]:
    """The project at `path`, or a group's projects with those of its subgroups, the most relevant first."""
    path = path.removeprefix("groups/").partition("/-/")[0]
    if project := unless_missing(lambda: client.projects.get(path)):
        return [project.path_with_namespace]
    group = client.groups.get(path, lazy=True)
    options: dict[str, Any] = {"include_subgroups": True, "with_shared": False, "archived": False}
    listed = unless_missing(
        lambda: [each.attributes for each in group.projects.list(iterator=True, **options)]
    )
    if listed is None:
        raise InputError(f"GitLab has no project or group {path}, or the token may not see it.")
    filled = [each for each in listed if each.get("default_branch") and not each.get("empty_repo")]
    if not filled:
        raise InputError(f"The group {path} has no project with any commits.")
    return [each["path_with_namespace"] for each in sorted(filled, key=_by_relevance(filled, words))]


def _by_relevance(projects: Sequence[dict[str, Any]], words: Sequence[str]) -> Any:
    def blurb(project: dict[str, Any]) -> str:
        parts = [project["path_with_namespace"], project.get("description") or "", *project.get("topics", ())]
        return " ".join(parts).lower()

    blurbs = [blurb(project) for project in projects]
    # A word that describes every project tells none apart.
    weights = {
        word: math.log(len(blurbs) / count)
        for word in {word.lower().removesuffix("s") for word in words}
        if (count := sum(word in each for each in blurbs))
    }
    return lambda project: -sum(weight for word, weight in weights.items() if word in blurb(project))


def labelled_issues(client: Client, path: str, label: str) -> Iterator[LabelledIssue]:
    """The open ones in a project, or anywhere in a group."""
    wanted: dict[str, Any] = {"labels": [label], "state": "opened", "get_all": True}
    found: Any = unless_missing(lambda: client.projects.get(path, lazy=True).issues.list(**wanted))
    for issue in client.groups.get(path, lazy=True).issues.list(**wanted) if found is None else found:
        yield LabelledIssue(issue.references["full"].rpartition("#")[0], issue.project_id, issue.iid)


def labeller(client: Client, issue: LabelledIssue, label: str) -> tuple[int, str] | None:
    """The id and the name of whoever last put the label on."""
    events = (
        client.projects.get(issue.project_id, lazy=True).issues.get(issue.iid, lazy=True).resourcelabelevents
    )
    adding = [
        event
        for event in events.list(iterator=True)
        if event.action == "add" and (event.label or {}).get("name") == label
    ]
    user = max(adding, key=lambda event: event.id).user if adding else None
    return (user["id"], user["username"]) if user else None
