"""What a script must show to count, and what happens when it wavers, loses its way or is disputed."""

import json
import re

import pytest

from darkfactory.core.errors import InputError
from darkfactory.core.facts import AppDown, Replayed
from darkfactory.ledger.leases import LeaseLost
from tests.support.cast import call, submit, text_in
from tests.support.machines import lapse
from tests.support.meddling import begin, told, when
from tests.support.repos import commit
from tests.support.world import SERVED

# Commands need no browser, which keeps these quick.
PROGRAM = {"darkfactory.toml": "[uat]\n", "greet": "echo Hello\n"}
BY_NAME = {"greet": "echo Hello, Pat\n"}


def scenarios(kind, *keys):
    story = {"criteria": ["AC-1"], "kind": kind, "given": "a name", "when": "I ask", "then": "I am greeted"}
    return [call("submit_scenarios", scenarios=[story | {"key": key} for key in keys or ["greeted"]])]


def expects(text, *more, command="sh greet", **fields):
    steps = [{"do": "run", "command": command}, {"do": "expect_text", "text": text}, *more]
    return [call("submit_script", steps=steps, **fields)]


def dispute(*keys):
    return [call("submit_work", summary="None.", blocked_reason="The spec says English.", disputes=keys)]


def test_a_script_for_new_behaviour_must_fail_on_the_base(world, cast):
    cast.will("scenario_writer", scenarios("new"))
    cast.will("coder", submit(BY_NAME))
    cast.will("tester", expects("Hello"), expects("Hello, Pat"))

    assert "greeted passed (fails without the change)" in begin(world, PROGRAM).until("merge").text
    assert "also passes on the application as it was" in told(cast, "tester")


def test_a_script_that_asserts_an_absence_counts_as_a_regression(world, cast):
    cast.will("scenario_writer", scenarios("new"))
    cast.will("tester", expects("Hello", {"do": "expect_no_text", "text": "Admin"}))

    assert "greeted passed (as a regression test)" in begin(world, PROGRAM).until("merge").text


def test_only_a_person_reclassifies_a_scenario_that_held_before(world, cast):
    cast.will("scenario_writer", scenarios("new"))
    cast.will("tester", expects("Hello", held_before="It always said that."))
    asking = begin(world, PROGRAM).until("uat")
    assert "It always said that." in asking.text and len(cast.requests["coder"]) == 1

    world.decide("reclassify", "It is old.", waived=("greeted",))
    assert "Pat reclassified greeted as a regression: It is old." in world.until("merge").text
    assert len(cast.requests["tester"]) == 1


def test_a_disputed_scenario_is_corrected_by_a_person_and_tested_anew(world, cast):
    cast.will("tester", expects("Bonjour", defect="It is in English."), expects("Hello"))
    cast.will("coder", submit({"a.py": ""}), dispute("invented"), dispute("greeted"))
    asking = begin(world, PROGRAM).until("dispute")
    assert "can name only" in told(cast, "coder")
    assert "The spec says English." in asking.text and "reclassify" not in asking.choices

    with pytest.raises(InputError, match="out of: greeted"):
        world.decide("correct", "English.", waived=("another",))
    world.decide("correct", "English is right.", waived=("greeted",))

    assert "Pat corrected greeted: English is right." in world.until("merge").text
    assert "English is right." in text_in(cast.requests["tester"][-1])
    assert [task.state for task in world.status.tasks] == ["merged", "superseded"]


def test_a_dispute_that_is_turned_down_goes_back_to_the_coder(world, cast):
    cast.will("tester", expects("Bonjour", defect="It is in English."))
    cast.will("coder", submit({"a.py": ""}), dispute("greeted"), submit({"greet": "echo Bonjour\n"}))
    begin(world, PROGRAM).until("dispute")
    world.decide("retry", "French it is.")

    assert "greeted passed" in world.until("merge").text
    assert "French it is." in told(cast, "coder") and len(cast.requests["tester"]) == 1


def test_no_coder_is_sent_to_undo_a_waiver_that_has_lapsed(world, cast):
    cast.will("scenario_writer", scenarios("regression", "french", "named"))
    cast.will("tester", expects("Bonjour", defect="English."), expects("Pat", defect="No name."))
    cast.will("coder", submit({"a.py": ""}), dispute("french"), submit(BY_NAME))
    begin(world, PROGRAM).until("dispute")
    world.decide("waive", "Later.", waived=("french",))

    assert world.until("uat").waivable == ("french",)
    assert "fix the other failures" in told(cast, "coder") and len(cast.requests["coder"]) == 3


def test_missing_test_data_goes_to_a_person_and_costs_no_fix(world, cast):
    signs_in = expects("Hello", command="sh greet {{password.admin}}")
    cast.will("tester", signs_in, [call("report_missing_data", what="An administrator.")], expects("Hello"))
    asking = begin(world, PROGRAM).until("uat")
    assert "There is no {{password.admin}}" in told(cast, "tester")
    assert "The test data is missing: An administrator." in asking.text

    world.decide("retry")
    world.until("merge")
    assert [task.key for task in world.status.tasks] == ["t1"]


def test_a_seeded_password_reaches_the_application_and_nothing_else(world, cast):
    config = '[uat]\nseed = "echo $UAT_PASSWORD_ADMIN > /tmp/word"\nactors = ["admin"]\n'
    login = 'test "$1" = "$(cat /tmp/word)" && echo "Welcome, $1"\n'
    command = "sh login {{password.admin}}"
    cast.will("tester", [call("browse", steps=[{"do": "run", "command": command}])])
    cast.will("tester", expects("Welcome", command=command))
    begin(world, {"darkfactory.toml": config, "login": login}).until("merge")

    assert "Welcome" in told(cast, "tester")
    assert "Uat7-" not in text_in(cast.requests["tester"]) + repr(world.run.events)


def test_the_tester_is_shown_what_a_program_prints_but_not_its_code(world, cast):
    program = 'cat <<END\nUsage: greet NAME (a first name)\nEND\necho "Hello${hidden_name}"\n'
    reads = [{"do": "run", "command": "sh greet; cat greet; grep -n echo greet"}]
    cast.will("tester", [call("browse", steps=reads)], expects("Bye", command="cat greet"), expects("Hello"))
    begin(world, PROGRAM | {"greet": program}).until("merge")

    assert "Usage: greet NAME" in told(cast, "tester") and "Step 2 failed." in told(cast, "tester")
    assert "hidden_name" not in told(cast, "tester")


def test_one_failure_to_start_is_not_blamed_on_the_coder(world, cast, tmp_path):
    world.sandbox = world.sandbox.model_copy(update={"kind": "none"})
    cast.will("coder", submit({"seed": f"test -e {tmp_path}/tried || ! touch {tmp_path}/tried\n"}))
    cast.will("tester", expects("Hello"))
    begin(world, PROGRAM | {"darkfactory.toml": '[uat]\nseed = "sh seed"\n', "seed": ""}).until("merge")

    assert (tmp_path / "tried").exists() and not world.facts(AppDown)


@pytest.mark.parametrize(("plays", "topic"), [("-++", "merge"), ("-+-", "uat"), ("--", "uat")])
def test_a_result_that_wavers_is_reported_as_flaky(world, cast, tmp_path, plays, topic):
    # Fresh state hides earlier plays from the program, so a stand-in for chance comes from outside.
    luck = tmp_path / "luck"
    luck.mkdir()
    world.sandbox = world.sandbox.model_copy(update={"kind": "none"})
    program = f'n=$(ls {luck} | wc -l); touch {luck}/$n; printf %s "+{plays}--" | cut -c$((n + 1))\n'
    cast.will("tester", expects("+"))
    cast.will("coder", submit({"a.py": ""}), submit({"README.md": "Tried."}))
    begin(world, PROGRAM | {"greet": program}, policy={"uat_fixes": 1}).until("merge")
    commit(world.repo, {"b.py": ""})
    world.decide("approve")

    asking = world.until(topic)
    [replayed] = world.facts(Replayed)
    assert bool(replayed.flaky) == ("+" in plays)
    assert ("FLAKY" in asking.text) == ("+" in plays)


@pytest.mark.parametrize("stage", ["writing", "replaying"])
def test_a_restart_does_not_forget_that_a_script_failed(world, cast, tmp_path, stage):
    world.sandbox = world.sandbox.model_copy(update={"kind": "none"})
    unlucky = tmp_path / "unlucky"
    cast.will("tester", expects("Hello"), expects("Hello"))
    begin(world, PROGRAM | {"greet": f"rm {unlucky} 2>/dev/null || echo Hello\n"})
    if stage == "replaying":
        world.until("merge")
        commit(world.repo, {"b.py": ""})
        world.decide("approve")
    unlucky.touch()
    when(world, "A play of greeted failed", lambda: lapse(world))
    with pytest.raises(LeaseLost):
        world.until("merge")

    assert "greeted passed (FLAKY" in world.until("merge").text


def test_the_tester_of_a_program_is_offered_only_the_steps_that_it_can_play(world, cast):
    cast.will("tester", [call("browse", steps=[{"do": "click", "text": "Go"}])], expects("Hello"))
    begin(world, PROGRAM).until("merge")

    first = cast.requests["tester"][0]
    assert not re.search("goto|click|screenshot|browser", json.dumps(first))
    assert "has no pages, so `click` cannot be played" in told(cast, "tester")


def test_a_script_that_lost_its_way_is_repaired_but_not_weakened(world, cast):
    def follow(link, text, *inputs, **more):
        click = {"do": "click", "role": "link", "name": link}
        steps = [{"do": "goto", "path": "/"}, *inputs, click, {"do": "expect_text", "text": text}]
        return [call("submit_script", steps=steps, **more)]

    pages = {"index.html": '<input placeholder="Name"><a href="/hi.html">Greet</a>', "hi.html": "Hello, Pat"}
    look = [call("browse", steps=[{"do": "reload"}], screenshot=True)]
    cast.will("tester", follow("Greet", "Hello, Pat", {"do": "fill", "label": "Name", "value": "Pat"}), look)
    cast.will("tester", follow("Go", "Hello"), follow("Go", "Hello, Pat"))
    cast.will("tester", follow("Go", "Hello, Pat", unchecked="The field is gone."))
    begin(world, {"darkfactory.toml": SERVED, **pages}).until("merge")
    commit(world.repo, {"index.html": '<a href="/hi.html">Go</a>'})
    world.decide("approve")

    shown = world.until("merge").text
    assert "greeted passed (NOT CHECKED: The field is gone. A repair dropped: fill" in shown
    assert "image/png" in repr(cast.requests["tester"][2]) and "must keep each" in told(cast, "tester", 3)
    assert "say why in `unchecked`" in told(cast, "tester")
    assert len(cast.requests["coder"]) == 1
    assert world.home.evidence.path(world.run.acceptance.played["greeted"].trace).is_file()


@pytest.mark.parametrize("allowed", [False, True])
def test_the_tester_of_a_served_application_runs_commands_only_if_the_repository_says_so(
    world, cast, allowed
):
    steps = [{"do": "request", "path": "/"}, {"do": "expect_status", "status": 200}]
    cast.will("tester", expects("Hello"), [call("submit_script", steps=steps)])
    begin(world, PROGRAM | {"darkfactory.toml": SERVED + "commands = true\n" * allowed}).until("merge")

    assert world.run.scripts["greeted"].script.steps[0].do == ("run" if allowed else "request")
