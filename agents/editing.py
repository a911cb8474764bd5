"""Tools that change files in a workspace, and the walls around it."""

import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from pydantic import Field

from darkfactory.adapters.git.checkout import Checkout
from darkfactory.adapters.git.search import Matches
from darkfactory.agents.reading import relative
from darkfactory.agents.splicing import edited, rewritten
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


class WriteFile(Contract):
    path: str
    content: str


class EditFile(Contract):
    path: str
    old: str = Field(min_length=1)
    new: str
    all: bool = False


def editing_tools(tree: WorkTree, permit: Callable[[str], None]) -> list[Tool[Any]]:
    """`permit` is told each path before it is written, and may refuse."""

    def write_file(asked: WriteFile) -> str:
        content = rewritten(tree.read(asked.path) or b"", asked.content)
        permit(str(tree.resolve(asked.path)))
        tree.write(asked.path, content)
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
            "Replaces `old`, which must be unique unless `all`.",
            EditFile,
            edit_file,
            repeatable=False,
        ),
    ]
