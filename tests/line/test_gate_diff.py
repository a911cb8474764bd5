"""Secrets, weakened tests and protected files."""

from darkfactory.core.facts import Gated
from tests.support.cast import review, submit
from tests.support.meddling import TOKEN, begin, commit_on, faults, files_in, give_up, published, shell, told
from tests.support.repos import git

LEAK = f'connect("{TOKEN}")\n'
TESTS = "def test_a():\n    assert a()\n    assert b()\n\ndef test_b():\n    assert c()\n"
CI = ".gitlab-ci.yml"


def test_a_secret_never_reaches_the_repository_even_in_history(world, cast):
    cast.will(
        "coder",
        submit({"a.py": LEAK}, summary=f'DB_PASSWORD = "{TOKEN[4:24]}"'),
        submit({}),
        submit({"a.py": "ok\n"}),
    )
    run = begin(world).finish()

    assert "commit message" in told(cast, "coder", 1)
    assert faults(world) == [["a.py:1 looks like a secret (GitHub Token). Take it out."], []]
    assert TOKEN not in git(world.repo, "cat-file", "--batch-all-objects", "--batch")
    assert TOKEN not in str([gated.faults for gated in world.facts(Gated)])
    assert run.outcome == "merged"


def test_a_secret_that_was_already_there_may_move(world, cast):
    cast.will("coder", [shell("mv old.py new.py"), *submit({"settings.py": LEAK})])
    begin(world, {"old.py": LEAK}).until("merge")

    assert faults(world) == [[]]


def test_a_secret_in_the_history_of_a_persons_commit_goes_back_to_that_person(world, cast):
    cast.will("coder", give_up())
    begin(world).until("task")
    world.decide("retry", commit=commit_on(world.repo, "main", {"a.py": LEAK}, {"a.py": "ok\n"}))

    assert "No later commit takes it out" in world.until("task").text
    assert not published(world.repo) and len(cast.requests["coder"]) == 1

    world.decide("retry", commit=commit_on(world.repo, "main", {"a.py": "ok\n"}))
    world.finish()
    assert TOKEN not in git(world.repo, "log", "--patch", "main")


def test_weakened_tests_need_a_reason_that_both_reviewers_and_the_approver_see(world, cast):
    weaker = {
        "test_a.py": "def test_a():\n    assert a()\n",
        "check.sh": "true\n",
        "pytest.ini": "[pytest]\n",
    }
    cast.will("coder", submit(weaker), submit({}, test_changes_reason="The spec drops b and c."))
    asking = begin(world, {"test_a.py": TESTS}).until("merge")

    assert "give a test_changes_reason" in told(cast, "coder")
    for shown in (
        told(cast, "code_reviewer"),
        told(cast, "security_reviewer"),
        asking.text.replace("\\", ""),
    ):
        assert "removed test_b. Reason given: The spec drops b and c." in shown
        assert "removed assertions from test_a" in shown
        assert "check.sh: changed a script" in shown and "pytest.ini: added test configuration" in shown


def test_a_change_cannot_rewrite_its_own_gate(world, cast):
    cast.will("coder", submit({"darkfactory.toml": "checks = []\n", "broken": ""}))
    begin(world, policy={"attempts": 1}).until("task")

    assert faults(world) == [["This command failed: sh check.sh"]]


def test_protected_changes_wait_for_authority_which_covers_only_what_was_shown(world, cast):
    first = {CI: "job: one\n", "infra/main.tf": "a\n"}
    cast.will("coder", submit(first), submit({"a.py": ""}), submit({CI: "job: two\n"}))
    cast.will("code_reviewer", review(("major", "Add a.")), review(("major", "Rename the job.")))
    asking = begin(world, policy={"protected": ["infra/"]}).until("protected")

    assert "+job: one" in asking.text and "infra/main.tf" in asking.text
    assert world.status.waiting_for == "authority" and not published(world.repo)

    world.decide("approve")
    assert "+job: two" in world.until("protected").text
    assert len(cast.requests["code_reviewer"]) == 2
    assert git(world.repo, "show", f"{published(world.repo)[0]}:{CI}") == "job: one"

    world.decide("approve")
    assert "Protected files that a person allowed" in world.until("merge").text


def test_a_protected_change_that_is_sent_back_goes_to_the_coder_free_of_charge(world, cast):
    cast.will("coder", submit({CI: "job: one\n", "a.py": ""}), [shell(f"rm {CI}"), *submit({})])
    begin(world, policy={"attempts": 1}).until("protected")
    world.decide("revise", "Leave the pipeline alone.")
    world.until("merge")

    assert "Leave the pipeline alone." in told(cast, "coder")
    assert CI not in files_in(world)


def test_a_protected_change_that_a_persons_later_commit_undoes_still_needs_authority(world, cast):
    cast.will("coder", give_up())
    begin(world).until("task")
    world.decide("retry", commit=commit_on(world.repo, "main", {CI: "job: one\n"}, {CI: None, "a.py": ""}))

    asking = world.until("protected")
    assert "In the earlier commit" in asking.text and "+job: one" in asking.text
    assert not published(world.repo)


def test_a_change_cannot_bring_in_lfs(world, cast):
    cast.will("coder", submit({".gitattributes": "*.bin filter=lfs\n"}))
    asking = begin(world, policy={"attempts": 1}).until("task")

    assert "Git LFS" in asking.text and "waive" not in asking.choices
