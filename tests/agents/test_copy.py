"""The model's copy of a conversation: resumed, superseded and started afresh, with nothing lost."""

import json

import pytest

from darkfactory.agents.loop import OUTCOME_UNKNOWN
from darkfactory.core.errors import Interrupted
from darkfactory.core.snapshot import Note
from tests.agents.conftest import BRIEF, DONE
from tests.support.cast import call, last_heard, text_in
from tests.support.model_server import OVERLOADED, PROMPT_TOO_LONG, ApiError

CUT_OFF = [call("act", text="first"), call("act", text="be cut off"), call("act", text="third")]


def rejecting(word):
    rejection = ApiError(400, "invalid_request_error", "messages.2.content.0: cannot be processed")
    return lambda request: word in json.dumps(request["messages"]) and rejection


def test_a_resumed_turn_runs_only_what_had_not_begun(rig):
    with pytest.raises(Interrupted):
        rig.run(CUT_OFF)
    rig.run()
    assert rig.acted == ["first", "be cut off", "third"]
    assert rig.heard == f"Acted.\n{OUTCOME_UNKNOWN}\nActed."


def test_a_new_instruction_supersedes_the_rest_of_a_turn_and_is_told_once(rig):
    with pytest.raises(Interrupted):
        rig.run([*CUT_OFF, call("finish", text="Green.")])
    notes = [Note("steer", "Make it blue.")]
    rig.fail(OVERLOADED, notes=notes)
    assert rig.run([call("finish", text="Blue.")], notes=notes) == "Blue."
    assert rig.acted == ["first", "be cut off"]
    not_run = "Not run: a new message came first."
    assert rig.heard.splitlines() == ["Acted.", OUTCOME_UNKNOWN, not_run, not_run, "Make it blue."]


def test_a_stored_result_is_not_paid_for_again_and_does_not_answer_a_later_note(rig):
    assert rig.run() == rig.run() == "Painted."
    assert len(rig.requests) == 1
    assert rig.run([call("finish", text="Twice.")], notes=[Note("rework", "Again.")]) == "Twice."


def test_a_block_that_the_api_rejects_is_left_out_of_the_copy_and_stays_stored(rig):
    rig.pages["log"], rig.screen = "POISON", rejecting("POISON")
    assert rig.run([call("act", text="sand")], [call("look", text="log")]) == "Painted."
    assert rig.heard.startswith(BRIEF)
    assert 'act {"text": "sand"}' in rig.heard
    assert "The API rejected something" in rig.heard
    assert "POISON" in [entry.get("text") for entry in rig.stored]


def test_a_recap_that_the_api_rejects_does_not_wedge_the_conversation_either(rig):
    rig.screen = rejecting("POISON")
    assert rig.run([call("act", text="POISON")]) == "Painted."
    assert len(rig.requests) == 4


@pytest.mark.parametrize("fault", [PROMPT_TOO_LONG, ApiError(413, "request_too_large", "Too large")])
def test_a_prompt_that_is_too_long_starts_afresh_with_the_last_results(rig, fault):
    rig.pages["plan"] = "Start at the gate. " * 20
    rig.run([call("look", text="plan")], fault)
    assert len(rig.requests[-1]["messages"]) == 1
    assert rig.pages["plan"] in rig.heard


def test_restarting_again_and_again_without_progress_goes_to_a_person(rig):
    rig.pages["huge"] = "word " * 10_000
    failure = rig.fail(*[[call("look", text="huge")]] * 50, context_tokens=8000)
    assert failure.cause == "configuration"
    assert "Raise its context_tokens" in str(failure)
    assert len(rig.requests) == 5


def test_reading_again_what_a_fresh_copy_lacks_is_not_repeating(rig):
    reads = [[call("look", text=f"page {n}")] for n in range(8)]
    assert rig.run(*reads, PROMPT_TOO_LONG, *reads) == "Painted."


def test_a_brief_that_cannot_fit_names_the_setting_and_spends_nothing(rig):
    rig.brief = "word " * 10_000
    failure = rig.fail(context_tokens=8000)
    assert failure.cause == "configuration"
    assert "context_tokens, which is 8,000" in str(failure)
    assert rig.calls == []
    assert rig.run() == "Painted."


def test_a_fresh_copy_pins_the_task_and_the_open_instruction_but_not_a_finished_one(rig):
    finished, standing = Note("a", "Oil the hinges. " * 20), Note("b", "Spare the roses. " * 20)
    rig.run(notes=[finished])
    rig.run([call("look", text="roses")], PROMPT_TOO_LONG, notes=[finished, standing])
    assert rig.heard.startswith(BRIEF)
    assert rig.heard.endswith(f"Still to be dealt with:\n\n{standing.text}")
    assert finished.text not in rig.heard


def test_another_model_gets_a_fresh_copy_in_place_of_thinking_that_is_not_its_own(rig):
    rig.fail([call("act", text="sand")], OVERLOADED)
    rig.run(model="claude-opus-5-6")
    assert len(rig.requests[-1]["messages"]) == 1
    assert "Acted." in rig.heard
    assert rig.acted == ["sand"]


def test_a_long_result_is_shortened_for_the_model_and_comes_back_exactly_in_pages(rig):
    rig.pages["book"] = book = "".join(f"línea {n}\r\n" for n in range(9000))
    pages = [call("retrieve_context", message=3, offset=offset) for offset in range(0, len(book), 40_000)]
    rig.run([call("look", text="book")], pages, DONE)
    assert "retrieve_context has all of it, as message 3" in last_heard(rig.requests[1])
    assert len(last_heard(rig.requests[1])) < 41_000
    returned = map(text_in, rig.requests[2]["messages"][-1]["content"])
    assert "".join(page.partition("\n[continues at")[0] for page in returned) == book


def test_an_output_is_searched_across_the_chunks_in_which_it_is_read(rig):
    name = rig.evidence.put(b"." * (2**20 - 3) + b"needle" + b"\xff" * 2**20 + b"needle")
    rig.run([call("retrieve_context", output=name, find="needle")])
    assert [line.split(":")[0] for line in rig.heard.splitlines()] == ["offset 1048573", "offset 2097155"]

    rig.run([call("retrieve_context", output=name, find=".")], notes=[Note("again", "Again.")])
    assert rig.heard.endswith("[more from offset 50]")


@pytest.mark.parametrize(
    ("asked", "told"),
    [
        ({}, "Give find, output, or a message from 1 to 2."),
        ({"message": 0}, "a message from 1 to 2"),
        ({"section": "Goal"}, "section: no such field"),
        ({"find": "purple"}, "No earlier message contains that."),
        ({"output": "0" * 64}, "no output with that id"),
        ({"output": "../ledger.db"}, "no output with that id"),
    ],
)
def test_asking_for_what_is_not_there_is_explained(rig, asked, told):
    rig.run([call("retrieve_context", **asked)])
    assert told in rig.heard
