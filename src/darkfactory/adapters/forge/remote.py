"""A repository as git's transport shows it: its refs, and pushes to them."""

import os

from darkfactory.adapters.git.clone import TRANSFER_SECONDS
from darkfactory.adapters.git.command import OPERATOR, Git, failure
from darkfactory.adapters.git.repository import revision

BRANCHES = "refs/heads/"


def advertised(source: str, *patterns: str, git: Git = OPERATOR) -> tuple[dict[str, str], str | None]:
    """The id of each matching ref, and the branch that HEAD names."""
    listing = git.run("ls-remote", "--symref", "--", source, *patterns, seconds=60)
    refs, current = {}, None
    for line in os.fsdecode(listing).split("\n")[:-1]:
        value, _, name = line.partition("\t")
        if not value.startswith("ref: "):
            refs[name] = value
        elif name == "HEAD":
            current = value.removeprefix(f"ref: {BRANCHES}")
    return refs, current


def push(git: Git, source: str, ref: str, commit: str | None, expected: str | None) -> None:
    """Set `ref` to `commit`, or delete it, only if it is at `expected`. The server's own rules apply."""
    lease = f"--force-with-lease={ref}:{expected or ''}"
    update = f"{revision(commit) if commit else ''}:{ref}"
    done = git.attempt("push", lease, "--", source, update, seconds=TRANSFER_SECONDS)
    if done.returncode:
        raise failure("push", done.returncode, done.stderr)
