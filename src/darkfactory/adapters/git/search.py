"""Finding the lines of text files that match a Perl-style regular expression."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from darkfactory.adapters.git.command import Git, text
from darkfactory.core.errors import InputError

SEARCH_SECONDS = 20
GREP = ("grep", "-I", "--no-color", "--no-column", "--no-textconv")

_LONGEST_LINE = 300
# On small files git's threads often wait for each other, so one more than the cores is quicker.
_THREADS = f"--threads={min(os.cpu_count() or 1, 8) + 1}"


@dataclass(frozen=True)
class Matches:
    lines: list[str]
    more: bool


def grep(git: Git, tree: str | None, pattern: str, path: str, limit: int, ignore_case: bool) -> Matches:
    """With no `tree`, in those files of the work tree that the index names."""
    if "\0" in pattern + path:
        raise InputError(r"A search cannot hold a NUL character. In a pattern, write \x00.")
    options = [
        _THREADS,
        "-P",
        "-n",
        "-z",
        *(["-i"] if ignore_case else []),
        "-e",
        pattern,
        *([tree] if tree else []),
    ]
    with git.start(*GREP, *options, "--", path or ".", seconds=SEARCH_SECONDS) as process:
        assert process.stdout and process.stderr
        lines = list(islice(_matches(process.stdout, f"{tree}:" if tree else ""), limit + 1))
        if len(lines) > limit:
            return Matches(lines[:limit], more=True)
        complaint = text(process.stderr.read()).strip().removeprefix("fatal: ").removeprefix("-e option, ")
        status = process.wait()
    if status < 0:
        raise InputError(f"The search took over {SEARCH_SECONDS} s. Simplify the pattern or give a path.")
    if status > 1:
        raise InputError(f"Cannot search: {complaint}. Give a Perl-style pattern and a relative path.")
    return Matches(lines, more=False)


def _matches(output: Iterable[bytes], prefix: str) -> Iterator[str]:
    record = b""
    for chunk in output:
        record += chunk
        if record.count(b"\0") < 2:  # that newline was part of a file's name
            continue
        path, number, content = map(text, record[len(prefix) :].split(b"\0", 2))
        record = b""
        line = content.rstrip("\r\n")
        yield f"{path}:{number}:{line[:_LONGEST_LINE]}{'…' if len(line) > _LONGEST_LINE else ''}"
