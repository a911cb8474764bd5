"""Where a run's work comes from and goes to. Stored inside facts: a changed shape needs a migration."""

from darkfactory.core.contract import Contract

GITLAB = "gitlab+"
"""Starts the `repo` of a project that is worked on through GitLab's API, and not as a plain git remote."""


class Issue(Contract):
    repo: str
    iid: int


class MergeRequest(Contract):
    iid: int
    url: str


class Source(Contract):
    """A repository, and where its base branch stood."""

    repo: str
    name: str
    branch: str
    commit: str
    project: str = ""
    """Its path on the operator's GitLab, if it is there."""

    @property
    def on_gitlab(self) -> bool:
        return self.repo.startswith(GITLAB)
