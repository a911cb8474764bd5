import pytest

from darkfactory.actions.people import decide
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Decided, Reviewed
from darkfactory.core.policy import ROLES
from tests.support.cast import Held, call, last_heard, plan, ready, review, script, submit, task, text_in
from tests.support.repos import commit, git
from tests.support.world import SERVED

STUCK = [call("submit_work", summary="No.", blocked_reason="Stopping here.")]


def version(farewell):
    """Two criteria, of which only the second differs between versions."""
    return ready(
        {
            "Functional Requirements": f'- FR-1: It greets.\n- FR-2: It says "{farewell}".',
            "Acceptance Criteria": "- AC-1 (FR-1): Given I come, hi.\n- AC-2 (FR-2): Given I go, bye.",
        }
    )


def scenarios(**criteria):
    story = {"kind": "regression", "given": "the page", "when": "I visit", "then": "it speaks"}
    return [
        call("submit_scenarios", scenarios=[story | {"key": k, "criteria": c} for k, c in criteria.items()])
    ]


def amend(world, cast, farewell):
    cast.will("requirements", version(farewell))
    world.direct("amend", f"Say {farewell}")
    return world.until("spec")


def states(world):
    return {each.key: each.state for each in world.run.tasks if each.kind == "planned"}


@pytest.fixture
def two_tasks(cast):
    cast.will("requirements", version("Bye"))
    cast.will("planner", plan(task("hello"), task("bye", criteria=["AC-2"])))


def test_amending_during_a_review_keeps_what_is_merged_and_voids_the_rest(world, cast, two_tasks):
    held = Held(review())
    cast.will("coder", submit({"hello.py": "A = 1\n"}), submit({"bye.py": "B = 1\n"}))
    cast.will("security_reviewer", review(), held)
    world.start().until("spec")
    world.decide("approve")
    driver = world.settle_in_background()
    assert held.asked.wait(60)
    assert f"{world.id}/task-bye" in git(world.repo, "for-each-ref")

    cast.will("requirements", version("Farewell"))
    world.direct("amend", "Say Farewell")
    asking = driver.result(60).asking
    held.released.set()

    assert (asking.topic, world.run.frozen) == ("spec", False)
    assert asking.text.startswith("Version 2")
    assert '-- FR-2: It says "Bye".\n+- FR-2: It says "Farewell".' in asking.text
    assert states(world) == {"hello": "merged", "bye": "superseded"}
    assert "task-bye" not in git(world.repo, "for-each-ref")
    assert len(cast.requests["planner"]) == 1

    cast.will("planner", plan(task("bye", criteria=["AC-2"])))
    cast.will("coder", submit({"bye.py": "B = 1\n"}))
    world.finish()

    brief = text_in(cast.requests["planner"][1])
    assert all(
        part in brief for part in ("Do hello", "hello.py", "need no task: AC-1.", '+- FR-2: It says "Far')
    )
    assert "bye.py" not in brief
    assert len(cast.requests["coder"][-1]["messages"]) == 1
    assert len([each for each in world.facts(Reviewed) if each.task == "bye-2"]) == 2
    assert git(world.repo, "log", "--format=%s").splitlines() == ["Do bye", "Do hello", "first"]


def test_amending_during_coding_saves_the_unfinished_work(world, cast, two_tasks):
    held = Held(submit({"late.py": ""}))
    cast.will("coder", [call("write_file", path="half.py", content="HALF = 1\n")], held)
    world.start().until("spec")
    world.decide("approve")
    driver = world.settle_in_background()
    assert held.asked.wait(60)

    cast.will("requirements", version("Farewell"))
    world.direct("amend", "Say Farewell")
    assert driver.result(60).asking.topic == "spec"
    held.released.set()
    assert states(world) == {"hello": "superseded", "bye": "superseded"}
    world.finish()

    clone = world.home.forge(str(world.repo)).clone
    assert clone.read(clone.find(f"refs/kept/{world.id}-hello"), "half.py") == b"HALF = 1\n"
    assert not (world.repo / "half.py").exists()
    assert not (world.repo / "late.py").exists()


def test_amending_during_planning_drops_the_plan_for_the_old_spec(world, cast):
    held = Held(plan(task("old")))
    cast.will("planner", held)
    world.start().until("spec")
    world.decide("approve")
    driver = world.settle_in_background()
    assert held.asked.wait(60)

    world.direct("amend", "Think again")
    assert driver.result(60).asking.topic == "spec"
    held.released.set()

    world.until("merge")
    assert states(world) == {"t1": "merged"}


def test_amending_at_the_merge_voids_it_and_only_changed_criteria_get_new_scenarios(world, cast, two_tasks):
    cast.will("scenario_writer", scenarios(comes="AC-1", goes="AC-2"))
    cast.will("tester", script("Hello"), script("Hello"))
    old = world.start({"darkfactory.toml": SERVED}).until("merge")
    kept = world.run.scripts["comes"]

    amend(world, cast, "Farewell")
    with pytest.raises(InputError, match="no longer asking"):
        decide(world.home, world.id, Decided(asking=old.id, choice="approve", by="Sam", via="form"))
    cast.will("scenario_writer", scenarios(comes="AC-1", leaves="AC-2"), scenarios(leaves="AC-2"))
    cast.will("planner", plan(), plan(task("farewell", criteria=["AC-2"])))
    text = world.until("merge").text

    blind = text_in(cast.requests["scenario_writer"][1]["messages"])
    assert "<criteria_to_cover>\nAC-2\n" in blind
    assert blind.partition("<scenarios_that_stand>")[2].count("Given ") == 1
    assert "feature_1.py" not in blind
    assert (list(world.run.scenarios), world.run.scripts["comes"]) == (["comes", "leaves"], kept)
    assert len(cast.requests["tester"]) == 3
    assert "- AC-1: comes passed" in text and "- AC-2: leaves passed" in text
    assert git(world.repo, "log", "--format=%s") == "first"


def test_a_criterion_that_is_changed_and_changed_back_must_be_planned_again(world, cast, two_tasks):
    world.start().until("merge")
    cast.will("planner", plan(task("farewell", criteria=["AC-2"])))
    amend(world, cast, "Farewell")
    world.until("merge")

    assert amend(world, cast, "Bye").text.startswith("Version 3")
    cast.will("planner", plan(), plan(task("back", criteria=["AC-2"])))
    world.finish()

    assert "No tasks" in last_heard(cast.requests["planner"][-1])
    assert states(world) == dict.fromkeys(["hello", "bye", "farewell", "back"], "merged")


def test_an_amendment_that_needs_no_code_still_needs_both_approvals(world, cast):
    head = world.start().until("merge").subject
    world.decide("approve")
    cast.will("requirements", ready({"Non-Goals": "Other languages, and titles."}))
    cast.will("planner", plan())

    world.direct("amend", "Rule out titles")
    world.until("spec")

    assert world.until("merge").subject == head
    assert (len(cast.requests["coder"]), git(world.repo, "log", "--format=%s")) == (1, "first")


def test_an_amendment_can_be_sent_back_and_rejecting_it_ends_the_run(world, cast, two_tasks):
    cast.will("coder", STUCK)
    world.start().until("spec")
    with pytest.raises(InputError, match="no approved spec to amend"):
        world.direct("amend", "Too early")
    world.until("task")
    amend(world, cast, "Farewell")
    with pytest.raises(InputError, match="Use revise"):
        world.direct("amend", "And again")

    cast.will("requirements", version("Ciao"))
    world.decide("revise", "Say Ciao")
    text = world.until("spec").text
    assert text.startswith("Version 2")
    assert '-- FR-2: It says "Farewell".\n+- FR-2: It says "Ciao".' in text

    world.decide("reject")
    assert (world.settle().outcome, len(world.run.approved)) == ("rejected", 1)


def test_amending_does_not_refill_the_runs_budget(world, cast):
    cast.will("coder", STUCK)
    price = {"input": 0, "cache_read": 0, "output": 1000}
    roles = {role: {"reply_tokens": 1000} for role in ROLES} | {"requirements": {"reply_tokens": 30_000}}
    # The first requirements call just fits at its ceiling of $30, and nothing is left for a second.
    world.start(policy={"model": "dear", "prices": {"dear": price}, "run_usd": 30.001, "roles": roles})
    world.until("task")

    world.decide("amend", "Simpler")

    assert "limit of $30.00" in world.until("failure").text
    assert len(cast.requests["requirements"]) == 1


def test_amending_while_the_base_is_being_merged_in_loses_neither(world, cast):
    cast.will("coder", submit({"greeting.py": "OURS = 1\nA = 1\n"}), STUCK)
    world.start().until("merge")
    commit(world.repo, {"greeting.py": "THEIRS = 1\nA = 1\n"})
    world.decide("approve")
    world.until("task")

    world.decide("amend", "Keep both")
    cast.will("planner", plan())
    cast.will("coder", submit({"greeting.py": "OURS = THEIRS = 1\n"}))
    world.until("task")
    world.decide("retry")
    world.finish()

    assert (world.repo / "greeting.py").read_text() == "OURS = THEIRS = 1\n"
