"""retrieve_context: whatever was left out of the model's copy."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import IO

from pydantic import NonNegativeInt

from darkfactory.adapters.evidence import Evidence
from darkfactory.agents.pictures import stored_picture
from darkfactory.agents.tools import PAGE, Picture, Refused, Tool
from darkfactory.agents.transcript import text_of
from darkfactory.core.contract import Contract
from darkfactory.ledger.conversations import Conversation, Entry

MOST_HITS = 50
_BEFORE, _AFTER = 60, 140
_CHUNK = 2**20


class Recall(Contract):
    # Each message that leaves something out names the field, and the value, that return it.
    message: int | None = None
    output: str = ""
    find: str = ""
    """Exact text to locate in that output, or else in earlier messages."""
    offset: NonNegativeInt = 0


class RecallOfSpec(Recall):
    section: str = ""
    """A section of the spec."""


def recall_tool(
    conversation: Conversation, evidence: Evidence, sections: Callable[[], Mapping[str, str]] | None
) -> Tool[Recall]:
    def recall(asked: Recall) -> str | Picture:
        if asked.output:
            return _output(evidence, asked.output, asked.find, asked.offset)
        if sections and isinstance(asked, RecallOfSpec) and asked.section:
            return _page(_section(asked.section, sections()), asked.offset)
        page = _page(_said(asked, conversation.entries), asked.offset)
        if asked.message and not asked.find:
            name = conversation.entries[asked.message - 1].get("picture")
            if name and (png := stored_picture(evidence, name)):
                return Picture(png, page)
        return page

    description = "Returns what a message says was left out."
    return Tool("retrieve_context", description, RecallOfSpec if sections else Recall, recall)


def _page(text: str, offset: int) -> str:
    return text[offset : offset + PAGE] + _more(offset, len(text))


def _section(wanted: str, sections: Mapping[str, str]) -> str:
    for name, body in sections.items():
        if name.casefold() == wanted.casefold():
            return body
    raise Refused(f"No such section. There are: {', '.join(sections) or 'none'}.")


def _said(asked: Recall, entries: Sequence[Entry]) -> str:
    if asked.find:
        asking = max(index for index, entry in enumerate(entries) if entry["kind"] == "reply")
        texts = enumerate(map(text_of, entries[:asking]), 1)
        hits = [(number, text, at) for number, text in texts if (at := text.find(asked.find)) >= 0]
        lines = [f"{number}: {text[max(at - _BEFORE, 0) : at + _AFTER]!r}" for number, text, at in hits]
        return "\n".join(lines) or "No earlier message contains that."
    if asked.message is None or not 1 <= asked.message <= len(entries):
        raise Refused(f"Give find, output, or a message from 1 to {len(entries)}.")
    return text_of(entries[asked.message - 1])


def _output(evidence: Evidence, name: str, find: str, offset: int) -> str:
    if not (re.fullmatch("[0-9a-f]{64}", name) and (path := evidence.path(name)).is_file()):
        raise Refused("There is no output with that id.")
    if offset > (size := path.stat().st_size):
        raise Refused(f"That output has only {size} bytes.")
    with path.open("rb") as stored:
        if not find:
            return _read(stored, offset, PAGE) + _more(offset, size)
        hits = list(islice(_occurrences(stored, find.encode(), offset), MOST_HITS + 1))
        lines = [f"offset {at}: {_read(stored, max(at - _BEFORE, 0), _BEFORE + _AFTER)!r}" for at in hits]
    if len(hits) > MOST_HITS:
        lines[-1] = f"[more from offset {hits[-1]}]"
    return "\n".join(lines) or "That output does not contain it."


def _occurrences(stored: IO[bytes], wanted: bytes, offset: int) -> Iterator[int]:
    """In flat memory: each chunk is read with enough of the next to hold a match that spans both."""
    stored.seek(offset)
    while chunk := stored.read(_CHUNK + len(wanted) - 1):
        at = -1
        while (at := chunk.find(wanted, at + 1)) >= 0:
            yield offset + at
        offset = stored.seek(offset + _CHUNK)


def _read(stored: IO[bytes], offset: int, size: int) -> str:
    stored.seek(offset)
    return stored.read(size).decode(errors="backslashreplace")


def _more(offset: int, size: int) -> str:
    return f"\n[continues at offset {offset + PAGE} of {size}]" if offset + PAGE < size else ""
