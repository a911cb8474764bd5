"""Outages, empty quotas and bad keys are waited out or asked about, and cost no attempt."""

import pytest

from darkfactory.core.facts import Asked, Event, Failed, Started
from darkfactory.core.fold import fold
from darkfactory.core.reducer import MAX_RESTARTS, next_actions
from tests.support.cast import call, review
from tests.support.ledgers import REQUESTED, RUN, calls_in
from tests.support.model_server import NO_CREDIT, OVERLOADED, ApiError, Dropped, Stall

DOWN = Failed(cause="transient", message="Overloaded")
EMPTY = Failed(cause="quota", message="No credit")


def topics(world):
    return [asked.topic for asked in world.facts(Asked)]


class Timeline:
    """A run whose first action keeps going wrong, on a clock of the test's own."""

    def __init__(self):
        self.events, self.now = [Event(1, 0, "", REQUESTED)], 0

    @property
    def agenda(self):
        return next_actions(fold(RUN, self.events), self.now)

    @property
    def question(self):
        return next((step.action.fact for step in self.agenda.steps if hasattr(step.action, "fact")), None)

    def suffer(self, fact, after=0):
        """Returns how long the run then waits."""
        self.now = (self.agenda.wake_at or self.now) + after
        (step,) = self.agenda.steps
        self.events.append(Event(len(self.events) + 1, self.now, step.slot, fact))
        return (self.agenda.wake_at or self.now) - self.now


def test_backing_off_doubles_up_to_a_limit_and_asks_a_person_after_an_hour():
    timeline, waits = Timeline(), []
    while not timeline.question:
        waits.append(timeline.suffer(DOWN))
    assert waits[:11] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert 3600 <= timeline.now < 3900


@pytest.mark.parametrize(("asked", "waited"), [(45, 45), (10**9, 3600)])
def test_the_providers_own_wait_is_obeyed_within_reason(asked, waited):
    assert Timeline().suffer(DOWN.model_copy(update={"retry_after": asked})) == waited


def test_hiccups_hours_apart_with_work_between_them_are_not_one_outage():
    timeline = Timeline()
    assert [timeline.suffer(DOWN.model_copy(update={"progressed": True}), after=4000) for _ in "abc"] == [
        1
    ] * 3


def test_an_empty_quota_is_waited_out_for_days_and_is_no_part_of_an_outage():
    timeline = Timeline()
    timeline.suffer(DOWN)
    assert {timeline.suffer(EMPTY, after=3600) for _ in range(72)} == {300}
    assert timeline.suffer(DOWN) == 1


def test_a_step_that_kills_its_process_every_time_goes_to_a_person():
    timeline = Timeline()
    for _ in range(MAX_RESTARTS + 1):
        assert not timeline.question
        timeline.suffer(Started(key="key", doing="Working"))
    assert "The process died" in timeline.question.text


def test_passing_faults_are_retried_in_the_open_and_cost_no_attempt(world, cast):
    look = [call("list_files")]
    cast.will("coder", OVERLOADED, look, Stall(["Half a th"]))
    cast.will("security_reviewer", Dropped(review()))
    roles = {"coder": {"stall_seconds": 2}}
    world.start(policy={"attempts": 1, "outage_seconds": 0.5, "roles": roles}).until("merge")
    assert topics(world) == ["spec", "merge"]
    assert sum("It will be tried again" in line for line in world.shown) == 3
    assert world.status.tasks[0].attempts == 1
    assert [len(cast.requests[role]) for role in ("code_reviewer", "security_reviewer")] == [1, 2]


def test_a_lasting_outage_asks_a_person_and_a_reviewer_that_never_answered_passes_nothing(world, cast):
    cast.will("code_reviewer", OVERLOADED, Dropped(review()))
    asking = world.start(policy={"outage_seconds": 0.5}).until("failure")
    assert "no attempt is spent" in asking.text
    assert world.status.tasks[0].state == "active"
    assert list(world.run.active.last.reviews) == ["security_reviewer"]

    world.decide("retry")
    world.until("merge")
    assert len(cast.requests["coder"]) == 1


def test_an_empty_quota_frees_the_driver_and_says_what_the_run_waits_for(world, cast):
    cast.will("coder", NO_CREDIT)
    world.start().until("spec")
    world.decide("approve")
    for _ in range(2):
        assert world.settle().asking is None
    assert (world.status.state, world.status.waiting_for) == ("waiting", "quota")
    assert world.home.ledger.row(world.id).due_at == world.run.events[-1].at + 300
    assert len(cast.requests["coder"]) == 1

    world.direct("retry")
    world.until("merge")


def test_a_run_resumes_by_itself_when_credit_is_back_having_spent_nothing(world, cast):
    cast.will("coder", *[NO_CREDIT] * 5)
    policy = {"quota_seconds": 0.01, "outage_seconds": 0.01, "attempts": 1, "roles": {"coder": {"turns": 1}}}
    world.start(policy=policy).until("merge")
    assert topics(world) == ["spec", "merge"]
    assert [row.usd > 0 for row in calls_in(world.home.ledger, "coder")] == [False] * 5 + [True]


def test_a_bad_key_that_stops_both_reviewers_is_asked_about_once_with_its_fix(world, cast):
    for role in ("code_reviewer", "security_reviewer"):
        cast.will(role, ApiError(401, "authentication_error", "invalid x-api-key"))
    assert "Set ANTHROPIC_API_KEY" in world.start().until("failure").text
    world.decide("retry")
    world.until("merge")
    assert topics(world) == ["spec", "failure", "merge"]
