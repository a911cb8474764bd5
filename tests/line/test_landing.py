"""The final merge, with people at work in the same repository."""

from darkfactory.actions.housekeeping import notice_clear_way, tidy
from darkfactory.core.facts import Gated
from tests.support.cast import plan, submit, task
from tests.support.meddling import begin, faults, published, shell, told, when
from tests.support.repos import commit, git, write


def test_a_base_that_moved_before_the_asking_is_merged_in_and_checked_first(world, cast):
    begin(world).until("spec")
    moved = commit(world.repo, {"theirs.py": ""})
    asking = world.until("merge")

    assert f"contains main at {moved[:12]}" in asking.text
    assert world.facts(Gated)[-1].head == asking.subject
    world.finish()
    assert git(world.repo, "rev-parse", "main") == asking.subject


def test_a_base_that_moves_after_approval_needs_the_checks_and_an_approval_again(world):
    first = begin(world).until("merge")
    world.decide("approve")
    moved = commit(world.repo, {"theirs.py": ""})
    second = world.until("merge")

    assert git(world.repo, "rev-parse", "main") == moved
    assert second.subject != first.subject and "moved before it could land" in second.text
    assert world.facts(Gated)[-1].head == second.subject


def test_a_clean_merge_that_breaks_the_checks_goes_to_the_coder_and_the_reviewers(world, cast):
    cast.will("coder", submit({"ours": ""}), [shell("mv ours mine"), *submit({})])
    begin(world, {"check.sh": "test ! -e ours -o ! -e theirs\n"}).until("spec")
    commit(world.repo, {"theirs": ""})
    world.finish()

    assert faults(world) == [[], ["This command failed: sh check.sh"], []]
    assert len(cast.requests["code_reviewer"]) == 2 and (world.repo / "mine").exists()


def test_conflicts_have_a_bounded_loop_of_their_own(world, cast):
    cast.will("coder", submit({"greeting.py": "ours\n"}), submit({}), submit({"greeting.py": "both\n"}))
    begin(world, policy={"conflict_attempts": 1}).until("spec")
    moved = commit(world.repo, {"greeting.py": "theirs\n"})

    assert "still holds conflict markers" in world.until("task").text
    assert "<<<<<<<" in told(cast, "coder")

    world.decide("retry")
    world.finish()
    assert "+both" in told(cast, "security_reviewer")
    assert (world.repo / "greeting.py").read_text() == "both\n"
    assert git(world.repo, "rev-parse", "main^2") == moved
    assert "<<<<<<<" not in git(world.repo, "log", "--patch", "-m")


def test_a_base_that_a_person_moved_to_part_of_the_work_takes_the_rest(world, cast):
    cast.will("planner", plan(task("t1"), task("t2")))
    begin(world)
    when(world, "Working on t2", lambda: git(world.repo, "merge", "--ff-only", *published(world.repo)))
    world.finish()

    assert git(world.repo, "log", "--format=%s").splitlines() == ["Do t2", "Do t1", "first"]


def test_a_rewritten_base_is_never_merged_back(world):
    begin(world).until("spec")
    git(world.repo, "commit", "--amend", "--message", "rewritten")

    assert "main was rewritten" in world.until("failure").text
    assert git(world.repo, "log", "--format=%s") == "rewritten"


def test_uncommitted_work_in_the_way_holds_the_merge_until_it_is_cleared(world, cast):
    cast.will("coder", submit({"greeting.py": "ours\n"}))
    approved = begin(world).until("merge").subject
    write(world.repo, {"greeting.py": "unsaved\n", "README.md": "unrelated\n"})
    world.decide("approve")

    assert "greeting.py" in world.until("landing").text
    notice_clear_way(world.home, world.run)
    assert world.status.waiting_for == "merge" and (world.repo / "greeting.py").read_text() == "unsaved\n"

    git(world.repo, "stash", "push", "--", "greeting.py")
    notice_clear_way(world.home, world.run)
    assert world.settle().outcome == "merged"
    assert git(world.repo, "rev-parse", "main") == approved
    assert git(world.repo, "status", "--porcelain") == " M README.md" and git(world.repo, "stash", "list")

    tidy(world.home, world.run)
    assert not published(world.repo)
