"""Tools that read a repository."""

import posixpath
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Protocol

from pydantic import PositiveInt

from darkfactory.adapters.git.clone import Clone
from darkfactory.adapters.git.search import Matches
from darkfactory.adapters.sandbox import WORKSPACE
from darkfactory.agents.tools import PAGE, Refused, Tool
from darkfactory.core.contract import Contract

LISTED = 300
LONGEST_LINE = 2000


class Tree(Protocol):
    def files(self, folder: str = "") -> Collection[str]:
        """At least the files under `folder`."""

    def read(self, path: str) -> bytes | None: ...

    def search(self, pattern: str, path: str, ignore_case: bool) -> Matches: ...


@dataclass(frozen=True)
class CommitTree:
    clone: Clone
    commit: str

    def files(self, folder: str = "") -> Collection[str]:
        return self.clone.files(self.commit)

    def read(self, path: str) -> bytes | None:
        return self.clone.read(self.commit, path)

    def search(self, pattern: str, path: str, ignore_case: bool) -> Matches:
        return self.clone.search(self.commit, pattern, path=path, ignore_case=ignore_case)


def relative(path: str) -> str:
    """A path as a model gives it, from the repository's root. Empty for the root itself."""
    if path == WORKSPACE or path.startswith(f"{WORKSPACE}/") or path == "/":
        path = path.removeprefix(WORKSPACE).lstrip("/")
    clean = posixpath.normpath(path or ".")
    if clean.startswith("/") or clean.split("/")[0] == ".." or "\0" in clean:
        raise Refused("That path is outside the repository. Give one from its root.")
    return "" if clean == "." else clean


def lines_of(content: bytes) -> list[str]:
    text = content.decode("utf-8-sig", errors="backslashreplace").replace("\r\n", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def listing(paths: Collection[str], folder: str = "") -> str:
    """Every path, or as deep as fits with a count for each folder that is not opened."""
    prefix = f"{folder}/" if folder else ""
    paths = [path for path in paths if path.startswith(prefix)] if prefix else paths
    # The depth is found from the folders, which are far fewer than the files.
    folders = Counter(path[: path.rfind("/") + 1] for path in paths)
    shallowest = prefix.count("/") + 1
    for depth in range(
        max((name.count("/") + 1 for name in folders), default=shallowest), shallowest - 1, -1
    ):
        closed: Counter[str] = Counter()
        for name, count in folders.items():
            if name.count("/") >= depth:
                closed["/".join(name.split("/")[:depth]) + "/"] += count
        if len(closed) + len(paths) - closed.total() <= LISTED:
            break
    names = sorted([*closed, *(path for path in paths if path.count("/") < depth)])
    lines = [f"{name} ({closed[name]} files)" if name in closed else name for name in names]
    more = [f"[and {len(lines) - 3 * LISTED} more: search finds them]"] if len(lines) > 3 * LISTED else []
    return "\n".join(lines[: 3 * LISTED] + more)


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:8000]


def numbered(content: bytes, start: int = 1, end: int | None = None) -> str:
    if is_binary(content):
        return f"A binary or UTF-16 file of {len(content):,} bytes."
    lines, shown, size = lines_of(content), [], 0
    for number, line in enumerate(lines[start - 1 : end], start):
        shown.append(f"{number}\t{line[:LONGEST_LINE]}{'[line cut]' * (len(line) > LONGEST_LINE)}")
        if (size := size + len(shown[-1])) > PAGE and number < len(lines):
            shown.append(f"[continues at line {number + 1} of {len(lines)}]")
            break
    return "\n".join(shown) or f"The file has {len(lines)} lines."


class ListFiles(Contract):
    path: str = ""


class ReadFile(Contract):
    path: str
    start: PositiveInt = 1
    end: PositiveInt | None = None


class Search(Contract):
    pattern: str
    path: str = ""
    ignore_case: bool = False


def reading_tools(tree: Tree) -> list[Tool[Any]]:
    def list_files(asked: ListFiles) -> str:
        folder = relative(asked.path)
        return listing(tree.files(folder), folder) or "No files in that folder."

    def read_file(asked: ReadFile) -> str:
        path = relative(asked.path)
        if (content := tree.read(path)) is not None:
            return numbered(content, asked.start, asked.end)
        by_name = {posixpath.basename(known): known for known in tree.files(path)}
        similar = [by_name[name] for name in get_close_matches(posixpath.basename(path), by_name)]
        raise Refused(f"No such file. Similar: {', '.join(similar)}" if similar else "No such file.")

    def search(asked: Search) -> str:
        found = tree.search(asked.pattern, relative(asked.path), asked.ignore_case)
        return "\n".join([*found.lines, *["[more matches: narrow the search]"] * found.more]) or "No matches."

    return [
        Tool("list_files", "Lists the files in a folder.", ListFiles, list_files),
        Tool("read_file", "Reads a file, or lines start to end.", ReadFile, read_file),
        Tool("search", "Finds lines by regular expression.", Search, search),
    ]
