"""What a person does with a page or sees of it, where Playwright has no one call for that.

Exported tests get a copy of this file, so it imports nothing but Playwright.
"""

import base64
import mimetypes
import re
import time
from urllib.parse import unquote_to_bytes

from playwright.sync_api import Error, FilePayload, Locator, Page, Request

_MOST_TABS = 300
_ANSWER_SECONDS = 2

_HAS_FOCUS = """element => {
    const focused = element.getRootNode().activeElement
    return Boolean(focused) && focused !== document.body && focused.contains(element)
        && (focused === element || focused.matches('a, button, summary, label, [role]:not([role=dialog])')
            && focused.textContent.trim() === element.textContent.trim())
}"""
# A date field or a frame keeps the focus for several presses, so staying is not yet going round.
_GOES_ROUND = """stops => {
    let focused = document.activeElement
    while (focused?.shadowRoot?.activeElement) focused = focused.shadowRoot.activeElement
    stops.push(focused)
    const arrivals = stops.filter((stop, index) => stop === focused && stops[index - 1] !== focused)
    return arrivals.length > 2 || stops.filter(stop => stop === focused).length > 50
}"""


def has_focus(element: Locator) -> bool:
    return bool(element.evaluate(_HAS_FOCUS))


def tab_to(element: Locator) -> bool:
    """Whether pressing Tab brought the focus to it."""
    stops = element.page.evaluate_handle("[]")
    for _ in range(_MOST_TABS):
        if has_focus(element):
            return True
        if stops.evaluate(_GOES_ROUND):
            break
        element.page.keyboard.press("Tab")
    return False


def double_click(element: Locator) -> None:
    """As on a slow network: the server has the first click, but its answer comes after the second."""
    page, answered, sent = element.page, [], []
    element.click(trial=True)
    element.hover()
    protocol = page.context.new_cdp_session(page)
    protocol.on("Network.requestWillBeSent", lambda event: sent.append(event))
    protocol.on("Fetch.requestPaused", lambda event: answered.append(event))
    protocol.send("Network.enable")
    protocol.send("Fetch.enable", {"patterns": [{"requestStage": "Response"}]})
    try:
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            deadline = time.monotonic() + _ANSWER_SECONDS
            page.wait_for_timeout(150)
            while len(answered) < len(sent) and time.monotonic() < deadline:
                page.wait_for_timeout(40)
    finally:
        protocol.send("Fetch.disable")
        protocol.detach()


def upload(element: Locator, filename: str, content: str) -> None:
    """`content` is the file's text, or a data: URL. The element is a file field, or opens one."""
    data, kind = content.encode(), mimetypes.guess_type(filename)[0] or "application/octet-stream"
    if url := re.fullmatch(r"data:([\w.+/-]*)(?:;[\w-]+=[\w-]+)*(;base64)?,(.*)", content, re.DOTALL):
        data, kind = unquote_to_bytes(url[3]), url[1] or kind
        data = base64.b64decode(data + b"==") if url[2] else data
    file: FilePayload = {"name": filename, "mimeType": kind, "buffer": data}
    if element.evaluate("element => (element.closest('label')?.control ?? element).type === 'file'"):
        element.set_input_files(file)
        return
    with element.page.expect_file_chooser() as chooser:
        element.click()
    chooser.value.set_files(file)


def clear_storage(page: Page) -> None:
    page.evaluate("() => { try { localStorage.clear(); sessionStorage.clear() } catch {} }")


def loads_a_page(request: Request) -> bool:
    if not request.is_navigation_request():
        return False
    try:
        return request.frame.parent_frame is None
    except Error:  # a new tab has no frame yet
        return True
