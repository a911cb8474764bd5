"""From what a person typed to the repository that they meant."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from darkfactory.adapters.forge.remote import advertised
from darkfactory.adapters.git.command import Git, require_git, text
from darkfactory.core.errors import Failure, InputError

_URL = re.compile(
    r"(?P<scheme>[A-Za-z][\w+.-]*)://(?:(?P<user>[^/]*)@)?(?P<host>[^/]*)(?P<path>.*)", re.DOTALL
)
_SCP_STYLE = re.compile(r"(\w[\w.-]*@)?\w[\w.-]*:(?!:)[^@]+")
_FIX = "Give --repo the path or URL of a git repository."


def is_address(repo: str) -> bool:
    """As opposed to a path, which may hold a colon too."""
    return ":" in repo and not os.path.lexists(repo)


def locate(repo: str) -> str:
    """The canonical source: a URL, a bare repository's folder or the top of a work tree.

    A linked worktree stays itself, so that its branch is the current one.
    """
    if not repo.strip() or "\0" in repo:
        raise InputError(f"No repository was named. {_FIX}")
    require_git()
    if url := _URL.fullmatch(repo.strip()):
        if url["scheme"] == "file":
            return _folder(unquote(url["path"], errors="surrogateescape"))
        return _reachable(_checked(url))
    if _SCP_STYLE.fullmatch(repo) and not os.path.lexists(repo):
        return _reachable(repo.rstrip("/"))
    return _folder(repo)


def _checked(url: re.Match[str]) -> str:
    scheme, user = url["scheme"].lower(), url["user"]
    # A password with a slash in it ends the host early, and leaves what looks like a bad port.
    odd_port = re.search(r":\d*[^\d\]:][^\]]*$", url["host"])
    if (user and (scheme != "ssh" or ":" in user)) or odd_port or "?" in url["path"]:
        raise InputError(
            "The repository URL seems to hold credentials, which would be stored and shown with the run. "
            "Remove them, and use a git credential helper or an SSH key."
        )
    if scheme not in ("https", "http", "ssh", "git"):
        raise InputError(f"{scheme}:// is not a git URL. Use https://, ssh://, file:// or a path.")
    return f"{scheme}://{f'{user}@' if user else ''}{url['host']}{url['path'].rstrip('/')}"


def _reachable(url: str) -> str:
    try:
        advertised(url, "HEAD")
    except Failure as error:
        raise InputError(
            f"Cannot read a repository at {url}. Check the address, and that `git ls-remote` "
            f"works on it without a prompt.\n{error}"
        ) from error
    return url


def _folder(typed: str) -> str:
    path = Path(os.path.realpath(os.path.expanduser(typed)))  # noqa: PTH111 (Path raises on an unknown user)
    if not os.path.isdir(path):  # noqa: PTH112 (Path raises on a name that is too long)
        raise InputError(f"There is no folder {path}. {_FIX}")
    git = Git(path, personal=True)
    found = git.attempt("rev-parse", "--is-inside-work-tree")
    if b"not a git repository" in found.stderr:
        raise InputError(f"{path} is not a git repository. Run `git init` there and commit, or use --repo.")
    if found.returncode:
        raise InputError(f"Cannot use the repository at {path}: {text(found.stderr).strip()}")
    if found.stdout.strip() == b"true":
        return git.line("rev-parse", "--show-toplevel")
    git_dir = Path(git.line("rev-parse", "--absolute-git-dir"))
    bare = git.line("rev-parse", "--is-bare-repository") == "true"
    return str(git_dir.parent if git_dir.name == ".git" and not bare else git_dir)
