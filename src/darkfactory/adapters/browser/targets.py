"""Finds the elements that a step names, as they are on the page right now.

Exported tests get a copy of this file, so it imports nothing but Playwright.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from playwright.sync_api import Locator, Page

_ROW = "self::tr or self::li or self::article or @role='row' or @role='listitem' or @role='article'"
_CARD = "self::div and (@class = preceding-sibling::div/@class or @class = following-sibling::div/@class)"
_REGION = (
    "self::form or self::dialog or self::fieldset or self::section or self::nav or self::aside"
    " or @role='dialog' or @role='alertdialog'"
)
# The holder is chosen without regard to the target, or a row that lacks it would borrow its neighbour's.
_HOLDERS = (
    f"xpath=ancestor-or-self::*[{_ROW}][1]",
    f"xpath=ancestor::*[({_CARD}) or {_REGION}][1]",
    "xpath=parent::*[not(self::body or self::main)]",
)
_VALUES = """field => field.selectedOptions
    ? [...field.selectedOptions].flatMap(option => [option.label, option.value])
    : [String(field.value ?? field.innerText)]"""


def spaced(text: str, *, gap: str = r"\s+") -> str:
    return gap.join(map(re.escape, text.split()))


def holders(page: Page, text: str) -> Locator:
    """The rows, cards or regions that hold a text."""
    texts = [page.get_by_text(wording).filter(visible=True) for wording in _wordings(text, gap=r"\s*")]
    return _first_found(found.locator(holder) for found in texts for holder in _HOLDERS)


def matches(page: Page, target: Mapping[str, str], *, hidden_too: bool = False) -> Locator:
    """With no element named, the page's body or whatever `within` names."""
    root = holders(page, target["within"]) if "within" in target else page.locator("body")
    if not target.keys() - {"within"}:
        return root
    ways = _ways(root if "within" in target else page, **target)
    return _first_found(way if hidden_too else way.filter(visible=True) for way in ways)


def shows(area: Locator, wanted: str) -> bool:
    """Rendered text misses shadow roots and button values, and has the case that CSS gave it."""
    pattern = re.compile(spaced(wanted))
    rendered = " ".join(area.all_inner_texts())
    return bool(pattern.search(rendered) or area.get_by_text(pattern).filter(visible=True).count())


def values(field: Locator) -> list[str]:
    """What a field holds. An option counts by its label and by its value."""
    return list(field.evaluate(_VALUES))


def out_of_order(seen: str, texts: Iterable[str]) -> str | None:
    """The first text that does not follow the one before it."""
    position = 0
    for text in texts:
        if (found := re.compile(spaced(text)).search(seen, position)) is None:
            return text
        position = found.end()
    return None


def _ways(
    root: Page | Locator, role: str = "", name: str = "", label: str = "", selector: str = "", **rest: str
) -> Iterator[Locator]:
    if selector:
        yield root.locator(f"css={selector}")
    elif role and not name:
        yield root.get_by_role(cast(Any, role))
    else:
        for wording in _wordings(name or label or rest["text"]):
            if role:
                yield root.get_by_role(cast(Any, role), name=wording)
            elif label:
                yield root.get_by_label(wording).or_(root.get_by_placeholder(wording))
            else:
                yield root.get_by_text(wording)


def _wordings(text: str, *, gap: str = r"\s+") -> list[re.Pattern[str]]:
    """The exact text first; then as whole words in any case, so that "Edit" never finds "Credit"."""
    words = spaced(text, gap=gap)
    return [re.compile(rf"^\s*{words}\s*$"), re.compile(rf"(?<!\w){words}(?!\w)", re.IGNORECASE)]


def _first_found(ways: Iterable[Locator]) -> Locator:
    candidates = list(ways)
    return next((way for way in candidates[:-1] if way.count()), candidates[-1])
