"""A refinement of 200 turns, across five rounds of questions and as many restarts, loses nothing."""

import json

from darkfactory.agents.transcript import text_of
from darkfactory.ledger.conversations import read_conversation
from tests.support.cast import QUESTION, SECTIONS, call, ready, text_in
from tests.support.ledgers import calls_in

TURNS, ROUND, BUDGET = 200, 40, 12_000
REQUEST = "Greet people by name, and keep the greeting short."
SCOPE = "The greeting — only that.\n\n  Indented, with\ta tab."


def thought(turn):
    return f"Thought {turn:03}: " + f"the greeting, línea {turn}. " * 25


def turn(number):
    if number % ROUND:
        return [thought(number), call("read_file", path="notes.txt", start=number, end=number + 9)]
    return [thought(number), call("emit_questions", questions=[QUESTION | {"text": f"Question {number}?"}])]


def test_a_long_refinement_loses_nothing(world, cast):
    def stored():
        return read_conversation(world.home.ledger.database, world.id, "requirements")

    def recall_everything(_):
        """In small batches, so that the results are never more than the copy can hold."""
        if not earlier:
            earlier.extend(stored())
            wanted.extend(n for n, entry in enumerate(earlier, 1) if entry["kind"] != "opening")
        batch, wanted[:] = wanted[:12], wanted[12:]
        cast.will("requirements", recall_everything if wanted else finish)
        return [call("retrieve_context", message=number) for number in batch]

    def finish(_):
        asked = [call("retrieve_context", section="scope"), call("retrieve_context", find="Thought 007")]
        cast.will("requirements", ready())
        return asked

    earlier, wanted = [], []
    cast.will("requirements", [call("emit_document_section", sections=SECTIONS | {"Scope": SCOPE})])
    cast.will("requirements", *map(turn, range(1, TURNS + 1)), recall_everything)
    notes = "".join(f"Note {n} about the greeting.\n" for n in range(300))
    policy = {"roles": {"requirements": {"context_tokens": BUDGET}}}
    world.start({"notes.txt": notes}, policy=policy, request=REQUEST)
    for number in range(TURNS // ROUND):
        world.until("questions")
        world.decide("answer", answers=(f"Answer {number}",))
    world.until("spec")

    requests, entries = cast.requests["requirements"], stored()
    said = [block["text"] for entry in entries for block in entry.get("content", ()) if "text" in block]
    assert said == [thought(number) for number in range(1, TURNS + 1)]
    assert max(row.input for row in calls_in(world.home.ledger)) <= BUDGET
    assert sum(row.output for row in calls_in(world.home.ledger)) > 4 * BUDGET
    assert all(REQUEST in text_in(request["messages"][0]) for request in requests)
    assert all(f"Answer {number}" in text_in(requests[-1]["messages"][0]) for number in range(5))
    assert "Thought 001" not in json.dumps(requests[TURNS])

    later = entries[len(earlier) :]
    *recalled, section, found, _, _ = [entry["text"] for entry in later if entry["kind"] == "result"]
    assert recalled == [text_of(entry) for entry in earlier if entry["kind"] != "opening"]
    assert all(any(text.startswith(thought(n)) for text in recalled) for n in range(1, TURNS + 1))
    assert section == SCOPE
    assert recalled[0].startswith("emit_document_section")
    assert text_of(entries[int(found.partition(":")[0]) - 1]).startswith(thought(7))
