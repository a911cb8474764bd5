"""Finds passwords in text, however a form, an address, JSON, HTML or Basic authentication wrote them."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html.entities import html5

from darkfactory.adapters.masking import covered

_TELLING = 8
"""A piece of a password this long is hidden too: a field or a log may have cut the rest off."""
_CHARSETS = ("utf-8", "cp1252")
_URL_SAFE = {"+": "-", "/": "_"}
_CONTROL = {"\t": "t", "\n": "n", "\r": "r"}


class Secrecy:
    def __init__(self, passwords: Iterable[str]) -> None:
        self._shapes = [shape for word in set(passwords) if word.strip() for shape in _shapes(word.strip())]

    def __bool__(self) -> bool:
        return bool(self._shapes)

    def found_in(self, text: str) -> bool:
        return any(shape.search(text) for shape in self._shapes)

    def mask(self, text: str) -> str:
        return covered(text, (found.span() for shape in self._shapes for found in shape.finditer(text)))

    def line(self, text: str, limit: int) -> str:
        """Masked before it is shortened, which could leave half of a password."""
        # A page's text can hold half of a surrogate pair, which cannot be stored.
        line = " ".join(self.mask(text).split()).encode(errors="replace").decode()
        return f"{line[:limit]}…" if len(line) > limit else line


def _shapes(password: str) -> Iterator[re.Pattern[str]]:
    # A style sheet can change the case. A plain word in another case is more likely the page's own.
    flags = re.NOFLAG if password.isalpha() else re.IGNORECASE
    yield re.compile("".join(map(_written, re.sub(r" +", " ", password))), flags)
    tails = [password[start:] for start in range(len(password) - _TELLING + 1)]
    if pieces := [_opening_of(tail) for tail in tails if not re.fullmatch(r"[A-Za-z ]+", tail[:_TELLING])]:
        yield re.compile("|".join(pieces))
    for data in _encoded(password):
        # Base64 writes three bytes at a time, so what comes before the password shifts its letters.
        for shift in range(3):
            bits = 8 * (shift + len(data))
            letters = base64.b64encode(bytes(shift) + data).decode()[(0, 2, 3)[shift] : bits // 6]
            if len(letters) >= 5:
                core = "".join(_written(letter, _URL_SAFE.get(letter, "")) for letter in letters)
                yield re.compile(core + (r"[A-Za-z0-9+/_-]?" if bits % 6 else ""))


def _opening_of(text: str) -> str:
    """Its first few characters, and as many more of them as follow."""
    rest = text[_TELLING : 10 * _TELLING]
    return re.escape(text[:_TELLING]) + "".join(f"(?:{re.escape(each)}" for each in rest) + ")?" * len(rest)


def _written(character: str, also: str = "") -> str:
    """Every way to write one character, also when the text is encoded a second time."""
    if character.isascii() and character.isalnum():
        return character
    units = re.findall("....", character.encode("utf-16-be").hex())
    ways = [
        "".join(rf"\\{{1,8}}u{unit}" for unit in units),
        rf"\\{{1,8}}x{ord(character):02x}",
        rf"(?:&|%26)(?:amp;)?(?:#|%23)(?:0*{ord(character)}|x0*{ord(character):x})(?:;|%3b)",
        *(f"&(?:amp;)?{name}" for name, meaning in html5.items() if meaning == character and ";" in name),
        *("".join(f"%(?:25){{0,2}}{byte:02x}" for byte in data) for data in _encoded(character)),
        *(re.escape(data.decode("cp1252", "replace")) for data in _encoded(character) if not data.isascii()),
        *(re.escape(data.decode("utf-8", "surrogateescape")) for data in _encoded(character)),
        rf"(?:\\|%5c){{0,8}}(?:{re.escape(character)}|%{ord(character):02x})",
        *([rf"\\{{1,8}}{_CONTROL[character]}"] if character in _CONTROL else []),
        *(["''", r"'\\{1,8}''", r"""'\\*"'\\*"'"""] if character == "'" else []),
        *(["[+]", "%2b"] if character == " " else []),
        *([also] if also else []),
    ]
    return f"(?i:{'|'.join(dict.fromkeys(ways))})" + ("++" if character == " " else "")


def _encoded(text: str) -> set[bytes]:
    encodings = set()
    for charset in _CHARSETS:
        with suppress(UnicodeError):
            encodings.add(text.encode(charset))
    return encodings
