"""The steps that need a browser."""

import time
from collections.abc import Callable

from playwright.sync_api import (
    BrowserContext,
    Dialog,
    Download,
    Error,
    Locator,
    Page,
    Request,
    Response,
)

from darkfactory.adapters.browser import gestures, targets
from darkfactory.adapters.browser.exported.clients import Answer, Client, Result, Wanted

PATIENCE_SECONDS = 5


class Actor(Client):
    """Someone with a browser of their own."""

    def __init__(self, base_url: str | None, values: dict[str, str], context: BrowserContext) -> None:
        super().__init__(base_url, values, lambda: context.request)
        self.context = context
        self._document: Answer | None = None
        self._pending: set[Request] = set()
        self._begin()
        context.on("request", self._requested)
        context.on("response", self._answered)
        context.on("requestfinished", lambda request: self._pending.discard(request))
        context.on("requestfailed", lambda request: self._pending.discard(request))
        context.on("dialog", self._asked)
        context.on("page", lambda page: page.on("download", lambda file: self._downloads.append(file)))
        context.new_page()

    @property
    def page(self) -> Page:
        """The newest tab."""
        return self.context.pages[-1]

    @property
    def answer(self) -> Answer:
        return self.reply or self._document or super().answer

    def acting(self, dialog: str = "accept", answer: str | None = None) -> Page:
        """The page, at rest and ready for an action."""
        self._settle(0.1)
        self._begin(dialog, answer)
        return self.page

    def goto(self, path: str) -> None:
        try:
            self.acting().goto(self.base_url + path)
        except Error as error:
            if "Download is starting" not in error.message:
                raise

    def find(
        self, dialog: str = "accept", answer: str | None = None, hidden_too: bool = False, **target: str
    ) -> Locator:
        """An element to act on. The wording is tried exactly, then as whole words in any case."""
        self.acting(dialog, answer)
        return self._awaited(target, hidden_too)

    def element(self, **target: str) -> Locator:
        """An element that is expected to be there."""
        self._settle(0.1)
        return self._awaited(target, False)

    def any_of(self, **target: str) -> Locator:
        """Elements that are expected not to be there."""
        self._before_absence()
        if "within" in target:
            self.element(within=target["within"])
        return targets.matches(self.page, target)

    def wait(self, seconds: float) -> None:
        self.page.wait_for_timeout(1000 * seconds)

    def clear_cookies(self) -> None:
        gestures.clear_storage(self.acting())
        self.context.clear_cookies()

    def expect_value(self, wanted: Wanted, **target: str) -> None:
        def has_it() -> None:
            held = targets.values(self.element(**target)) or [""]
            fitting = (value for value in held if self._found(wanted, value, str.__eq__) is not None)
            self._holds(wanted, next(fitting, held[0]), str.__eq__)

        self._eventually(has_it)

    def expect_dialog(self, wanted: Wanted) -> None:
        self._eventually(lambda: self._holds(wanted, "".join(self._dialogs[-1:])))

    def expect_no_dialog(self) -> None:
        self._before_absence()
        assert not self._dialogs, f"A dialog said {self._dialogs[-1]!r}"

    def expect_download(self, filename: Wanted) -> None:
        def is_named() -> None:
            self._holds(
                filename, "".join(file.suggested_filename for file in self._downloads[-1:]), str.__eq__
            )

        self._eventually(is_named)
        file, last = self._downloads[-1], self.answer
        body = file.path().read_bytes().decode("utf-8-sig", "replace")
        self.reply = Answer(file.url, 200, last.headers if last.url == file.url else {}, body)

    def _begin(self, dialog: str = "accept", answer: str | None = None) -> None:
        self.reply, self._accepts, self._dialog_answer = None, dialog == "accept", answer
        self._dialogs: list[str] = []
        self._downloads: list[Download] = []

    def _awaited(self, target: dict[str, str], hidden_too: bool) -> Locator:
        def look() -> Locator:
            found = targets.matches(self.page, target, hidden_too=hidden_too)
            assert found.count(), f"No visible element matches {target}."
            return found

        return self._eventually(look)

    def _url(self) -> str:
        return self.reply.url if self.reply else self.page.url

    def _read(self, target: dict[str, str]) -> tuple[str, Callable[[str, str], bool]]:
        if self.reply and not target:
            return super()._read(target)
        area = self.element(**target)
        return "\n".join(area.all_inner_texts()), lambda _, wanted: targets.shows(area, wanted)

    def _before_absence(self) -> None:
        self._settle(0.5)
        super()._before_absence()
        assert self.reply or self.page.locator("body").aria_snapshot().strip(), "The page is blank."

    def _settle(self, seconds: float) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        self.wait(seconds)
        while self._pending and time.monotonic() < deadline:
            self.wait(0.05)
        self._pending.clear()

    def _eventually(self, look: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return look()
            except (AssertionError, Error):
                if time.monotonic() > deadline:
                    raise
            self.wait(0.05)

    def _requested(self, request: Request) -> None:
        if request.resource_type in ("document", "script", "xhr", "fetch"):
            self._pending.add(request)

    def _answered(self, response: Response) -> None:
        if gestures.loads_a_page(response.request):
            self._document = Answer(
                response.url, response.status, response.headers, failed=response.status >= 400
            )

    def _asked(self, dialog: Dialog) -> None:
        self._dialogs.append(dialog.message)
        if self._accepts:
            dialog.accept(dialog.default_value if self._dialog_answer is None else self._dialog_answer)
        else:
            dialog.dismiss()
