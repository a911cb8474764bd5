"""Lifetime budgets: restarts and retries reset nothing, and only a person grants more."""

import pytest

from darkfactory.core.facts import Asked
from darkfactory.core.policy import Policy
from tests.support.cast import call, plan, review, submit, task
from tests.support.ledgers import calls_in
from tests.support.model_server import ApiError, Ending


def costing(dollars, blocks):
    return Ending(blocks, usage={"output_tokens": int(dollars * 100_000)})


def writing(name):
    return costing(1, [call("write_file", path=name, content="A = 1\n")])


@pytest.mark.parametrize("whose", ["run", "task"])
def test_a_spent_budget_holds_until_a_person_grants_it_again_and_no_work_is_lost(world, cast, whose):
    cast.will("coder", *(writing(f"part_{n}.py") for n in range(5)))
    asking = world.start(policy={f"{whose}_usd": 2.2}).until("failure")
    assert f"This {whose} has spent $2.0" in asking.text
    assert "limit of $2.20" in asking.text

    world.policy = Policy(run_usd=1000, task_usd=1000)
    world.settle()
    world.direct("retry")
    assert "limit of $2.20" in world.until("failure").text
    assert len(cast.requests["coder"]) == 2

    world.decide("retry")
    assert "limit of $4.40" in world.until("failure").text
    world.decide("retry")
    world.finish()
    assert len(list(world.repo.glob("part_*.py"))) == 5
    assert world.status.tasks[0].attempts == 1


def test_rework_and_reviews_draw_on_their_tasks_budget_and_the_next_task_has_its_own(world, cast):
    cast.will("planner", plan(task("first"), task("second")))
    cast.will("coder", *(costing(1, submit({f"{name}.py": "A = 1\n"})) for name in "abc"))
    cast.will("code_reviewer", review(), costing(1, review(("major", "Rename it."))))
    asking = world.start(policy={"task_usd": 2.9}).until("failure")
    assert "This task has spent $3.0" in asking.text
    assert [(each.key, each.state) for each in world.status.tasks] == [
        ("first", "merged"),
        ("second", "active"),
    ]


@pytest.mark.parametrize("whose", ["run", "task"])
def test_a_budget_that_stops_both_reviewers_is_asked_for_and_granted_once(world, cast, whose):
    cast.will("coder", costing(2, submit({"a.py": "A = 1\n"})))
    world.start(policy={f"{whose}_usd": 2.2}).until("failure")
    world.decide("retry")
    world.until("merge")
    assert [asked.topic for asked in world.facts(Asked)] == ["spec", "failure", "merge"]
    assert world.run.budget_extensions + world.run.tasks[0].budget_extensions == 1


def test_granting_more_turns_grants_no_more_money(world, cast):
    cast.will("coder", writing("a.py"), writing("b.py"))
    policy = {"task_usd": 2.2, "roles": {"coder": {"turns": 1}}}
    assert "budget of 1 turns" in world.start(policy=policy).until("failure").text
    for _ in range(2):
        world.decide("retry")
        asking = world.until("failure")
    assert "limit of $2.20" in asking.text


def test_a_model_without_a_price_is_never_called_until_it_has_one(world, cast):
    roles = {"documenter": {"model": "claude-fable-5-2"}}
    asking = world.start(policy={"roles": roles}).until("failure")
    assert "no price for claude-fable-5-2" in asking.text
    assert world.server.requests == []

    world.policy = Policy(
        roles=roles, prices={"claude-fable-5-2": {"input": 7, "output": 70, "cache_read": 1}}
    )
    world.decide("retry")
    world.until("merge")
    (row,) = calls_in(world.home.ledger, "documenter")
    assert row.usd == pytest.approx((row.input * 7 + row.output * 70) / 1e6)


def test_models_and_prices_are_pinned_with_the_run_until_a_person_mends_its_configuration(world, cast):
    cast.will("coder", ApiError(404, "not_found_error", "The model was retired."))
    world.start().until("spec")
    free = {"input": 0, "output": 0, "cache_read": 0}
    world.policy = Policy(model="claude-opus-5-6", prices={"claude-sonnet-5-6": free})
    assert "Choose one that the account can use" in world.until("failure").text
    (planning,) = calls_in(world.home.ledger, "planner")
    assert planning.model == "claude-sonnet-5-6"
    assert planning.usd > 0

    world.decide("retry")
    world.until("merge")
    assert cast.requests["coder"][-1]["model"] == "claude-opus-5-6"
