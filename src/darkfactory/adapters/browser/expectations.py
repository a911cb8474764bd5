"""Whether an expectation holds at this moment. Each check raises `Mismatch` with what it saw."""

from collections.abc import Callable, Sequence

from playwright.sync_api import Locator

from darkfactory.adapters.browser import elements, gestures, targets
from darkfactory.adapters.browser.answers import contains, same_address
from darkfactory.adapters.browser.mismatch import Mismatch, Unplayable, require
from darkfactory.adapters.browser.visit import NO_PAGE, Answer, Visit
from darkfactory.core.script import Step
from darkfactory.core.script_values import search

Captured = dict[str, str]

_STATES: dict[str, tuple[Callable[[Locator], bool], bool, str]] = {
    "expect_checked": (Locator.is_checked, True, "it is not checked."),
    "expect_unchecked": (Locator.is_checked, False, "it is checked."),
    "expect_enabled": (Locator.is_enabled, True, "it is disabled."),
    "expect_disabled": (Locator.is_enabled, False, "it is enabled."),
    "expect_focused": (gestures.has_focus, True, "it does not have the focus."),
}


def check(visit: Visit, step: Step) -> Captured:
    if step.do == "expect_download":
        if visit.download is None:
            raise Mismatch("the last action downloaded nothing.")
        name = visit.download[0].suggested_filename
        return _holds(visit, step, [name], name == step.filename, "the file is named")
    answer = visit.answer
    if answer is None:
        raise visit.load_error or Mismatch(NO_PAGE)
    if step.expects_absence:
        _require_a_real_page(visit, answer)
    match step.do:
        case "expect_text" | "expect_no_text":
            return _check_text(visit, step)
        case "expect_order":
            _check_order(visit, step)
        case "expect_url":
            seen = visit.address
            same = same_address(step.path or "", seen, _search)
            return _holds(visit, step, [seen], same, "the address is")
        case "expect_status":
            require(answer.status == step.status, f"the status is {answer.status}.")
            answer.expected = True
        case "expect_header":
            value = answer.headers.get((step.name or "").lower())
            if value is None:
                raise Mismatch(f"the response has only these headers: {', '.join(answer.headers)}.")
            return _holds(visit, step, [value], (step.text or "") in value, "the header is")
        case "expect_dialog":
            if visit.dialog is None:
                raise Mismatch("the last action opened no dialog.")
            return _holds(visit, step, [visit.dialog], contains(visit.dialog, step.text or ""), "it said")
        case "expect_no_dialog":
            require(visit.dialog is None, f"a dialog said {visit.quoted(visit.dialog or '')}.")
        case _:
            return _check_element(visit, step)
    return {}


def _holds(visit: Visit, step: Step, seen: Sequence[str], literally: bool, otherwise: str) -> Captured:
    captured = _captured(visit, step.pattern, seen) if step.pattern else {} if literally else None
    if captured is None:
        raise Mismatch(f"{otherwise} {visit.quoted(seen[0] if seen else '')}.")
    if empty := [name for name, value in captured.items() if not value.strip()]:
        # Every text holds an empty one, so a later expectation of it could not fail.
        raise Mismatch(f"the pattern captured nothing for {empty[0]} in {visit.quoted(seen[0])}.")
    return captured


def _captured(visit: Visit, pattern: str, seen: Sequence[str]) -> Captured | None:
    # A pattern could otherwise take a password apart, into pieces too small to recognise.
    texts = [visit.secrecy.mask(text) for text in seen]
    for text in dict.fromkeys([*texts, *(" ".join(text.split()) for text in texts)]):
        if (captured := _search(pattern, text)) is not None:
            return captured
    return None


def _search(pattern: str, text: str) -> Captured | None:
    try:
        return search(pattern, text)
    except TimeoutError:
        raise Unplayable(
            "the pattern takes too long to search for. Avoid a repeat inside a repeat."
        ) from None
    except ValueError as error:
        raise Unplayable(f"with its values filled in, the pattern {error}") from None


def _require_a_real_page(visit: Visit, answer: Answer) -> None:
    """Everything is absent from an error page and from a blank one."""
    require(
        not answer.is_error or answer.expected,
        f"this is an error (status {answer.status}), where absence proves nothing. "
        "If that status is intended, put expect_status before this step.",
    )
    if not visit.reply:
        require(visit.page.locator("body").aria_snapshot().strip(), "the page is blank.")


def _require_a_page(visit: Visit) -> None:
    if visit.reply and visit.reply.kind != "download":
        raise Mismatch(f"the last action was a {visit.reply.kind}, whose answer has no elements. Use goto.")


def _read(visit: Visit, step: Step) -> tuple[str, Locator | None]:
    """The text that a step is about, and where on the page it is."""
    if visit.reply and not step.target:
        return visit.reply.body, None
    _require_a_page(visit)
    area = elements.matches(visit, step)
    texts = area.all_inner_texts()
    require(texts, elements.NONE_MATCHES)
    return "\n".join(texts), area


def _check_text(visit: Visit, step: Step) -> Captured:
    (seen, area), wanted = _read(visit, step), step.text or ""
    if step.pattern:
        present = step.expects_absence and _captured(visit, step.pattern, [seen]) is not None
    else:
        present = contains(seen, wanted) if area is None else targets.shows(area, wanted)
    if step.do == "expect_text":
        return _holds(visit, step, [seen], present, "the text is not there. Seen:")
    seen = visit.secrecy.mask(seen)
    require(not present, f"the text is there: {visit.quoted(seen[max(0, seen.find(wanted) - 60) :])}")
    return {}


def _check_order(visit: Visit, step: Step) -> None:
    seen = _read(visit, step)[0]
    if missing := targets.out_of_order(seen, step.texts or ()):
        raise Mismatch(f"{visit.quoted(missing)} does not follow. Seen: {visit.quoted(seen)}")


def _check_element(visit: Visit, step: Step) -> Captured:
    _require_a_page(visit)
    if step.do == "expect_value":
        values = targets.values(elements.only_match(visit, step))
        return _holds(visit, step, values, step.value in values, "the value is")
    if step.do in _STATES:
        look, wanted, otherwise = _STATES[step.do]
        require(look(elements.only_match(visit, step)) == wanted, otherwise)
        return {}
    found = elements.matches(visit, step)
    count = found.count()
    if not (count > 0 if step.do == "expect_visible" else count == (step.count or 0)):
        raise Mismatch(f"{count} visible elements match. {elements.listed(visit, found)}".strip())
    return {}
