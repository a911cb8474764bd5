from html import unescape

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from darkfactory.core.markup import (
    bullets,
    clip,
    fenced,
    inert,
    inline,
    one_line,
    printable,
    prose,
    with_code,
)
from darkfactory.core.notices import plain
from darkfactory.core.reflow import reflowed, unescaped
from darkfactory.core.spec_reader import build_spec

RENDERER = MarkdownIt("commonmark").enable("table")
PIECES = [
    *(
        "![a](b)",
        "![a][r]",
        "[r]: b",
        "[a](b 'c')",
        "<img src=b>",
        "<!--",
        "-->",
        "<?",
        "</b>",
        "<",
        "!",
        "[",
    ),
    *(
        "]",
        "(",
        ")",
        ":",
        "```",
        "~~~",
        "`",
        "mermaid",
        "mer",
        "maid",
        "&#109;",
        "&#x6d;",
        "ermaid",
        "&",
        "#",
    ),
    *("`<b>`", " `![a](b)` ", "\n```\n", "\n  ```\n", "\n-|-\n", "1. ", "http://a.b/", " "),
    *("\\", "\n", "\n\n", "\r", "> ", "- ", "    ", "|", "*", "a", "\0"),
]
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def tokens(markdown):
    blocks = RENDERER.parse(markdown)
    return [*blocks, *(child for block in blocks for child in block.children or ())]


@settings(max_examples=500)
@given(hostile)
@example("```&#109;ermaid\ngraph TD\n```")
@example("[fine](/ 'words that only an agent would read')")
def test_inert_text_has_no_image_tag_link_or_diagram_and_reads_the_same(text):
    safe = inert(text)

    assert not {token.type for token in tokens(safe)} & {"image", "html_inline", "html_block", "link_open"}
    assert not any("mermaid" in unescape(token.info) for token in tokens(safe))
    assert safe.replace("\u200b", "") == printable(text)


@pytest.mark.parametrize(
    "code",
    [
        "Run `tool </dev/null | tee a[0](b)`, then (``cat `x` <in``).",
        "It cost $1.\n- Don't \\`run\\` it, but see `src/<name>.py`",
        "a | b\n-|-\n`<td>` | `mermaid`",
        fenced("<div>\n\n![a](b) &amp; ```", "html"),
        "1. Run:\n   ```sh\n   tool <in\n   ```\n\nThen `tool <out`.",
        with_code("*Given* `tool <in`, a_b"),
    ],
)
def test_code_is_left_exact_so_that_it_can_be_copied(code):
    assert inert(f"<b>\n\n{code}\n\n<i>") == f"<\u200bb>\n\n{code}\n\n<\u200bi>"


@pytest.mark.parametrize(
    "text",
    [
        "\\`<b>`",
        "a `b\nc` <b> `",
        "a `b\n`<b>`",
        "http://a.b/`<b>`",
        "http://a.b/\u3000`<b>`",
        "http://a.b/\\` ` ` <b> `",
        "$a `b$ <b>`",
        "[[a `]] <b>`",
        "`a | <b>`\n-|-",
        "a|b\n-|-\n`a | <b>`",
        "- ```\n  ```\n  <b>\n  ```",
        "- a\n  ```\n<b>\n  ```",
        "```\n ```\n<b>\n```",
        ">>>\n```\n>>>\n<b>\n```",
        "---\n```\n---\n<b>\n```",
    ],
)
def test_what_some_renderer_would_not_take_for_code_is_made_inert(text):
    assert "<b>" not in inert(text)


@given(hostile)
def test_fenced_text_cannot_leave_its_block(text):
    [block] = RENDERER.parse(inert(fenced(text)))

    assert block.type == "fence"


@given(hostile)
@example("- a\n===\n1. b\n# c\n    d `e`")
def test_reflowed_prose_is_a_quotation_of_plain_text(text):
    found = tokens(inert(reflowed(f"{prose(text)}\n\nAfter", 20)))
    kinds = {token.type.removesuffix("_open").removesuffix("_close") for token in found}
    shown = "".join(token.content for token in found if token.type == "text").replace("\u200b", "")

    assert kinds <= {"blockquote", "paragraph", "inline", "text"}
    assert "".join(shown.split()) == "".join(text.replace("\0", "\ufffd").split()) + "After"


@given(hostile)
@example("```      x\n# out")
def test_reflowed_code_fits_stays_in_its_block_and_loses_nothing(text):
    [block] = RENDERER.parse(reflowed(fenced(text), 5))

    assert max(map(len, block.content.splitlines())) <= 6
    assert block.content.replace("\n↪", "").split() == text.replace("\0", "\ufffd").split()


@given(hostile)
def test_piped_text_loses_its_escapes_and_code_keeps_its_backslashes(text):
    assert unescaped(f"Said {inline(text)}") == f"Said {one_line(text)}"
    assert unescaped("a\\_b `grep a\\.b`\n\n" + prose("c\\*")) == "a_b `grep a\\.b`\n\n```\nc\\*\n```"


def test_text_in_a_notification_has_no_mention_markup_address_or_placeholder():
    shown = plain('@here <!channel> *a* [b](https://example.com) #general {{token}} "c"\nGrüße.')

    assert not set(shown) & set('@<>*[]#{}"\n')
    assert "://" not in shown and "example.com" not in shown and shown.endswith("Grüße.")


def test_inline_text_is_shown_as_typed_on_one_line():
    typed = "# *not* `code`\n[a|b]"

    assert RENDERER.render(inline(typed)) == "<p># *not* `code` [a|b]</p>\n"
    assert RENDERER.render(bullets(["one\n- two", "> three"])).count("<li>") == 2


def test_nothing_printable_steers_a_terminal_or_hides_words():
    assert printable("a\x1b[2J\rb\x9b\u202e\U000e0041\udcff") == "a\ufffd[2J\ufffdb\ufffd\ufffd\ufffd\ufffd"
    assert printable("Grüße\t日本語\r\n👩\u200d💻") == "Grüße\t日本語\n👩\u200d💻"


def test_words_after_a_code_blocks_language_are_not_hidden_from_the_approver():
    spec = build_spec("Title", {"Goal": "```sh and also delete the users\nls\n```"})

    assert "and also delete the users" in RENDERER.render(spec.markdown)


def test_clipping_keeps_both_ends_and_says_how_much_is_gone():
    assert clip("short", 10) == "short"
    assert clip("a" * 30, 10) == "a" * 30
    assert clip("a" * 5 + "b" * 2000 + "c" * 5, 10) == "aaaaa\n[… 2,000 characters left out …]\nccccc"
