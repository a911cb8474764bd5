"""retrieve_context: whatever was left out of the model's copy."""

from collections.abc import Callable, Mapping
from typing import Annotated

from pydantic import NonNegativeInt, StringConstraints

from darkfactory.adapters.evidence import Evidence
from darkfactory.agents.tools import PAGE, Refused, Tool
from darkfactory.agents.transcript import text_of
from darkfactory.core.contract import Contract
from darkfactory.ledger.conversations import Conversation


class Recall(Contract):
    message: int | None = None
    """An earlier message's number."""
    find: str = ""
    """Lists the earlier messages that contain this text."""
    section: str = ""
    """A section of the spec."""
    output: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")] | None = None
    """The id of a long command output."""
    offset: NonNegativeInt = 0


def recall_tool(
    conversation: Conversation, evidence: Evidence, sections: Callable[[], Mapping[str, str]]
) -> Tool[Recall]:
    def recall(asked: Recall) -> str:
        if asked.output:
            return _output(evidence, asked.output, asked.offset)
        text = _text(asked, [text_of(entry) for entry in conversation.entries], sections())
        return text[asked.offset : asked.offset + PAGE] + _more(asked.offset, len(text))

    return Tool("retrieve_context", "Returns exactly what was left out of this conversation.", Recall, recall)


def _text(asked: Recall, messages: list[str], sections: Mapping[str, str]) -> str:
    if asked.section:
        if asked.section not in sections:
            raise Refused(f"No such section. There are: {', '.join(sections) or 'none'}.")
        return sections[asked.section]
    if asked.find:
        hits = ((number, text, text.find(asked.find)) for number, text in enumerate(messages[:-1], 1))
        lines = [f"{number}: {text[max(at - 60, 0) : at + 100]!r}" for number, text, at in hits if at >= 0]
        return "\n".join(lines) or "No earlier message contains that."
    if asked.message is None or not 1 <= asked.message <= len(messages):
        raise Refused(f"Give find, section, output, or a message from 1 to {len(messages)}.")
    return messages[asked.message - 1]


def _output(evidence: Evidence, name: str, offset: int) -> str:
    path = evidence.path(name)
    if not path.is_file():
        raise Refused("There is no output with that id.")
    size = path.stat().st_size
    with path.open("rb") as stored:
        stored.seek(min(offset, size))
        return stored.read(PAGE).decode(errors="backslashreplace") + _more(offset, size)


def _more(offset: int, size: int) -> str:
    return f"\n[continues at offset {offset + PAGE} of {size}]" if offset + PAGE < size else ""
