"""Every way in which a reply can end, or fail to."""

import pytest

from darkfactory.core.pricing import PRICES, Usage
from darkfactory.core.snapshot import Note
from tests.agents.conftest import BRIEF, DONE
from tests.support.cast import Held, call, last_heard
from tests.support.model_calls import MODEL
from tests.support.model_server import (
    NO_CREDIT,
    OVERLOADED,
    RATE_LIMITED,
    ApiError,
    Dropped,
    Ending,
    EndsEarly,
    Garbled,
    Html,
    MidStreamError,
    Stall,
)

ACT = call("act", text="paint")


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (Ending(["All done."], "end_turn"), "end by calling finish"),
        (Ending([], "end_turn"), "end by calling finish"),
        (Ending([" \n"], "end_turn"), "end by calling finish"),
        (Ending([ACT], "end_turn"), "Not run: the reply did not end properly"),
        (Ending(["No call follows."], "tool_use"), "end by calling finish"),
        (Ending(["Stop", ACT], "stop_sequence"), "Not run"),
        (Ending([ACT, {"name": "act", "input": '{"text": "pai'}], "max_tokens"), "Do less in each reply"),
        (Ending([], "max_tokens"), "Do less in each reply"),
        (Ending(["Thinking it over."], "pause_turn"), "Continue."),
        (Ending([ACT], "schema_enforcement_failed"), "nothing in it was run"),
        (Ending([ACT], "a_reason_from_the_future"), "nothing in it was run"),
        (Ending([ACT], "model_context_window_exceeded"), "the conversation was restarted"),
        ([{"name": "act", "input": '{"text": '}], "not valid JSON"),
        ([call("paint")], "No such tool. You have: look, act, finish, retrieve_context."),
        ([call("act", colour="green")], "colour: no such field"),
    ],
)
def test_a_reply_that_is_no_proper_call_runs_nothing_and_is_answered(rig, reply, told):
    assert rig.run(reply) == "Painted."
    assert rig.acted == []
    assert told in rig.heard
    assert [row.outcome for row in rig.calls] == ["completed", "completed"]


def test_a_result_ends_the_turn_after_the_calls_beside_it_with_no_further_model_call(rig):
    assert rig.run([*DONE, ACT]) == "Painted."
    assert rig.acted == ["paint"]
    assert len(rig.requests) == 1


def test_a_result_beside_a_failed_call_is_not_accepted(rig):
    assert rig.run([call("act"), call("finish", text="Too soon.")]) == "Painted."
    assert "Not accepted" in rig.heard


def test_of_two_results_in_one_reply_the_first_stands(rig):
    assert rig.run([call("finish", text="One."), call("finish", text="Two.")]) == "One."


def test_a_refusal_goes_to_a_person_and_their_guidance_continues_the_conversation(rig):
    failure = rig.fail([ACT], Ending([ACT], "refusal", {"category": "cyber"}))
    assert (failure.cause, str(failure)) == ("agent", "The model refused: cyber")

    assert rig.run(notes=[Note("retry", "It is our own fence.")]) == "Painted."
    assert rig.heard == "Acted.\nIt is our own fence."
    assert rig.acted == ["paint"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (OVERLOADED, "transient"),
        (RATE_LIMITED, "transient"),
        (Html(), "transient"),
        (NO_CREDIT, "quota"),
        (ApiError(402, "billing_error", "Pay up"), "quota"),
        (ApiError(429, "rate_limit_error", "Cap", error_code="enforced_spend_limit_reached"), "quota"),
        (ApiError(401, "authentication_error", "Bad key"), "configuration"),
        (ApiError(404, "not_found_error", "No such model"), "configuration"),
    ],
)
def test_a_refused_call_costs_nothing_and_is_sent_again_unchanged(rig, fault, cause):
    assert rig.fail([ACT], fault).cause == cause
    assert (rig.calls[-1].outcome, rig.calls[-1].usd) == ("failed", 0)

    assert rig.run() == "Painted."
    assert rig.requests[-1] == rig.requests[-2]
    assert rig.acted == ["paint"]


@pytest.mark.parametrize(
    "fault",
    [
        Dropped(DONE),
        Dropped(None),
        Stall(DONE),
        EndsEarly(DONE),
        MidStreamError(blocks=DONE),
        Garbled(blocks=DONE),
    ],
    ids=lambda fault: type(fault).__name__,
)
def test_a_broken_stream_is_never_a_result_and_is_charged_at_its_ceiling(rig, fault):
    failure = rig.fail(fault, stall_seconds=1 if isinstance(fault, Stall) else 60)
    assert failure.cause == "transient"
    assert [entry["kind"] for entry in rig.stored] == ["opening"]

    rig.run()
    lost, paid = rig.calls
    assert lost.outcome == "ambiguous"
    assert lost.usd >= PRICES[MODEL].of(Usage(cache_write=paid.input, output=32_000))
    assert rig.ledger.cost("run1") == pytest.approx(lost.usd + paid.usd)


def test_a_reply_that_only_pings_ends_with_the_invocations_time(rig):
    never = Held(DONE)
    failure = rig.fail(never, seconds=0.5)
    never.released.set()
    assert (failure.cause, str(failure)) == ("budget", "The agent used its budget of 0.5 seconds.")
    assert rig.server.hung_up.wait(10)
    assert [row.outcome for row in rig.calls] == ["ambiguous"]


def test_cost_follows_the_providers_own_usage(rig):
    usage = {"input_tokens": 1000, "cache_creation_input_tokens": 2000, "cache_read_input_tokens": 10_000}
    rig.run(Ending(DONE, usage=usage | {"output_tokens": 300}))
    assert rig.calls[0].usd == pytest.approx((1000 * 2 + 2000 * 2.5 + 10_000 * 0.2 + 300 * 10) / 1e6)


def test_a_gateway_that_reports_no_usage_is_not_free(rig):
    rig.run(Ending(DONE, usage={"input_tokens": 0, "output_tokens": 0}))
    assert rig.calls[0].input > 500
    assert rig.calls[0].usd > 0.001


def test_a_first_request_that_is_rejected_goes_to_a_person(rig):
    failure = rig.fail(ApiError(400, "invalid_request_error", "effort: not supported"))
    assert failure.cause == "configuration"
    assert "effort: not supported" in str(failure)
    assert [last_heard(request) for request in rig.requests] == [BRIEF]
