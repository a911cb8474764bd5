"""Notes and discussions, on issues and merge requests alike."""

from tests.support.gitlab.api import shapes
from tests.support.gitlab.api.parameters import Parameters
from tests.support.gitlab.api.routing import route
from tests.support.gitlab.clock import stamp
from tests.support.gitlab.errors import Refused, bad_parameter, found
from tests.support.gitlab.exchange import Reply, as_json
from tests.support.gitlab.people import REPORTER

_AT = "/projects/:project/(?P<section>issues|merge_requests)/:iid"
_POSITION = ("base_sha", "start_sha", "head_sha", "position_type")


def _subject(call):
    return call.issue if call.segments["section"] == "issues" else call.merge_request


def _is_readable(call, note):
    return not note.internal or call.project.level(call.user) >= REPORTER


def _note(call, note):
    subject, thread = _subject(call), note.discussion
    shown = shapes.attributes(note, "id", "body", "system", "internal", "created_at", "updated_at") | {
        "type": None if thread.individual else "DiffNote" if thread.position else "DiscussionNote",
        "author": shapes.user(note.author),
        "project_id": subject.project.id,
        "noteable_id": subject.id,
        "noteable_iid": subject.iid,
        "noteable_type": subject.kind,
        "resolvable": not thread.individual,
        "confidential": note.internal,
        "imported": False,
        "imported_from": "none",
        "commands_changes": {},
    }
    if not thread.individual:
        shown |= {"resolved": bool(note.resolved_by), "resolved_by": shapes.user(note.resolved_by)}
        shown |= {"resolved_at": stamp(note.resolved_at)}
    if thread.position:
        shown |= {"position": thread.position, "commit_id": None, "suggestions": []}
    return shown


def _discussion(call, thread):
    notes = [_note(call, note) for note in thread.notes]
    return {"id": thread.id, "individual_note": thread.individual, "notes": notes}


def _named_note(call):
    return call.pick((it for it in _subject(call).notes if _is_readable(call, it)), "note_id", "Note")


def _named_discussion(call):
    readable = {it.id: it for it in _subject(call).discussions if _is_readable(call, it.notes[0])}
    return found(readable.get(call.segments["discussion"]), "Discussion")


def _limit_rate(call):
    posts = (it for it in call.gitlab.requests if it.method == "POST" and it.user == call.record.user)
    recent = [
        it for it in posts if it.path.endswith(("/notes", "/discussions")) and it.time > call.record.time - 60
    ]
    if (limit := call.gitlab.faults.notes_per_minute) is not None and len(recent) > limit:
        raise Refused(429, {"error": "This endpoint has been requested too many times. Try again later."})


def _post(call, show, **options):
    _limit_rate(call)
    (body,), fired = call.params.need("body"), len(call.gitlab.quick_actions)
    note = _subject(call).comment(
        call.user, body, sha=call.params.get("merge_request_diff_head_sha"), **options
    )
    if note:
        return show(note)
    commands = call.gitlab.quick_actions[fired:]
    changes = {it.name: it.argument for it in commands}
    return as_json(202, {"commands_changes": changes, "summary": [f"Applied /{it.name}." for it in commands]})


@route("GET", f"{_AT}/notes")
def notes(call):
    subject = _subject(call)
    kinds = {"all_notes": (True, False), "only_comments": (False,), "only_activity": (True,)}
    wanted = (it for it in subject.notes if it.system in kinds[call.params.choice("activity_filter", *kinds)])
    ordered = call.ordered(wanted, "created_at", "updated_at")
    return call.page(ordered, lambda it: _note(call, it), keep=lambda it: _is_readable(call, it))


@route("POST", f"{_AT}/notes")
def create_note(call):
    internal = bool(call.params.flag("internal") or call.params.flag("confidential"))
    return _post(call, lambda it: _note(call, it), internal=internal)


@route("GET", f"{_AT}/notes/:note_id")
def one_note(call):
    return _note(call, _named_note(call))


@route("PUT", f"{_AT}/notes/:note_id")
@route("PUT", f"{_AT}/discussions/:discussion/notes/:note_id")
def edit_note(call):
    note = _named_note(call)
    if "discussion" in call.segments and "resolved" in call.params:
        _subject(call).resolve(call.user, note.discussion, call.params.flag("resolved"))
    else:
        _subject(call).edit_note(call.user, note, *call.params.need("body"))
    return _note(call, note)


@route("DELETE", f"{_AT}/notes/:note_id")
@route("DELETE", f"{_AT}/discussions/:discussion/notes/:note_id")
def delete_note(call):
    _subject(call).delete_note(call.user, _named_note(call))
    return Reply(204)


@route("GET", f"{_AT}/discussions")
def discussions(call):
    everything = _subject(call).discussions
    return call.page(
        everything, lambda it: _discussion(call, it), keep=lambda it: _is_readable(call, it.notes[0])
    )


def _position(call):
    if call.segments["section"] == "issues" or not call.params.get("position"):
        return None
    given = Parameters(call.params["position"])
    if missing := [name for name in _POSITION if not given.get(name)]:
        raise bad_parameter(", ".join(f"position[{name}] is missing" for name in missing))
    given.choice("position_type", "text", "image", "file")
    position = {name: given.get(name) for name in (*_POSITION, "old_path", "new_path", "line_range")}
    position |= {name: given.number(name) for name in ("old_line", "new_line")}
    call.merge_request.check_position(position)
    return position


@route("POST", f"{_AT}/discussions")
def start_discussion(call):
    return _post(call, lambda it: _discussion(call, it.discussion), thread=True, position=_position(call))


@route("GET", f"{_AT}/discussions/:discussion")
def one_discussion(call):
    return _discussion(call, _named_discussion(call))


@route("PUT", f"{_AT}/discussions/:discussion")
def resolve(call):
    call.params.need("resolved")
    _subject(call).resolve(call.user, _named_discussion(call), call.params.flag("resolved"))
    return one_discussion(call)


@route("POST", f"{_AT}/discussions/:discussion/notes")
def reply(call):
    first = _named_discussion(call).notes[0]
    if first.system:
        raise Refused(400, "400 Bad request - Replies to system notes are not allowed.")
    return _post(call, lambda it: _note(call, it), reply_to=first)
