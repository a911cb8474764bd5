"""A step's target on an actor's page, or why there is none."""

from playwright.sync_api import Locator

from darkfactory.adapters.browser import targets
from darkfactory.adapters.browser.mismatch import Mismatch, require
from darkfactory.adapters.browser.visit import Visit
from darkfactory.core.script import Step

NONE_MATCHES = "no visible element matches the target."

_DESCRIBE = """elements => elements.slice(0, 8).map(element => [
    element.localName,
    String(element.ariaLabel || element.labels?.[0]?.innerText || element.innerText || element.value || ''),
    element.parentElement?.closest('tr, li, article, form, dialog, section, div')?.innerText,
])"""


def matches(visit: Visit, step: Step) -> Locator:
    if step.within and not targets.holders(visit.page, step.within).count():
        raise Mismatch(f"no row, list item, article, form or dialog holds {visit.quoted(step.within)}.")
    # File inputs are often hidden behind a styled label.
    return targets.matches(visit.page, step.target, hidden_too=step.do == "upload")


def only_match(visit: Visit, step: Step) -> Locator:
    found = matches(visit, step)
    count = found.count()
    require(count, NONE_MATCHES)
    if count > 1:
        advice = "narrow it with `within` or a fuller name"
        raise Mismatch(f"{count} elements match; {advice}: {listed(visit, found)}")
    return found


def listed(visit: Visit, found: Locator) -> str:
    return "; ".join(
        f"<{tag}> {visit.quoted(name, 60)}" + (f" within {visit.quoted(holder, 60)}" if holder else "")
        for tag, name, holder in found.evaluate_all(_DESCRIBE)
    )
