"""Whose comments count, and what happens when GitLab cannot be heard or spoken to."""

import pytest

from darkfactory.actions import housekeeping
from darkfactory.actions.intake import Submission, prepare
from darkfactory.actions.labelled import pick_up_issues
from darkfactory.actions.rounds import Rounds
from darkfactory.core.errors import InputError
from darkfactory.core.policy import GitLabPolicy
from darkfactory.core.sources import GITLAB, Issue

WATCH = GitLabPolicy(watch=("/acme/",))


def test_machines_strangers_and_internal_notes_decide_nothing(world):
    asking = world.host().start_from_issue().until("spec")
    job = world.gitlab.user("project_7_bot_ab12")
    world.project.add_member(job)
    for user in (job, world.guest, world.guest):
        world.issue.comment(user, "@factory approve")
    assert "is internal" in world.say(world.issue, world.dev, "@factory approve", internal=True)
    assert world.look().asking == asking
    assert sum(f"/members/all/{world.guest.id}" in each.path for each in world.gitlab.requests) == 1


def test_with_two_runs_on_an_issue_a_reply_must_be_in_its_questions_thread(world):
    world.host().start_from_issue().until("spec")
    first, [question] = world.id, [note for note in world.issue.comments if "/asking/" in note.body]
    world.start(request=world.issue.web_url).until("spec")
    assert "Several runs" in world.say(world.issue, world.dev, "@factory approve")

    world.issue.comment(world.dev, "@factory approve", reply_to=question)
    assert not world.look().frozen
    world.id = first
    assert world.look().frozen and f"Run {first}, on greeter" in question.body


def test_a_question_that_cannot_be_posted_gives_way_and_is_asked_again(world):
    world.host().start_from_issue().until("spec")
    world.decide("revise", "Again.")
    world.gitlab.faults.fail(403, method="POST", path="/notes$", times=None)
    assert "answered 403" in world.settle().asking.text

    world.gitlab.faults.interceptions.clear()
    world.decide("retry")
    assert world.until("spec").id in world.said(world.issue)[-1]


def test_a_run_outlives_its_issue(world):
    world.host().start_from_issue().until("spec")
    world.project.issues.clear()
    world.look()
    world.decide("revise", "Again.")
    world.until("spec")


def test_an_ended_run_with_a_revoked_token_is_reported_once_and_given_up_in_time(world, monkeypatch):
    world.connect(poll_seconds=0.000_001)
    world.host().start_from_issue().direct("cancel")
    world.gitlab.revoke(world.bot.token)
    rounds = Rounds(world.home)
    [problem] = rounds.go()
    assert "401" in problem and rounds.go() == [] and not world.home.ledger.row(world.id).tidied

    week_later = world.run.events[-1].at + housekeeping.SIGN_OFF_DAYS * 86_400
    monkeypatch.setattr("time.time", lambda: week_later + 1)
    assert rounds.go() == [] and world.home.ledger.row(world.id).tidied


def test_a_rate_limit_holds_a_runs_visits_back(world):
    world.connect(poll_seconds=0.000_001)
    world.host().start_from_issue()
    world.gitlab.faults.fail(429, retry_after=600)
    rounds = Rounds(world.home)
    assert "429" in rounds.go()[0]
    world.gitlab.requests.clear()
    assert rounds.go() == world.gitlab.requests == []


def test_an_issue_that_was_started_by_hand_is_not_picked_up(world):
    world.host().start_from_issue().issue.add_label(world.dev, "darkfactory")
    assert list(pick_up_issues(world.home, WATCH)) == []
    world.direct("cancel")
    world.look()
    assert list(pick_up_issues(world.home, WATCH)) == [] and len(world.home.ledger.rows()) == 1


def test_trouble_with_one_issue_does_not_hold_up_the_next(world):
    project = world.host().project
    for title in ("One", "Two"):
        project.open_issue(world.dev, title, "", ["darkfactory"])
    world.gitlab.faults.fail(500, path="/discussions$")
    failed, started = pick_up_issues(world.home, WATCH)
    assert "answered 500" in failed and "started run" in started


@pytest.mark.parametrize("visibility", ["public", "internal"])
def test_a_confidential_issue_is_built_only_in_a_private_project(world, visibility):
    issue = world.host(visibility=visibility).project.open_issue(world.dev, "A hole", "", confidential=True)
    with pytest.raises(InputError, match="confidential and greeter is not private"):
        prepare(world.home, Submission(issue.web_url, []))
    fork = world.gitlab.project("acme/fork", {"README.md": "Private"})
    assert prepare(world.home, Submission(issue.web_url, [fork.web_url])).sources[0].name == "fork"


@pytest.mark.parametrize("page", ["issues", "work_items", "issues/incident"])
def test_any_address_of_an_issue_names_the_same_one(world, page):
    issue = world.host().project.open_issue(world.dev, "Greet", "")
    address = f"{world.gitlab.url}/ACME/shop/Greeter/-/{page}/{issue.iid}"
    assert prepare(world.home, Submission(address, [])).issue == Issue(
        repo=GITLAB + world.repo, iid=issue.iid
    )
