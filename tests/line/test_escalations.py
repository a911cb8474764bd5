"""A task that cannot finish, and each way on from there."""

import pytest

from darkfactory.actions.housekeeping import tidy
from darkfactory.actions.saving import save_work
from darkfactory.core.errors import InputError
from tests.support.cast import call, ready, review, submit
from tests.support.meddling import begin, commit_on, content, files_in, give_up, published, told
from tests.support.repos import git, make_repo

TWO_FINDINGS = review(("major", "Too slow."), ("blocking", "Wrong for zero."))


def kept_files(world):
    """Every file in a commit that the factory's clone holds on to."""
    clone = world.home.forge(world.run.source.repo).clone
    return set(git(clone.path, "log", "--all", "--name-only", "--format=").split())


def test_it_says_what_was_tried_and_a_retry_brings_guidance_and_more_attempts(world, cast):
    cast.will("coder", submit({"a.py": "1"}, summary="A loop."), submit({"a.py": "2"}, summary="A table."))
    cast.will("code_reviewer", review(("major", "Too slow.")), review(("major", "Too big.")))
    asking = begin(world, policy={"attempts": 2}).until("task")

    assert all(text in asking.text for text in ("A loop.", "Too slow.", "A table.", "Too big."))
    assert asking.choices == ("retry", "waive", "amend", "reject") and "rejected 2 times" in asking.title
    assert world.settle().asking == asking and len(cast.requests["coder"]) == 2

    world.decide("retry", "Use a formula.")
    world.until("merge")
    assert "Use a formula." in told(cast, "coder") and "Too big." in told(cast, "coder")


def test_each_finding_is_waived_by_name_with_a_reason_that_the_approver_sees(world, cast):
    cast.will("code_reviewer", TWO_FINDINGS)
    begin(world, policy={"attempts": 1}).until("task")
    with pytest.raises(InputError, match="Give the reason"):
        world.decide("waive", waived=("code-1",))
    with pytest.raises(InputError, match="out of: code-1, code-2"):
        world.decide("waive", "Fine.", waived=("security-1",))

    world.decide("waive", "Speed is no concern.", waived=("code-1",))
    assert world.until("task").waivable == ("code-2",)
    world.decide("waive", "Zero cannot occur.", waived=("code-2",))

    shown = world.until("merge").text
    assert f"Too slow. at {world.run.head[:12]}: Speed is no concern." in shown
    assert "Zero cannot occur." in shown


def test_a_waiver_does_not_follow_to_the_next_commit(world, cast):
    cast.will("code_reviewer", TWO_FINDINGS, review(("major", "Too slow.")))
    begin(world, policy={"attempts": 1}).until("task")
    world.decide("waive", "Speed is no concern.", waived=("code-1",))
    world.until("task")
    world.decide("retry")

    assert world.until("task").waivable == ("code-1",)


def test_a_persons_commit_is_gated_and_reviewed_like_any_other(world, cast):
    cast.will("coder", submit({"a.py": "agent\n"}), submit({"b.py": "mended\n"}))
    cast.will("code_reviewer", review(("major", "Too slow.")), review(("major", "b is wrong.")))
    begin(world, policy={"attempts": 1}).until("task")
    own = commit_on(world.repo, published(world.repo)[0], {"b.py": "person\n"})
    world.decide("retry", commit=own)
    world.finish()

    assert "+person" in told(cast, "security_reviewer", 1)
    assert "The commit now in your workspace was not accepted" in told(cast, "coder")
    assert own in git(world.repo, "rev-list", "main")
    assert (content(world, "a.py"), content(world, "b.py")) == ("agent\n", "mended\n")


def test_a_commit_that_cannot_be_used_is_refused_at_once(world, cast, tmp_path):
    cast.will("coder", give_up())
    asking = begin(world).until("task")
    git(world.repo, "fetch", "--quiet", make_repo(tmp_path / "other", {"x": ""}), "main:stranger")

    with pytest.raises(InputError, match="no commit or branch 'typo'"):
        world.decide("retry", commit="typo")
    with pytest.raises(InputError, match="shares no history"):
        world.decide("retry", commit="stranger")
    assert world.run.asking == asking


def test_a_blocked_coder_spends_no_attempt_and_finds_its_files_again(world, cast):
    cast.will("coder", [call("write_file", path="half.py", content=""), *give_up("Which port?")])
    assert "Which port?" in begin(world, policy={"attempts": 1}).until("task").text
    assert "half.py" in kept_files(world)

    world.decide("retry", "Port 80.")
    world.until("merge")
    assert "Port 80." in told(cast, "coder") and "half.py" in files_in(world)


def test_stopping_keeps_the_published_ref_and_the_uncommitted_work(world, cast):
    cast.will("coder", submit({"a.py": ""}), [call("write_file", path="half.py", content="")])
    cast.will("coder", *[[{"type": "text", "text": "Hm."}]] * 2)
    cast.will("code_reviewer", review(("major", "Too slow.")))
    begin(world, policy={"roles": {"coder": {"repairs": 1}}}).until("failure")
    world.direct("amend", "Greet in French.")
    world.direct("cancel")
    tidy(world.home, world.run)

    assert not world.home.work(world.id).exists()
    assert {"a.py", "half.py"} <= files_in(world, save_work(world.home, world.run, world.run.tasks[0]))
    assert len(published(world.repo)) == 1 and git(world.repo, "log", "--format=%s") == "first"


def test_amending_the_spec_saves_the_task_and_keeps_it_out_of_the_result(world, cast):
    cast.will("coder", submit({"old.py": ""}), submit({"new.py": ""}))
    cast.will("code_reviewer", review(("major", "The spec asks for the impossible.")))
    cast.will("requirements", ready({"Scope": "Only the page."}))
    begin(world, policy={"attempts": 1}).until("task")
    world.decide("amend", "Only the page.")
    world.until("spec")
    assert not published(world.repo)

    world.until("merge")
    assert "new.py" in files_in(world) and "old.py" not in files_in(world)
    assert "old.py" in kept_files(world)
