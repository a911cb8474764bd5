"""Reading a request, a spec or a configuration from a file or standard input."""

import os
import re
import sys
from contextlib import nullcontext
from pathlib import Path

from darkfactory.actions.intake import MAX_REQUEST_CHARACTERS
from darkfactory.core.errors import InputError

_LARGEST_FILE = 4 * MAX_REQUEST_CHARACTERS
_LIKE_A_PATH = re.compile(r"[.~]|[\w.~-]*/[\w./-]*|[\w.-]+\.[A-Za-z]\w{0,7}", re.ASCII)


def read_request(typed: str) -> str:
    """A single word that looks like a path must be a file: a typo would otherwise become the request."""
    if typed == "-" or os.path.isfile(_path(typed)):  # noqa: PTH113 (Path raises on a name that is too long)
        return read_text(typed)
    if not _LIKE_A_PATH.fullmatch(typed):
        return typed
    if os.path.isdir(_path(typed)):  # noqa: PTH112
        raise InputError(f'{typed} is a folder. Say what you want there: darkfactory run "…" --repo {typed}')
    return read_text(typed)


def read_text(name: str) -> str:
    try:
        return read_bytes(name).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{_shown(name)} is not UTF-8 text. Save it as UTF-8 text or Markdown.") from None


def read_bytes(name: str) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else _path(name).open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"Cannot read '{name}': {error.strerror}. Check the file's name.") from None
    if len(content) > _LARGEST_FILE:
        limit = f"the limit is {MAX_REQUEST_CHARACTERS:,} characters"
        raise InputError(f"{_shown(name)} is too large: {limit}. Split it into several runs.")
    return content


def _path(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path raises on an unknown user)


def _shown(name: str) -> str:
    return "The input" if name == "-" else name
