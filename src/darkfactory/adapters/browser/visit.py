"""What is known about one actor's pages: the last response, what is still loading, what went wrong."""

import re
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from playwright.sync_api import (
    BrowserContext,
    ConsoleMessage,
    Dialog,
    Download,
    Error,
    Frame,
    Page,
    Request,
    Response,
)

from darkfactory.adapters.browser.gestures import loads_a_page
from darkfactory.adapters.browser.mismatch import Fault, Mismatch, Unplayable
from darkfactory.adapters.browser.reach import Reach
from darkfactory.adapters.browser.secrecy import Secrecy
from darkfactory.adapters.sandbox.commands import KILLED

NO_PAGE = "no page is open. Start with goto."
MOST_ERRORS = 30

_CONTENT = ("document", "script", "stylesheet", "xhr", "fetch")


@dataclass
class Answer:
    """The response behind a page, or what a request, a command or a download gave, which has a body."""

    url: str
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: str = ""
    kind: Literal["page", "request", "command", "download"] = "page"
    expected: bool = False
    """Whether the script has asked for this status, or been told of it."""

    @property
    def is_error(self) -> bool:
        return self.status != 0 if self.kind == "command" else self.status >= 400

    @property
    def is_crash(self) -> bool:
        return self.status == KILLED if self.kind == "command" else self.status >= 500


class Visit:
    def __init__(self, reach: Reach, secrecy: Secrecy) -> None:
        self.reach, self.secrecy = reach, secrecy
        self.context: BrowserContext | None = None
        """None until a page is needed."""
        self.cookies: list[Any] = []
        """What requests have collected until then."""
        self.document: Answer | None = None
        self.reply: Answer | None = None
        self.load_error: Mismatch | None = None
        self.accepts_dialogs = True
        self.dialog_answer: str | None = None
        self.dialog: str | None = None
        self.download: tuple[Download, Answer] | None = None
        self.notes: deque[str] = deque(maxlen=10)
        """This page's errors, and what it was kept from reaching."""
        self.errors: list[str] = []
        self._replaced: Answer | None = None
        self._pending: dict[Request, float] = {}
        self._last_activity = 0.0
        self._error_page_due = False
        self._crashed: list[Page] = []

    def open(self, context: BrowserContext) -> None:
        self.context = context
        context.add_cookies(self.cookies)
        context.on("page", self._opened)
        context.on("request", self._requested)
        context.on("response", self._answered)
        context.on("requestfinished", self._finished)
        context.on("requestfailed", self._failed)
        context.on("dialog", self._asked)
        context.on("console", self._logged)
        context.on("weberror", lambda thrown: self.note(f"Uncaught {thrown.error.message}"))
        context.new_page()

    @property
    def page(self) -> Page:
        """The newest tab, as a person would see it."""
        if self.context is None:
            raise Unplayable(NO_PAGE)
        alive = [page for page in self.context.pages if page not in self._crashed]
        return alive[-1] if alive else self.context.new_page()

    @property
    def answer(self) -> Answer | None:
        return self.reply or self.document

    @property
    def address(self) -> str:
        return self.reach.shown(self.reply.url if self.reply else self.page.url)

    def quoted(self, text: str, limit: int = 300) -> str:
        return f'"{self.secrecy.line(text, limit)}"'

    def pause(self) -> None:
        """Events arrive only while Playwright is being called, so this is not a plain sleep."""
        self.page.wait_for_timeout(40)

    def await_error_page(self, seconds: float) -> None:
        """Chromium shows it a moment after a page has failed to load, which would cut the next load short."""
        deadline = time.monotonic() + seconds
        while self._error_page_due and time.monotonic() < deadline:
            self.pause()
        self._error_page_due = False

    def loading(self, *, quiet: float, long_poll: float) -> bool:
        """Whether content is on its way. A script's request older than `long_poll` may never end."""
        now = time.monotonic()
        return now - self._last_activity < quiet or any(
            request.resource_type not in ("xhr", "fetch") or now - since < long_poll
            for request, since in self._pending.items()
        )

    def acted(self) -> None:
        self._last_activity = time.monotonic()

    def note(self, text: str, *, error: bool = True) -> None:
        line = self.secrecy.line(text, 200)
        if line not in self.notes:
            self.notes.append(line)
        if error and line not in self.errors and len(self.errors) < MOST_ERRORS:
            self.errors.append(line)

    def _opened(self, page: Page) -> None:
        page.on("crash", self._crash)
        page.on("download", self._downloading)
        page.on("framenavigated", self._navigated)

    def _navigated(self, frame: Frame) -> None:
        if frame.parent_frame is None:
            self._error_page_due = False

    def _crash(self, page: Page) -> None:
        self._crashed.append(page)
        self._pending.clear()
        self.document, self.load_error = None, Fault("the page froze or crashed.")

    def _downloading(self, download: Download) -> None:
        answer = Answer(download.url, 200)
        if self.document and self.document.url == download.url:
            # What looked like the next page is a file, and the last page stays.
            answer, self.document = self.document, self._replaced
        self.download = download, answer

    def _requested(self, request: Request) -> None:
        if loads_a_page(request):
            # The browser does not always report the end of what the last page was fetching.
            self._pending.clear()
            if not request.redirected_from:
                self._replaced = self.document
        if request.resource_type in _CONTENT:
            self._pending[request] = self._last_activity = time.monotonic()

    def _answered(self, response: Response) -> None:
        if loads_a_page(response.request):
            self.document, self.load_error = Answer(response.url, response.status, response.headers), None
        if response.status >= 400 and not response.url.endswith("/favicon.ico"):
            self.note(
                f"{response.request.method} {self.reach.shown(response.url)} answered {response.status}"
            )

    def _finished(self, request: Request) -> None:
        if self._pending.pop(request, None):
            self.acted()

    def _failed(self, request: Request) -> None:
        self._finished(request)
        if request.failure == "net::ERR_ABORTED":
            return
        address = self.secrecy.line(self.reach.shown(request.url), 140)
        problem: Mismatch = Mismatch(f"{address} was blocked: it is outside the application.")
        if self.reach.allows(request.url):
            problem = Fault(f"{address} did not load ({request.failure}).")
        self.note(str(problem), error=isinstance(problem, Fault))
        if loads_a_page(request):
            self.document, self.load_error, self._error_page_due = None, problem, True

    def _asked(self, dialog: Dialog) -> None:
        self.dialog = dialog.message
        with suppress(Error):
            if self.accepts_dialogs:
                dialog.accept(dialog.default_value if self.dialog_answer is None else self.dialog_answer)
            else:
                dialog.dismiss()

    def _logged(self, message: ConsoleMessage) -> None:
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            socket = re.match(r"WebSocket connection to '(.*?)' failed", message.text)
            self.note(message.text, error=not socket or self.reach.allows(socket[1]))
