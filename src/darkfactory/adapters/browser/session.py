"""What callers hold: a browser, and in it one visitor at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from darkfactory.adapters.browser.chromium import Chromium
from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Failure, Interrupted
from darkfactory.core.script import Played, Step

if TYPE_CHECKING:
    from darkfactory.adapters.browser.player import Player

_HOUSEKEEPING_SECONDS = 60


class Session:
    def __init__(self, chromium: Chromium, player: "Player", evidence: Evidence) -> None:
        self._chromium = chromium
        self._player = player
        self._evidence = evidence

    def play(self, steps: Sequence[Step]) -> Played:
        """Continue from the current page, and stop at the first step that fails."""
        failed_step, message = None, f"All {len(steps)} steps passed."
        for number, step in enumerate(steps, 1):
            following = steps[number] if number < len(steps) else None
            if problem := self._chromium.call(
                partial(self._player.attempt, step, following), self._player.frozen_after
            ):
                failed_step, message = number, f"Step {number} ({step.describe()}) failed: {problem}"
                break
        page, picture = self._chromium.call(self._player.last_page, _HOUSEKEEPING_SECONDS)
        return Played(
            passed=failed_step is None,
            failed_step=failed_step,
            message=message,
            page=page,
            screenshot=self._evidence.put(picture) if picture else None,
        )

    def screenshot(self) -> bytes:
        return self._chromium.call(self._player.last_page, _HOUSEKEEPING_SECONDS)[1] or b""


class Browser:
    def __init__(self, chromium: Chromium, evidence: Evidence) -> None:
        self._chromium = chromium
        self._evidence = evidence

    @contextmanager
    def session(
        self,
        base_url: str | None,
        *,
        patience: float = 5,
        origins: Collection[str] = (),
        passwords: Mapping[str, str] = {},
        command: Callable[[str], tuple[int, str]] | None = None,
        trace: bool = False,
    ) -> Iterator[Session]:
        """A visitor with no cookies, who can reach nothing but `base_url`.

        A step waits `patience` seconds for what it needs; a page has longer to load.
        """
        from darkfactory.adapters.browser.player import Player

        assert base_url is not None
        player = self._chromium.call(
            lambda: Player(self._chromium.new_context(base_url), self._chromium.http, base_url, patience),
            _HOUSEKEEPING_SECONDS,
        )
        try:
            yield Session(self._chromium, player, self._evidence)
        finally:
            with suppress(Failure, Interrupted):
                self._chromium.call(player.close, _HOUSEKEEPING_SECONDS)


@contextmanager
def open_browser(evidence: Evidence, stop: Stop) -> Iterator[Browser]:
    chromium = Chromium(stop)
    try:
        chromium.launch()
        yield Browser(chromium, evidence)
    finally:
        chromium.close()
