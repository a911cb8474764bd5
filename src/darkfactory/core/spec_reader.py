"""Makes a `Spec` from an agent's sections or from a person's document."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from markdown_it.token import Token

from darkfactory.core import markdown, spec_items
from darkfactory.core.markup import one_line
from darkfactory.core.spec import (
    BASELINE,
    CRITERIA,
    DECISIONS,
    OPEN_ITEMS,
    PREAMBLE,
    REQUIREMENTS,
    SECTIONS,
    Spec,
    in_order,
)
from darkfactory.core.spec_items import PREFIXES, excerpt

_NUMBERING = re.compile(r"\A(?:(?:\d{1,2}(?:\.\d+)+\.?|(?:\d{1,2}|[IVX]+|[A-Z])[.)])\s+)+")
_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)[ \t]*\n(?=[\w\"]+ *[:=]|# )(?:.*\n)*?(?:\1|\.\.\.)[ \t]*\n")
_TYPED_BULLET = re.compile(r"\A(\s*)[•◦▪‣●○■·\u2013\u2043]\s+")
_NOTHING = re.compile(
    r"[\W_]*(?:none|n/?a|nil|nothing|no open (?:items|questions)|ningun[oa]|nenhuma?|aucune?|keine|geen"
    r"|nessun[oa]|brak|нет|なし|无|無|없음)?[\W_]*",
    re.IGNORECASE,
)


def _key(heading: str) -> str:
    return "".join(filter(str.isalpha, _NUMBERING.sub("", heading.strip("*_ ")))).casefold()


_NAMES = {_key(name): name for name in (*SECTIONS, DECISIONS)} | {
    "goals": "Goal",
    "baseline": BASELINE,
    "outofscope": "Non-Goals",
    "useracceptancetesting": "UAT",
    "openquestions": OPEN_ITEMS,
}


class Reading(NamedTuple):
    spec: Spec
    notices: tuple[str, ...]


class _Heading(NamedTuple):
    text: str
    level: int
    start: int
    end: int

    @property
    def section(self) -> str | None:
        return _NAMES.get(_key(self.text))


def build_spec(title: str, sections: Mapping[str, str]) -> Spec:
    """The text under the title may be among the sections, as `PREAMBLE`."""
    named = [(name, body) for name, body in sections.items() if name != PREAMBLE]
    return _assemble(title, named, sections.get(PREAMBLE, ""))


def read_spec(text: str) -> Reading | None:
    """None unless the document is in our form and every requirement and criterion in it was understood."""
    text = "\n".join(markdown.lines_of(text.removeprefix("\ufeff")))
    # Text copied from a web page has no-break spaces, which Markdown does not accept after a marker.
    text = text.replace("\xa0", " ")
    text, had_front_matter = _FRONT_MATTER.subn("", text)
    tokens = markdown.tokens_of(text)
    outline = _outline(_headings(tokens))
    if not {"Goal", REQUIREMENTS, CRITERIA} <= {heading.section for heading in outline[1:]}:
        return None

    lines = text.split("\n")
    ends = [heading.start for heading in outline[1:]] + [len(lines)]
    (title, preamble), *sections = (
        (heading.text, "\n".join(lines[heading.end : end]))
        for heading, end in zip(outline, ends, strict=True)
    )
    spec = _assemble(title, sections, preamble)
    if not (spec.requirements and spec.criteria) or spec_items.uncounted(spec):
        return None

    notices = ["The front matter was set aside."] if had_front_matter else []
    if above := "\n".join(lines[: outline[0].start]).strip():
        notices.append(f'The text above the title was set aside: "{excerpt(above)}"')
    if any(map(markdown.is_comment, tokens)):
        notices.append("HTML comments were set aside.")
    return Reading(spec, (*notices, *_kept_as_text(spec)))


def _kept_as_text(spec: Spec) -> list[str]:
    notices = [
        f'"{name}" is not one of the usual sections; it is kept as written.'
        for name in spec.sections
        if name not in _NAMES.values()
    ]
    for name, prefix in PREFIXES.items():
        if re.search(r"^[^-#\s]", spec.sections[name], re.MULTILINE):
            notices.append(f"{name} has text outside any {prefix}-n item; it is kept, but is not an item.")
    return notices


def _headings(tokens: Sequence[Token]) -> list[_Heading]:
    return [
        _Heading(tokens[index + 1].content, int(token.tag[1]), *token.map)
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]


def _outline(headings: list[_Heading]) -> list[_Heading]:
    """The title, then each heading that starts a section; empty if there is no title."""
    if len(headings) < 2:
        return []
    # A heading above all others is the title, even if it reads like a section.
    skip = 1 if headings[0].level < min(heading.level for heading in headings[1:]) else 0
    first = next((i for i in range(skip, len(headings)) if headings[i].section), 0)
    if first == 0:
        return []
    title = min(headings[:first], key=lambda heading: heading.level)
    rest = headings[headings.index(title) + 1 :]
    shallowest = {heading.section: heading.level for heading in sorted(rest, key=lambda h: -h.level)}

    outline, level = [title], headings[first].level
    for heading in rest:
        if heading.section:
            starts = heading.level <= max(level, shallowest[heading.section])
        else:
            is_item = any(spec_items.read_item(heading.text, prefix) for prefix in PREFIXES.values())
            starts = heading.level <= level and not is_item
        if starts:
            outline.append(heading)
            level = heading.level
    return outline


def _assemble(title: str, sections: Iterable[tuple[str, str]], preamble: str) -> Spec:
    parts: dict[str, list[str]] = {}
    for heading, body in sections:
        name = _NAMES.get(_key(heading)) or _NUMBERING.sub("", _heading_text(heading))
        parts.setdefault(name, []).append(_normalised(name, body))
    bodies = {name: markdown.join(parts[name]) for name in in_order(parts)}
    open_items = _open_items(bodies.get(OPEN_ITEMS, ""))
    if OPEN_ITEMS in bodies and not open_items:
        bodies[OPEN_ITEMS] = "None."
    return Spec(
        title=_heading_text(title),
        preamble=_normalised("", preamble),
        sections=bodies,
        requirements=spec_items.items_in(bodies.get(REQUIREMENTS, ""), "FR"),
        criteria=spec_items.items_in(bodies.get(CRITERIA, ""), "AC"),
        open_items=open_items,
    )


def _heading_text(heading: str) -> str:
    line = re.sub(r"\A(?:#+(?: |\Z))+|(?: #+)+\Z", "", one_line(heading))
    return re.sub(r"\A\*\*([^*]+)\*\*\Z", r"\1", line)


def _normalised(name: str, body: str) -> str:
    prefix = PREFIXES.get(name)
    blocks = markdown.parse(_with_plain_structure(name, body))
    return spec_items.as_list(blocks, prefix) if prefix else markdown.join(map(markdown.render, blocks))


def _with_plain_structure(name: str, body: str) -> str:
    """Make lists of the lines that were meant as lists, and bold text of headings that pose as sections."""
    lines, tokens, prefix = markdown.lines_of(body), markdown.tokens_of(body), PREFIXES.get(name)
    for token in tokens:
        if token.type == "paragraph_open" and token.map:
            for number in range(*token.map):
                line = lines[number] = _TYPED_BULLET.sub(r"\1- ", lines[number])
                wrapped = number > token.map[0]
                if (
                    prefix
                    and wrapped
                    and spec_items.starts_item(line.strip(), prefix, in_list=token.level > 0)
                ):
                    lines[number] = f"- {line.strip()}"
    for heading in reversed(_headings(tokens)):
        if heading.section:
            bold = f"**{_heading_text(heading.text)}**"
            lines[heading.start : heading.end] = ["", "" if heading.section == name else bold, ""]
    return "\n".join(lines)


def _open_items(body: str) -> tuple[str, ...]:
    items = []
    for block in markdown.parse(body):
        items += markdown.list_items([block]) or [markdown.render(block)]
    return tuple(item for item in items if "?" in item or len(item) > 40 or not _NOTHING.fullmatch(item))
