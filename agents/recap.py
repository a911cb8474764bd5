"""What follows the brief when the model's copy of a conversation starts afresh."""

from typing import Literal

from darkfactory.agents.tools import PAGE
from darkfactory.agents.transcript import Transcript, text_of
from darkfactory.core.markup import clip, one_line, paragraphs
from darkfactory.ledger.conversations import Entry

Quoting = Literal["everything", "no results", "nothing"]

MOST_LINES = 80
GIST = 120

_RESTARTED = (
    "You are partway through this work, and the conversation was restarted. Nothing that you did is undone. "
    "retrieve_context returns any earlier message by number."
)
_REJECTED = (
    "The API rejected something in it, most likely in the results of your last calls. "
    "Do without them, or get what you need in another form."
)


def recap(transcript: Transcript, quoting: Quoting, room: int) -> str:
    """Takes about `room` characters, besides the notes that still stand, which are given whole."""
    told = [(n, entry) for n, entry in enumerate(transcript.entries, 1) if entry["kind"] != "opening"]
    told = [(n, entry) for n, entry in told if any(map(entry.get, ("text", "content", "picture")))]
    answered = max((n for n, entry in told if "accepted" in entry), default=0)
    standing = [entry["text"] for n, entry in told if entry["kind"] == "note" and n > answered]

    lines = min(max(room // (4 * GIST), 2), MOST_LINES)
    older_notes = [(n, entry) for n, entry in told[:-lines] if entry["kind"] == "note"]
    index = [f"{n} {e['kind']}: {_gist(e, quoting)}" for n, e in [*older_notes[-lines:], *told[-lines:]]]
    results = [entry["text"] for entry in transcript.turn_results()] if quoting == "everything" else []
    latest = clip(paragraphs(*results), min(max(room // 2, 2 * GIST), PAGE))
    return paragraphs(
        _RESTARTED if quoting == "everything" else f"{_RESTARTED} {_REJECTED}",
        "\n".join(index),
        f"The results of your last calls:\n{latest}" if latest else "",
        paragraphs("Still to be dealt with:", *standing) if standing else "",
    )


def _gist(entry: Entry, quoting: Quoting) -> str:
    if quoting == "nothing" or (quoting == "no results" and entry["kind"] == "result"):
        return "…"
    gist = one_line(text_of(entry)[: 4 * GIST])[:GIST]
    return f"(with a picture) {gist}" if "picture" in entry else gist
