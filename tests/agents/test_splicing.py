"""Edits are byte-exact outside the changed span."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkfactory.agents.reading import lines_of
from darkfactory.agents.splicing import edited, rewritten
from darkfactory.agents.tools import Refused

TOKEN = b"glpat-" + b"dummy" * 5
PIECES = [b"a", b" ", b"\t", b"\n", b"\r\n", b"\r", b"\xe9", b"\xff", "é€😀".encode(), b"\\", b".*", b"\x0c"]

any_bytes = st.lists(st.sampled_from([*PIECES, codecs.BOM_UTF8])).map(b"".join)
ascii_line = st.text("ab \t\\1$.*[(", max_size=8)


@given(any_bytes, any_bytes, ascii_line)
def test_bytes_around_an_edit_stay_as_they_are(before, after, new):
    assert edited(before + b"<old>" + after, "<old>", new) == before + new.encode() + after


@given(
    lines=st.lists(st.text("ab éß€\t", max_size=6), min_size=1, max_size=6),
    new=st.lists(ascii_line, min_size=1, max_size=3),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    last=st.booleans(),
)
def test_lines_copied_as_the_model_reads_them_are_replaced_in_the_files_own_style(
    lines, new, encoding, ending, last
):
    def file(middle):
        return (ending.join(["é first", "<", *middle, ">", "last é"]) + ending * last).encode(encoding)

    seen = lines_of(file(lines))
    assert edited(file(lines), "\n".join(seen[1:-1]), "\n".join(["<", *new, ">"])) == file(new)
    assert rewritten(file(lines), "\n".join(seen) + "\n" * last) == file(lines)


@pytest.mark.parametrize(
    ("content", "old", "new", "result"),
    [
        (b"a\r\nb\nc\r\n", "b", "b\nb", b"a\r\nb\nb\nc\r\n"),
        (b"a\nb\r\nc", "c", "c\nd", b"a\nb\r\nc\r\nd"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"caf\xe9\n", r"caf\xe9", r"th\xE9", b"th\xe9\n"),
        (b"\xc3\xa9 and \xe9\n", "é and", "or", b"or \xe9\n"),
        (b"x = 1\n", "1", r'b"\xe9"', b'x = b"\\xe9"\n'),
        (b"key = " + TOKEN + b"\n", "key =", "token =", b"token = " + TOKEN + b"\n"),
        (b"x\n", "x", "[masked]", b"[masked]\n"),
    ],
)
def test_an_edit(content, old, new, result):
    assert edited(content, old, new) == result


def test_each_of_many_replacements_takes_its_own_lines_ending():
    assert edited(b"x\r\nx\n", "x", "y\nz", everywhere=True) == b"y\r\nz\r\ny\nz\n"


@pytest.mark.parametrize(
    ("content", "old", "new", "reason"),
    [
        (b"a\n", "b", "c", "not in the file"),
        (b"a\na\n", "a", "c", "more than once"),
        (b"}\n}\n}\n", "}\n}", "}", "more than once"),
        (b"caf\xe9\n", "caf", "thé", "not UTF-8"),
        (b"caf\xe9 = '\\xe9'\n", "caf", r"\xe9", "could be text or one byte"),
        ("abc".encode("utf-16"), "b", "x", "UTF-16"),
        (b"key = " + TOKEN, "key = [masked]", "", "looks like a secret"),
    ],
)
def test_an_edit_that_could_do_harm_is_refused(content, old, new, reason):
    with pytest.raises(Refused, match=reason):
        edited(content, old, new)


@pytest.mark.parametrize(
    ("content", "text"), [(b"key = " + TOKEN, "key = [masked]\nmore\n"), ("abc".encode("utf-16"), "abcd")]
)
def test_a_file_is_not_overwritten_with_the_models_lossy_view_of_it(content, text):
    with pytest.raises(Refused):
        rewritten(content, text)
