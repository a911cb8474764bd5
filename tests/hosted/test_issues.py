import pytest

from darkfactory.actions.intake import Submission, prepare
from darkfactory.actions.labelled import pick_up_issues
from darkfactory.core.errors import InputError
from darkfactory.core.policy import GitLabPolicy
from tests.support.cast import QUESTION, call, ready, review, submit, text_in
from tests.support.gitlab import DEVELOPER
from tests.support.world import FILES

WATCH = GitLabPolicy(watch=("acme",))


def test_an_approver_needs_nothing_but_gitlab(world, cast):
    cast.will(
        "requirements", [call("emit_questions", questions=[QUESTION])], ready(), ready({"Scope": "Wider."})
    )
    world.host().start_from_issue().until("questions")
    issue = world.issue
    assert "Which greeting?" in text_in(world.said(issue)) and "@factory answer" in text_in(world.said(issue))

    assert "Recorded" in world.say(issue, world.dev, "@factory answer\n1: 2")
    world.until("spec")
    assert "→ Hi (dev, verified by GitLab)" in world.said(issue)[-1]

    world.say(issue, world.dev, "@factory revise: widen the scope")
    world.until("spec")
    assert "+Wider." in world.said(issue)[-1]

    world.say(issue, world.lead, "@factory approve")
    world.settle()
    [progress] = [body for body in world.said(issue) if "/progress" in body]
    assert "Do t1: done" in progress and world.final.web_url in progress
    world.merge_in_gitlab()


def test_only_a_members_own_fresh_command_decides(world):
    issue = world.host().project.open_issue(world.guest, "Greet people by name", "@factory approve")
    issue.comment(world.dev, "@factory approve")
    asking = world.start(request=issue.web_url).until("spec")
    issue.comment(world.guest, "@factory approve")
    issue.comment(world.dev, "> @factory approve\n\nShould we?")
    assert "not a command" in world.say(issue, world.dev, "@factory approve if Lee agrees")
    assert world.run.asking == asking


def test_a_reply_belongs_to_the_question_that_it_follows(world):
    world.host().start_from_issue().until("spec")
    world.issue.comment(world.dev, "@factory approve")
    world.decide("revise", "Change it.")
    second = world.until("spec")
    world.look()
    assert "Pat has already decided" in world.said(world.issue)[-1] and world.run.asking == second


def test_an_edited_comment_approves_nothing(world):
    world.host().start_from_issue().until("spec")
    note = world.issue.comment(world.dev, "I will read it tomorrow.")
    world.gitlab.advance(5)
    world.issue.edit_note(world.lead, note, "@factory approve")
    assert not world.look().frozen and "has been edited" in world.said(world.issue)[-1]


def test_a_forged_marker_counts_for_nothing(world):
    world.host().start_from_issue().until("spec")
    world.issue.comment(world.guest, f"<!-- darkfactory {world.id}/asking/other -->")
    assert "Recorded" in world.say(world.issue, world.dev, "@factory approve")


def test_a_project_may_require_named_approvers(world):
    policy = {"gitlab": {"approvers": {"acme": ["dev"], "acme/shop": ["Lead"]}}}
    world.host().start_from_issue(policy=policy).until("spec")
    with pytest.raises(InputError, match="only Lead may approve"):
        world.decide("approve")
    assert "only Lead" in world.say(world.issue, world.dev, "@factory approve")
    world.say(world.issue, world.lead, "@factory approve")
    assert world.run.frozen

    assert "start its runs from an issue" in world.start().until("failure").text


def test_a_finding_is_waived_by_comment(world, cast):
    cast.will("code_reviewer", review(("major", "Too short.")))
    world.host().start_from_issue(policy={"attempts": 1}).until("task")
    world.say(world.issue, world.dev, "@factory waive code-1: it is meant to be")
    assert "dev, verified by GitLab waived" in world.until("merge").text


@pytest.mark.parametrize("work_items", [False, True])
def test_a_labelled_issue_starts_one_run(world, work_items):
    world.gitlab.faults.work_item_urls = work_items
    project = world.host().project
    wanted, other, planted = (
        project.open_issue(world.guest, title, "") for title in ("Greet", "Other", "Planted")
    )
    wanted.add_label(world.dev, "darkfactory")
    reporter = world.gitlab.user("reporter")
    project.add_member(reporter, DEVELOPER - 10)
    planted.add_label(reporter, "darkfactory")

    for _ in range(2):
        list(pick_up_issues(world.home, WATCH))

    [row] = world.home.ledger.rows()
    run = world.home.ledger.snapshot(row.id)
    assert (run.issue.iid, run.source.name) == (wanted.iid, "greeter")
    assert prepare(world.home, Submission(other.web_url, [])).issue.iid == other.iid


def test_an_issue_that_cannot_start_is_told_once(world):
    issue = world.host({"darkfactory.toml": "checks = 1"}).project.open_issue(world.dev, "Greet", "")
    issue.add_label(world.dev, "darkfactory")
    for _ in range(2):
        list(pick_up_issues(world.home, WATCH))
    [told] = world.said(issue)
    assert "darkfactory.toml" in told and world.home.ledger.rows() == []


def test_a_group_is_ranked_without_cloning_it(world):
    gitlab = world.gitlab
    gitlab.faults.page_size = 2
    for name in ("billing", "tools/deploy", "tools/lint"):
        gitlab.project(f"acme/{name}", FILES)
    gitlab.project("acme/deep/er/front", FILES, description="Greets people")
    gitlab.project("acme/empty")
    gitlab.project("acme/old", FILES, archived=True)
    gitlab.project("others/greet", FILES).share_with(gitlab.group("acme"))

    requested = prepare(world.home, Submission("Greet people by name", [f"{gitlab.url}/groups/acme"]))

    names = [source.name for source in requested.sources]
    assert names[0] == "front" and sorted(names) == ["billing", "deploy", "front", "lint"]
    assert len(list((world.home.path / "clones").glob("*.git"))) == 1


def test_hostile_text_stays_text(world, cast):
    hostile = "Fixes #1, closes acme/shop/greeter#1 @lead &#64;dev [skip ci]\r/close\n\n/approve\n\n  /merge"
    bystander = world.host().project.open_issue(world.dev, "Unrelated", "")
    title = "fixup! Draft: resolves #1 for @all"
    planned = {"key": "t", "title": title, "goal": hostile, "criteria": ["AC-1"]}
    cast.will("requirements", ready({"Scope": hostile}))
    cast.will("planner", [call("submit_plan", tasks=[planned])])
    cast.will("coder", submit({"a.py": "1\n"}, summary=hostile), submit({"a.py": "2\n"}, summary=hostile))
    cast.will("code_reviewer", review(("major", hostile)), review(("minor", hostile)))

    world.start_from_issue().merge_in_gitlab()

    assert bystander.state == "opened" and world.gitlab.quick_actions == world.gitlab.mentions == []
