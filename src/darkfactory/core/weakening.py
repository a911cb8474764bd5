"""Changes that could turn the checks green without making the code right."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from darkfactory.core.contract import Contract
from darkfactory.core.markup import listed
from darkfactory.core.suite_cases import Case, Skip, Suite, language_of, read_suite
from darkfactory.core.suite_config import changed_settings, reader_for

Found = TypeVar("Found", Case, Skip)

_PROGRAM = re.compile(
    r"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?:\S*\b(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl)\s+(?:-[a-ln-z]+\s+)*)?"
    r"[\"']?(?:\./)?([\w./-]+)"
)


class Weakening(Contract):
    path: str
    what: str


class _File(NamedTuple):
    path: str
    status: str
    before: str
    after: str


def weakened_tests(
    changes: Sequence[tuple[str, str]],
    before: Callable[[str], str],
    after: Callable[[str], str],
    checks: Collection[str] = (),
) -> list[Weakening]:
    """`changes` are paths with their status: added, modified or deleted. Only files that matter are read."""
    files = [
        _File(
            path,
            status,
            "" if status == "added" else _plain(before(path)),
            "" if status == "deleted" else _plain(after(path)),
        )
        for path, status in changes
        if language_of(path) or reader_for(posixpath.basename(path))
    ]
    programs = {program for command in checks for program in _PROGRAM.findall(command)}
    scripts = [
        Weakening(path=path, what="changed a script that the checks run")
        for path, _ in changes
        if path in programs and not language_of(path)
    ]
    return sorted([*_in_tests(files), *_in_configuration(files), *scripts], key=lambda found: found.path)


def _plain(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _in_tests(files: list[_File]) -> Iterator[Weakening]:
    old, new = {}, {}
    for file in files:
        if language := language_of(file.path):
            old[file.path], new[file.path] = (
                read_suite(language, text) for text in (file.before, file.after)
            )
    old_cases, new_cases = ({path: suite.cases for path, suite in each.items()} for each in (old, new))
    old_skips, new_skips = ({path: suite.skips for path, suite in each.items()} for each in (old, new))
    yield from _thinned(old, new)

    # A test lives on if it is unchanged somewhere, or was edited, or renamed, or edited and moved.
    removed = _unmatched(
        old_cases,
        new_cases,
        lambda path, case: (path, case),
        lambda path, case: case,
        lambda path, case: (path, case.name),
        lambda path, case: case.body,
        lambda path, case: case.name,
    )
    skipped = _unmatched(new_skips, old_skips, lambda path, skip: (path, skip), lambda path, skip: skip)
    for file in files:
        if cases := removed.get(file.path):
            what = "removed the test file, with" if file.status == "deleted" else "removed"
            yield Weakening(path=file.path, what=f"{what} {listed([case.name for case in cases])}")
        elif _vanished(file, files) and old_cases.get(file.path) == []:
            yield Weakening(path=file.path, what="removed the test file")
        if skips := skipped.get(file.path):
            marks = [f"{skip.mark} on {skip.owner}" if skip.owner else skip.mark for skip in skips]
            yield Weakening(path=file.path, what=f"added {listed(marks)}")


def _thinned(old: dict[str, Suite], new: dict[str, Suite]) -> Iterator[Weakening]:
    """Tests that stay but assert less. An assertion may be reworded, or move to another test or a helper."""
    if _in_helpers(new) > _in_helpers(old):
        return
    had, has = (Counter(line for suite in each.values() for line in suite.assertions) for each in (old, new))
    gone = had - has
    old_cases, new_cases = ({path: suite.cases for path, suite in each.items()} for each in (old, new))
    edited = _unmatched(old_cases, new_cases, lambda path, case: (path, case), lambda path, case: case)
    kept = _unmatched(new_cases, old_cases, lambda path, case: (path, case), lambda path, case: case)
    by_place = {(path, case.name): case for path, cases in edited.items() for case in cases}
    by_name = {name: case for (_, name), case in by_place.items()}
    for path, cases in kept.items():
        names = [
            case.name
            for case in cases
            if (before := by_place.get((path, case.name), by_name.get(case.name)))
            and len(case.assertions) < len(before.assertions)
            and any(gone[line] for line in before.assertions)
        ]
        if names:
            yield Weakening(path=path, what=f"removed assertions from {listed(names)}")


def _in_helpers(suites: dict[str, Suite]) -> int:
    return sum(
        max(len(suite.assertions) - sum(len(case.assertions) for case in suite.cases), 0)
        for suite in suites.values()
    )


def _vanished(file: _File, files: list[_File]) -> bool:
    """For test files whose cases are generated or inherited. Any Rust file is read, so it proves nothing."""
    if file.status != "deleted" or file.path.endswith(".rs") or not file.before.strip():
        return False
    return all(file.before != other.after for other in files)


def _unmatched(
    these: dict[str, list[Found]], those: dict[str, list[Found]], *keys: Callable[[str, Found], Hashable]
) -> dict[str, list[Found]]:
    """What is left of `these` after pairing them one to one with `those`, by each key in turn."""
    for key in keys:
        these, those = _without(these, those, key), _without(those, these, key)
    return these


def _without(
    these: dict[str, list[Found]], those: dict[str, list[Found]], key: Callable[[str, Found], Hashable]
) -> dict[str, list[Found]]:
    partners = Counter(key(path, found) for path in those for found in those[path])
    left: dict[str, list[Found]] = {}
    for path in these:
        for found in these[path]:
            partners[key(path, found)] -= 1
            if partners[key(path, found)] < 0:
                left.setdefault(path, []).append(found)
    return left


def _in_configuration(files: list[_File]) -> Iterator[Weakening]:
    for file in files:
        if (read := reader_for(posixpath.basename(file.path))) and (
            names := changed_settings(read, file.before, file.after)
        ):
            verb = {"added": "added", "deleted": "removed"}.get(file.status, "changed")
            detail = f": {listed(names)}" if any(names) else ""
            yield Weakening(path=file.path, what=f"{verb} test configuration{detail}")
