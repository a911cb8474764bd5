"""Performs steps for one actor. Everything here runs in the browser's own thread."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from playwright.sync_api import APIRequest, BrowserContext, Error, Locator

from darkfactory.adapters.browser import direct_request, elements, expectations, gestures
from darkfactory.adapters.browser.mismatch import Fault, Mismatch, Unplayable, require
from darkfactory.adapters.browser.visit import NO_PAGE, Answer, Visit
from darkfactory.core.script import Step

Result = TypeVar("Result")

_SHORTEST_ACTION_SECONDS = 2
_DOWNLOAD_BYTES = 5_000_000
# How long the network must be silent: after an action, and before anything is called absent.
_SETTLED, _FULLY_SETTLED = 0.1, 0.5


class Player:
    def __init__(self, visit: Visit, downloads: Path, patience: float) -> None:
        self.visit = visit
        self._downloads = downloads
        self._patience = patience
        self._load_patience = 5 + 2 * patience
        # Longer than the waits of any one step add up to.
        self.frozen_after = self._load_patience + 7 * patience + 1

    def open(self, context: BrowserContext) -> None:
        context.set_default_timeout(max(self._patience, _SHORTEST_ACTION_SECONDS) * 1000)
        context.set_default_navigation_timeout(self._load_patience * 1000)
        self.visit.open(context)

    def close(self) -> None:
        if self.visit.context:
            with suppress(Error):
                self.visit.context.close()

    def request(self, http: APIRequest, step: Step) -> None:
        self._begin(step)
        try:
            self.visit.reply = direct_request.send(http, self.visit, step, self._load_patience)
        except Error as error:
            raise (Unplayable if "header" in _reason(error).lower() else Fault)(_reason(error)) from None

    def ran(self, step: Step, exit_code: int, output: str) -> None:
        self._begin(step)
        self.visit.reply = Answer("", exit_code, body=output, kind="command")

    def wait(self, seconds: float) -> None:
        with suppress(Error):  # the next step reports a page that has crashed
            self.visit.page.wait_for_timeout(1000 * seconds)

    def perform(self, step: Step) -> expectations.Captured:
        """Any step but a request or a command."""
        try:
            if step.asserts:
                return self._expect(step)
            self._act(step)
        except Error as error:
            with suppress(Error):
                self.visit.pause()  # the event that names the cause may still be on its way
            kind = Fault if step.do in ("goto", "reload", "back") else Mismatch
            raise self.visit.load_error or kind(_reason(error)) from None
        return {}

    def check_answer(self, following: Step | None) -> None:
        visit, answer = self.visit, self.visit.answer
        if visit.load_error and not visit.reply:
            raise visit.load_error
        awaited = following.status if following else None
        if answer and answer.is_crash and not answer.expected and answer.status != awaited:
            source = visit.secrecy.line(visit.reach.shown(answer.url), 300) or "the command"
            raise Fault(f"{source} answered with status {answer.status}.")

    def _expect(self, step: Step) -> expectations.Captured:
        visit = self.visit
        if visit.context is None or (visit.reply and visit.reply.kind != "download"):
            return expectations.check(visit, step)  # no waiting will change it
        if step.expects_absence and (step.target or not visit.reply):
            self._settle(quiet=_FULLY_SETTLED, long_poll=2 * self._patience)
        captured = self._eventually(lambda: expectations.check(visit, step))
        if step.do == "expect_download":
            self._read_download()
        return captured

    def _read_download(self) -> None:
        assert self.visit.download
        download, answer = self.visit.download
        deadline = time.monotonic() + self._load_patience
        # Playwright would wait for ever for a file that has no end.
        while any(self._downloads.glob("*.crdownload")):
            if time.monotonic() > deadline:
                download.cancel()
                raise Fault(f"the download had not ended after {self._load_patience:g} seconds.")
            self.visit.pause()
        if failure := download.failure():
            raise Fault(f"the download failed ({failure}).")
        with download.path().open("rb") as file:
            content = file.read(_DOWNLOAD_BYTES + 1)
        if len(content) > _DOWNLOAD_BYTES:
            self.visit.note(f"Only the first {_DOWNLOAD_BYTES} bytes of the file are read.", error=False)
        self.visit.reply = replace(answer, body=content.decode("utf-8-sig", "replace"), kind="download")

    def _begin(self, step: Step) -> None:
        visit = self.visit
        visit.reply = visit.dialog = visit.download = visit.load_error = None
        visit.accepts_dialogs = step.dialog != "dismiss"
        visit.dialog_answer = step.value if step.do == "click" else None

    def _act(self, step: Step) -> None:
        visit = self.visit
        visit.await_error_page(max(self._patience, _SHORTEST_ACTION_SECONDS))
        self._begin(step)
        if step.do == "clear_cookies":
            visit.cookies = []
            if visit.context:
                visit.context.clear_cookies()
                gestures.clear_storage(visit.page)
            return
        require(visit.document or step.do in ("goto", "back"), NO_PAGE)
        if step.do == "goto":
            self._goto(step.path or "")
        elif step.do == "reload":
            visit.page.reload(wait_until="domcontentloaded")
        elif step.do == "back":
            visit.page.go_back(wait_until="domcontentloaded")
            if visit.page.url == "about:blank":
                visit.document = None
                raise Mismatch("there is no earlier page.")
        elif step.do == "type":
            # Key by key, a page that reports each keystroke would spell a password out.
            keyboard, text = visit.page.keyboard, step.value or ""
            (keyboard.insert_text if visit.secrecy.found_in(text) else keyboard.type)(text)
        elif step.do == "press" and not step.target:
            visit.page.keyboard.press(step.value or "")
        else:
            self._use(self._eventually(lambda: elements.only_match(visit, step)), step)
        if step.do != "fill":
            self._settle(quiet=_SETTLED, long_poll=self._patience)
        visit.acted()

    def _goto(self, path: str) -> None:
        visit = self.visit
        visit.notes.clear()
        try:
            visit.page.goto(visit.reach.base_url + path, wait_until="domcontentloaded")
        except Error as error:
            if "Download is starting" not in error.message:
                raise
            self._eventually(lambda: require(visit.download, "the download did not start."))

    def _use(self, element: Locator, step: Step) -> None:
        value = step.value or ""
        match step.do:
            case "click":
                # The wait for the next page is `_settle`'s, which allows longer than a click does.
                element.click(no_wait_after=True)
            case "double_click":
                gestures.double_click(element)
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
            case "tab_to":
                if not gestures.tab_to(element):
                    raise Fault("the element is there, but Tab never reaches it.")
            case "upload":
                try:
                    gestures.upload(element, step.filename or "", value)
                except ValueError:
                    raise Unplayable("the data: URL is not valid base64.") from None

    def _settle(self, *, quiet: float, long_poll: float) -> None:
        visit = self.visit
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
                raise visit.load_error or Fault(late)
            visit.pause()
        visit.page.wait_for_load_state("domcontentloaded")

    def _eventually(self, look: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return look()
            except Unplayable:
                raise
            except (Mismatch, Error):  # an Error too: a navigation can take the page away mid-look
                if time.monotonic() > deadline or self.visit.load_error:
                    raise
            self.visit.pause()


def _reason(error: Error) -> str:
    """Playwright's first line, and the last obstacle in its log."""
    summary = re.sub(r"^\w+\.\w+: (?:Error: )?", "", error.message.partition("\n")[0])
    obstacles = re.findall(
        r"- (element is not .*|.* intercepts pointer events|did not find .*)", error.message
    )
    return " ".join([summary, *obstacles[-1:]])
