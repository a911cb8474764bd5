"""The test server: each fault does what its name says."""

import pytest
import requests

from tests.support.gitlab import Lag
from tests.support.repos import commit, git


def test_a_new_branch_does_not_exist_for_a_while(shop):
    shop.faults.branch_lag = Lag(seconds=37)
    shop.project.push(shop.bot, "task", {"a": "a"})
    wanted = {"source_branch": "task", "target_branch": "work", "title": "T"}
    assert shop.http("POST", "merge_requests", **wanted).json() == {
        "message": {"source_branch": ["does not exist"]}
    }
    shop.server.advance(38)
    assert shop.http("POST", "merge_requests", **wanted).status_code == 201


def test_the_head_lags_for_a_number_of_requests(shop):
    request = shop.propose()
    shop.faults.head_lag = 2
    old, new = request.sha, shop.project.push(shop.bot, "task", {"b": "b"})
    assert shop.merge(request, sha=new).json()["message"].endswith(old)
    assert [shop.get("merge_requests/1")["sha"] for _ in range(2)] == [old, new]


def test_merges_can_be_early_or_raced(shop):
    request = shop.propose()
    shop.faults.early_merges = 1
    assert (shop.status(request), shop.merge(request).status_code) == ("mergeable", 405)
    shop.faults.before_next_merge(lambda: shop.project.push(shop.maria, "task", {"late": "x"}))
    assert shop.merge(request).status_code == 409
    shop.faults.during_merge = lambda _: shop.project.push(shop.maria, "work", {"moved": "x"})
    assert shop.merge(request).status_code == 422
    assert shop.get("merge_requests/1")["merge_error"]
    assert shop.merge(request).ok


def test_each_distinct_write_loses_its_reply_once(shop):
    issue, clone = shop.project.open_issue(shop.maria, "Wish"), shop.clone()
    shop.faults.drop_replies = True
    for body in ("One", "Two"):
        with pytest.raises(requests.ConnectionError):
            shop.http("POST", "issues/1/notes", body=body)
    assert shop.http("POST", "issues/1/notes", body="One").ok
    assert [it.body for it in issue.comments] == ["One", "Two", "One"]

    sha = commit(clone, {"a": "a"})
    with pytest.raises(AssertionError, match="git"):
        git(clone, "push", "origin", "HEAD:work")
    assert shop.project.branches()["work"] == sha
    assert len(shop.faults.dropped) == 3


def test_errors_and_hangs_strike_the_chosen_requests(shop):
    shop.faults.fail(429, retry_after=7, path="/issues$")
    shop.faults.fail(429, path="/issues$")
    shop.faults.fail(502, method="POST", after=True)
    assert shop.http("GET", "/user").ok
    assert [shop.http("GET", "issues").headers.get("Retry-After") for _ in range(2)] == ["7", None]
    assert shop.http("POST", "issues", title="Made").status_code == 502
    assert len(shop.get("issues")) == 1
    shop.faults.hang()
    with pytest.raises(requests.Timeout):
        shop.http("GET", "/user", timeout=0.1)
    shop.faults.fail(503, git=True)
    with pytest.raises(AssertionError, match="503"):
        shop.clone()


def test_the_rate_limit_counts_a_users_last_minute(shop):
    shop.faults.requests_per_minute = 2
    assert [shop.http("GET", "/user").status_code for _ in range(3)] == [200, 200, 429]
    assert shop.http("GET", "/user", shop.maria).ok
    shop.server.advance(61)
    assert shop.http("GET", "/user").ok


def test_short_pages_without_totals_still_link_to_everything(shop):
    for number in range(5):
        shop.project.open_issue(shop.maria, f"Issue {number}")
    shop.faults.page_size, shop.faults.no_totals = 2, True
    listing = shop.api.issues.list(iterator=True)
    assert listing.total is None
    assert [it.iid for it in listing] == [5, 4, 3, 2, 1]


def test_links_and_redirects_can_lead_to_another_origin(shop):
    for title in "ab":
        shop.project.open_issue(shop.maria, title)
    shop.faults.foreign_links = True
    with pytest.warns(UserWarning, match="base URL"):
        shop.api.issues.list(get_all=True, per_page=1)
    shop.faults.redirect()
    shop.http("GET", "/user")
    assert [(it.path.rpartition("/")[2], it.user) for it in shop.server.elsewhere.requests] == [
        ("issues", "bot"), ("user", "bot"),
    ]  # fmt: skip
