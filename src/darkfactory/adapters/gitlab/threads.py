"""The notes of an issue or a merge request. A hidden marker lets the bot find its own, and post each once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from gitlab.v4.objects import ProjectIssue, ProjectMergeRequest

from darkfactory.adapters.gitlab.client import Refusal, unless_deleted
from darkfactory.adapters.gitlab.text import as_text

_MARKER = re.compile(r"\A<!-- darkfactory (\S+) -->")
_SETTLING = timedelta(seconds=2)
"""GitLab itself touches a new note a moment after it is made."""


@dataclass(frozen=True)
class Note:
    id: int
    author_id: int
    author: str
    body: str
    key: str | None
    """Set on the bot's own notes. Anyone can type a marker, so it counts only with the bot as author."""
    discussion: str
    place: str
    """`path:line`, for a comment on the diff."""
    edited: bool
    internal: bool
    open: bool
    """It is part of a thread that has yet to be resolved."""

    @property
    def owner(self) -> str:
        """The run that posted it."""
        return (self.key or "").partition("/")[0]

    @property
    def asking(self) -> str:
        """The id of the asking that it shows."""
        return (self.key or "").partition("/asking/")[2]

    @property
    def is_answer(self) -> bool:
        return "/answer/" in (self.key or "")


def marked(key: str, text: str, own_words: str = "") -> str:
    """`own_words` must come from the control plane alone: they may mention, link images and close issues."""
    return "\n\n".join(filter(None, [f"<!-- darkfactory {key} -->", _closed(as_text(text)), own_words]))


def _closed(markdown: str) -> str:
    """A code block left open would swallow what the control plane adds after it."""
    fence = ""
    for marks, rest in re.findall(r"^ {0,3}(`{3,}|~{3,})(.*)$", markdown, re.MULTILINE):
        if not fence and (marks[0] == "~" or "`" not in rest):
            fence = marks
        elif fence and marks.startswith(fence) and not rest.strip():
            fence = ""
    return f"{markdown}\n{fence}".rstrip()


class Thread:
    """Reads the notes once. Make a new one to look again."""

    def __init__(self, noteable: ProjectIssue | ProjectMergeRequest, bot_id: int) -> None:
        self._noteable, self._bot_id = noteable, bot_id
        self.on_request = isinstance(noteable, ProjectMergeRequest)

    @cached_property
    def notes(self) -> list[Note]:
        """The oldest first, without GitLab's own."""
        found = [
            self._read(note, discussion.id)
            for discussion in self._noteable.discussions.list(iterator=True)
            for note in discussion.attributes["notes"]
            if not note.get("system")
        ]
        return sorted(found, key=lambda note: note.id)

    def _read(self, note: dict[str, Any], discussion: str) -> Note:
        author, position = note["author"], note.get("position") or {}
        marker = _MARKER.match(note["body"]) if author["id"] == self._bot_id else None
        line = position.get("new_line") or position.get("old_line")
        created, updated = (datetime.fromisoformat(note[name]) for name in ("created_at", "updated_at"))
        return Note(
            id=note["id"],
            author_id=author["id"],
            author=author["username"],
            body=note["body"],
            key=marker[1] if marker else None,
            discussion=discussion,
            place=f"{position['new_path']}:{line}" if line else "",
            edited=updated - created > _SETTLING,
            internal=bool(note.get("internal") or note.get("confidential")),
            open=bool(note.get("resolvable") and not note.get("resolved")),
        )

    def exists(self) -> bool:
        return unless_deleted(lambda: self.notes) is not None

    def find(self, key: str) -> Note | None:
        return next((note for note in self.notes if note.key == key), None)

    def post(self, key: str, text: str, own_words: str = "") -> None:
        """Adds the note, or brings it up to date."""
        body = marked(key, text, own_words)
        if (note := self.find(key)) is None:
            self._noteable.notes.create({"body": body})
        elif note.body.strip() != body:
            self._noteable.notes.update(note.id, {"body": body})

    def post_inline(self, key: str, text: str, position: dict[str, Any] | None) -> None:
        """A thread on the diff where GitLab accepts the position, and otherwise one beside it."""
        if self.find(key):
            return
        body = {"body": marked(key, text)}
        try:
            self._noteable.discussions.create(body | ({"position": position} if position else {}))
        except Refusal as refusal:
            if refusal.status != 400 or not position:
                raise
            self._noteable.discussions.create(body)

    def has_answered(self, note: Note) -> bool:
        return any((each.key or "").endswith(f"/answer/{note.id}") for each in self.notes)

    def answer(self, note: Note, owner: str, text: str) -> None:
        """In the note's thread if it has one. Replying to a plain note makes one, which blocks merging."""
        body = {"body": marked(f"{owner}/answer/{note.id}", text)}
        in_thread = note.open or sum(each.discussion == note.discussion for each in self.notes) > 1
        target = self._noteable.discussions.get(note.discussion, lazy=True) if in_thread else self._noteable
        target.notes.create(body)

    def in_context(self, note: Note, text: str) -> str:
        """`text` with the place and the earlier comments that it refers to."""
        earlier = [each for each in self.notes if each.discussion == note.discussion and each.id < note.id]
        quoted = [f"{each.author} had written: {each.body[:2000]}" for each in earlier[-5:] if not each.key]
        return "\n\n".join([*([f"On {note.place}:"] if note.place else []), *quoted, text])

    def resolve(self, notes: Sequence[Note]) -> None:
        assert isinstance(self._noteable, ProjectMergeRequest)
        for note in notes:
            if note.open:
                self._noteable.discussions.update(note.discussion, {"resolved": True})


def diff_position(diff: str, path: str, line: int) -> dict[str, Any] | None:
    """Where `line` of the new file is in its unified diff. An unchanged line needs both of its numbers."""
    old = new = 0
    for row in diff.split("\n"):
        if hunk := re.match(r"@@ -(\d+)(?:,\d+)? \+(\d+)", row):
            old, new = int(hunk[1]), int(hunk[2])
        elif (old or new) and row[:1] in ("+", " "):
            if new == line:
                lines = {"new_line": new} | ({"old_line": old} if row[0] == " " else {})
                return {"position_type": "text", "old_path": path, "new_path": path, **lines}
            old, new = old + (row[0] == " "), new + 1
        elif (old or new) and row[:1] == "-":
            old += 1
    return None
