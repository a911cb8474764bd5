"""Turning members' comments into decisions and rework. Each is answered once."""

from collections.abc import Iterator
from typing import cast

from darkfactory.actions.home import Home
from darkfactory.actions.people import decide, direct
from darkfactory.adapters.gitlab.forge import GitLabForge
from darkfactory.adapters.gitlab.members import MAINTAINER
from darkfactory.adapters.gitlab.threads import Note, Thread
from darkfactory.core.errors import InputError
from darkfactory.core.facts import NAMING, Choice, Decided, Directed
from darkfactory.core.replies import Reply, read_answers, read_reply
from darkfactory.core.snapshot import Snapshot


def read_comments(home: Home, run_id: str, forge: GitLabForge, thread: Thread) -> None:
    for note, asking in _addressed_to(home, run_id, thread):
        reply = read_reply(note.body, forge.bot["username"])
        if reply and not thread.has_answered(note) and forge.members.may_direct(note.author_id, note.author):
            try:
                _act(home, home.ledger.snapshot(run_id), asking, note, reply, thread)
                outcome = f"Recorded, from {note.author}."
            except InputError as error:
                outcome = f"Nothing was recorded. {error}"
            thread.answer(note, run_id, outcome)


def _addressed_to(home: Home, run_id: str, thread: Thread) -> Iterator[tuple[Note, str | None]]:
    """People's comments, each with the asking that it follows, or None if another run could be meant."""
    asking, begun, shared = "", thread.on_request, False
    openers: dict[str, Note] = {}
    for note in thread.notes:
        opener = openers.setdefault(note.discussion, note)
        if note.key is None:
            if opener.owner == run_id and not opener.is_answer:
                yield note, opener.asking or asking
            elif begun and (opener.key is None or opener.is_answer):
                yield note, None if shared else asking
        elif note.owner == run_id:
            begun, asking = True, note.asking or asking
        elif not note.is_answer:
            shared = shared or begun or _is_open(home, note.owner)


def _is_open(home: Home, run_id: str) -> bool:
    return home.ledger.exists(run_id) and not home.ledger.row(run_id).ended


def _act(home: Home, run: Snapshot, asking: str | None, note: Note, reply: Reply, thread: Thread) -> None:
    origin, verb, text = f"note {note.id}", reply.verb, reply.text
    if any(getattr(event.fact, "origin", "") == origin for event in run.events):
        return
    if asking is None:
        raise InputError("Several runs use this issue. Reply in the thread of the question that you mean.")
    _check(home, run, note, verb, thread)
    if not verb or (verb == "revise" and thread.on_request and not run.asking):
        # A review comment. Several may come at once: the first opens the rework, and the others join it.
        text, verb = thread.in_context(note, text), "steer"
        if run.asking and run.asking.topic == "merge":
            verb, asking = "revise", run.asking.id
    if verb in ("steer", "cancel") or (verb == "amend" and run.frozen):
        direction = {"verb": verb, "by": note.author, "text": text, "origin": origin}
        direct(home, run.id, Directed.model_validate(direction))
        return
    details: dict[str, object] = {"text": text}
    if verb == "answer" and run.asking and run.asking.id == asking:
        details = {"answers": read_answers(run.asking.questions, text)}
    elif verb in NAMING:
        names, _, reason = text.partition(":")
        details = {"waived": tuple(names.replace(",", " ").split()), "text": reason.strip()}
    decision = Decided(asking=asking, choice=cast(Choice, verb), by=note.author, via="gitlab", origin=origin)
    decide(home, run.id, decision.model_copy(update=details))


def _check(home: Home, run: Snapshot, note: Note, verb: str, thread: Thread) -> None:
    if note.internal:
        raise InputError("That note is internal, and its words would appear where others can read them.")
    if note.edited and verb in ("answer", "approve", *NAMING):
        # A Maintainer can edit anyone's comment, and GitLab keeps the author's name on it.
        raise InputError("That comment has been edited. Write a new one.")
    if not verb and not thread.on_request:
        raise InputError("That is not a command. The latest question here shows how to reply to it.")
    merges = verb == "approve" and run.asking and run.asking.topic == "merge" and run.final_request
    # The merge token must not lend a Developer a right that GitLab withholds.
    if merges and not run.approvers:
        members = home.gitlab_forge(run.source.repo).members
        if members.level(note.author_id) < MAINTAINER:
            raise InputError("Only a Maintainer, or a named approver, may approve the merge by a comment.")
