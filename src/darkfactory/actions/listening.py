"""What happens to a run in GitLab while nobody drives it: comments, a merge, a close, a push."""

from contextlib import suppress
from typing import cast

from darkfactory.actions.people import decide, direct
from darkfactory.actions.posting import threads_of
from darkfactory.actions.settings import Home
from darkfactory.adapters.gitlab.forge import GitLabForge
from darkfactory.adapters.gitlab.threads import Note, Thread
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Choice, Decided, Directed, Fact, Landing, Shifted
from darkfactory.core.postings import is_ready
from darkfactory.core.reducer import is_landing
from darkfactory.core.replies import Reply, read_answers, read_reply
from darkfactory.core.snapshot import Snapshot


def listen(home: Home, run: Snapshot) -> None:
    if run.final_request and not is_landing(run):
        _observe_final_request(home, run)
    for forge, thread in [] if home.ledger.snapshot(run.id).outcome else threads_of(home, run):
        _read_comments(home, run.id, forge, thread)


def _observe_final_request(home: Home, run: Snapshot) -> None:
    assert run.final_request
    forge = home.gitlab_forge(run.source.repo)
    request = forge.merge_requests.get(run.final_request.iid)
    if request.state == "merged":
        commit = forge.landing_of(request.iid, run.source.branch, run.source.commit).commit
        verified = is_ready(run) and forge.clone.tree_id(commit) == forge.clone.tree_id(run.head)
        merger = (request.attributes.get("merge_user") or request.attributes.get("merged_by") or {}).get(
            "username", ""
        )
        _record(home, run, Landing(outcome="landed", detail=commit, verified=verified, by=merger))
    elif request.state == "closed":
        closer = (request.attributes.get("closed_by") or {}).get("username", "Someone in GitLab")
        with suppress(InputError):
            direct(home, run.id, Directed(verb="close", by=closer, text=f"{request.web_url} was closed."))
    elif run.asking and is_ready(run) and _has_shifted(forge, run):
        _record(home, run, Shifted())


def _has_shifted(forge: GitLabForge, run: Snapshot) -> bool:
    return (forge.head(run.ref()), forge.head(run.source.branch)) != (run.head, run.source.commit)


def _record(home: Home, seen: Snapshot, fact: Fact) -> None:
    """Only if the run still stands as it was seen. Otherwise the next look decides."""

    def unchanged(run: Snapshot) -> None:
        if run.outcome or (run.head, run.asking) != (seen.head, seen.asking) or is_landing(run):
            raise InputError

    with suppress(InputError):
        home.ledger.append(seen.id, fact, check=unchanged)


def _read_comments(home: Home, run_id: str, forge: GitLabForge, thread: Thread) -> None:
    asking, begun = "", thread.on_request
    for note in thread.notes:
        if note.key and "/answer/" in note.key:
            continue
        if note.key:
            # Other runs may have used this issue. A reply belongs to the question that it follows.
            owner, _, rest = note.key.partition("/")
            begun = owner == run_id or thread.on_request
            asking = rest.removeprefix("asking/") if rest.startswith("asking/") else asking
            continue
        reply = read_reply(note.body, forge.bot["username"])
        if begun and reply and not thread.has_answered(note) and forge.may_direct(note.author_id):
            try:
                outcome = _act(home, run_id, asking, note, reply, thread)
            except InputError as error:
                outcome = f"Nothing was recorded. {error}"
            thread.answer(note, run_id, outcome)


def _act(home: Home, run_id: str, asking: str, note: Note, reply: Reply, thread: Thread) -> str:
    run, origin = home.ledger.snapshot(run_id), f"note {note.id}"
    recorded = f"Recorded, from {note.author}."
    if any(getattr(event.fact, "origin", "") == origin for event in run.events):
        return recorded
    verb, text = reply.verb, reply.text
    if note.edited and verb in ("answer", "approve", "waive"):
        # A Maintainer can edit anyone's comment, and GitLab keeps the author's name on it.
        raise InputError("That comment has been edited. Write a new one.")
    if not verb and not thread.on_request:
        raise InputError("That is not a command. The latest question here shows how to reply to it.")
    if not verb or (verb == "revise" and thread.on_request and not run.asking):
        # A review comment. Several may come at once: the first opens the rework, and the others join it.
        text = thread.in_context(note, text)
        verb, asking = (
            ("revise", run.asking.id) if run.asking and run.asking.topic == "merge" else ("steer", "")
        )
    if verb in ("steer", "cancel") or (verb == "amend" and run.frozen):
        direct(
            home,
            run_id,
            Directed.model_validate({"verb": verb, "by": note.author, "text": text, "origin": origin}),
        )
        return recorded
    details: dict[str, object] = {"text": text}
    if verb == "answer" and run.asking and run.asking.id == asking:
        details = {"answers": read_answers(run.asking.questions, text)}
    elif verb == "waive":
        names, _, reason = text.partition(":")
        details = {"waived": tuple(names.replace(",", " ").split()), "text": reason.strip()}
    decision = Decided(asking=asking, choice=cast(Choice, verb), by=note.author, via="gitlab", origin=origin)
    decide(home, run_id, decision.model_copy(update=details))
    return recorded
