import base64
import re
from collections import Counter

import pytest

from darkfactory.actions.intake import Submission, prepare
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.facts import Failed
from tests.support.cast import QUESTION, call, review
from tests.support.gitlab import Lag
from tests.support.hosted import CI


def look_until_it_works(world):
    for _ in range(10):
        try:
            return world.look()
        except Failure as failure:
            assert failure.cause == "transient"
    raise AssertionError("The reconciler never got through.")


def test_losing_the_reply_to_every_write_duplicates_nothing(world, cast):
    world.connect(merge_token=world.lead.token)
    cast.will("requirements", [call("emit_questions", questions=[QUESTION])])
    cast.will("code_reviewer", review(("major", "Again.")))
    world.host(CI).gitlab.faults.drop_replies = True
    world.start_from_issue().until("questions")
    for reply in ("answer recommended", "approve", "approve"):
        world.issue.comment(world.lead, f"@factory {reply}")
        look_until_it_works(world)
        look_until_it_works(world)
        world.settle()
    look_until_it_works(world)

    assert world.run.outcome == "merged" and world.run.landing.verified
    assert [each.state for each in world.project.merge_requests] == ["merged", "merged"]
    for place in (world.issue, *world.project.merge_requests):
        assert set(Counter(body.partition("-->")[0] for body in world.said(place)).values()) == {1}
    assert list(world.project.branches()) == ["main"]
    assert world.status.tasks[0].attempts == 2
    assert {each.method for each in world.gitlab.faults.dropped} == {"POST", "PUT"}
    assert len(world.gitlab.faults.dropped) > 20


def test_a_gitlab_that_lags_everywhere_is_waited_for(world, cast):
    faults = world.gitlab.faults
    faults.branch_lag = faults.head_lag = faults.prepare_lag = faults.check_lag = Lag(seconds=0.4)
    faults.early_merges, faults.no_totals, faults.page_size = 2, True, 1
    cast.will("code_reviewer", review(("major", "Again.")))
    world.host(CI).start().merge_in_gitlab()
    assert len(world.task_requests) == 1 and world.status.tasks[0].attempts == 2


def test_outages_and_rate_limits_cost_no_attempt(world):
    world.connect(timeout_seconds=0.5)
    world.host().start().until("spec")
    faults = world.gitlab.faults
    faults.fail(429, retry_after=2, method="POST", path="/merge_requests$")
    faults.fail(502, method="PUT", path="/merge$")
    faults.hang(path="/discussions$")
    world.until("merge")
    assert world.facts(Failed)[0].retry_after == 2
    assert len(world.facts(Failed)) == 3 and world.status.tasks[0].attempts == 1


def test_a_revoked_token_is_put_to_a_person(world):
    world.host().start_from_issue().until("spec")
    world.gitlab.revoke(world.bot.token)
    assert "Check that the token" in world.until("failure").text
    world.connect(token=world.gitlab.token(world.bot, ["api", "write_repository"]))
    world.decide("retry")
    world.until("merge")


@pytest.mark.parametrize("gitlab", [{"root": "/tools/gitlab", "tls": True}], indirect=True)
def test_a_relative_root_a_private_authority_and_a_read_token(world):
    reader = world.gitlab.user("reader")
    world.gitlab.group("acme").add_member(reader, 20)
    world.connect(read_token=world.gitlab.token(reader, ["read_api", "read_repository"]))
    world.host().start_from_issue().merge_in_gitlab()
    fetches = [each for each in world.gitlab.git_requests if each.path.endswith("git-upload-pack")]
    assert {each.user for each in fetches} == {"reader"}

    world.connect(ca_file=None)
    with pytest.raises(Failure, match="ca_file"):
        prepare(world.home, Submission("Greet", [world.repo]))


def test_the_token_is_stored_nowhere_and_sent_nowhere_else(world):
    world.gitlab.faults.foreign_links, world.gitlab.faults.page_size = True, 1
    world.host().start_from_issue().merge_in_gitlab()
    forms = [world.bot.token.encode(), base64.b64encode(f"oauth2:{world.bot.token}".encode())]
    stored = [path.read_bytes() for path in world.home.path.rglob("*") if path.is_file()]
    assert not any(form in content for form in forms for content in stored)

    for git in (False, True):
        world.gitlab.faults.redirect(git=git)
        with pytest.raises(Failure):
            prepare(world.home, Submission("Greet", [world.repo]))
    assert world.gitlab.elsewhere.requests == []


@pytest.mark.parametrize(
    ("path", "message"), [("acme/nothing", "no project or group"), ("acme/bare", "has no commits")]
)
def test_a_project_that_cannot_be_used_is_refused_at_once(world, path, message):
    world.gitlab.project("acme/bare")
    with pytest.raises(InputError, match=re.escape(message)):
        prepare(world.home, Submission("Greet", [f"{world.gitlab.url}/{path}"]))
