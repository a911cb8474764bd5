"""Real git repositories for tests, independent of the machine's git configuration."""

import os
import subprocess
import tempfile
from pathlib import Path

from darkfactory.adapters.git.checkout import Checkout

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    # Otherwise each commit, fetch and merge starts another git, to see whether to tidy up.
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "maintenance.auto",
    "GIT_CONFIG_VALUE_0": "false",
    "GIT_AUTHOR_NAME": "Pat Example",
    "GIT_AUTHOR_EMAIL": "pat@example.com",
    "GIT_COMMITTER_NAME": "Pat Example",
    "GIT_COMMITTER_EMAIL": "pat@example.com",
}


def git(repo, *args):
    """Run git in `repo` and return its output without the final newline."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(
        ["git", "-C", repo, *args],
        env=inherited | _ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    assert done.returncode == 0, f"git {args}: {os.fsdecode(done.stderr + done.stdout)}"
    return os.fsdecode(done.stdout).removesuffix("\n")


def write(folder, files):
    """Write text or bytes exactly as given; None deletes."""
    for name, content in files.items():
        path = Path(folder, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def commit(repo, files, message="change"):
    """Commit `files`, and whatever was already staged, on the current branch."""
    write(repo, files)
    git(repo, "update-index", "--add", "--remove", "--", *files)
    git(repo, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(repo, "rev-parse", "HEAD")


def make_repo(path, files, branch="main"):
    path = Path(path)
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "--quiet", "--template=", f"--initial-branch={branch}")
    commit(path, files, "first")
    return path


def make_bare(path, repo):
    git(repo, "clone", "--quiet", "--bare", "--template=", ".", path)
    return Path(path)


def script(path, body):
    """Write an executable shell script, such as a hook."""
    write(Path(path).parent, {Path(path).name: f"#!/bin/sh\n{body}\n"})
    Path(path).chmod(0o755)
    return Path(path)


def contents(folder):
    """Every file under `folder` with its bytes, to show that nothing changed."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def fetched(clone, repo):
    """Bring the head of `repo` into the factory's clone, and return it."""
    head = git(repo, "rev-parse", "HEAD")
    clone.fetch(str(repo), head)
    return head


def propose(clone, parent, files, message="proposal"):
    """A commit in the factory's clone that changes `files`, made the way the factory makes one."""
    with tempfile.TemporaryDirectory() as folder:
        checkout = Checkout(clone, Path(folder))
        checkout.reset(parent)
        write(checkout.tree, files)
        return clone.commit(checkout.snapshot(), [parent], message)
