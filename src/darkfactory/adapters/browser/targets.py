"""Finds the elements that a step names, as they are on the page right now."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, cast

from playwright.sync_api import Locator, Page

from darkfactory.adapters.browser.visit import Mismatch
from darkfactory.core.script import Step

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
_DESCRIBE = """elements => elements.slice(0, 8).map(element => {
    const short = text => JSON.stringify((text || '').replace(/\\s+/g, ' ').trim().slice(0, 60));
    const holder = element.parentElement?.closest('tr, li, article, form, dialog, section, div');
    const name = element.ariaLabel || element.labels?.[0]?.innerText || element.innerText || element.value;
    return `<${element.localName}> ${short(name)}` + (holder ? ` within ${short(holder.innerText)}` : '');
})"""


def spaced(text: str, *, gap: str = r"\s+") -> str:
    return gap.join(map(re.escape, text.split()))


def has_target(step: Step) -> bool:
    return bool(step.role or step.label or step.selector)


def scope(page: Page, step: Step) -> Locator:
    """What holds the step's target: the page's body, or whatever `within` names."""
    if step.within is None:
        return page.locator("body")
    texts = [page.get_by_text(wording).filter(visible=True) for wording in _wordings(step.within, gap=r"\s*")]
    holders = _first_found(text.locator(holder) for text in texts for holder in _HOLDERS)
    if not holders.count():
        raise Mismatch(f'no row, list item, article, form or dialog holds the text "{step.within}".')
    return holders


def matches(page: Page, step: Step) -> Locator:
    # File inputs are often hidden behind a styled label.
    ways = _ways(scope(page, step) if step.within else page, step)
    return _first_found(way if step.do == "upload" else way.filter(visible=True) for way in ways)


def only_match(page: Page, step: Step) -> Locator:
    found = matches(page, step)
    count = found.count()
    if count == 0:
        raise Mismatch("no visible element matches the target.")
    if count > 1:
        raise Mismatch(f"{count} elements match; narrow it with `within` or a fuller name: {listed(found)}")
    return found


def listed(found: Locator) -> str:
    return "; ".join(found.evaluate_all(_DESCRIBE))


def _ways(root: Page | Locator, step: Step) -> Iterator[Locator]:
    if step.selector:
        yield root.locator(f"css={step.selector}")
    elif step.role and not step.name:
        yield root.get_by_role(cast(Any, step.role))
    else:
        for wording in _wordings(step.name or step.label or step.text or ""):
            if step.role:
                yield root.get_by_role(cast(Any, step.role), name=wording)
            elif step.label:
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
