"""Tools that change files in a workspace. Bytes outside the changed span stay as they are."""

import codecs
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from pydantic import Field

from darkfactory.adapters.git.checkout import Checkout
from darkfactory.adapters.git.repository import Matches
from darkfactory.agents.reading import relative
from darkfactory.agents.tools import Refused, Tool
from darkfactory.core.contract import Contract

LARGEST_FILE = 20_000_000


class WorkTree:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout

    def files(self, folder: str = "") -> Collection[str]:
        return self._checkout.files()

    def search(self, pattern: str, path: str, ignore_case: bool) -> Matches:
        return self._checkout.search(pattern, path=path, ignore_case=ignore_case)

    def read(self, path: str) -> bytes | None:
        if not (self._checkout.tree / self.resolve(path)).exists():
            return None
        with self._open(path, os.O_RDONLY) as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise Refused(f"That file is larger than {LARGEST_FILE:,} bytes. Use run_command.")
        return content

    def write(self, path: str, content: bytes) -> None:
        with self._open(path, os.O_WRONLY | os.O_CREAT) as file:
            file.write(content)
            file.truncate()

    def resolve(self, path: str) -> Path:
        """Where the path really leads, from the root."""
        root = self._checkout.tree
        with _as_refusal():
            target = Path(os.path.realpath(root / relative(path)))
            if not target.is_relative_to(root):
                raise Refused("That path leads outside the repository.")
            if ".git" in (part.lower() for part in target.relative_to(root).parts):
                raise Refused("Git's own files are out of bounds.")
            if target.is_dir():
                raise Refused("That is a folder.")
        return target.relative_to(root)

    @contextmanager
    def _open(self, path: str, flags: int) -> Iterator[IO[bytes]]:
        """Follows no link on the way: a service in the sandbox could have planted one since `resolve`."""
        *folders, name = self.resolve(path).parts
        with _as_refusal(), ExitStack() as opened:
            parent = os.open(self._checkout.tree, os.O_RDONLY)
            opened.callback(os.close, parent)
            for folder in folders:
                if flags & os.O_CREAT and not os.access(folder, os.F_OK, dir_fd=parent):
                    os.mkdir(folder, dir_fd=parent)
                parent = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
                opened.callback(os.close, parent)
            descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=parent)
            file = opened.enter_context(os.fdopen(descriptor, "wb" if flags & os.O_CREAT else "rb"))
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise Refused("That is not a regular file.")
            yield file


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(f"{error.strerror}.") from None
    except UnicodeError:
        raise Refused("That is not a valid path.") from None


def _encode(text: str, like: bytes) -> bytes:
    """In a file that is not UTF-8, a model sees and writes other bytes as \\xNN."""
    if like.decode(errors="replace").encode() == like:
        return text.encode(errors="replace")
    if not text.isascii():
        raise Refused(
            r"This file is not UTF-8. Write each byte outside ASCII as \xNN, in the file's own encoding."
        )
    return re.sub(rb"\\x([89a-f][0-9a-f])", lambda match: bytes.fromhex(match[1].decode()), text.encode())


def _with_endings(content: bytes, ending: bytes) -> bytes:
    return re.sub(rb"\r?\n", ending, content) if ending == b"\r\n" else content


def edited(content: bytes, old: str, new: str, *, everywhere: bool = False) -> bytes:
    lines = re.split(rb"\r?\n", _encode(old, content))
    spans = list(re.finditer(rb"\r?\n".join(map(re.escape, lines)), content))
    if not spans:
        raise Refused(
            "`old` is not in the file. Read the file, and copy the text exactly, without line numbers."
        )
    if len(spans) > 1 and not everywhere:
        raise Refused(f"`old` occurs {len(spans)} times. Include more of its surroundings, or set `all`.")
    replacement = _encode(new, content)
    for span in reversed(spans):
        line_end = content.find(b"\n", span.start())
        line_end = content.rfind(b"\n") if line_end < 0 else line_end
        ending = b"\r\n" if content[line_end - 1 : line_end + 1] == b"\r\n" else b"\n"
        content = content[: span.start()] + _with_endings(replacement, ending) + content[span.end() :]
    return content


def rewritten(before: bytes, text: str) -> bytes:
    """A whole new content, with the old one's byte-order mark and line endings."""
    mark = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
    ending = b"\r\n" if 2 * before.count(b"\r\n") > before.count(b"\n") else b"\n"
    return mark + _with_endings(_encode(text, before).removeprefix(mark), ending)


class WriteFile(Contract):
    path: str
    content: str


class EditFile(Contract):
    path: str
    old: str = Field(min_length=1)
    """Text that occurs exactly once."""
    new: str
    all: bool = False
    """Replace every occurrence."""


def editing_tools(tree: WorkTree, permit: Callable[[str], None]) -> list[Tool[Any]]:
    """`permit` is told each path before it is written, and may refuse."""

    def write_file(asked: WriteFile) -> str:
        permit(str(tree.resolve(asked.path)))
        tree.write(asked.path, rewritten(tree.read(asked.path) or b"", asked.content))
        return "Written."

    def edit_file(asked: EditFile) -> str:
        if (content := tree.read(asked.path)) is None:
            raise Refused("No such file.")
        changed = edited(content, asked.old, asked.new, everywhere=asked.all)
        permit(str(tree.resolve(asked.path)))
        tree.write(asked.path, changed)
        return "Edited."

    return [
        Tool("write_file", "Creates or replaces a file.", WriteFile, write_file),
        Tool(
            "edit_file",
            "Replaces text in a file. Line endings are kept.",
            EditFile,
            edit_file,
            repeatable=False,
        ),
    ]
