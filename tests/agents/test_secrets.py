"""Secrets reach neither the live log, nor the ledger, nor the model."""

import json

import pytest

from darkfactory.agents.loop import OUTCOME_UNKNOWN
from darkfactory.core.errors import Interrupted
from darkfactory.core.snapshot import Note
from tests.agents.conftest import DONE
from tests.support.cast import call
from tests.support.model_rules import signatures
from tests.support.model_server import API_KEY, Dropped

TOKEN = "glpat-" + "dummy" * 5
each_secret = pytest.mark.parametrize("secret", [API_KEY, TOKEN], ids=["our own key", "a token's shape"])


def assert_nowhere(rig, secret):
    assert secret not in json.dumps([rig.shown, rig.stored, rig.requests])


@each_secret
def test_text_is_masked_although_the_stream_breaks_inside_the_secret(rig, secret):
    # The server sends each text in two halves.
    rig.run([f"It is {secret} here.", call("look", text="on")])
    assert rig.shown == ["It is [masked] here."]
    assert_nowhere(rig, secret)


@each_secret
def test_briefs_notes_and_tool_results_are_masked(rig, secret):
    rig.brief, rig.pages["env"] = f"Log in with {secret}", f"KEY={secret}"
    rig.run([call("look", text="env")], notes=[Note("steer", f"Try {secret}")])
    assert rig.heard == "KEY=[masked]"
    assert_nowhere(rig, secret)


def test_a_tool_gets_what_the_model_wrote_and_a_result_does_not(rig):
    result = rig.run([call("act", text=f"write {TOKEN}")], [call("finish", text=f"Found {TOKEN}")])
    assert rig.acted == [f"write {TOKEN}"]
    assert result == "Found [masked]"
    assert_nowhere(rig, TOKEN)


def test_a_masked_call_is_never_run_from_what_is_stored(rig):
    with pytest.raises(Interrupted):
        rig.run([call("act", text="be cut off"), call("act", text=f"write {TOKEN}")])
    rig.run()
    assert rig.acted == ["be cut off"]
    assert rig.heard == f"{OUTCOME_UNKNOWN}\n{OUTCOME_UNKNOWN}"


def test_masked_thinking_is_not_sent_back(rig):
    def think(request):
        thought = {"type": "thinking", "thinking": f"I saw {TOKEN}", "signature": signatures(request)[-1]}
        return [thought, call("act", text="paint")]

    rig.run(think)
    assert rig.acted == ["paint"]
    assert len(rig.requests[-1]["messages"]) == 1
    assert_nowhere(rig, TOKEN)


def test_streamed_text_is_shown_up_to_a_limit_and_stored_whole(rig):
    essay = "A line of thought.\n" * 5000
    rig.run([essay, *DONE])
    assert 3000 < len("\n".join(rig.shown)) <= 4000
    assert rig.stored[1]["content"][1]["text"] == essay


def test_streamed_text_is_shown_at_once_and_counts_for_nothing(rig):
    rig.fail(Dropped(["The fence is painted.\n", call("act", text="paint"), *DONE]))
    assert rig.shown == ["The fence is painted."]
    assert rig.acted == []
    assert len(rig.stored) == 1
