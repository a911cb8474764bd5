"""Crashes around each effect on git, and other people's pushes to the run's refs."""

import pytest

from darkfactory.actions.housekeeping import tidy
from darkfactory.core.facts import Adopted, Reviewed
from tests.support.cast import plan, ready, review, submit, task
from tests.support.meddling import (
    begin,
    commit_on,
    content,
    files_in,
    give_up,
    lose_the_result_of,
    published,
    when,
)
from tests.support.repos import commit, git, make_bare, make_repo
from tests.support.world import FILES


def approved(world, **more):
    begin(world, **more).until("spec")
    world.decide("approve")


def push_to(world, ref, files, pushed):
    """A person adds a commit to one of the run's refs."""
    name = f"refs/darkfactory/{world.id}/{ref}"
    pushed.append(commit_on(world.repo, name, files))
    git(world.repo, "update-ref", name, pushed[-1])


def test_an_effect_whose_record_was_lost_is_finished_and_never_done_twice(world, cast):
    cast.will("coder", give_up())
    begin(world).until("task")
    world.decide("retry", commit=commit_on(world.repo, "main", {"a.py": ""}))
    commit(world.repo, {"theirs.py": ""})
    for step in ("Taking", "Publishing t1", "Merging t1", "Looking at the base", "Merging base-update"):
        lose_the_result_of(world, step)
    head = world.until("merge").subject
    world.decide("approve")
    lose_the_result_of(world, "Merging into the base")

    assert git(world.repo, "rev-parse", "main") == head and world.run.outcome is None
    assert world.settle().outcome == "merged"
    assert sorted(git(world.repo, "log", "--format=%s").splitlines()) == sorted(
        ["first", "By a person", "change", "Merge main"]
    )
    assert published(world.repo) == [f"refs/darkfactory/{world.id}/integration"]
    assert len(cast.requests["code_reviewer"]) == 1


def test_a_ref_that_was_withdrawn_before_a_crash_is_published_again_for_rework(world, cast):
    cast.will("coder", submit({"a.py": "old\n"}), submit({"a.py": "new\n"}))
    approved(world)
    lose_the_result_of(world, "Merging t1")
    world.direct("steer", "Make it new.")
    world.finish()

    assert not world.facts(Adopted) and content(world, "a.py") == "new\n"
    assert git(world.repo, "log", "--format=%s").splitlines() == ["Do t1", "first"]


def test_an_unrecorded_push_of_superseded_work_is_not_taken_for_a_persons(world, cast):
    cast.will("coder", submit({"old.py": ""}), submit({"new.py": ""}))
    cast.will("requirements", ready({"Scope": "Only the page."}))
    approved(world)
    lose_the_result_of(world, "Merging t1")
    world.direct("amend", "Only the page.")
    world.until("merge")

    assert files_in(world) == {*FILES, "new.py"}


def test_a_push_during_the_reviews_is_taken_in_and_reviewed_again(world, cast):
    pushed = []
    approved(world)
    when(world, "Merging t1", lambda: push_to(world, "task-t1", {"theirs.py": ""}, pushed))
    run = world.finish()

    assert pushed[0] in git(world.repo, "rev-list", "main") and (world.repo / "theirs.py").exists()
    assert sum(fact.head == run.head for fact in world.facts(Reviewed)) == 2


def test_a_push_onto_an_attempt_that_was_reworked_meanwhile_merges_without_conflict(world, cast):
    pushed = []
    cast.will("coder", submit({"a.py": "old\n"}), submit({"a.py": "new\n"}))
    cast.will("code_reviewer", review(("major", "Make it new.")))
    approved(world)
    when(world, "The code reviewer rejects", lambda: push_to(world, "task-t1", {"theirs.py": ""}, pushed))
    world.finish()

    assert pushed[0] in git(world.repo, "rev-list", "main")
    assert content(world, "a.py") == "new\n" and len(cast.requests["coder"]) == 2


def test_a_push_to_the_integration_ref_survives_even_if_the_task_that_met_it_is_superseded(world, cast):
    pushed = []
    cast.will("planner", plan(task("t1"), task("t2")))
    cast.will("requirements", ready({"Scope": "Only the page."}))
    approved(world)
    when(world, "Working on t2", lambda: push_to(world, "integration", {"theirs.py": ""}, pushed))
    when(world, "t2 continues from", lambda: world.direct("amend", "Only the page."))
    world.finish()

    assert pushed[0] in git(world.repo, "rev-list", "main")


def test_a_server_gets_branches_for_the_run_and_loses_them_after_the_merge(world, tmp_path):
    world.repo = make_bare(tmp_path / "server.git", make_repo(tmp_path / "greeter", FILES))
    head = begin(world).until("merge").subject
    assert published(world.repo) == [f"refs/heads/darkfactory/{world.id}/integration"]

    tidy(world.home, world.finish())
    assert git(world.repo, "rev-parse", "main") == head and not published(world.repo)


@pytest.mark.parametrize("landed", [True, False])
def test_a_run_that_is_rejected_while_its_merge_is_in_doubt_ends_as_the_base_branch_says(world, landed):
    head = begin(world).until("merge").subject
    world.decide("approve")
    away = world.repo.with_name("away")
    when(world, "Merging into the base", lambda: world.repo.rename(away))
    world.until("failure")
    away.rename(world.repo)
    if landed:
        git(world.repo, "merge", "--ff-only", head)
    world.decide("reject")

    tidy(world.home, world.run)
    assert world.run.outcome == ("merged" if landed else "rejected")
    assert world.home.ledger.row(world.id).tidied
