"""The test server: issues, notes, and what text sets off."""

import pytest

from tests.support.gitlab import text
from tests.support.gitlab.clock import stamp


@pytest.mark.parametrize(
    ("body", "fired"),
    [
        ("Hello\n/CLOSE\nthere", ["close"]),
        ("Hello\n\r/cl\rose", ["close"]),
        ("```\ncode\n```\n/label ~a\n/close", ["label", "close"]),
        ("```\n/close\n```", []),
        ("> /close", []),
        ("- item\n/close", []),
        ("\\/close", []),
        ("/usr/bin/close\n/closet", []),
    ],
)
def test_what_counts_as_a_quick_action(body, fired):
    assert [name for name, _ in text.extract_commands(body)[1]] == fired


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("Ask @maria, or **@all**.", ["maria", "all"]),
        ("&#64;maria", ["maria"]),
        ("<details>\n@maria\n</details>", ["maria"]),
        ("`@maria` \\@maria me@maria.example <!-- @maria -->\n\n    @maria", []),
    ],
)
def test_what_counts_as_a_mention(body, names):
    assert text.mentioned(body) == names


def test_quick_actions_run_from_notes_edits_and_descriptions(shop):
    request = shop.propose(description="Text\n/draft")
    assert (request.draft, request.description) == (True, "Text")
    only_commands = shop.http("POST", "merge_requests/1/notes", body="/ready")
    assert only_commands.status_code == 202
    assert "id" not in only_commands.json()
    note = shop.http("POST", "merge_requests/1/notes", body="Hi @maria @nobody\r\n/merge  \n").json()
    assert (note["body"], request.state) == ("Hi @maria @nobody", "opened")
    shop.http("PUT", f"merge_requests/1/notes/{note['id']}", body="Hi @maria\n/close")
    assert request.state == "closed"
    assert [it.name for it in shop.server.quick_actions] == ["draft", "ready", "close"]
    assert [(it.user, it.name) for it in shop.server.mentions] == [(shop.bot, "maria")]


def test_labels_leave_events_and_guests_cannot_set_them(shop):
    issue = shop.project.open_issue(shop.guest, "Wish", "Please", ["factory"])
    assert shop.get("issues?labels=factory") == []
    issue.add_label(shop.maria, "factory")
    assert [it["iid"] for it in shop.get("/groups/acme/issues?labels=factory&state=opened")] == [1]
    (event,) = shop.api.issues.get(1).resourcelabelevents.list()
    assert (event.user["username"], event.action, event.label["name"]) == ("maria", "add", "factory")
    shop.api.issues.update(1, {"remove_labels": "factory", "state_event": "close"})
    assert (issue.labels, issue.state) == ([], "closed")


def test_internal_notes_leave_short_pages_and_system_notes_are_listed(shop):
    issue = shop.project.open_issue(shop.maria, "Wish")
    issue.comment(shop.maria, "Public")
    issue.close(shop.maria)
    issue.comment(shop.maria, "Private", internal=True)
    assert [(it["body"], it["system"]) for it in shop.get("issues/1/notes")] == [
        ("Private", False), ("closed", True), ("Public", False),
    ]  # fmt: skip
    page = shop.http("GET", "issues/1/notes?per_page=1", shop.guest)
    assert page.json() == []
    assert "next" in page.links


def test_only_a_maintainer_edits_the_note_of_another(shop):
    issue = shop.project.open_issue(shop.maria, "Wish")
    note = issue.comment(shop.guest, "No")
    assert shop.http("PUT", f"issues/1/notes/{note.id}", body="Yes").status_code == 403
    issue.edit_note(shop.maria, note, "Yes")
    assert (note.author, note.body) == (shop.guest, "Yes")


def test_a_note_moves_updated_at_only_once_a_minute(shop):
    issue = shop.project.open_issue(shop.maria, "Wish")
    since = f"issues?updated_after={stamp(issue.updated_at + 1)}"
    shop.server.advance(10)
    issue.comment(shop.maria, "Soon")
    assert shop.get(since) == []
    shop.server.advance(60)
    issue.comment(shop.maria, "Later")
    assert len(shop.get(since)) == 1


def test_a_reply_turns_a_comment_into_a_thread(shop):
    note = shop.propose().comment(shop.maria, "Why?")
    discussions = shop.api.mergerequests.get(1).discussions
    discussions.get(note.discussion.id).notes.create({"body": "Because"})
    thread = discussions.get(note.discussion.id).attributes
    assert not thread["individual_note"]
    assert [(it["body"], it["resolved"]) for it in thread["notes"]] == [("Why?", False), ("Because", False)]


def test_uploads_keep_their_bytes_and_only_maintainers_list_them(shop):
    content = bytes(range(256)) + b"\r\n\n\r"
    uploaded = shop.api.upload("a shot.png", filedata=content)
    assert uploaded["markdown"] == f"![a_shot]({uploaded['url']})"
    assert shop.project.uploads[0].content == content
    assert shop.http("GET", "uploads").status_code == 403
    assert shop.get("uploads", shop.maria)[0]["size"] == len(content)
