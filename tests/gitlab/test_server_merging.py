"""The test server: a merge request from its creation to what lands."""

import pytest

from tests.support.gitlab import Refused


def test_creation_replies_before_the_diff_exists_and_refuses_as_gitlab_does(shop):
    sha = shop.project.push(shop.bot, "task", {"a": "a"})

    def create(source):
        return shop.http("POST", "merge_requests", source_branch=source, target_branch="work", title="T")

    first = create("task").json()
    assert (first["sha"], first["diff_refs"], first["detailed_merge_status"]) == (None, None, "preparing")
    assert shop.get("merge_requests/1")["diff_refs"]["head_sha"] == sha
    assert [create(source).status_code for source in ("task", "work", "missing")] == [409, 422, 400]
    assert [it["iid"] for it in shop.get("merge_requests?source_branch=task&state=opened&iids[]=1")] == [1]
    assert shop.get("merge_requests?target_branch=main") == []


@pytest.mark.parametrize("squash", [False, True])
@pytest.mark.parametrize("method", ["merge", "rebase_merge", "ff"])
def test_what_lands(shop, method, squash):
    shop.settings.merge_method = method
    before, request = shop.project.branches()["work"], shop.propose(squash=squash)
    merged = shop.merge(request, squash=False).json()
    head = shop.project.repository.commit("work")
    landed = merged["squash_commit_sha"] if squash else request.sha
    assert (merged["squash_commit_sha"] is not None) == squash
    if method == "ff":
        assert (head.sha, head.parents, merged["merge_commit_sha"]) == (landed, [before], None)
    else:
        assert (head.sha, head.parents) == (merged["merge_commit_sha"], [before, landed])
    assert shop.project.read("work", "task.txt") == "new\n"
    assert shop.merge(request).status_code == 405


def test_a_sibling_needs_a_rebase_unless_it_is_automatic(shop):
    shop.settings.merge_method = "ff"
    first, second, third = shop.propose("a"), shop.propose("b"), shop.propose("c")
    first.merge(shop.bot)
    assert shop.get("merge_requests/2")["detailed_merge_status"] == "checking"
    assert shop.status(second) == "need_rebase"
    shop.api.mergerequests.get(2, lazy=True).rebase()
    assert shop.merge(second).ok

    shop.settings.automatic_rebase = True
    merged = shop.merge(third).json()
    assert shop.project.branches()["work"] not in merged.values()
    assert not shop.project.repository.contains("work", third.sha)
    assert all(shop.project.read("work", f"{name}.txt") for name in "abc")


@pytest.mark.parametrize(("old_order", "stale", "current"), [(False, 409, 405), (True, 422, 422)])
def test_both_orders_of_checks(shop, old_order, stale, current):
    shop.faults.old_merge_order = old_order
    request = shop.propose(files={"app.py": "ours\n"}, target="main")
    shop.project.push(shop.maria, "main", {"app.py": "theirs\n"})
    assert shop.status(request) == "conflict"
    assert shop.merge(request, sha="0" * 40).status_code == 401
    assert shop.merge(request, shop.maria, sha="0" * 40).status_code == stale
    assert shop.merge(request, shop.maria).status_code == current


def test_blockers_show_one_at_a_time_with_ci_last(shop):
    shop.settings.approvals_required = 1
    shop.settings.only_allow_merge_if_all_discussions_are_resolved = True
    shop.settings.only_allow_merge_if_pipeline_succeeds = True
    request = shop.propose(title="[draft] Task")
    thread = request.comment(shop.maria, "Why?", thread=True).discussion
    assert shop.status(request) == "draft_status"
    shop.api.mergerequests.update(1, {"title": "Task"})
    assert shop.status(request) == "discussions_not_resolved"
    shop.http("PUT", f"merge_requests/1/discussions/{thread.id}", resolved=True)
    assert shop.status(request) == "not_approved"
    assert shop.http("POST", "merge_requests/1/approve").status_code == 401
    assert shop.http("POST", "merge_requests/1/approve", shop.maria, sha="0" * 40).status_code == 409
    assert shop.http("POST", "merge_requests/1/approve", shop.maria).status_code == 201
    assert shop.status(request) == "ci_must_pass"
    shop.project.push(shop.bot, "task", {"b": "b"})
    assert shop.status(request) == "not_approved"


def test_pushes_draft_close_and_merge_requests(shop):
    fixed, deleted, pushed = shop.propose("a"), shop.propose("b"), shop.propose("c")
    shop.project.push(shop.maria, "a", {"x": "x"}, "fixup! Add a file")
    shop.project.delete_branch(shop.maria, "b")
    shop.project.set_branch(shop.maria, "work", pushed.sha)
    assert (fixed.draft, fixed.state, deleted.state, pushed.state) == (True, "opened", "closed", "merged")
    assert len(shop.get("merge_requests/1/versions")) == 2


def test_merging_and_deleting_a_branch_retargets_requests_aimed_at_it(shop):
    leftover = shop.propose()
    shop.project.push(shop.bot, "work", {"w": "w"})
    shop.project.open_merge_request(shop.bot, "work", "main", "Final").merge(shop.maria)
    assert "work" not in shop.project.branches()
    assert leftover.target_branch == "main"


def test_closing_keywords_fire_only_on_the_default_branch(shop):
    issues = [shop.project.open_issue(shop.maria, f"Issue {number}") for number in range(4)]
    shop.propose(message="Add a file\n\n```\nFixes #1\n```", description="Closes #4").merge(shop.bot)
    assert {it.state for it in issues} == {"opened"}
    final = shop.project.open_merge_request(
        shop.bot, "work", "main", "F", f"Implements {issues[1].web_url}, see #3"
    )
    with pytest.raises(Refused, match="401"):
        final.merge(shop.bot)
    final.merge(shop.maria)
    assert [it.state for it in issues] == ["closed", "closed", "opened", "opened"]


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ({"new_line": 1}, 201),
        ({"old_line": 2}, 201),
        ({"old_line": 19, "new_line": 20}, 201),
        ({"new_line": 5}, 400),
        ({"old_line": 5, "new_line": 5}, 400),
        ({"new_line": 99}, 400),
        ({"new_line": 1, "new_path": "docs/guide.md", "old_path": "docs/guide.md"}, 400),
    ],
)
def test_positions_are_checked_against_the_diff(shop, lines, status):
    shop.propose(files={"app.py": "top\n" + shop.project.read("main", "app.py").replace("line 2\n", "two\n")})
    position = shop.get("merge_requests/1")["diff_refs"] | {"old_path": "app.py", "new_path": "app.py"}
    position |= {"position_type": "text"} | lines
    reply = shop.http("POST", "merge_requests/1/discussions", body="Look", position=position)
    assert reply.status_code == status
    assert ("DiffNote" if reply.ok else "line_code") in reply.text
