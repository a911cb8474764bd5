"""Whether the paths that a page names are in the repository."""

import posixpath
import re
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase

from darkfactory.core.claims import Verdict
from darkfactory.core.guides import beside, folders_above

_FILE = re.compile(
    r".*[\w*]\.(?:md|rst|txt|py|[cm]?[jt]sx?|vue|go|rs|rb|java|kt|php|cs|cpp|sh|sql|html|s?css|json|toml|ya?ml"
    r"|ini|cfg|conf|lock|xml|csv|tf|proto|png|svg)"
)
_HISTORY = re.compile(r"change(?:log|s)|history|news|release|upgrad|migrat", re.IGNORECASE)
_EXAMPLE = re.compile(r"path/to/|\byour[-_]|\b(?:foo|NAME|N{3,}|X{3,}|YYYY)|\.\.\.|(?:^|/)[A-Z_]+/")


class Paths:
    def __init__(
        self, files: Collection[str], removed: Collection[str], is_made: Callable[[str], bool]
    ) -> None:
        """`is_made` tells whether setup or the program may create a path that is not committed."""
        self._known, self._is_made = _with_folders(files), is_made
        self._removed = _with_folders(removed)

    def link(self, page: str, target: str) -> tuple[Verdict, str]:
        path = posixpath.normpath(target.lstrip("/")) if target.startswith("/") else beside(page, target)
        if self._known.intersection((path, f"{path}.md", re.sub(r"\.html$", ".md", path))):
            return "held", "exists"
        if target.startswith("/") or path.startswith("..") or posixpath.splitext(path)[1] in ("", ".html"):
            return "unverified", "not a file here, but it may be an address on a site"
        return "failed", f"the link leads to {path}, which does not exist"

    def name(self, page: str, name: str, typed: Collection[str] = ()) -> tuple[Verdict, str] | None:
        """None if it is no path, like `text/html`. `typed` are the words of the page's commands."""
        path = posixpath.normpath(name)
        places = (path, beside(page, path))
        if self._known.intersection(places) - {"."}:
            return "held", "exists"
        top = name.removeprefix("./").partition("/")[0]
        starts_here = "/" in path and self._known.intersection((top, beside(page, top))) - {"."}
        if not (starts_here or name.endswith("/") or _FILE.fullmatch(name)):
            return None
        if _has(self._known, path):
            return "held", "exists"
        if _has(self._removed, path):
            if _HISTORY.search(page):
                return "unverified", "this change removes it"
            return "failed", "this change removes it"
        if _EXAMPLE.search(name):
            return "unverified", "it has a placeholder"
        if name in typed:
            return "unverified", "not committed, but a command on the page may create it"
        if self._is_made(path):
            return "unverified", "not committed, but setup or the program may create it"
        return "failed", "no such file or folder"


def _has(known: Collection[str], path: str) -> bool:
    """A page may leave out the folders that its reader is already in."""
    pattern = "*/" + path.replace("**/", "*")
    return any(fnmatchcase(f"/{each}", pattern) for each in known)


def _with_folders(files: Collection[str]) -> set[str]:
    return {".", *files, *(folder for path in files for folder in folders_above(path) if folder)}
