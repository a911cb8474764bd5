"""The application in a real browser, and how long the evidence holds."""

from darkfactory.core.facts import Replayed
from tests.support.cast import call, script, submit, text_in
from tests.support.meddling import begin, shell, told
from tests.support.repos import commit
from tests.support.world import CHECKED, SERVED

WEB = {"darkfactory.toml": SERVED}
START = '[uat]\nstart = "sh check.sh && python3 -m http.server $PORT --bind 127.0.0.1"\n'


def test_a_defect_becomes_a_task_and_the_same_script_then_proves_the_fix(world, cast):
    cast.will("coder", submit({"a.py": "PRIVATE = 1\n"}), submit({"index.html": "<h1>Hello, Pat</h1>"}))
    cast.will("tester", script("Hello, Pat", defect="No name is shown."))
    asking = begin(world, WEB).until("merge")

    assert "No name is shown." in told(cast, "coder")
    assert "PRIVATE" not in text_in(cast.requests["tester"]) and len(cast.requests["tester"]) == 1
    assert "Start at /." in told(cast, "tester") and "FR-1" not in told(cast, "tester")
    assert "AC-1: greeted passed" in asking.text
    assert [each.key for each in world.status.tasks] == ["t1", "uat-fix"]


def test_evidence_outlasts_documentation_but_not_a_change_to_the_product(world, cast):
    docs = [call("write_file", path="README.md", content="New\n"), call("submit_docs", summary="New.")]
    cast.will("documenter", docs)
    begin(world, WEB).until("merge")
    commit(world.repo, {"CHANGELOG.md": "1.0\n"})
    world.decide("approve")
    world.until("merge")
    assert not world.facts(Replayed)

    commit(world.repo, {"index.html": "<h1>Bye</h1>"})
    cast.will("coder", submit({"index.html": "<h1>Hello and bye</h1>"}))
    world.decide("approve")
    world.until("merge")
    assert [fact.played["greeted"].passed for fact in world.facts(Replayed)] == [False, True]
    assert len(cast.requests["tester"]) == 1


def test_fixes_are_bounded_even_when_they_leave_the_product_as_it_was(world, cast):
    cast.will("coder", submit({"a.py": ""}), submit({"README.md": "1"}), submit({"README.md": "2"}))
    cast.will("tester", script("Bonjour", defect="It is in English."))
    assert "Fixes tried: 1" in begin(world, WEB, policy={"uat_fixes": 1}).until("uat").text

    world.decide("retry", "Look at index.html.")
    assert "Fixes tried: 2" in world.until("uat").text
    assert "Look at index.html." in told(cast, "coder")

    world.decide("waive", "French comes later.", waived=("greeted",))
    shown = world.until("merge").text
    assert "greeted DID NOT PASS" in shown and "French comes later." in shown


def test_an_application_that_the_change_keeps_from_starting_is_fixed(world, cast):
    cast.will("coder", submit({"broken": ""}), [shell("rm broken"), *submit({"a.py": ""})])
    begin(world, {"darkfactory.toml": START}).until("merge")

    assert "The application did not start" in told(cast, "coder") and "it is broken" in told(cast, "coder")


def test_an_application_that_never_started_is_not_blamed_on_the_coder(world, cast):
    files = {"darkfactory.toml": CHECKED + '[uat]\nstart = "no-such-server"\n'}
    assert "does not start on the base commit" in begin(world, files).until("spec").text

    assert world.until("uat").waivable == ("application",)
    assert len(cast.requests["coder"]) == 1 and not cast.requests["tester"]


def test_what_a_script_cannot_check_is_told_to_the_approver(world, cast):
    cast.will("tester", script("Hello", unchecked="the colour"))
    assert "greeted passed (NOT CHECKED: the colour;" in begin(world, WEB).until("merge").text
