import json
import re
import socket

import pytest

from darkfactory.adapters import issues
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.issues import is_issue_url
from darkfactory.core.errors import InputError
from tests.support.loopback import serving

TOKEN = "dummy-token"
ISSUE = "/team/web/shop/-/issues/7"
JSON = {"Content-Type": "application/json"}


def read_issue(url, server, token):
    return issues.read_issue(url, GitLabAccess(url=server, token=token)).text


def note(author, body, **flags):
    return {"id": 1, "author": {"username": author}, "body": body, "system": False} | flags


def gitlab(prefix="", next_server=None):
    """One public issue, whose comments take two pages and a token."""
    api = f"{prefix}/api/v4/projects/team%2Fweb%2Fshop/issues/7"

    def respond(request):
        if request.path == api:
            return 200, JSON, json.dumps({"iid": 7, "title": "Añadir archivo", "description": "Old notes."})
        if not request.path.startswith(f"{api}/notes"):
            return 404, JSON, '{"message": "404 Not found"}'
        if request.headers["PRIVATE-TOKEN"] != TOKEN:
            return 401, JSON, '{"message": "401 Unauthorized"}'
        if re.search(r"[?&]page=2", request.path):
            return (
                200,
                JSON,
                json.dumps([note("lee", "And restore."), note("project_4_bot_a1", "Pipeline ok")]),
            )
        link = f'<{next_server or request.server.url}{api}/notes?page=2>; rel="next"'
        notes = [
            note("kim", "Per user."),
            note("kim", "added label", system=True),
            note("kim", "Hush", internal=True),
        ]
        return 200, JSON | {"Link": link}, json.dumps(notes)

    return serving(respond)


def test_only_a_lone_issue_address_is_an_issue_url():
    assert is_issue_url(" https://gitlab.example/a/b/c/-/work_items/7#note_1\n")
    assert is_issue_url("https://github.example/a/b/issues/7")
    assert not is_issue_url("Fix https://gitlab.example/a/b/-/issues/7")
    assert not is_issue_url("https://gitlab.example/a/b/-/issues/7 is urgent")
    assert not is_issue_url("https://gitlab.example/a/b/-/merge_requests/7")


@pytest.mark.parametrize("prefix", ["", "/tools/gitlab"])
@pytest.mark.parametrize(
    "path", [ISSUE, "/team/web/shop/-/work_items/7/?a=b#note_3", "/team/web/shop/issues/7"]
)
def test_an_issue_with_peoples_comments(prefix, path):
    with gitlab(prefix) as server:
        root = server.url + prefix
        assert read_issue(root + path, server=root + "/", token=TOKEN) == (
            f"# Añadir archivo\n\nFrom {root}{ISSUE}\n\nOld notes.\n\n"
            "## Comment by kim\n\nPer user.\n\n## Comment by lee\n\nAnd restore.\n"
        )


def test_any_other_server_is_asked_without_the_token():
    with gitlab() as ours, gitlab() as other:
        for configured in (ours.url, None, other.url + "/gitlab"):
            text = read_issue(other.url + ISSUE, server=configured, token=TOKEN)
            assert "Old notes." in text and "Comments were not read" in text
    assert not any(TOKEN in str(request.headers) + request.path for request in other.requests)


def test_a_redirect_to_another_server_is_not_followed():
    with (
        gitlab() as other,
        serving(lambda request: (302, {"Location": other.url + request.path}, "")) as ours,
    ):
        with pytest.raises(InputError, match="another server"):
            read_issue(ours.url + ISSUE, server=ours.url, token=TOKEN)
        assert other.requests == []


def test_further_pages_come_from_our_server_whatever_its_links_say():
    with gitlab() as other, gitlab(next_server=other.url) as ours:
        assert "And restore." in read_issue(ours.url + ISSUE, server=ours.url, token=TOKEN)
    assert other.requests == []


@pytest.mark.parametrize(
    ("answer", "token", "message"),
    [
        ((401, JSON, "{}"), TOKEN, "refused GITLAB_TOKEN"),
        ((404, JSON, "{}"), TOKEN, "no such issue"),
        ((404, JSON, "{}"), None, "Set GITLAB_URL and GITLAB_TOKEN"),
        ((429, {"Retry-After": "3600"}, ""), TOKEN, "answered 429"),
        ((200, {}, "<h1>Sign in</h1>"), TOKEN, "did not come from GitLab"),
        ((200, JSON, "{}"), TOKEN, "did not come from GitLab"),
    ],
)
def test_a_refusal_names_the_fix(answer, token, message):
    with serving(lambda request: answer) as server, pytest.raises(InputError, match=message):
        read_issue(server.url + ISSUE, server=server.url, token=token)


def test_comments_without_end_are_refused():
    def respond(request):
        page = (
            [note("kim", "+1")] * 100
            if "/notes" in request.path
            else {"iid": 7, "title": "A", "description": None}
        )
        return 200, JSON | {"Link": f'<{request.server.url}{request.path}>; rel="next"'}, json.dumps(page)

    with serving(respond) as server, pytest.raises(InputError, match="more than 2000"):
        read_issue(server.url + ISSUE, server=server.url, token=TOKEN)


def test_a_server_that_is_down():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach"):
            read_issue(f"http://127.0.0.1:{closed.getsockname()[1]}{ISSUE}", server=None, token=None)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("http://HOST/owner/repo/issues/7", "paste the issue's text"),
        ("http://HOST/groups/team/-/work_items/7", "belongs to a group"),
        (f"http://kim:dummy@HOST{ISSUE}", "Take the credentials out"),
        ("http://HOST/team/shop", "not an issue's address"),
    ],
)
def test_what_is_refused_without_a_request(address, message):
    with gitlab() as server, pytest.raises(InputError, match=message):
        read_issue(address.replace("HOST", f"127.0.0.1:{server.server_port}"), server=None, token=None)
    assert server.requests == []
