"""Whether a spec may go to approval. Each problem is worded so that its writer can fix it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from darkfactory.core import markdown
from darkfactory.core.spec import (
    BASELINE,
    CRITERIA,
    DECISIONS,
    OPEN_ITEMS,
    PREAMBLE,
    REQUIREMENTS,
    SECTIONS,
    Spec,
)
from darkfactory.core.spec_items import FORMS, excerpt, uncounted

LineCount = Callable[[str], int | None]

_MAYBE_MARKER = re.compile(r"tb[cd]|todo|fixme|\?\?\?|\uff1f|clarification|to be de", re.IGNORECASE)
_MARKER = re.compile(
    r"""
      (?<![\w/-])(?:(?i:tbd)|TBC|FIXME)(?![\w/-])
    | [?\uff1f]{3}
    | (?i:\[\s*needs[ _-]clarification) | NEEDS[ _-]CLARIFICATION
    | (?i:(?:^|[:(\[]\ ?)to\ be\ (?:determined|decided|defined)\W*$)
    # TODO is also a thing that applications list, and Spanish for "all": it counts only as a note.
    | (?i:^todo(?::|\W*$))
    | (?:^|[.:;(\[\u2013\u2014-]\ ?|\bstill\ )TODO\b
      (?![,/-]|\.\w|\ (?i:lists?|apps?|applications?|items?|entry|entries|el|la|lo|los|o|usuario)\b)
    | (?<!\ba\ )(?<!\bthe\ )(?<!\beach\ )\bTODO(?::|\(\w{2,}\))
    """,
    re.VERBOSE,
)
_STATUS = re.compile(r"[*_`]*\\?\[(implemented|partial|missing|unclear)\\?\]", re.IGNORECASE)
_RANGE = r"(\d{1,9})(?:[-\u2013](\d{1,9}))?"
_CITATION = re.compile(rf"([^:]+):({_RANGE}(?:, ?{_RANGE})*)")
_FILE_NAME = re.compile(r"\S*(?:/\S+|\.[A-Za-z]\w*|[a-z]file)")
_HOST_NAME = re.compile(r"[\w.@-]+\.(?:com|org|net|io|dev|app|local|localhost|internal|test|example)")


def problems(spec: Spec, *, traced: bool) -> list[str]:
    """With `traced`, every requirement needs a criterion; without, only once some criterion names one."""
    return [
        *_gaps(spec),
        *(
            f'{OPEN_ITEMS}: "{excerpt(item)}" is still open. Settle it or ask about it, then remove it; '
            'with nothing open, the section says only "None".'
            for item in spec.open_items
        ),
        *_markers(spec),
        *uncounted(spec),
        *_item_problems(spec),
        *_tracing_problems(spec, traced),
    ]


def _gaps(spec: Spec) -> Iterator[str]:
    if not spec.title:
        yield "The spec has no title. Give it one."
    for name in SECTIONS:
        if name not in spec.sections:
            yield f'The section "{name}" is missing. Write it.'
        elif not spec.sections[name] and name != OPEN_ITEMS:
            yield f'The section "{name}" is empty. Write it.'


def _markers(spec: Spec) -> Iterator[str]:
    for name, body in {"Title": spec.title, PREAMBLE: spec.preamble, **spec.sections}.items():
        # Decisions quote people's answers, which the spec's writer cannot change.
        if name in (OPEN_ITEMS, DECISIONS) or not _MAYBE_MARKER.search(body):
            continue
        for text in map(markdown.prose, filter(_MAYBE_MARKER.search, markdown.passages(body))):
            if marker := _MARKER.search(text):
                yield (
                    f'{name}: "{excerpt(text[max(0, marker.start() - 30) :])}" marks something as undecided. '
                    "Replace the marker with the decision, or put it in backticks if it is literal text."
                )


def _item_problems(spec: Spec) -> Iterator[str]:
    for name, items in ((REQUIREMENTS, spec.requirements), (CRITERIA, spec.criteria)):
        if not items and spec.sections.get(name):
            yield f"{name} has no items. Write each as `{FORMS[name]}`."
        for item_id, times in Counter(item.id for item in items).items():
            if times > 1:
                yield f"{item_id} is used {times} times. Give each item an id of its own."
        yield from (f"{item.id} has no text. Write it or remove it." for item in items if not item.text)


def _tracing_problems(spec: Spec, traced: bool) -> Iterator[str]:
    known = dict.fromkeys(item.id for item in spec.requirements)
    for criterion in spec.criteria:
        for name in criterion.covers:
            if name not in known:
                yield f"{criterion.id} names {name}, which is not a requirement. Correct the id, or add it."
    named = {name for criterion in spec.criteria for name in criterion.covers}
    if traced or named:
        for name in known:
            if name not in named:
                yield f"No criterion names {name}. Name it in one, as in `- AC-n ({name}): Given ...`."


def baseline_problems(spec: Spec, line_count: LineCount) -> list[str]:
    """`line_count` gives the length of a file at the base commit, or None if there is no such file."""
    body = spec.sections.get(BASELINE, "")
    items = markdown.list_items(markdown.parse(body))
    citations = checked_citations(spec, line_count)
    statuses = "[implemented], [partial], [missing] or [unclear]"
    found_problems = (
        [f"list each behaviour as an item that starts with {statuses}."] if body and not items else []
    )
    for item in items:
        if not (status := _STATUS.match(item)):
            found_problems.append(f'"{excerpt(item)}" must start with {statuses}.')
        elif status[1].lower() in ("implemented", "partial") and not any(
            span in citations for span in markdown.code_spans(item)
        ):
            found_problems.append(
                f'"{excerpt(item)}" cites no code. Add `path:line` or `path:from-to`, in backticks.'
            )
    found_problems += [f"`{span}` {problem}" for span, problem in citations.items() if problem]
    return [f"{BASELINE}: {problem}" for problem in found_problems]


def checked_citations(spec: Spec, line_count: LineCount) -> dict[str, str | None]:
    """Each citation in the baseline, and what is wrong with it."""
    spans = markdown.code_spans(spec.sections.get(BASELINE, ""))
    cited = [found for span in spans if (found := _CITATION.fullmatch(span))]
    lengths = {path: line_count(path) for path in {citation[1] for citation in cited}}
    return {
        citation[0]: _citation_problem(citation[1], citation[2], lengths[citation[1]])
        for citation in cited
        if lengths[citation[1]] is not None or _names_a_file(citation[1])
    }


def _names_a_file(path: str) -> bool:
    return bool(_FILE_NAME.fullmatch(path)) and not _HOST_NAME.fullmatch(path)


def _citation_problem(path: str, ranges: str, length: int | None) -> str | None:
    if length is None:
        return f"cites {path}, which does not exist. Give the whole path from the repository's root."
    for first, last in re.findall(_RANGE, ranges):
        if not 1 <= int(first) <= int(last or first) <= length:
            return f"cites lines that {path} does not have: it has {length}. Read it and correct the numbers."
    return None
