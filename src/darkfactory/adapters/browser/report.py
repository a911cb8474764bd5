"""What an actor sees now, in words and as a picture, with no password in either."""

from contextlib import suppress

from playwright.sync_api import Error, Frame, Locator

from darkfactory.adapters.browser.outline import BLANK, condensed
from darkfactory.adapters.browser.secrecy import Secrecy
from darkfactory.adapters.browser.visit import Visit

_SNAPSHOT_BYTES = 6000
_REPORT_BYTES = 8000
_CAPTURE_SECONDS = 10

_ELEMENTS = """() => {
    const within = root => [...root.querySelectorAll('*')]
        .flatMap(element => element.shadowRoot ? [element, ...within(element.shadowRoot)] : [element])
    return within(document).filter(element => element.checkVisibility() && element.type !== 'password')
}"""
_OWN_TEXTS = """elements => elements.map(element => [
    [...element.childNodes, ...element.shadowRoot?.childNodes ?? []]
        .map(node => node.nodeType === Node.TEXT_NODE ? node.data : '').join(''),
    element.value, element.placeholder, element.alt, element.selectedOptions?.[0]?.label,
].filter(text => typeof text === 'string').join(' '))"""
_MARK = """(elements, chosen) => elements.forEach(
    (element, index) => element.toggleAttribute('data-darkfactory-masked', chosen.includes(index)))"""
_UNMARKED_TEXT = """() => {
    const text = node => node.nodeType === Node.TEXT_NODE ? node.data
        : !node.checkVisibility?.() || node.hasAttribute('data-darkfactory-masked') ? ''
        : [...node.childNodes].map(text).join('')
    return text(document.documentElement)
}"""


def in_words(visit: Visit) -> str:
    secrecy, answer = visit.secrecy, visit.answer
    url, content = "none", "(No page was loaded.)"
    if visit.reply:
        url, content = visit.address, visit.reply.body or "(It is empty.)"
    elif visit.context:
        try:
            if not visit.address.startswith("chrome-error:"):
                url = visit.address
                content = condensed(visit.page.locator("body").aria_snapshot()) or BLANK
        except Error:
            content = "(The page did not respond.)"
    lines = [f"URL: {secrecy.line(url, 300)}", f"Status: {answer.status if answer else 'none'}"]
    if answer and answer.kind == "command":
        lines = [f"Exit code: {answer.status}"]
    if visit.dialog is not None:
        lines.append(f"Dialog: {secrecy.line(visit.dialog, 200)}")
    if visit.download:
        lines.append(f"Download: {secrecy.line(visit.download[0].suggested_filename, 200)}")
    lines.append(_bounded(secrecy.mask(content), _SNAPSHOT_BYTES))
    if visit.notes:
        lines += ["Console errors:", *(f"- {note}" for note in visit.notes)]
    return _bounded("\n".join(lines), _REPORT_BYTES)


def picture(visit: Visit) -> bytes:
    """Empty if there is no page, or if it cannot be searched for passwords."""
    with suppress(Error):
        if visit.context and visit.document:
            page = visit.page
            frames = [frame for frame in page.frames if frame.url] if visit.secrecy else []
            covered = [_showing_passwords(frame, visit.secrecy) for frame in frames]
            return page.screenshot(timeout=_CAPTURE_SECONDS * 1000, mask=covered, mask_color="black")
    return b""


def _showing_passwords(frame: Frame, secrecy: Secrecy) -> Locator:
    """The texts are brought here to be searched: a page is never told what to look for."""
    shown = frame.evaluate_handle(_ELEMENTS)
    texts = shown.evaluate(_OWN_TEXTS)
    shown.evaluate(_MARK, [index for index, text in enumerate(texts) if secrecy.found_in(text)])
    shown.dispose()
    spread_over_several = secrecy.found_in(frame.evaluate(_UNMARKED_TEXT))
    return frame.locator("html, body" if spread_over_several else "[data-darkfactory-masked]")


def _bounded(text: str, limit: int) -> str:
    data = text.encode(errors="replace")
    return data[:limit].decode(errors="ignore") + ("\n(The rest is cut.)" if len(data) > limit else "")
