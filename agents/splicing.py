r"""Putting a model's text into a file's bytes. All else, the encoding and line endings too, stays as it is.

A model sees a file with plain line breaks, with secrets masked, and with bytes that are not UTF-8 as \xNN.
"""

import codecs
import re

from darkfactory.adapters.masking import MASK, Masker
from darkfactory.agents.reading import is_binary
from darkfactory.agents.tools import Refused

_ESCAPE = re.compile(rb"\\x([89a-fA-F][0-9a-fA-F])")
_LINE_BREAK = re.compile(rb"\r?\n")


def edited(content: bytes, old: str, new: str, *, everywhere: bool = False) -> bytes:
    _check_editable(content, old + new)
    wanted = _unescaped(old, content)
    pattern = re.compile(_LINE_BREAK.pattern.join(map(re.escape, _LINE_BREAK.split(wanted))))
    if (first := pattern.search(content)) is None:
        raise Refused(
            "`old` is not in the file. Read the file, and copy the text exactly, without line numbers."
        )
    # The second may overlap the first, but the two halves of one CRLF are not two places.
    second = first.start() + (2 if content.startswith(b"\r\n", first.start()) else 1)
    if not everywhere and pattern.search(content, second):
        raise Refused("`old` occurs more than once. Include more of its surroundings, or set `all`.")
    plain = _encoded(new, content)
    if b"\n" not in plain or b"\r\n" not in content:
        return pattern.sub(lambda _: plain, content)
    windows = _LINE_BREAK.sub(b"\r\n", plain)
    return pattern.sub(lambda found: windows if _ends_in_crlf(content, found.start()) else plain, content)


def rewritten(before: bytes, text: str) -> bytes:
    """A whole new content, with the old one's byte-order mark and usual line ending."""
    _check_editable(before, text)
    mark = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
    content = mark + _encoded(text, before).removeprefix(mark)
    return _LINE_BREAK.sub(b"\r\n", content) if 2 * before.count(b"\r\n") > before.count(b"\n") else content


def _check_editable(content: bytes, text: str) -> None:
    if is_binary(content):
        raise Refused("That is a binary or UTF-16 file. Use run_command.")
    if MASK in text and Masker(()).mask(held := content.decode(errors="replace")) != held:
        raise Refused(
            f"{MASK} hides text in the file that looks like a secret. Use edit_file on either side of it."
        )


def _ends_in_crlf(content: bytes, at: int) -> bool:
    """Of the line at `at`. A last line with no ending goes by the one before it."""
    end = content.find(b"\n", at)
    return content.endswith(b"\r\n", 0, (content.rfind(b"\n") if end < 0 else end) + 1)


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="replace").encode() == content


def _encoded(text: str, like: bytes) -> bytes:
    foreign = (char for char in set(text) if not char.isascii() and char.encode() not in like)
    if not _is_utf8(like) and any(foreign):
        raise Refused(
            r"This file is not UTF-8. Write each byte outside ASCII as \xNN, in the file's own encoding."
        )
    return _unescaped(text, like)


def _unescaped(text: str, like: bytes) -> bytes:
    def byte(escape: re.Match[bytes]) -> bytes:
        if escape[0] in like:
            raise Refused(f"In this file {escape[0].decode()} could be text or one byte. Use run_command.")
        return bytes.fromhex(escape[1].decode())

    return text.encode() if _is_utf8(like) else _ESCAPE.sub(byte, text.encode())
