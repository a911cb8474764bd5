"""Text for GitLab, judged by the test server's own reading of it."""

import difflib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darkfactory.adapters.gitlab.text import as_text
from darkfactory.adapters.gitlab.threads import diff_position, marked
from tests.support.gitlab.text import closed_by, extract_commands, mentioned

ACTING = ["/close", "/APPROVE", "@lead", "@all", "@.dot", "&#64;lead", "&commat;lead", "Fixes #1"]
REFERENCES = ["#1", "a/b#2", "GL-3", "FR-1", "issue ", "https://h/a/b/-/issues/incident/4"]
GLUE = [*"\n\r \t`>-_*\\é:[]@/a\0\u2028", "\n\n", "```", "~~~", "<b>", "<!--", "-->", "closes ", "Fix: "]
hostile = st.lists(st.sampled_from([*ACTING, *REFERENCES, *GLUE]), max_size=12).map("".join)


def acts(body):
    return bool(extract_commands(body)[1] or mentioned(body) or closed_by(body))


@pytest.mark.parametrize(
    "text",
    [
        *ACTING,
        "a\n\r/close",
        "/clo\rse",
        "é@lead",
        "_a_@lead",
        "resolved: issues acme/shop#1",
        "Implements FR-1issue #2",
        "closing https://h/a/b/-/work_items/4",
        "closing https://h/a/b/-/issues/incident/4",
    ],
)
def test_what_would_act_no_longer_does(text):
    assert acts(text) and not acts(as_text(text))


@settings(max_examples=400)
@given(hostile)
def test_no_text_acts_in_any_place(text):
    assert not acts(as_text(text)) and not acts(marked("run/key", text))
    for line in (as_text(text, "title"), as_text(text, "commit")):
        assert not mentioned(line, markdown=False) and not closed_by(line)


@pytest.mark.parametrize(
    "text", ["Write to pat@example.com", "Implements FR-1 and fixes AC-2", "See #12, or a/b", "Fix the total"]
)
def test_harmless_text_is_left_alone(text):
    assert {as_text(text, place) for place in ("title", "body", "commit")} == {text}


@pytest.mark.parametrize(
    ("text", "place", "expected"),
    [
        ("/close @lead", "body", "\u200b/close @\u200blead"),
        ("Fixes SHOP-12", "commit", "Fixes (ref) SHOP-12"),
        ("Fixes [work_item:7]", "commit", "Fixes (ref) [work_item:7]"),
        ("Tidy [Skip CI] [ci_skip]", "commit", "Tidy (Skip CI) (ci_skip)"),
        (" Draft:\nposts", "title", "Re: Draft: posts"),
        ("Hide fixup! and squash! commits", "commit", "Hide fixup\u200b! and squash\u200b! commits"),
    ],
)
def test_it_reads_as_it_did(text, place, expected):
    assert as_text(text, place) == expected


@pytest.mark.parametrize("piece", ["😀", "/\n", "&#1;", "fix #1 ", "fix https://"])
def test_any_text_fits(piece):
    text = piece * (250_000 // len(piece))
    assert len(as_text(text).encode()) < 1_000_000 and as_text(text).endswith("see the run in Prefect.")
    assert len(f"Draft: {as_text(text, 'title')}") <= 255


@pytest.mark.parametrize("opening", ["```", "  ````py", "~~~ `x`", "```\n```\n~~~"])
def test_an_open_code_block_does_not_swallow_our_own_words(opening):
    assert mentioned(marked("run/key", f"{opening}\ncode", "@lead")) == ["lead"]


LINES = st.lists(st.sampled_from(["a", "b", "c", "", "-- x", "++ x", "@@ -9 +9 @@", "\r", "\f"]), max_size=16)


@given(LINES, LINES)
def test_a_position_names_the_line_as_the_diff_shows_it(old, new):
    diff = "\n".join(difflib.unified_diff(old, new, "a/f", "b/f", n=1, lineterm=""))
    expected = {}
    for hunk in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(1):
        for kind, old_start, _, start, end in hunk:
            for index in range(start, end):
                expected[index + 1] = old_start + index - start + 1 if kind == "equal" else None

    found = {line: diff_position(diff, "f", line) for line in range(len(new) + 2)}

    assert {each["new_line"]: each.get("old_line") for each in found.values() if each} == expected
    assert all(each["new_line"] == line for line, each in found.items() if each)


def test_a_position_passes_over_gits_headers_and_remarks():
    diff = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1,2 @@\n-a\n\\ No newline at end of file\n+a\n+b\n"
    assert diff_position(diff, "f", 2) == {
        "position_type": "text",
        "old_path": "f",
        "new_path": "f",
        "new_line": 2,
    }
    assert diff_position("Binary files a/f and b/f differ\n", "f", 1) is None
