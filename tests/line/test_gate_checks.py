"""What the gate runs, and whom it blames."""

from darkfactory.adapters.sandbox import SandboxSettings
from darkfactory.core.facts import Failed, Gated
from tests.support.cast import call, plan, submit, task
from tests.support.meddling import begin, faults, files_in, published, shell, told, when


def attempts(world):
    return [each.attempts for each in world.status.tasks]


def test_a_claim_of_work_with_no_change_behind_it_fails(world, cast):
    cast.will("coder", submit({}, summary="All done, and the tests pass."))
    asking = begin(world, policy={"attempts": 1}).until("task")

    assert "The change is empty" in asking.text
    assert not cast.requests["code_reviewer"] and not published(world.repo)


def test_checks_verify_commands_and_artifacts_all_report_back_to_the_same_conversation(world, cast):
    wanted = task("t1", verify=["grep -q Hi greeting.py"], artifacts=["src/**/made.py", "pages/[id].js"])
    cast.will("planner", plan(wanted))
    mended = {"greeting.py": "Hi\n", "src/made.py": "", "pages/[id].js": ""}
    cast.will("coder", submit({"broken": "x"}), [shell("rm broken"), *submit(mended)])
    begin(world).until("merge")

    assert faults(world) == [
        [
            "This command failed: sh check.sh",
            "This command failed: grep -q Hi greeting.py",
            "src/**/made.py must exist after this task, and does not.",
            "pages/[id].js must exist after this task, and does not.",
        ],
        [],
    ]
    first, second = cast.requests["coder"]
    assert len(second["messages"]) > len(first["messages"]) and "it is broken" in told(cast, "coder")
    assert attempts(world) == [2]


def test_a_service_starts_afresh_for_the_checks_and_for_the_coder(world, cast):
    service = '[services.db]\nstart = "echo empty > /tmp/db; sleep 600"\nready = "test -s /tmp/db"'
    cast.will("coder", [shell("cat /tmp/db; echo filled > /tmp/db")])
    begin(world, {"darkfactory.toml": f'checks = ["grep -q empty /tmp/db"]\n{service}'}).until("merge")

    assert told(cast, "coder").startswith("empty") and faults(world) == [[]]


def test_the_checks_see_only_what_was_committed(world, cast):
    cast.will(
        "planner", plan(task("t1", verify=["test -e local.cfg || test -e ~/note || test -e /tmp/note"]))
    )
    cast.will("coder", [shell("touch local.cfg ~/note /tmp/note"), *submit({"a.py": ""})])
    begin(world, {".gitignore": "*.cfg\n"}, policy={"attempts": 1}).until("task")

    assert faults(world)[0][0].startswith("This command failed: test -e local.cfg")


def test_a_check_that_hangs_fails_even_if_it_would_then_exit_cleanly(world, cast):
    cast.will("coder", submit({"slow": ""}))
    check = "trap 'exit 0' TERM; if [ -e slow ]; then sleep 60; fi\n"
    asking = begin(world, {"check.sh": check}, policy={"attempts": 1, "command_seconds": 1}).until("task")

    assert "timeout limit" in asking.text
    assert not cast.requests["code_reviewer"]


def test_a_check_that_passes_only_on_what_it_wrote_itself_is_not_taken_for_flaky(world, cast):
    cast.will("coder", submit({"untidy": ""}))
    formatter = "if [ -e untidy ]; then rm untidy; exit 1; fi\n"
    begin(world, {"check.sh": formatter}, policy={"attempts": 1}).until("task")

    assert [check.verdict for check in world.facts(Gated)[0].checks] == ["failed"]


def test_a_flaky_check_is_retried_reported_and_not_charged(world, tmp_path):
    world.sandbox, hiccup = SandboxSettings(kind="none"), tmp_path / "hiccup"
    begin(world, {"check.sh": f"! rm '{hiccup}'\n"})
    when(world, "Running the checks on t1", hiccup.touch)

    assert "sh check.sh failed, then passed, on t1" in world.until("merge").text
    assert attempts(world) == [1]


def test_a_check_that_turns_red_by_itself_goes_to_a_person_and_costs_nothing(world, cast, tmp_path):
    world.sandbox, expired = SandboxSettings(kind="none"), tmp_path / "expired"
    begin(world, {"check.sh": f"test ! -e '{expired}'\n"}, policy={"attempts": 1})
    when(world, "Running the checks on t1", expired.touch)

    assert "now fails without the change too" in world.until("task").text
    assert attempts(world) == [0]

    expired.unlink()
    world.decide("retry")
    world.until("merge")
    assert len(cast.requests["coder"]) == 1


def test_a_build_that_fails_on_the_base_too_is_waited_out(world, cast, tmp_path):
    world.sandbox, outage = SandboxSettings(kind="none"), tmp_path / "outage"
    begin(world, {"darkfactory.toml": f"build = [\"test ! -e '{outage}'\"]"})
    when(world, "Running the checks on t1", outage.touch)
    when(world, "Stopped (transient)", outage.unlink)
    world.until("merge")

    assert "fails on the base commit too" in world.facts(Failed)[0].message
    assert faults(world) == [[]] and len(cast.requests["coder"]) == 1


def test_a_build_that_the_change_breaks_cannot_be_waived(world, cast):
    cast.will("coder", submit({"broken": ""}))
    asking = begin(world, {"darkfactory.toml": 'build = ["sh check.sh"]'}, policy={"attempts": 1}).until(
        "task"
    )

    assert "it is broken" in asking.text and "waive" not in asking.choices


def test_verify_commands_that_cannot_run_spend_no_attempt_and_can_be_waived(world, cast):
    cast.will("planner", plan(task("t1", verify=["no-such-runner tests", "echo 'unclosed"])))
    asking = begin(world).until("task")

    assert [fault.partition(":")[0] for fault in faults(world)[0]] == [
        "The plan's verify command cannot run"
    ] * 2
    assert attempts(world) == [0] and len(cast.requests["coder"]) == 1

    world.decide("waive", "We have no such runner.", waived=asking.waivable)
    assert "We have no such runner." in world.until("merge").text
    assert len(cast.requests["code_reviewer"]) == 1


def test_a_missing_script_that_the_task_was_to_write_is_the_coders_fault(world, cast):
    cast.will("planner", plan(task("t1", files=["bin/smoke"], verify=["./bin/smoke"])))
    script = [call("write_file", path="bin/smoke", content="#!/bin/sh\n"), shell("chmod +x bin/smoke")]
    cast.will("coder", submit({"a.py": ""}), [*script, *submit({})])
    begin(world).until("merge")

    assert attempts(world) == [2] and "bin/smoke" in files_in(world)


def test_an_artifact_is_never_looked_for_through_a_link_out_of_the_checkout(world, cast, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/report.txt").touch()
    cast.will("planner", plan(task("t1", artifacts=["out/*.txt"])))
    cast.will("coder", [shell(f"ln -s '{tmp_path}/outside' out"), *submit({})])
    begin(world, policy={"attempts": 1}).until("task")

    assert faults(world) == [["out/*.txt must exist after this task, and does not."]]
