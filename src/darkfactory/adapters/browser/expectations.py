"""Whether an expectation holds at this moment. Each check raises `Mismatch` with what it saw."""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

from playwright.sync_api import Locator

from darkfactory.adapters.browser import targets
from darkfactory.adapters.browser.visit import Answer, Mismatch, Visit
from darkfactory.core.script import Step

_VALUES = """field => field.selectedOptions
    ? [...field.selectedOptions].flatMap(option => [option.label, option.value])
    : [field.value ?? field.innerText]"""


def expects_absence(step: Step) -> bool:
    return step.do in ("expect_no_text", "expect_hidden") or step.count == 0


def check(visit: Visit, step: Step) -> None:
    answer = visit.answer
    if answer is None:
        raise Mismatch(visit.load_error or "no page is open. Start with goto.")
    if expects_absence(step):
        _require_a_real_page(visit, answer)
    match step.do:
        case "expect_text" | "expect_no_text":
            _check_text(visit, step)
        case "expect_order":
            _check_order(visit, step)
        case "expect_url":
            seen = visit.shown(visit.url)
            _require(_same_address(step.path or "", seen), f"the address is {seen[:300]}")
        case "expect_status":
            _require(answer.status == step.status, f"the status is {answer.status}.")
            answer.expected = True
        case "expect_header":
            value = answer.headers.get((step.name or "").lower())
            _require(value is not None, f"the response has only these headers: {', '.join(answer.headers)}.")
            _require((step.text or "") in (value or ""), f"the header is {_quoted(value or '')}.")
        case "expect_dialog":
            _require(visit.dialog is not None, "the last action opened no dialog.")
            _require((step.text or "") in (visit.dialog or ""), f"it said {_quoted(visit.dialog or '')}.")
        case _:
            _check_element(visit, step)


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise Mismatch(otherwise)


def _require_a_real_page(visit: Visit, answer: Answer) -> None:
    """Everything is absent from an error page and from a blank one."""
    _require(
        answer.status < 400 or answer.expected,
        f"this is an error page (status {answer.status}), where absence proves nothing. "
        "If that status is intended, put expect_status before this step.",
    )
    if not visit.reply:
        _require(bool(visit.page.locator("body").aria_snapshot().strip()), "the page is blank.")


def _require_a_page(visit: Visit) -> None:
    _require(not visit.reply, "the last action was a request, and its response has no elements. Use goto.")


def _check_text(visit: Visit, step: Step) -> None:
    wanted = step.text or ""
    narrowed = targets.has_target(step) or step.within
    if visit.reply and not narrowed:
        seen = visit.reply.body or ""
        present = "".join(wanted.split()) in "".join(seen.split())
    else:
        _require_a_page(visit)
        area = (targets.matches if targets.has_target(step) else targets.scope)(visit.page, step)
        _require(area.count() > 0, "no visible element matches the target.")
        seen = " ".join(area.all_inner_texts())
        present = _shows(area, seen, wanted)
    if step.do == "expect_text":
        _require(present, f"the text is not there. Seen: {_quoted(seen)}")
    else:
        _require(not present, f"the text is there: {_quoted(seen[max(0, seen.find(wanted) - 60) :])}")


def _check_order(visit: Visit, step: Step) -> None:
    _require_a_page(visit)
    area = (targets.matches if targets.has_target(step) else targets.scope)(visit.page, step)
    seen, position = " ".join(area.all_inner_texts()), 0
    for text in step.texts or ():
        found = re.compile(targets.spaced(text)).search(seen, position)
        if found is None:
            raise Mismatch(f"{_quoted(text)} does not follow. Seen: {_quoted(seen)}")
        position = found.end()


def _shows(area: Locator, seen: str, wanted: str) -> bool:
    """Rendered text misses shadow roots and button values, and has the case that CSS gave it."""
    pattern = re.compile(targets.spaced(wanted))
    return bool(pattern.search(seen) or area.get_by_text(pattern).filter(visible=True).count())


def _check_element(visit: Visit, step: Step) -> None:
    _require_a_page(visit)
    if step.do == "expect_value":
        values = targets.only_match(visit.page, step).evaluate(_VALUES)
        _require(step.value in values, f"the value is {_quoted(str(values[0]) if values else '')}.")
    elif step.do in ("expect_checked", "expect_unchecked"):
        checked = targets.only_match(visit.page, step).is_checked()
        _require(
            checked == (step.do == "expect_checked"), f"it is {'checked' if checked else 'not checked'}."
        )
    else:
        found = targets.matches(visit.page, step)
        count = found.count()
        if not (count > 0 if step.do == "expect_visible" else count == (step.count or 0)):
            raise Mismatch(f"{count} visible elements match. {targets.listed(found)}".strip())


def _same_address(wanted: str, seen: str) -> bool:
    expected, actual = urlsplit(wanted), urlsplit(seen)

    def fits(pattern: str, text: str) -> bool:
        return bool(re.fullmatch(re.escape(unquote(pattern)).replace(r"\*", "[^/]+"), unquote(text)))

    def query(text: str) -> list[tuple[str, str]]:
        return sorted(parse_qsl(text, keep_blank_values=True))

    return (
        not actual.scheme
        and fits(expected.path, actual.path)
        and (not expected.query or query(expected.query) == query(actual.query))
        and (not expected.fragment or fits(expected.fragment, actual.fragment))
    )


def _quoted(text: str) -> str:
    line = " ".join(text.split())
    return f'"{line[:300]}…"' if len(line) > 300 else f'"{line}"'
