from darkfactory.core.facts import Planned
from tests.support.cast import call, last_heard, plan, ready, task, text_in
from tests.support.world import SERVED

TWO = {"Acceptance Criteria": "- AC-1 (FR-1): Given a name, it shows.\n- AC-2 (FR-1): Given none, it asks."}
BOTH = ["AC-1", "AC-2"]
BLOCKED = [call("submit_plan", tasks=[], blocked_reason="There is no place to enter a name.")]


def test_each_bad_plan_is_sent_back_and_the_good_one_keeps_its_order(world, cast):
    replies = {
        "tasks: Field required": [call("submit_plan", blocked_reason="Stuck.")],
        "No tasks": plan(),
        "Duplicate task keys: a": plan(task("a"), task("a", criteria=BOTH)),
        "Unknown criteria: AC-3": plan(task("a", criteria=[*BOTH, "AC-3"])),
        "no task covers: AC-2": plan(task("a")),
        "Too many tasks: 3, and the limit is 2": plan(*(task(key, criteria=BOTH) for key in "abc")),
    }
    details = {
        "non_goals": "Styling",
        "files": ["greeting.py"],
        "tests": ["A long name"],
        "guardrails": "No JS",
    }
    cast.will("requirements", ready(TWO))
    cast.will("planner", *replies.values(), plan(task("z", **details), task("a", criteria=["AC-2"])))
    cast.will("coder", [call("submit_work", summary="No.", blocked_reason="Stopping here.")])

    world.start(policy={"tasks": 2, "roles": {"planner": {"repairs": 6}}}).until("task")

    for complaint, request in zip(replies, cast.requests["planner"][1:], strict=True):
        assert complaint in last_heard(request)
    assert len(world.facts(Planned)) == 1
    assert [(each.key, each.state) for each in world.run.tasks] == [("z", "active"), ("a", "pending")]
    assert all(word in text_in(cast.requests["coder"][0]) for word in ("Styling", "A long name", "No JS"))


def test_a_blocked_plan_goes_to_a_person_whose_guidance_continues_the_conversation(world, cast):
    cast.will("planner", BLOCKED)

    asking = world.start().until("plan")
    assert "There is no place to enter a name." in asking.text
    assert (world.status.waiting_for, cast.requests["coder"]) == ("escalation", [])

    world.decide("retry", "Take it from the address")
    world.until("merge")
    assert "Take it from the address" in last_heard(cast.requests["planner"][1])
    assert len(cast.requests["planner"][1]["messages"]) > 1


def test_the_planner_sees_the_cited_code_and_the_scenario_writer_only_the_spec(world, cast):
    cast.will("planner", BLOCKED)

    world.start({"darkfactory.toml": SERVED, "AGENTS.md": "Use tabs."}).until("plan")

    [planner], [writer] = cast.requests["planner"], cast.requests["scenario_writer"]
    assert "def greet():" in text_in(planner)
    assert "Use tabs." in text_in(planner)
    assert "The greeting names the visitor." in text_in(writer)
    assert not any(seen in text_in(writer) for seen in ("def greet():", "Use tabs.", "index.html"))
    assert {tool["name"] for tool in writer["tools"]} == {"submit_scenarios", "retrieve_context"}
