import json
from datetime import date, timedelta
from functools import partial

import pytest
from packaging.requirements import Requirement

from darkfactory.actions.doctor import machine, online, roles
from darkfactory.actions.doctor.findings import examine
from darkfactory.actions.doctor.repository import WorkingCopy
from darkfactory.adapters.environments.settings import AwsSettings
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.objects import open_objects
from darkfactory.core.policy import ROLES, Policy
from tests.support import aws
from tests.support.gitlab import DEVELOPER, MAINTAINER, REPORTER, GitLab
from tests.support.model_server import API_KEY, NO_CREDIT
from tests.support.repos import git, make_repo, write
from tests.support.world import FILES


def troubles(check, *arguments):
    found = examine("", partial(check, *arguments))
    return "\n".join(f"{each.state}: {each.message}" for each in found if each.state != "ok")


def everything_in(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_mode) for path in folder.rglob("*")}


@pytest.fixture
def gitlab(tmp_path_factory):
    with GitLab(tmp_path_factory.mktemp("gitlab")) as server:
        server.bot, server.shop = server.user("factory", bot=True), server.project("acme/shop", FILES)
        server.shop.add_member(server.bot)
        server.access = partial(GitLabAccess, url=server.url, token=server.bot.token)
        yield server


def test_a_sound_installation_passes_and_nothing_is_made(world, darkfactory, gitlab):
    repo = make_repo(world.folder / "shop", FILES)
    git(repo, "remote", "add", "origin", gitlab.shop.http_url)
    darkfactory.env |= {"GITLAB_URL": gitlab.url, "GITLAB_TOKEN": gitlab.bot.token}
    darkfactory.env |= {"HOME": str(world.folder), "DARKFACTORY_HOME": str(world.folder / "not" / "yet")}
    before = everything_in(world.folder)

    report = darkfactory.json("doctor", "--online", "--strict", cwd=repo)

    assert everything_in(world.folder) == before
    assert [each["check"] for each in report["findings"]] == [
        *("versions", "data folder", "database", "settings", "repository", "credentials", "credentials"),
        *("roles", "sandbox", "browser", "model", "token", "base branch"),
    ]
    assert [request["max_tokens"] for request in world.server.requests] == [1]
    assert {each.method for each in gitlab.requests} == {"GET"}
    assert API_KEY not in json.dumps(report) and gitlab.bot.token not in json.dumps(report)


def test_strict_fails_on_warnings_and_offline_calls_nobody(world, darkfactory):
    world.start()
    world.home.ledger.database.close()
    world.home.path.chmod(0o755)
    darkfactory.env |= {"DARKFACTORY_SANDBOX__KIND": "none"}
    before = everything_in(world.folder)

    said = darkfactory("doctor", "--strict", code=1).stdout

    assert "0 failed, 2 warnings" in said and "chmod 700" in said and "ledger.db, format" in said
    assert everything_in(world.folder) == before
    assert world.server.requests == []


def test_one_fault_hides_no_other(world, darkfactory):
    repo = make_repo(world.folder / "shop", {"darkfactory.toml": "cheks = []"})
    write(world.home.path, {"ledger.db": "Not a database. " * 100})
    darkfactory.env |= {"DARKFACTORY_POLICY__ATTEMPTS": "0"}

    found = darkfactory.json("doctor", "--repo", repo, code=1)["findings"]

    failed = {each["check"]: each["message"] for each in found if each["state"] == "failed"}
    assert list(failed) == ["database", "settings", "repository"]
    assert "Restore it from a backup" in failed["database"]
    assert "DARKFACTORY_POLICY__ATTEMPTS" in failed["settings"]
    assert "cheks: no such field" in failed["repository"]


@pytest.mark.parametrize(
    ("committed", "written", "expected"),
    [
        (FILES, {}, ""),
        ({"a": ""}, {}, "`darkfactory init` writes it"),
        (FILES, {"darkfactory.toml": 'checks = ["true"]'}, "Commit it"),
        ({"darkfactory.toml": ""}, {}, "Add your test command"),
        (FILES | {".gitattributes": "*.bin filter=lfs\n"}, {}, "failed: The repository uses Git LFS"),
    ],
)
def test_a_repository(tmp_path, committed, written, expected):
    write(repo := make_repo(tmp_path / "shop", committed), written)
    said = troubles(WorkingCopy(repo).look, None)
    assert expected in said and bool(said) == bool(expected)


def test_versions():
    assert "Run: pip install 'pytest<1'" in troubles(machine.unmet, Requirement("pytest<1"))
    assert "is not installed" in troubles(machine.unmet, Requirement("no-such-thing"))
    assert not troubles(machine.unmet, Requirement("no-such-thing; extra == 'dev'"))


def test_roles():
    assert set(roles.RESULTS) == set(ROLES)
    assert "no price for mystery" in troubles(roles.roles, Policy(roles={"tester": {"model": "mystery"}}))
    said = troubles(roles.roles, Policy(task_usd=0.1))
    assert "coder may cost $0.32" in said and "Raise the policy's task_usd" in said and "planner" not in said


def test_a_missing_browser_fails_only_a_repository_with_pages(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    assert troubles(partial(machine.browser, needed=True)).startswith(
        "failed: No Chromium was found. Install"
    )
    assert troubles(partial(machine.browser, needed=False)).startswith("warning")


def test_a_model_without_credit(world):
    world.cast.will("probe", NO_CREDIT)
    assert "credit" in troubles(online.model, world.server.access, "claude-sonnet-5-6")


def test_tokens(gitlab):
    reader = gitlab.token(gitlab.bot, ["read_api", "read_repository"])
    assert not troubles(online.token, gitlab.access(read_token=reader), "read_token")
    assert not troubles(online.token, gitlab.access(read_token=gitlab.bot.token), "read_token")
    assert "lacks api and write_repository" in troubles(online.token, gitlab.access(token=reader), "token")
    gitlab.tokens[gitlab.bot.token].expires_at = str(date.today() + timedelta(days=3))
    assert "warning: It expires on" in troubles(online.token, gitlab.access(), "token")
    gitlab.revoke(gitlab.bot.token)
    assert "Check that the token is current" in troubles(online.token, gitlab.access(), "token")


def test_rights_and_protection(gitlab):
    def said(path="acme/shop", base=None, **access):
        return troubles(online.projects, gitlab.access(**access), path, base)

    shop, merger = gitlab.shop, gitlab.user("merger")
    assert not said() and not said("acme")
    assert "no project or group acme/none" in said("acme/none")
    assert "no branch develop" in said(base="develop")
    shop.add_member(merger, DEVELOPER)
    assert "Make its user a Maintainer" in said(merge_token=merger.token)
    shop.add_member(merger, MAINTAINER)
    assert not said(merge_token=merger.token)
    for level, expected in ((REPORTER, "Give it the Developer role"), (MAINTAINER, "Make it a Developer")):
        shop.add_member(gitlab.bot, level)
        assert expected in said()
    shop.add_member(gitlab.bot)
    shop.protect("main", merge=DEVELOPER)
    assert "does not enforce the human merge" in said()
    shop.protections.clear()
    assert "does not enforce the human merge" in said("acme")


def test_aws(monkeypatch):
    aws.use(monkeypatch)
    role = {"role_arn": "arn:aws:iam::123456789012:role/uat", "region": aws.REGION}
    given = partial(AwsSettings, repositories=["acme"], url=aws.endpoint(), cluster="c", service="s", **role)
    assert not troubles(online.aws_role, given())
    assert "cannot be assumed" in troubles(online.aws_role, given(profile="missing"))
    assert not troubles(online.store, open_objects(aws.new_bucket()))
    assert "Check that the bucket exists" in troubles(online.store, open_objects("s3://missing"))
