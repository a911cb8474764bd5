import threading

from darkfactory.core.facts import Published, Reviewed
from tests.support.cast import call, review, submit, text_in
from tests.support.meddling import begin, told


def test_reviewers_work_side_by_side_read_only_and_see_neither_the_coder_nor_each_other(world, cast):
    together = threading.Barrier(2, timeout=60)

    def meeting(reply):
        return lambda _: together.wait() >= 0 and reply

    cast.will("coder", submit({"a.py": "A = 1\n"}, summary="Trust me."), submit({"a.py": "A = 2\n"}))
    cast.will("code_reviewer", meeting(review(("major", "Off by one."))))
    cast.will("security_reviewer", meeting(review(("blocking", "Injectable."))))
    begin(world).until("merge")

    assert "Off by one." in told(cast, "coder") and "Injectable." in told(cast, "coder")
    for role, others in (("code_reviewer", "Injectable."), ("security_reviewer", "Off by one.")):
        seen = text_in(cast.requests[role])
        assert "Trust me." not in seen and others not in seen
        tools = {tool["name"] for tool in cast.requests[role][0]["tools"]}
        assert not tools & {"write_file", "edit_file", "run_command", "run_setup"}


def test_a_pass_with_a_major_finding_is_reworked_on_the_same_ref_and_reviewed_by_both_again(world, cast):
    cast.will("coder", submit({"a.py": "A = 1\n", "b.py": "B = 1\n"}), submit({"a.py": "A = 2\n"}))
    cast.will("code_reviewer", review(("major", "A must be 2."), verdict="pass"), review(("minor", "Terse.")))
    asking = begin(world).until("merge")

    earlier, _, since = told(cast, "code_reviewer").partition("<changed_since_your_review>")
    assert "A must be 2." in earlier
    assert "-A = 1\n+A = 2" in since and "b.py" not in since
    assert len({fact.ref for fact in world.facts(Published) if not fact.integrated}) == 1
    assert {fact.role for fact in world.facts(Reviewed) if fact.head == world.run.head} == {
        "code_reviewer",
        "security_reviewer",
    }
    assert "Terse." in asking.text and "reworked once" in asking.text
    assert len(cast.requests["coder"]) == 2


def test_handing_in_the_same_files_again_buys_no_second_opinion(world, cast):
    cast.will("coder", submit({"a.py": ""}), submit({}, summary="It was right."))
    cast.will("security_reviewer", review(("blocking", "Injectable.")))

    assert "Injectable." in begin(world, policy={"attempts": 2}).until("task").text
    assert len(cast.requests["security_reviewer"]) == 1


def test_a_reviewer_that_gives_no_verdict_holds_the_merge_and_costs_the_coder_nothing(world, cast):
    cast.will("security_reviewer", *[[{"type": "text", "text": "Looks good to me."}]] * 2)
    begin(world, policy={"roles": {"security_reviewer": {"repairs": 1}}}).until("failure")

    assert not any(fact.integrated for fact in world.facts(Published))
    world.decide("retry")
    world.until("merge")
    assert len(cast.requests["coder"]) == len(cast.requests["code_reviewer"]) == 1


def test_a_long_diff_is_paged_and_cannot_be_passed_unread(world, cast):
    table = "".join(f"row_{number} = {number}\n" for number in range(5500))
    cast.will("coder", submit({"table.py": table}))
    pages = [call("show_diff", page=2), call("show_diff", page=3)]
    for role in ("code_reviewer", "security_reviewer"):
        cast.will(role, review(), pages)
    begin(world).until("merge")

    assert "[page 1 of 3" in told(cast, "code_reviewer", 0)
    assert "read these pages with show_diff: 2, 3" in told(cast, "code_reviewer", 1)
    seen = set(text_in(cast.requests["code_reviewer"][-1]).splitlines())
    assert all(f"+{line}" in seen for line in table.splitlines())
