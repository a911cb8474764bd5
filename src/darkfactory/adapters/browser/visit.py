"""What is known about one visitor's pages: the last response, what is still loading, what went wrong."""

import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from playwright.sync_api import BrowserContext, ConsoleMessage, Dialog, Error, Page, Request, Response

_CONTENT = ("document", "script", "stylesheet", "xhr", "fetch")


class Mismatch(Exception):
    """The application did not do what a step needs. The message says what was seen instead."""


@dataclass
class Answer:
    """The response behind a page, or to a request step, which alone has a body."""

    url: str
    status: int
    headers: dict[str, str]
    body: str | None = None
    expected: bool = False
    """Whether the script has asked for this status, or been told of it."""


class Visit:
    def __init__(self, context: BrowserContext, base_url: str) -> None:
        self.context = context
        self.base_url = base_url.rstrip("/")
        self.document: Answer | None = None
        self.reply: Answer | None = None
        self.load_error: str | None = None
        self.accepts_dialogs = True
        self.dialog: str | None = None
        self.errors: deque[str] = deque(maxlen=10)
        self._pending: dict[Request, float] = {}
        self._last_activity = 0.0
        self._crashed: list[Page] = []
        context.on("page", self._opened)
        context.on("request", self._requested)
        context.on("response", self._answered)
        context.on("requestfinished", self._finished)
        context.on("requestfailed", self._failed)
        context.on("dialog", self._asked)
        context.on("console", self._logged)
        context.on("weberror", lambda thrown: self._note(f"Uncaught {thrown.error.message}"))

    @property
    def page(self) -> Page:
        """The newest tab, as a person would see it."""
        alive = [page for page in self.context.pages if page not in self._crashed]
        return alive[-1] if alive else self.context.new_page()

    @property
    def answer(self) -> Answer | None:
        return self.reply or self.document

    @property
    def url(self) -> str:
        return self.reply.url if self.reply else self.page.url

    def is_ours(self, url: str) -> bool:
        def origin(address: str) -> tuple[str, str]:
            scheme, host = urlsplit(address.lower())[:2]
            return scheme, host.removesuffix(":443" if scheme == "https" else ":80")

        return origin(url) == origin(self.base_url)

    def shown(self, url: str) -> str:
        """Without the application's address, which differs from one deployment to the next."""
        return url.removeprefix(self.base_url) if url.startswith(self.base_url + "/") else url

    def pause(self) -> None:
        """Events arrive only while Playwright is being called, so this is not a plain sleep."""
        self.page.wait_for_timeout(40)

    def loading(self, *, quiet: float, long_poll: float) -> bool:
        """Whether content is on its way. A script's request older than `long_poll` may never end."""
        now = time.monotonic()
        return now - self._last_activity < quiet or any(
            request.resource_type not in ("xhr", "fetch") or now - since < long_poll
            for request, since in self._pending.items()
        )

    def acted(self) -> None:
        self._last_activity = time.monotonic()

    def _opened(self, page: Page) -> None:
        page.on("crash", self._crash)

    def _crash(self, page: Page) -> None:
        self._crashed.append(page)
        self._pending.clear()
        self.document, self.load_error = None, "the page froze or crashed."

    def _requested(self, request: Request) -> None:
        if _loads_a_page(request):
            # The browser does not always report the end of what the last page was fetching.
            self._pending.clear()
        if request.resource_type in _CONTENT:
            self._pending[request] = self._last_activity = time.monotonic()

    def _answered(self, response: Response) -> None:
        if _loads_a_page(response.request):
            self.document, self.load_error = Answer(response.url, response.status, response.headers), None
        elif response.status >= 400 and not response.url.endswith("/favicon.ico"):
            self._note(f"{response.request.method} {self.shown(response.url)} answered {response.status}")

    def _finished(self, request: Request) -> None:
        if self._pending.pop(request, None):
            self.acted()

    def _failed(self, request: Request) -> None:
        self._finished(request)
        if request.failure == "net::ERR_ABORTED":
            return
        if self.is_ours(request.url):
            problem = f"{self.shown(request.url)} did not load ({request.failure})."
        else:
            problem = f"{request.url[:200]} was blocked: it is outside the application."
        self._note(problem)
        if _loads_a_page(request):
            self.document, self.load_error = None, problem

    def _asked(self, dialog: Dialog) -> None:
        self.dialog = dialog.message
        with suppress(Error):
            if self.accepts_dialogs:
                dialog.accept(dialog.default_value)
            else:
                dialog.dismiss()

    def _logged(self, message: ConsoleMessage) -> None:
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self._note(message.text)

    def _note(self, error: str) -> None:
        if error[:200] not in self.errors:
            self.errors.append(error[:200])


def _loads_a_page(request: Request) -> bool:
    if not request.is_navigation_request():
        return False
    try:
        return request.frame.parent_frame is None
    except Error:  # a new tab has no frame yet
        return True
