"""What a forge reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Base:
    branch: str
    commit: str


@dataclass(frozen=True)
class Landed:
    commit: str


@dataclass(frozen=True)
class BaseMoved:
    """The base branch is now at `commit`, which has been fetched."""

    commit: str


@dataclass(frozen=True)
class Blocked:
    reason: str


class Moved(Exception):
    """Someone else moved a published ref to `commit`, which has been fetched."""

    def __init__(self, commit: str) -> None:
        super().__init__(commit)
        self.commit = commit
