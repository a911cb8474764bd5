"""A person's word in the middle of the work: steer and cancel."""

import json
import uuid

import psutil
import pytest

from darkfactory.core.errors import InputError
from darkfactory.core.facts import Coded, Failed, Gated, Published
from tests.support.cast import Held, call, last_heard, plan, ready, review, script, submit, task
from tests.support.ledgers import calls_in
from tests.support.waiting import eventually
from tests.support.world import SERVED

INSTRUCTION = "Call it salute, please."
SECONDS = 10


def under_way(world, *files):
    world.start(*files).until("spec")
    world.decide("approve")
    return world.settle_in_background()


def held(cast, role, reply):
    cast.will(role, waiting := Held(reply))
    return waiting


def told(cast):
    return {role for role, requests in cast.requests.items() if INSTRUCTION in json.dumps(requests)}


def long_sleep():
    """A command, and a way to tell whether it is running."""
    seconds = f"600.{uuid.uuid4().int % 10**12}"
    return (
        f"sleep {seconds}",
        lambda: any(each.info["cmdline"] == ["sleep", seconds] for each in psutil.process_iter(["cmdline"])),
    )


def test_steering_the_coder_hangs_up_and_goes_on_in_the_same_conversation_and_workspace(world, cast):
    cast.will("coder", [call("write_file", path="early.py", content="A = 1\n")])
    waiting = held(cast, "coder", submit({"late.py": "A = 1\n"}))
    driver = under_way(world)
    assert waiting.asked.wait(120)
    approved = world.run.spec_draft.digest
    world.direct("steer", INSTRUCTION)
    assert world.server.hung_up.wait(SECONDS)
    waiting.released.set()
    driver.result(120)

    world.finish()
    assert last_heard(cast.requests["coder"][2]).startswith("Written.\nAn instruction from Pat.")
    assert told(cast) == {"coder"}
    assert [path.name for path in world.repo.glob("[el]a*.py")] == ["early.py"]
    first, superseded, steered = calls_in(world.home.ledger, "coder")
    assert first.invocation == superseded.invocation != steered.invocation
    assert superseded.outcome == "ambiguous"
    assert world.status.tasks[0].attempts == 1
    assert world.run.spec_draft.digest == approved


def test_a_reply_that_arrives_just_after_a_steer_is_not_acted_on(world, cast):
    def too_late(_):
        world.direct("steer", INSTRUCTION)
        return submit({"late.py": "A = 1\n"})

    cast.will("coder", too_late)
    world.start().finish()
    assert not (world.repo / "late.py").exists()
    assert len([coded for coded in world.facts(Coded) if coded.task == "t1"]) == 1
    assert world.facts(Failed) == []


def test_steering_ends_a_running_command(world, cast):
    sleep, sleeping = long_sleep()
    cast.will("coder", [call("run_command", command=sleep)])
    driver = under_way(world)
    eventually(sleeping)
    world.direct("steer", INSTRUCTION)
    eventually(lambda: not sleeping(), seconds=SECONDS)
    assert driver.result(120).asking.topic == "merge"
    assert last_heard(cast.requests["coder"][1]).startswith("Outcome unknown")


@pytest.mark.parametrize(
    ("role", "late"),
    [("requirements", ready({"Goal": "Superseded."})), ("planner", plan(task("superseded")))],
)
def test_steering_before_there_is_code_reaches_the_agent_at_work_and_no_other(world, cast, role, late):
    def too_late(_):
        world.direct("steer", INSTRUCTION)
        return late

    cast.will(role, too_late)
    world.start().until("merge")
    assert told(cast) == {role}
    assert "Superseded" not in world.run.spec.markdown
    assert [each.key for each in world.status.tasks] == ["t1"]


def test_steering_during_the_gate_lets_it_finish_and_becomes_rework(world, cast):
    sleep, sleeping = long_sleep()
    cast.will("coder", submit({"slow": ""}), [call("run_command", command="rm slow")])
    check = f"if [ -e slow ]; then {sleep} & until [ -e go ]; do sleep 0.05; done; rm go; fi\n"
    driver = under_way(world, {"check.sh": check})
    eventually(sleeping)
    world.direct("steer", INSTRUCTION)
    for tree in world.home.work(world.id).glob("*/tree"):
        if tree.parent.name != "coder":
            (tree / "go").touch()

    assert driver.result(120).asking.topic == "merge"
    before, after = world.facts(Gated)
    assert before.faults == ()
    assert [fact.head for fact in world.facts(Published) if fact.integrated] == [after.head]
    assert told(cast) == {"coder"}


def test_steering_during_a_review_holds_the_merge_until_the_rework_is_reviewed(world, cast):
    waiting = held(cast, "security_reviewer", review())
    driver = under_way(world)
    assert waiting.asked.wait(120)
    world.direct("steer", INSTRUCTION)
    waiting.released.set()

    assert driver.result(120).asking.topic == "merge"
    passed, reworked = world.run.task("t1").attempts
    assert len(passed.reviews) == len(reworked.reviews) == 2
    assert [fact.head for fact in world.facts(Published) if fact.integrated] == [reworked.head]
    assert told(cast) == {"coder"}
    assert not world.server.hung_up.is_set()


def test_steering_during_acceptance_becomes_a_task_that_is_reviewed_and_replayed(world, cast):
    waiting = held(cast, "tester", script("Hello"))
    driver = under_way(world, {"darkfactory.toml": SERVED})
    assert waiting.asked.wait(120)
    world.direct("steer", INSTRUCTION)
    waiting.released.set()

    assert driver.result(180).asking.topic == "merge"
    assert [(each.key, each.state) for each in world.status.tasks] == [
        ("t1", "merged"),
        ("follow-up", "merged"),
    ]
    assert len(cast.requests["code_reviewer"]) == 2
    assert "Replay passed: greeted" in world.shown
    assert told(cast) == {"coder"}


def test_steering_the_documenter_or_the_finished_change_goes_to_the_coder(world, cast):
    def too_late(_):
        world.direct("steer", INSTRUCTION)
        return [call("submit_docs", summary="Nothing to change.")]

    cast.will("documenter", too_late)
    first = world.start().until("merge")
    world.decide("approve")
    world.direct("steer", INSTRUCTION)

    assert world.until("merge").subject != first.subject
    assert [each.state for each in world.status.tasks] == ["merged"] * 3
    assert told(cast) == {"coder"}


def test_steering_is_no_way_round_a_question(world):
    world.start().until("spec")
    with pytest.raises(InputError, match="Decide that instead"):
        world.direct("steer", INSTRUCTION)


def test_cancelling_hangs_up_on_both_reviewers_within_seconds(world, cast):
    both = [held(cast, role, review()) for role in ("code_reviewer", "security_reviewer")]
    driver = under_way(world)
    assert all(waiting.asked.wait(120) for waiting in both)
    world.direct("cancel")

    assert driver.result(SECONDS).outcome == "cancelled"
    assert world.server.hung_up.wait(SECONDS)
    assert world.run.active.last.reviews == {}
    assert world.home.ledger.row(world.id).holder is None
    for waiting in both:
        waiting.released.set()


@pytest.mark.parametrize("running", ["the coder's command", "a check"])
def test_cancelling_ends_every_child_process_within_seconds(world, cast, running):
    sleep, sleeping = long_sleep()
    stubborn = f"trap '' TERM HUP; setsid {sleep} & {sleep}"
    cast.will(
        "coder", submit({"slow": ""}) if running == "a check" else [call("run_command", command=stubborn)]
    )
    driver = under_way(world, {"check.sh": f"if [ -e slow ]; then {stubborn}; fi\n"})
    eventually(sleeping)
    world.direct("cancel")

    assert driver.result(SECONDS).outcome == "cancelled"
    eventually(lambda: not sleeping(), seconds=SECONDS)
    assert len(cast.requests["coder"]) == 1
    assert world.facts(Failed) == world.facts(Gated) == []
