from tests.support.cast import QUESTION, call, plan, submit, task
from tests.support.repos import git
from tests.support.world import SERVED


def test_a_request_becomes_a_merged_change(world, cast):
    cast.will("requirements", [call("emit_questions", questions=[QUESTION])])
    cast.will("planner", plan(task("first"), task("second")))
    cast.will("coder", submit({"first.py": "A = 1\n"}), submit({"second.py": "B = 2\n"}))
    cast.will(
        "documenter",
        [call("write_file", path="README.md", content="# New\n"), call("submit_docs", summary="New.")],
    )
    world.start({"darkfactory.toml": SERVED}).until("questions")
    world.decide("answer", answers=("Hi",))

    assert "- AC-1: greeted passed" in world.until("merge").text
    assert git(world.repo, "log", "--format=%s") == "first"

    world.finish()
    assert git(world.repo, "log", "--format=%s").splitlines() == [
        "Update the documentation",
        "Do second",
        "Do first",
        "first",
    ]
    assert (world.repo / "second.py").read_text() == "B = 2\n"
    assert git(world.repo, "status", "--porcelain") == ""
