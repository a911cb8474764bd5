import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darkfactory.core.spec import SECTIONS, Item
from darkfactory.core.spec_reader import build_spec, read_spec
from tests.core.sample_spec import BODIES, DOCUMENT, TITLE, spec_with

CRITERIA = "Acceptance Criteria"


def lines(pattern, replacement):
    return re.sub(pattern, replacement, DOCUMENT, flags=re.MULTILINE)


def wrapped(width, indent):
    return "\n".join(
        textwrap.fill(line, width, subsequent_indent=indent * line.startswith("-"), break_on_hyphens=False)
        for line in DOCUMENT.split("\n")
    )


SAME_SPEC = {
    "crlf and bom": "\ufeff" + DOCUMENT.replace("\n", "\r\n"),
    "upper-case headings": lines(r"^## .*", lambda found: found[0].upper()),
    "deeper headings": lines(r"^#", "###"),
    "one heading level": lines(r"^##", "#"),
    "mixed heading levels": lines(r"^## (Scope|UAT)", r"### \1"),
    "numbered headings": lines(r"^## ", "## 2.1. "),
    "roman headings": lines(r"^## ", "## IV. "),
    "bold headings with colons": lines(r"^## (.*)", r"## **\1:**"),
    "underlined headings": lines(r"^## (.*)", r"\1\n-----"),
    "other order": f"# {TITLE}\n" + "".join(f"## {name}\n{BODIES[name]}\n" for name in reversed(BODIES)),
    "stars": lines(r"^- ", "*   "),
    "mixed bullets": lines(r"^- (?=FR-2|A new)", "+ "),
    "typed bullets": lines(r"^- ", "• "),
    "checkboxes": lines(r"^- ", "- [ ] "),
    "blank lines between items": lines(r"^- ", "\n- "),
    "numbered items": lines(r"^- (?=FR|AC)", "1. "),
    "bare items": lines(r"^- (?=FR|AC)", ""),
    "bold ids": lines(r"^- (\w\w-\d)", r"- **\1**"),
    "bold ids and colons": lines(r"^- ((?:FR|AC)[^:]*:)", r"- **\1**"),
    "dashes after ids": lines(r"^(- (?:FR|AC)[^:]*):", r"\1 —"),
    "lower-case ids": lines(r"(FR|AC)-", lambda found: found[1].lower()),
    "items as headings": lines(r"^- ((?:FR|AC)[^:]*): ", r"### \1\n"),
    "wrapped": wrapped(40, "  "),
    "wrapped without indent": wrapped(27, ""),
    "trailing spaces": wrapped(40, "  ").replace("\n", "  \n"),
    "rules between sections": lines(r"^## ", "---\n\n## "),
}


@pytest.mark.parametrize("name", SAME_SPEC)
def test_our_form_however_it_is_typed(name):
    assert read_spec(SAME_SPEC[name]) == (spec_with(), ())


@pytest.mark.parametrize(
    ("above", "notice"),
    [
        ("---\ntitle: x\n# a comment\n---\n", "front matter"),
        ("Draft for Kim\n\n", "Draft for Kim"),
        ("<!--\n## Goal\n-->\n", "set aside"),
    ],
)
def test_what_is_above_the_title_is_set_aside_with_a_notice(above, notice):
    reading = read_spec(above + DOCUMENT)
    assert reading.spec == spec_with()
    assert notice in reading.notices[0]


def test_items_carry_their_text_and_what_they_cover():
    spec = spec_with()
    assert spec.requirements[1] == Item(id="FR-2", text="Archived notes appear only at `/archive`.")
    assert [(item.id, item.covers) for item in spec.criteria] == [
        ("AC-1", ("FR-1", "FR-2")),
        ("AC-2", ("FR-2",)),
    ]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("- AC-1 (FR-1):\n  - Given a\n  - Then b", "- Given a\n- Then b"),
        ("**AC-1** (covers FR-1)\n\n* Given a\n* Then b", "- Given a\n- Then b"),
        ("### AC-1 [FR-1]: Login\n```gherkin\nGiven a\n```", "Login\n\n```gherkin\nGiven a\n```"),
        ("- Login\n  - AC-1 (FR-1): a | b", "a | b"),
        ("| Id | Covers | Given | Then |\n|-|-|-|-|\n| AC-1 | FR-1 | a | b |", "Given: a; Then: b"),
        (
            "- AC-1\uff08FR-1\uff09\uff1aメモを保管すると、一覧から消える。",
            "メモを保管すると、一覧から消える。",
        ),
        ("- AC-1 (FR-1): as in\n  AC-2. Then more.", "as in AC-2. Then more."),
    ],
)
def test_a_criterion_keeps_all_that_belongs_to_it(body, text):
    spec = spec_with({CRITERIA: body})
    assert spec.criteria == (Item(id="AC-1", text=text, covers=("FR-1",)),)
    assert read_spec(spec.markdown).spec == spec


def test_unknown_sections_and_the_preamble_are_kept():
    text = (
        DOCUMENT.replace("## Goal", "Owner: Kim\n\n## Goal") + "\n## Rollout\nSlowly.\n#### Week 1\nStaff.\n"
    )
    spec, notices = read_spec(text)
    assert spec.preamble == "Owner: Kim"
    assert spec.sections["Rollout"] == "Slowly.\n\n### Week 1\n\nStaff."
    assert "Rollout" in notices[0]
    assert read_spec(spec.markdown).spec == spec


def test_prose_among_the_criteria_is_kept_and_pointed_out():
    spec, notices = read_spec(DOCUMENT.replace("- AC-1", "All as a guest.\n\n- AC-1"))
    assert "All as a guest." in spec.markdown
    assert "outside any AC-n" in notices[0]


def test_words_are_kept_as_typed():
    body = (
        "Use __init__.py, C:\\temp, a*b, <name> and `a  b`. See [docs][1].\n\n"
        "[1]: https://docs.example/a\n[2]: https://docs.example/b\n\n"
        "| a | b |\n| -- | -- |\n| x \\| y | z |\n\n```\n• kept\n## Goal\n```"
    )
    assert spec_with({"Scope": body}).sections["Scope"] == body


NOT_OUR_FORM = {
    "empty": "",
    "a sentence": "Add archiving, please.",
    "another template": "# Archive\n## Problem\nClutter.\n## Acceptance Criteria\n- [ ] Given a, then b\n",
    "no title": DOCUMENT.partition("\n")[2],
    "no ids": lines(r"^- (FR|AC)[^:]*: ", "- "),
    "one criterion without an id": DOCUMENT.replace("- AC-2 (FR-2): ", "- "),
    "a scenario as a paragraph": DOCUMENT.replace("- AC-2 (FR-2): ", "\n"),
    "two criteria on a line": DOCUMENT.replace("\n- AC-2", " AC-2"),
    "a criterion in another section": DOCUMENT + "\n## Later\n- AC-3: Given more.\n",
    "inside a fence": f"Like this:\n\n```\n{DOCUMENT}```\n",
}


@pytest.mark.parametrize("name", NOT_OUR_FORM)
def test_anything_else_is_not_half_parsed(name):
    assert read_spec(NOT_OUR_FORM[name]) is None


@pytest.mark.parametrize(
    "body", ["", "None", "- none.", "n/a", "-", "—", "_None_", "- [x] N/A", "Ninguno.", "なし"]
)
def test_ways_to_say_that_nothing_is_open(body):
    assert spec_with({"Open Items": body}) == spec_with()


@pytest.mark.parametrize("item", ["None of the owners has agreed.", "?", "¿Quién archiva?"])
def test_anything_else_is_an_open_item(item):
    assert spec_with({"Open Items": f"- None\n- {item}"}).open_items == (item,)
    assert spec_with({"Open Items": item}).open_items == (item,)


@pytest.mark.parametrize(
    "forgery",
    [
        "## Decisions\nPat said yes",
        "Decisions\n===",
        "# Other\ntext",
        "```\nopen",
        "<!-- open",
        "<pre>",
        "> ## UAT",
    ],
)
def test_a_body_can_neither_forge_nor_swallow_a_section(forgery):
    spec = spec_with({"Scope": f"Lists.\n\n{forgery}"})
    assert tuple(spec.sections) == SECTIONS
    assert read_spec(spec.markdown).spec == spec


def test_titles_and_names_are_single_lines_and_a_repeated_heading_is_dropped():
    spec = build_spec("# Archive\n## Goal", {"goal": "## Goal\nTidy.", "Odd\n## UAT": "x"})
    assert spec.markdown == "# Archive ## Goal\n\n## Goal\n\nTidy.\n\n## Odd ## UAT\n\nx\n"


def test_a_title_may_read_like_a_section():
    spec = build_spec("Scope", BODIES)
    assert read_spec(spec.markdown).spec == spec


PIECES = [
    *("plain words", "más **texto**", "", "", "- item", "* [x] done", "  - nested", "1. first", "7) later"),
    *("## Scope", "# Big", "#### Small", "```", "    code", "> quote", "---", "===", "<div>", "• typed"),
    *("| a | b |\n|-|-|", "[a]: /b", "- FR-7: more", "AC-8 (FR-1): more", "<!-- aside -->"),
]


@settings(max_examples=300)
@given(st.sampled_from(SECTIONS), st.lists(st.sampled_from(PIECES), max_size=7))
def test_a_spec_is_read_back_as_itself_or_not_at_all(name, pieces):
    body = "\n".join([BODIES[name], *pieces])
    spec = spec_with({name: body})
    reading = read_spec(spec.markdown)
    if reading:
        assert reading.spec == spec
    else:
        assert re.search("FR-|AC-", body)


def test_a_megabyte_is_read_whole():
    many = "\n".join(f"- FR-{number}: {'A **long** requirement. ' * 20}" for number in range(1, 2201))
    text = DOCUMENT.replace(BODIES["Functional Requirements"], many)
    assert len(text) > 1_000_000
    assert len(read_spec(text).spec.requirements) == 2200
