"""A merge request's diff, and which positions in it can carry a comment."""

import re
from dataclasses import dataclass

from tests.support.gitlab.repository import ZERO

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class Change:
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str
    status: str
    old_path: str
    new_path: str


def changes(repository, base, head):
    words = iter(repository.text("diff", "--raw", "-z", "--no-abbrev", "-M", base, head).split("\0")[:-1])
    result = []
    for word in words:
        *modes_and_blobs, status = word.removeprefix(":").split()
        old_path = next(words)
        new_path = next(words) if status[0] == "R" else old_path
        result.append(Change(*modes_and_blobs, status[0], old_path, new_path))
    return result


def patch(repository, change, context=3):
    """The hunks alone; nothing for a binary file."""
    empty = repository.text("hash-object", "-w", "--stdin")
    blobs = (empty if blob == ZERO else blob for blob in (change.old_blob, change.new_blob))
    text = repository.text("diff", f"-U{context}", *blobs)
    first = _HUNK.search(text)
    return f"{text[first.start() :]}\n" if first else ""


def commentable_lines(repository, change):
    """(old, new) for every line. GitLab unfolds the diff, so unchanged lines outside the hunks count."""
    old = new = 0
    lines = set()
    for line in patch(repository, change, context=10**7).split("\n")[1:]:
        mark = line[:1]
        if mark in ("+", "-", " "):
            old, new = old + (mark != "+"), new + (mark != "-")
            lines.add((None if mark == "+" else old, None if mark == "-" else new))
    return lines
