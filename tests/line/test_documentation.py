from darkfactory.core.facts import Reviewed
from tests.support.cast import call, review, submit
from tests.support.meddling import begin, content, files_in, shell, told
from tests.support.world import FILES


def document(files, *before):
    writes = [call("write_file", path=path, content=text) for path, text in files.items()]
    return [*before, *writes, call("submit_docs", summary="Documented.")]


def test_the_documenter_sees_the_whole_change_and_can_change_only_documentation(world, cast):
    cast.will("coder", submit({"a.py": "A = 1\n"}))
    cast.will("documenter", document({"greeting.py": "gone"}))
    cast.will(
        "documenter", document({"docs/a.md": "A\n"}, shell("echo gone > a.py; rm index.html; touch b.py"))
    )
    begin(world).until("merge")

    assert "+A = 1" in told(cast, "documenter", 0)
    assert "You may change only documentation" in told(cast, "documenter", 1)
    assert files_in(world) == {*FILES, "a.py", "docs/a.md"} and content(world, "a.py") == "A = 1\n"
    assert [fact.task for fact in world.facts(Reviewed) if fact.head == world.run.head] == ["docs", "docs"]


def test_rejected_documentation_may_be_taken_back_altogether(world, cast):
    cast.will("code_reviewer", review(), review(("major", "That is untrue.")))
    cast.will("documenter", document({"README.md": "Lies\n"}), document({"README.md": FILES["README.md"]}))
    begin(world).until("merge")

    assert "That is untrue." in told(cast, "documenter")
    assert world.run.head == world.run.task("t1").head


def test_the_final_approvers_comment_becomes_a_reviewed_task_and_is_documented_in_turn(world, cast):
    first = begin(world).until("merge")
    world.decide("revise", "Name it salute.")
    second = world.until("merge")

    assert "Name it salute." in told(cast, "coder")
    assert second.subject == world.run.head != first.subject
    assert len(cast.requests["security_reviewer"]) == len(cast.requests["documenter"]) == 2
