"""The budgets of one invocation, and noticing that it gets nowhere."""

import pytest

from darkfactory.core.snapshot import Note
from tests.support.cast import call, last_heard
from tests.support.model_server import OVERLOADED, Ending


def looks(count, start=0):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 50}
    return [Ending([call("look", text=f"page {n}")], usage=usage) for n in range(start, start + count)]


@pytest.mark.parametrize(
    ("budget", "named"),
    [
        ({"turns": 3}, "3 turns"),
        ({"input_tokens": 3000}, "3,000 input tokens"),
        ({"output_tokens": 150}, "150 output tokens"),
        ({"total_tokens": 3150}, "3,150 total tokens"),
    ],
)
def test_a_budget_outlasts_restarts_and_only_a_new_invocation_has_its_own(rig, budget, named):
    assert rig.fail(*looks(2), OVERLOADED, **budget).cause == "transient"
    for replies in (looks(1, start=2), []):
        failure = rig.fail(*replies, **budget)
        assert (failure.cause, str(failure)) == ("budget", f"The agent used its budget of {named}.")
        assert len(rig.server.completed) == 3

    assert rig.run(*looks(2, start=3), notes=[Note("retry", "Go on.")], **budget) == "Painted."
    assert "page 2" in last_heard(rig.requests[-3])
    assert [row.invocation for row in rig.calls] == ["coder/first"] * 4 + ["coder/retry"] * 3


def test_a_result_in_the_last_turn_of_the_budget_counts(rig):
    assert rig.run(*looks(1), turns=2) == "Painted."


def test_unusable_results_are_sent_back_a_bounded_number_of_times(rig):
    failure = rig.fail(["Done!"], [call("finish")], [call("finish", text=" ")], repairs=2)
    assert failure.cause == "agent"
    assert "no usable result in 3 tries" in str(failure)
    assert "text: String should have at least 1 character" in str(failure)


def test_pauses_and_mistakes_with_other_tools_are_not_repairs(rig):
    pause = Ending(["Hm."], "pause_turn")
    assert rig.run(pause, pause, [call("look")], [call("paint")], repairs=1) == "Painted."


def test_repeating_is_warned_of_once_and_then_ends_even_across_a_restart(rig):
    same = [call("look", text="the fence")]
    rig.fail(*[same] * 4, OVERLOADED)
    failure = rig.fail(*[same] * 20)
    assert failure.cause == "agent"
    assert 'without progress. Its last calls:\nlook {"text": "the fence"}' in str(failure)
    assert len(rig.server.completed) == 7
    assert [entry["kind"] for entry in rig.stored].count("prod") == 1
    assert "Try another way" in last_heard(rig.requests[4])


def test_going_round_in_a_circle_is_repeating_too(rig):
    circle = [[call("act", text="paint")], [call("act", text="strip")], [call("look", text="the fence")]]
    assert "repeating itself" in str(rig.fail(*circle * 10))


@pytest.mark.parametrize(
    ("output", "stuck"), [("1 failed in 0.{n}1s at 10:00:0{n}", True), ("{n} of 9 tests pass", False)]
)
def test_a_result_that_changes_is_progress_unless_only_its_timings_do(rig, output, stuck):
    def run_tests(_):
        rig.pages["tests"] = output.format(n=len(rig.requests))
        return [call("look", text="tests")]

    if stuck:
        assert "repeating itself" in str(rig.fail(*[run_tests] * 9))
    else:
        assert rig.run(*[run_tests] * 9) == "Painted."
