"""Checks with a folder and trigger paths: a task runs those that it touched, and handoff waits for all."""

from darkfactory.core.audit import audit
from darkfactory.core.facts import CheckedAll, Gated
from tests.support.cast import plan, submit, task
from tests.support.meddling import begin, faults, told

API, WEB = "cd api && sh check.sh", "cd web && sh check.sh"
MONOREPO = {
    "darkfactory.toml": """checks = [
        { run = "sh check.sh", folder = "api", paths = ["/api/"] },
        { run = "sh check.sh", folder = "web", paths = ["/web/"] },
    ]""",
    "api/check.sh": "test -s contract\n",
    "api/contract": "1\n",
    "web/check.sh": "cmp client ../api/contract\n",
    "web/client": "1\n",
}


def ran(world, kind):
    return [[check.command for check in fact.checks] for fact in world.facts(kind)]


def test_what_a_task_broke_elsewhere_is_reworked_before_handoff_and_costs_no_other_task(world, cast):
    cast.will("planner", plan(task("t1"), task("t2")))
    cast.will(
        "coder", submit({"api/contract": "2\n"}), submit({"web/page": ""}), submit({"web/client": "2\n"})
    )
    begin(world, MONOREPO).until("merge")

    assert ran(world, Gated) == [[API], [], [WEB]]
    assert faults(world) == [[], [], []]
    assert [(fact.head == world.run.head, bool(fact.faults)) for fact in world.facts(CheckedAll)] == [
        (False, True),
        (True, False),
    ]
    assert ran(world, CheckedAll) == [[API, WEB], [API]]
    assert "client ../api/contract differ" in told(cast, "coder", 2)
    assert audit(world.run.events) == []


def test_a_person_can_waive_a_remaining_check(world, cast):
    cast.will(
        "coder", submit({"api/contract": "2\n"}), submit({}, blocked_reason="The client is another team's.")
    )
    asking = begin(world, MONOREPO).until("task")
    assert WEB in asking.text

    world.decide("waive", "They follow tomorrow.", waived=asking.waivable)
    assert "They follow tomorrow." in world.until("merge").text
    assert audit(world.run.events) == []


def test_tests_that_a_skipped_check_has_lost_are_missed_before_handoff(world, cast):
    counting = {"web/check.sh": 'echo "Ran $(cat ../api/contract) tests in 0.1s OK"\n', "api/contract": "3\n"}
    cast.will("coder", *(submit({"api/contract": f"{count}\n"}) for count in (1, 2, 4)))
    begin(world, MONOREPO | counting).until("merge")

    assert f"{WEB}: runs 1 tests, where it ran 3" in told(cast, "coder", 1)
    assert f"{WEB}: runs 2 tests, where it ran 3" in told(cast, "coder", 2)
    assert audit(world.run.events) == []
