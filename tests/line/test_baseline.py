"""A base commit that is already red."""

import sys

import pytest

from darkfactory.adapters.sandbox import SandboxSettings
from tests.support.cast import plan, submit, task
from tests.support.meddling import begin, faults, shell, told
from tests.support.repos import commit

# Each file under cases/ is a test, which fails if it holds anything.
RUNNER = """{ echo '<testsuite name="s">'
for case in cases/*; do
  echo "<testcase name='${case#cases/}'>"; [ -s $case ] && echo '<failure/>' && red=1; echo '</testcase>'
done
echo '</testsuite>'; } > report.xml
[ -e lint ] && exit 2
exit ${red:-0}
"""
SUITE = {
    "darkfactory.toml": 'checks = ["sh check.sh"]\nreports = ["report.xml"]\n',
    "check.sh": RUNNER,
    "cases/old": "red",
    "cases/sound": "",
    "cases/spare": "",
}
FAILED = ["This command failed: sh check.sh"]


@pytest.fixture
def with_pytest(world):
    world.sandbox = SandboxSettings(toolchains=(sys.prefix, sys.base_prefix))

    def files(options=""):
        config = f'checks = ["{sys.executable} -m pytest -q {options}"]\n'
        config += '[env]\nPYTEST_DISABLE_PLUGIN_AUTOLOAD = "1"'
        return {"darkfactory.toml": config, "test_a.py": "def test_ok(): pass\ndef test_old(): assert 0\n"}

    return files


def test_pytest_needs_no_configuration_to_be_compared_test_by_test(world, with_pytest):
    assert "test_a::test_old" in begin(world, with_pytest()).until("spec").text.replace("\\", "")
    assert "already fail" in world.until("merge").text
    assert faults(world) == [[]]


def test_a_suite_that_stops_at_its_first_failure_could_hide_others_and_is_put_to_a_person(world, with_pytest):
    assert begin(world, with_pytest("-x")).until("baseline").waivable == ("check-1",)


def test_an_old_failure_excuses_neither_a_new_one_nor_another_kind_of_failure(world, cast):
    cast.will("coder", submit({"cases/sound": "red"}), submit({"cases/sound": "", "lint": ""}))
    cast.will("coder", [shell("rm lint"), *submit({"a.py": ""})])
    begin(world, SUITE).until("merge")

    assert faults(world) == [FAILED, FAILED, []]
    assert "Already failing" in told(cast, "coder", 0)
    assert "are not held against it: s::old" in told(cast, "coder", 1)


def test_a_test_that_one_task_mended_may_not_be_broken_by_the_next(world, cast):
    cast.will("planner", plan(task("t1"), task("t2")))
    cast.will("coder", submit({"cases/old": ""}), submit({"cases/old": "red"}))
    begin(world, SUITE, policy={"attempts": 1}).until("task")

    assert faults(world) == [[], FAILED]


def test_a_verify_command_that_names_an_old_failure_must_see_it_pass(world, cast):
    cast.will("planner", plan(task("t1", verify=["sh check.sh --all", "sh check.sh old"])))
    begin(world, SUITE, policy={"attempts": 1}).until("task")

    assert faults(world) == [["This command failed: sh check.sh old"]]


def test_a_suite_that_shrinks_needs_a_reason_however_it_was_shrunk(world, cast):
    cast.will(
        "coder", [shell("rm cases/old"), *submit({})], submit({}, test_changes_reason="It is obsolete.")
    )
    asking = begin(world, SUITE).until("merge")

    assert faults(world) == [["Undo these, or give a test_changes_reason:"], []]
    assert "runs 2 tests, where it ran 3. Reason given: It is obsolete." in asking.text


def test_a_red_check_without_a_report_is_fixed_on_the_base_before_approval(world, cast):
    asking = begin(world, {"broken": ""}).until("baseline")
    assert "it is broken" in asking.text and not cast.requests

    fixed = commit(world.repo, {"broken": None})
    world.decide("retry")
    assert fixed[:12] in world.until("spec").text


def test_a_waiver_covers_one_check_until_it_is_mended(world, cast):
    cast.will("planner", plan(task("t1"), task("t2"), task("t3")))
    cast.will("coder", submit({"untidy": ""}), [shell("rm untidy"), *submit({"a.py": ""})])
    cast.will("coder", [shell("rm broken"), *submit({})], submit({"broken": ""}), submit({"b.py": ""}))
    files = {"broken": "", "darkfactory.toml": 'checks = ["sh check.sh", "test ! -e untidy"]'}
    asking = begin(world, files, policy={"attempts": 2}).until("baseline")
    world.decide("waive", "Known, and tracked.", waived=asking.waivable)

    assert "Pat waived the check sh check.sh" in world.until("spec").text
    world.until("task")
    assert faults(world) == [["This command failed: test ! -e untidy"], [], [], FAILED, FAILED]


def test_a_base_that_cannot_be_built_cannot_be_waived(world):
    asking = begin(world, {"darkfactory.toml": 'build = ["no-such-compiler"]'}).until("baseline")

    assert "no-such-compiler" in asking.text and "waive" not in asking.choices
