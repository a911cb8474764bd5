"""The test server's replies against recorded replies, client samples and GitLab's OpenAPI description."""

import json
import re
from pathlib import Path

import pytest

from tests.support.gitlab import Job
from tests.support.gitlab.api import routing
from tests.support.gitlab.shop import open_shop

DATA = Path(__file__).resolve().parents[3] / "shared/reference/gitlab-data"
pytestmark = pytest.mark.skipif(
    not DATA.is_dir(), reason="the GitLab reference data is not beside the repository"
)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with open_shop(tmp_path_factory.mktemp("shapes")) as shop:
        shop.use_ci(lambda *_: [Job("test", "failed"), Job("all", downstream=[Job("deep")])])
        request = shop.propose(description="Text", remove_source_branch=True)
        request.approve(shop.maria)
        position = shop.get("merge_requests/1")["diff_refs"] | {"position_type": "text", "new_line": 1}
        position |= {"old_path": "task.txt", "new_path": "task.txt"}
        shop.http("POST", "merge_requests/1/discussions", body="Look", position=position)
        shop.http(
            "POST", f"statuses/{request.sha}", state="success", description="d", target_url="http://a.test"
        )
        request.merge(shop.bot)
        shop.propose("other").close(shop.bot)
        shop.project.open_issue(shop.maria, "Wish", "Text", ["a"]).close(shop.maria)
        shop.api.upload("a.png", filedata=b"a")
        shop.settings.commit_message_regex = "."
        deployment = shop.project.deploy(shop.maria, "uat", "main", url="http://a.test")
        shop.names = {"sha": request.sha, "pipeline": request.head_pipeline.id, "user": shop.maria.id}
        shop.names |= {"deployment": deployment.id, "environment": deployment.environment.id}
        shop.names |= {"project": shop.project.id}
        yield shop


@pytest.fixture(scope="module")
def openapi():
    yaml = pytest.importorskip("yaml")
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load((DATA / "openapi/openapi_v2.yaml").read_text(), loader)


def ours(shop, path):
    return shop.get(path.format(**shop.names), shop.maria)


def recorded(name, ending, status=200):
    entries = json.loads((DATA / f"recorded/{name}.json").read_text())
    return next(
        it for it in entries if it["status"] == status and re.search(f"{ending}$", it["url"].split("?")[0])
    )


def differences(mine, theirs, at=""):
    """The paths of their fields that are missing from ours, or have another type. Null fits anything."""
    if mine is None or theirs is None:
        return set()
    if isinstance(mine, list) and isinstance(theirs, list):
        return differences(mine[0], theirs[0], at) if mine and theirs else set()
    if isinstance(mine, dict) and isinstance(theirs, dict):
        nested = (differences(mine[key], theirs[key], f"{at}{key}.") for key in theirs.keys() & mine.keys())
        return {f"{at}{key}" for key in theirs.keys() - mine.keys()}.union(*nested)
    return set() if type(mine) is type(theirs) else {f"{at}type"}


FORKS_ONLY = {"allow_collaboration", "allow_maintainer_to_push"}


@pytest.mark.parametrize(
    ("path", "name", "ending", "absent"),
    [
        ("merge_requests/1", "mr-merge", "/merge", FORKS_ONLY),
        ("merge_requests/2", "mr-create-close", r"/merge_requests/\d+", set()),
        ("merge_requests", "mr-list-paginated", "/merge_requests", FORKS_ONLY),
        ("merge_requests/1/notes", "mr-notes", "/notes", {"attachment"}),
        ("merge_requests/1/commits", "commit-status", "/commits", set()),
        ("issues/1", "issue-and-notes", r"/issues/\d+", set()),
        ("issues/1/notes", "issue-and-notes", "/notes", {"attachment"}),
        ("repository/branches/work", "branch", "/branches/test_branch", set()),
        ("repository/commits/{sha}", "commit-status", r"/commits/\w+", set()),
        ("repository/commits/{sha}/statuses?name=default", "commit-status", "/statuses", set()),
    ],
)
def test_replies_have_every_recorded_field_with_its_type(shop, path, name, ending, absent):
    assert ours(shop, path)
    assert differences(ours(shop, path), recorded(name, ending)["body"]) == absent


def test_the_project_fields_that_are_served_have_the_recorded_types(shop):
    found = differences(ours(shop, "/projects/{project}"), recorded("branch-404", "ogr-tests")["body"])
    assert not [it for it in found if "." in it]


@pytest.mark.parametrize(
    ("path", "name", "absent"),
    [
        ("merge_requests/1/approvals", "approvals", set()),
        ("merge_requests/1/versions", "merge-request-versions", set()),
        ("pipelines/{pipeline}", "pipeline", {"name"}),
        ("protected_branches/main", "protected-branch", set()),
        ("deployments/{deployment}", "deployment", set()),
        ("environments/{environment}", "environment", set()),
    ],
)
def test_replies_agree_with_the_samples(shop, path, name, absent):
    assert differences(ours(shop, path), json.loads((DATA / f"samples/{name}.json").read_text())) == absent


def test_an_inline_thread_agrees_with_the_sample(shop):
    sample = json.loads((DATA / "samples/merge-request-discussions.json").read_text())[-1]
    (thread,) = (it for it in ours(shop, "merge_requests/1/discussions") if not it["individual_note"])
    assert differences(thread, sample) == set()


def test_errors_and_headers_are_as_recorded(shop):
    shop.propose("twice")
    duplicate = shop.http("POST", "merge_requests", source_branch="twice", target_branch="work", title="T")
    assert duplicate.text.replace("!3", "!59") == json.dumps(recorded("mr-create-and-409", "", 409)["body"])
    for reply, name in [
        (shop.http("GET", "/user", token="wrong"), "auth-401"),
        (shop.http("GET", "/projects/no%2Fsuch"), "project-404"),
        (shop.http("GET", "repository/branches/none"), "branch-404"),
        (shop.http("GET", "merge_requests/100000000000000000000"), "mr-404"),
    ]:
        assert reply.json() == recorded(name, "", reply.status_code)["body"]
    served = {name.lower() for name in shop.http("GET", "merge_requests").headers}
    paging = recorded("mr-list-paginated", "/merge_requests")["headers"]
    limits = recorded("rate-limit-headers", "/user")["headers"]
    # The newer recording no longer has the reset time in words.
    assert {name.lower() for name in paging | limits} - served == {"ratelimit-resettime"}


def undescribed(value, entity, definitions, at=""):
    """The description calls much a string that is not, so only its other types are held against ours."""
    if isinstance(value, list):
        return set().union(*(undescribed(item, entity, definitions, at) for item in value))
    described, found = definitions[entity]["properties"], set()
    for key, item in (value or {}).items():
        schema = described.get(key)
        kind = {"integer": int, "boolean": bool, "number": float, "object": dict}.get(
            (schema or {}).get("type")
        )
        if schema is None or (kind and item is not None and type(item) is not kind):
            found.add(f"{at}{key}")
        elif "$ref" in schema:
            found |= undescribed(item, schema["$ref"].rpartition("/")[2], definitions, f"{at}{key}.")
    return found


@pytest.mark.parametrize(
    ("path", "entity", "newer"),
    [
        ("/projects/{project}", "ProjectWithAccess", {"automatic_rebase_enabled"}),
        ("/groups/acme", "GroupDetail", set()),
        ("/users/{user}", "User", set()),
        ("/metadata", "Metadata", set()),
        ("/personal_access_tokens/self", "PersonalAccessToken", set()),
        ("members/all/{user}", "Member", set()),
        ("repository/branches", "Branch", set()),
        ("repository/tree", "TreeObject", set()),
        ("repository/commits/{sha}", "CommitDetail", set()),
        ("repository/commits/{sha}/statuses", "CommitStatus", set()),
        ("protected_branches", "ProtectedBranch", set()),
        ("merge_requests", "MergeRequestBasic", set()),
        ("merge_requests/1", "MergeRequest", set()),
        ("merge_requests/1/versions", "MergeRequestDiff", set()),
        ("merge_requests/1/diffs", "Diff", set()),
        ("merge_requests/1/notes", "Note", set()),
        ("issues/1", "Issue", set()),
        ("pipelines", "Ci_PipelineBasic", set()),
        ("pipelines/{pipeline}", "Ci_Pipeline", set()),
        ("pipelines/{pipeline}/jobs", "Ci_Job", set()),
        ("pipelines/{pipeline}/bridges", "Ci_Bridge", set()),
        ("ci/lint?include_jobs=true", "Ci_Lint_Result", set()),
        ("uploads", "MarkdownUploadAdmin", set()),
        ("deployments", "Deployment", set()),
        ("environments/{environment}", "Environment", set()),
    ],
)
def test_no_field_is_invented(shop, openapi, path, entity, newer):
    assert ours(shop, path)
    assert undescribed(ours(shop, path), f"API_Entities_{entity}", openapi["definitions"]) == newer


def test_no_route_is_invented(openapi):
    described = {
        (method.upper(), re.sub(r"{\w+}", "*", path.removeprefix("/api/v4")))
        for path, methods in openapi["paths"].items()
        for method in methods
    }
    served = {(method, re.sub(r":\w+", "*", template)) for method, template, *_ in routing.ROUTES}
    not_covered = "notes|discussions|/user|push_rule|approval_rules|search|resource_label_events"
    assert {it for it in served - described if not re.search(not_covered, it[1])} == set()
