"""Issues, and what they share with merge requests: notes, threads, labels and quick actions."""

import hashlib
import shlex
from dataclasses import dataclass, field

from tests.support.gitlab import text
from tests.support.gitlab.clock import action
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.people import DEVELOPER, GUEST, MAINTAINER, REPORTER, User

TOUCH_INTERVAL = 60


@dataclass(frozen=True)
class Mention:
    user: User
    name: str
    on: object


@dataclass(frozen=True)
class QuickAction:
    user: User
    name: str
    argument: str
    on: object


@dataclass(frozen=True)
class LabelEvent:
    id: int
    user: User
    label: str
    action: str
    created_at: float


@dataclass(eq=False)
class Note:
    id: int
    author: User
    body: str
    created_at: float
    updated_at: float
    discussion: "Discussion" = field(repr=False)
    system: bool = False
    internal: bool = False
    resolved_by: User | None = None
    resolved_at: float | None = None


@dataclass(eq=False)
class Discussion:
    id: str
    individual: bool
    position: dict | None = None
    notes: list = field(default_factory=list)

    @property
    def resolved(self):
        return not self.individual and all(note.resolved_by for note in self.notes if not note.system)


class Issuable:
    editor_level = REPORTER

    def __init__(self, project, iid, author):
        self.project, self.gitlab, self.iid, self.author = project, project.gitlab, iid, author
        self.id = self.gitlab.next_id()
        self.title, self.description, self.state = "", None, "opened"
        self.created_at = self.updated_at = self.gitlab.clock.now()
        self.closed_at = self.closed_by = None
        self.labels, self.label_events, self.discussions = [], [], []
        self.assignees = []

    def __repr__(self):
        return f"<{self.project.path}{self.reference} {self.state} {self.title!r}>"

    @property
    def notes(self):
        """Oldest first, system notes included."""
        return sorted((note for thread in self.discussions for note in thread.notes), key=lambda it: it.id)

    @property
    def comments(self):
        return [note for note in self.notes if not note.system]

    @property
    def threads(self):
        return [thread for thread in self.discussions if not thread.individual]

    def may_edit(self, user):
        level = self.project.level(user)
        return level >= self.editor_level or (user is self.author and level >= GUEST)

    def _require_editor(self, user):
        self.project.require_writable(user, GUEST)
        if not self.may_edit(user):
            raise Refused(403)

    def touch(self):
        self.updated_at = self.gitlab.clock.now()

    @action
    def edit(self, user, *, title=None, description=None):
        self._require_editor(user)
        self.check_text(title, description)
        before, commands = self._names(), []
        if title is not None:
            if self.title and self.title != title.strip():
                self.system_note(user, f"changed title from **{self.title}** to **{title.strip()}**")
            self.title = title.strip()
        if description is not None:
            self.description, commands = text.extract_commands(description)
        self._mention(user, self._names(), before)
        self._run(user, commands)
        self.touch()

    @staticmethod
    def check_text(title, description):
        if title is not None and not title.strip():
            raise Refused(400, {"title": ["can't be blank"]})
        if len(title or "") > 255:
            raise Refused(400, {"title": ["is too long (maximum is 255 characters)"]})
        if len((description or "").encode()) > 2**20:
            raise Refused(400, {"description": ["is too long (maximum size is 1 MiB)"]})

    @action
    def close(self, user, note="closed"):
        self._require_editor(user)
        if self.state == "opened":
            self.state, self.closed_by, self.closed_at = "closed", user, self.gitlab.clock.now()
            self.system_note(user, note)
            self.touch()

    @action
    def reopen(self, user):
        self._require_editor(user)
        if self.state == "closed":
            self.state, self.closed_by, self.closed_at = "opened", None, None
            self.system_note(user, "reopened")
            self.touch()

    @action
    def add_label(self, user, name):
        self.set_labels(user, [*self.labels, name])

    @action
    def remove_label(self, user, name):
        self.set_labels(user, [label for label in self.labels if label != name])

    def set_labels(self, user, names):
        """GitLab ignores labels from those who may not set them."""
        if self.project.level(user) < self.editor_level:
            return
        for name in sorted(set(names) ^ set(self.labels)):
            self.touch()
            change = "add" if name in names else "remove"
            self.label_events.append(LabelEvent(self.gitlab.next_id(), user, name, change, self.updated_at))
        self.labels = sorted(set(names))

    @action
    def comment(self, user, body, *, internal=False, thread=False, reply_to=None, position=None, sha=None):
        """Returns the note, or None when it held only commands. `reply_to` is a note."""
        self.project.require_writable(user, REPORTER if internal else GUEST)
        body, commands = self._read_note(body)
        note = None
        if body:
            discussion = reply_to.discussion if reply_to else self._start(not (thread or position), position)
            was_resolved = reply_to and discussion.resolved
            note = self._add(discussion, user, body, internal=reply_to.internal if reply_to else internal)
            if reply_to:
                discussion.individual = False
            if was_resolved:
                note.resolved_by, note.resolved_at = user, note.created_at
            self._mention(user, text.mentioned(body))
        if not self._run(user, commands, sha) and not note:
            raise Refused(400, '400 Bad request - Note {:commands_only=>["Commands did not apply"]}')
        return note

    @action
    def edit_note(self, user, note, body):
        """A Maintainer may rewrite anyone's note, and its author stays the same."""
        self._require_note_editor(user, note)
        body, commands = self._read_note(body)
        self._mention(user, text.mentioned(body), text.mentioned(note.body))
        if body:
            note.body, note.updated_at = body, self.gitlab.clock.now()
        else:
            self.delete_note(user, note)
        self._run(user, commands)

    @action
    def delete_note(self, user, note):
        self._require_note_editor(user, note)
        note.discussion.notes.remove(note)
        if not note.discussion.notes:
            self.discussions.remove(note.discussion)

    @action
    def resolve(self, user, discussion, resolved=True):
        opened_it = user in (self.author, discussion.notes[0].author)
        self.project.require_writable(user, GUEST if opened_it else DEVELOPER)
        if discussion.individual:
            raise Refused(403)
        for note in discussion.notes:
            note.updated_at = self.gitlab.clock.now()
            note.resolved_by, note.resolved_at = (user, note.updated_at) if resolved else (None, None)

    def system_note(self, user, body):
        self._add(self._start(individual=True), user, body, system=True)

    def _require_note_editor(self, user, note):
        self.project.require_writable(user, GUEST if user is note.author else MAINTAINER)
        if note.system:
            raise Refused(403)

    def _read_note(self, body):
        body, commands = text.extract_commands(body)
        if not body.strip() and not commands:
            raise Refused(400, '400 Bad request - Note {:note=>["can\'t be blank"]}')
        if len(body) > 1_000_000:
            raise Refused(
                400, '400 Bad request - Note {:note=>["is too long (maximum is 1000000 characters)"]}'
            )
        return body, commands

    def _start(self, individual, position=None):
        name = hashlib.sha1(str(self.gitlab.next_id()).encode()).hexdigest()
        self.discussions.append(Discussion(name, individual, position))
        return self.discussions[-1]

    def _add(self, discussion, user, body, **kind):
        now = self.gitlab.clock.now()
        touched = now + 0.139  # as in recordings of notes that nobody edited
        discussion.notes.append(Note(self.gitlab.next_id(), user, body, now, touched, discussion, **kind))
        # GitLab throttles this, so `updated_after` can miss a note.
        if now - self.updated_at > TOUCH_INTERVAL:
            self.touch()
        return discussion.notes[-1]

    def _names(self):
        return text.mentioned(self.title, markdown=False) + text.mentioned(self.description or "")

    def _mention(self, user, names, already=()):
        known = {"all", *(name.lower() for name in (*self.gitlab.users, *self.gitlab.groups))}
        fresh = (name for name in dict.fromkeys(names) if name in known and name not in already)
        self.gitlab.mentions.extend(Mention(user, name, self) for name in fresh)

    def _run(self, user, commands, sha=None):
        """Commands whose subject is not modelled, such as /spend, are only recorded."""
        fired = 0
        for name, argument in commands:
            if not self.may_edit(user) or (name == "merge" and not sha):
                continue
            try:
                if effect := self._effects(user, argument, sha).get(name):
                    effect()
            except Refused:
                continue
            self.gitlab.quick_actions.append(QuickAction(user, name, argument, self))
            fired += 1
        return fired

    def _effects(self, user, argument, _sha):
        def labels():
            return [word.lstrip("~") for word in shlex.split(argument.replace("'", "\\'"))]

        def unlabel():
            self.set_labels(user, set(self.labels) - set(labels()) if argument else [])

        return {
            "close": lambda: self.close(user),
            "reopen": lambda: self.reopen(user),
            "title": lambda: self.edit(user, title=argument),
            "label": lambda: self.set_labels(user, [*self.labels, *labels()]),
            "relabel": lambda: self.set_labels(user, labels()),
            "unlabel": unlabel,
        }


class Issue(Issuable):
    kind = "Issue"
    confidential = False

    @property
    def reference(self):
        return f"#{self.iid}"

    @property
    def web_url(self):
        section = "work_items" if self.gitlab.faults.work_item_urls else "issues"
        return f"{self.project.web_url}/-/{section}/{self.iid}"

    def is_visible_to(self, user):
        return self.may_edit(user) if self.confidential else bool(self.project.level(user))
