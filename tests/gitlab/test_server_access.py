"""The test server: accounts, groups, the repository API and git over HTTP."""

import os

import pytest
import requests

from tests.support.gitlab import DEVELOPER, MAINTAINER, REPORTER
from tests.support.gitlab.shop import open_shop
from tests.support.repos import commit, git


def test_clients_work_under_a_url_root_with_a_private_authority(tmp_path, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    with open_shop(tmp_path, root="/gitlab", tls=True) as shop:
        assert (
            shop.client.projects.get("acme/shop/web").web_url == f"{shop.server.origin}/gitlab/acme/shop/web"
        )
        assert (shop.clone() / "docs/guide.md").read_text() == "Guide\n"
        with pytest.raises(requests.exceptions.SSLError):
            requests.get(shop.server.url, timeout=20)
        assert (
            requests.get(f"{shop.server.origin}/api/v4/user", verify=shop.verify, timeout=20).status_code
            == 404
        )


def test_levels_and_scopes_are_enforced(shop):
    reader = shop.server.token(shop.bot, ["read_api"])
    cloner = shop.server.token(shop.bot, ["read_repository"])
    assert shop.http("GET", "merge_requests", token=reader).ok
    assert shop.http("POST", "issues", token=reader, title="x").json()["error"] == "insufficient_scope"
    assert shop.http("GET", "merge_requests", token=cloner).status_code == 403
    assert shop.http("GET", "repository/files/app.py/raw", token=cloner).ok
    assert shop.http("GET", "merge_requests", shop.guest).json() == {"message": "403 Forbidden"}
    assert shop.http("GET", "issues", shop.server.user("outsider")).status_code == 404
    assert shop.http("GET", "/personal_access_tokens/self", token=reader).json()["scopes"] == ["read_api"]
    shop.server.revoke(reader)
    assert shop.http("GET", "issues", token=reader).status_code == 401


def test_membership_is_inherited_and_shared(shop):
    partner = shop.server.user("pia")
    shop.server.group("partners").add_member(partner, MAINTAINER)
    shop.project.share_with(shop.server.group("partners"), REPORTER)
    assert shop.api.members_all.get(shop.maria.id).access_level == MAINTAINER
    assert shop.api.members_all.get(partner.id).access_level == REPORTER
    assert shop.http("GET", f"members/{shop.maria.id}").status_code == 404


def test_group_listings_have_gitlabs_defaults(shop):
    shop.server.project("acme/old", archived=True)
    shop.server.project("other/lent").share_with(shop.server.group("acme"))
    shop.server.group("acme/shop/tools")

    def listed(query):
        return {it["path_with_namespace"] for it in shop.get(f"/groups/acme/projects?{query}", shop.maria)}

    assert listed("") == {"acme/old", "other/lent"}
    assert listed("include_subgroups=True&with_shared=False&archived=False") == {"acme/shop/web"}
    assert shop.get("/projects/acme%2Fold", shop.maria)["empty_repo"]
    assert len(shop.get("/groups/acme/descendant_groups", shop.maria)) == 2
    assert len(shop.get("/groups/acme/subgroups", shop.maria)) == 1


def test_the_branch_list_is_cached_but_one_branch_is_not(shop):
    assert [it.name for it in shop.api.branches.list()] == ["main", "work"]
    shop.api.branches.create({"branch": "a/b", "ref": "main"})
    assert len(shop.api.branches.list()) == 2
    assert shop.api.branches.get("a/b").can_push
    assert not shop.api.branches.get("main").can_push
    shop.server.advance(31)
    assert len(shop.api.branches.list()) == 3
    again = shop.http("POST", "repository/branches", branch="a/b", ref="main")
    assert (again.status_code, again.json()) == (400, {"message": "Branch already exists"})
    shop.api.branches.delete("a/b")
    assert "a/b" not in shop.project.branches()


def test_files_trees_and_search_read_the_real_repository(shop):
    main = shop.project.branches()["main"]
    shop.project.push(shop.bot, "work", {"docs/guide.md": None, "docs/new.md": "A Needle\n"})
    assert shop.api.files.get("docs/guide.md", "main").decode() == b"Guide\n"
    assert shop.api.files.raw("docs/new.md", "work") == b"A Needle\n"
    assert [it["path"] for it in shop.api.repository_tree("docs", "work")] == ["docs/new.md"]
    assert [it["path"] for it in shop.api.repository_tree(recursive=True)] == [
        "docs",
        "app.py",
        "docs/guide.md",
    ]
    assert [it["path"] for it in shop.api.search("blobs", "needle", ref="work")] == ["docs/new.md"]
    assert shop.api.repository_merge_base(["main", "work"])["id"] == main
    assert shop.api.commits.get("work").parent_ids == [main]


def test_a_large_push_lands_and_refreshes_the_merge_request(shop):
    request, clone = shop.propose(), shop.clone()
    git(clone, "checkout", "--quiet", "task")
    sha = commit(clone, {"big.bin": os.urandom(1_200_000)})
    git(clone, "push", "origin", "task")
    assert request.sha == sha
    assert git(clone, "ls-remote", "origin", "refs/merge-requests/1/head").startswith(sha)
    assert {it.user for it in shop.server.git_requests} == {None, "bot"}
    assert not any(".git" in it.path for it in shop.server.requests)


@pytest.mark.parametrize(
    ("settings", "refspec", "complaint"),
    [
        ({}, "HEAD:main", "not allowed to push code to protected branches"),
        ({}, "HEAD:refs/merge-requests/1/head", "hidden ref"),
        ({"archived": True}, "HEAD:work", "archived project"),
        ({"commit_message_regex": "^SHOP-"}, "HEAD:work", "GitLab: Commit message does not follow"),
        ({"branch_name_regex": "^feature/"}, "HEAD:refs/heads/other", "Branch name 'other' does not follow"),
        ({"commit_committer_check": True}, "HEAD:work", "cannot push commits for 'pat@example.com'"),
    ],
)
def test_refused_pushes_leave_nothing(shop, settings, refspec, complaint):
    clone, before = shop.clone(), shop.project.branches()
    sha = commit(clone, {"x": "x"})
    for name, value in settings.items():
        setattr(shop.settings, name, value)
    with pytest.raises(AssertionError, match=complaint):
        git(clone, "push", "origin", refspec)
    assert shop.project.branches() == before
    assert shop.project.repository.resolve(sha) is None


def test_a_protected_branch_takes_pushes_as_granted_but_never_by_force(shop):
    shop.project.protect("wo*", push=DEVELOPER)
    shop.project.protect("work")
    clone = shop.clone()
    commit(clone, {"x": "x"})
    git(clone, "push", "origin", "HEAD:work")
    with pytest.raises(AssertionError, match="not allowed to force push"):
        git(clone, "push", "--force", "origin", "HEAD~:work")


def test_a_reading_token_clones_but_cannot_push(shop):
    clone = shop.clone(shop.server.token(shop.bot, ["read_repository"]))
    with pytest.raises(AssertionError, match="not allowed to upload code"):
        git(clone, "push", "origin", "HEAD:refs/heads/new")
    with pytest.raises(AssertionError, match="Authentication failed"):
        shop.clone("wrong", "second")
