"""Performs steps for one visitor. Everything here runs in the browser's own thread."""

import mimetypes
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from playwright.sync_api import APIRequest, BrowserContext, Error, Locator

from darkfactory.adapters.browser import direct_request, expectations, targets
from darkfactory.adapters.browser.visit import Mismatch, Visit
from darkfactory.core.script import Step

Result = TypeVar("Result")

_SNAPSHOT_BYTES = 6000
_REPORT_BYTES = 8000
_CAPTURE_SECONDS = 10
_SHORTEST_ACTION_SECONDS = 2
# How long the network must be silent: after an action, and before anything is called absent.
_SETTLED, _FULLY_SETTLED = 0.1, 0.5
_CLEAR_STORAGE = "() => { try { localStorage.clear(); sessionStorage.clear() } catch {} }"


class Player:
    def __init__(self, context: BrowserContext, http: APIRequest, base_url: str, patience: float) -> None:
        self._visit = Visit(context, base_url)
        self._http = http
        self._patience = patience
        self._load_patience = 5 + 2 * patience
        # Longer than the waits of any one step add up to.
        self.frozen_after = self._load_patience + 7 * patience + 1
        context.set_default_timeout(max(patience, _SHORTEST_ACTION_SECONDS) * 1000)
        context.set_default_navigation_timeout(self._load_patience * 1000)
        context.new_page()

    def close(self) -> None:
        with suppress(Error):
            self._visit.context.close()

    def attempt(self, step: Step, following: Step | None) -> str | None:
        """Why the step failed, or None if it passed."""
        try:
            if step.asserts:
                self._expect(step)
            else:
                self._act(step)
            self._check_answer(following)
        except Mismatch as mismatch:
            return str(mismatch)
        except Error as error:
            with suppress(Error):
                self._visit.pause()  # the event that names the cause may still be on its way
            return self._visit.load_error or _reason(error)
        return None

    def _expect(self, step: Step) -> None:
        if expectations.expects_absence(step) and not self._visit.reply:
            self._settle(quiet=_FULLY_SETTLED, long_poll=2 * self._patience)
        self._eventually(lambda: expectations.check(self._visit, step))

    def _act(self, step: Step) -> None:
        visit = self._visit
        if step.do == "wait":
            visit.page.wait_for_timeout(1000 * (step.seconds or 0))
            return
        visit.reply = visit.dialog = visit.load_error = None
        visit.accepts_dialogs = step.dialog != "dismiss"
        if step.do == "request":
            visit.reply = direct_request.send(self._http, visit, step, self._load_patience)
            return
        if step.do == "clear_cookies":
            visit.context.clear_cookies()
            visit.page.evaluate(_CLEAR_STORAGE)
            return
        if step.do not in ("goto", "back") and not visit.document:
            raise Mismatch("no page is open. Start with goto.")
        if step.do == "goto":
            visit.errors.clear()
            visit.page.goto(visit.base_url + (step.path or ""), wait_until="domcontentloaded")
        elif step.do == "reload":
            visit.page.reload(wait_until="domcontentloaded")
        elif step.do == "back":
            visit.page.go_back(wait_until="domcontentloaded")
            if visit.page.url == "about:blank":
                visit.document = None
                raise Mismatch("there is no earlier page.")
        elif step.do == "press" and not (targets.has_target(step) or step.text):
            visit.page.keyboard.press(step.value or "")
        else:
            self._use(self._eventually(lambda: targets.only_match(visit.page, step)), step)
        if step.do != "fill":
            self._settle(quiet=_SETTLED, long_poll=self._patience)
        visit.acted()

    def _use(self, element: Locator, step: Step) -> None:
        value = step.value or ""
        match step.do:
            case "click":
                # The wait for the next page is `_settle`'s, which allows longer than a click does.
                element.click(no_wait_after=True)
            case "hover":
                element.hover()
            case "fill":
                element.fill(value)
            case "select":
                element.select_option(value)
            case "check" | "uncheck":
                element.set_checked(step.do == "check")
            case "press":
                element.press(value, no_wait_after=True)
            case "upload":
                name = step.filename or ""
                kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
                element.set_input_files({"name": name, "mimeType": kind, "buffer": value.encode()})

    def _settle(self, *, quiet: float, long_poll: float) -> None:
        visit = self._visit
        deadline = time.monotonic() + self._load_patience
        # A round trip through the page, so that whatever the action set off has been reported.
        with suppress(Error):
            visit.page.evaluate("() => new Promise(done => setTimeout(done))")
        visit.acted()
        # A page that polls is never silent, so silence is awaited only briefly.
        silence_deadline = time.monotonic() + 4 * quiet
        while visit.loading(quiet=quiet if time.monotonic() < silence_deadline else 0, long_poll=long_poll):
            if time.monotonic() > deadline:
                late = f"the page was still loading after {self._load_patience:g} seconds."
                raise Mismatch(visit.load_error or late)
            visit.pause()
        visit.page.wait_for_load_state("domcontentloaded")

    def _eventually(self, look: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return look()
            except (Mismatch, Error):  # an Error too: a navigation can take the page away mid-look
                if time.monotonic() > deadline or self._visit.load_error:
                    raise
            self._visit.pause()

    def _check_answer(self, following: Step | None) -> None:
        visit, answer = self._visit, self._visit.answer
        if visit.load_error and not visit.reply:
            raise Mismatch(visit.load_error)
        awaited = following.status if following else None
        if answer and answer.status >= 500 and not answer.expected and answer.status != awaited:
            raise Mismatch(f"{visit.shown(answer.url)[:300]} answered with status {answer.status}.")

    def last_page(self) -> tuple[str, bytes | None]:
        """The page in words, and its picture."""
        visit, picture = self._visit, None
        url, content = "unknown", "(The page did not respond.)"
        with suppress(Error):
            url = visit.shown(visit.url)
            if visit.reply:
                content = visit.reply.body or "(The response is empty.)"
            elif url.startswith("chrome-error:"):
                url, content = "none", "(No page was loaded.)"
            else:
                content = visit.page.locator("body").aria_snapshot() or "(The page is blank.)"
                picture = visit.page.screenshot(timeout=_CAPTURE_SECONDS * 1000)
        lines = [f"URL: {url[:300]}", f"Status: {visit.answer.status if visit.answer else 'none'}"]
        if visit.dialog is not None:
            lines.append(f"Dialog: {visit.dialog[:200]}")
        lines.append(_bounded(content, _SNAPSHOT_BYTES))
        if visit.errors:
            lines += ["Console errors:", *(f"- {error}" for error in visit.errors)]
        return _bounded("\n".join(lines), _REPORT_BYTES), picture


def _bounded(text: str, limit: int) -> str:
    data = text.encode(errors="replace")
    return data[:limit].decode(errors="ignore") + ("\n(The rest is cut.)" if len(data) > limit else "")


def _reason(error: Error) -> str:
    """Playwright's first line, and the last obstacle in its log."""
    summary = re.sub(r"^\w+\.\w+: (?:Error: )?", "", error.message.partition("\n")[0])
    if "Download is starting" in summary:
        return "that address is a download. Read it with a request step."
    obstacles = re.findall(
        r"- (element is not .*|.* intercepts pointer events|did not find .*)", error.message
    )
    return " ".join([summary, *obstacles[-1:]])[:500]
