"""The actors of one session, and the values that their steps share."""

import secrets
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial

from darkfactory.adapters.browser.chromium import HOUSEKEEPING_SECONDS, Chromium
from darkfactory.adapters.browser.mismatch import Unplayable
from darkfactory.adapters.browser.player import Player
from darkfactory.adapters.browser.reach import Reach
from darkfactory.adapters.browser.secrecy import Secrecy
from darkfactory.adapters.browser.tracing import Recorder
from darkfactory.adapters.browser.visit import Visit
from darkfactory.adapters.stop import Stop
from darkfactory.core.script import Step, Turn
from darkfactory.core.script_filling import filled
from darkfactory.core.script_values import unknown

MOST_ACTORS = 10


class Stage:
    def __init__(
        self,
        chromium: Chromium,
        stop: Stop,
        reach: Reach,
        *,
        patience: float,
        passwords: Mapping[str, str],
        command: Callable[[str], tuple[int, str]] | None,
        trace: bool,
    ) -> None:
        self._chromium, self._stop, self._reach = chromium, stop, reach
        self._patience, self._command = patience, command
        self.secrecy = Secrecy(passwords.values())
        self.recorder = Recorder(chromium.scratch, self.secrecy) if trace else None
        self.players: dict[str, Player] = {}
        self.actor = ""
        # It starts with a letter, so that it can be a name of any kind.
        self.values = {"unique": f"u{secrets.token_hex(4)}"}
        self.values |= {f"password.{actor}": word for actor, word in passwords.items() if word}

    @property
    def player(self) -> Player:
        if self.actor not in self.players:
            visit = Visit(self._reach, self.secrecy)
            self.players[self.actor] = Player(visit, self._chromium.downloads, self._patience)
        return self.players[self.actor]

    def take(self, turn: Turn, following: Step | None) -> None:
        """Raises `Mismatch` if the step fails."""
        if turn.actor not in self.players and len(self.players) >= MOST_ACTORS:
            raise Unplayable(f"a script has at most {MOST_ACTORS} actors.")
        self.actor = turn.actor
        values = self.values | ({"n": str(turn.round)} if turn.round else {})
        if missing := [name for name in turn.step.placeholders if name not in values]:
            raise Unplayable(unknown(missing[0]))
        step, player, chromium = filled(turn.step, values), self.player, self._chromium
        if step.do in ("goto", "request") and not self._reach.base_url:
            raise Unplayable("this project serves no pages and no API. Use run.")
        if step.do == "wait":
            self._wait(step.seconds or 0)
            return
        if step.do == "run":
            if self._command is None:
                raise Unplayable("no command can be run in this environment. Use goto or request.")
            player.ran(step, *self._command(step.command or ""))
        elif step.do == "request":
            chromium.call(partial(player.request, chromium.http(), step), player.frozen_after)
        else:
            if step.do == "goto" and player.visit.context is None:
                chromium.launch()
                chromium.call(lambda: player.open(chromium.new_context(self._reach)), HOUSEKEEPING_SECONDS)
            # These two are many calls each, which a busy machine must not make look like a frozen page.
            seconds = player.frozen_after + (HOUSEKEEPING_SECONDS if step.do in ("tab_to", "type") else 0)
            self.values |= chromium.call(partial(self._perform, turn, step), seconds)
        player.check_answer(following)

    def _perform(self, turn: Turn, step: Step) -> dict[str, str]:
        context, title = self.player.visit.context, f"{turn.number}. {turn.step.describe()}"
        with self.recorder.step(context, turn.actor, title) if self.recorder and context else nullcontext():
            return self.player.perform(step)

    def _wait(self, seconds: float) -> None:
        visit = self.player.visit
        if visit.context is None:
            self._stop.sleep(seconds)
        else:
            # In Playwright, so that a dialog that opens meanwhile is answered.
            self._chromium.call(partial(self.player.wait, seconds), seconds + self.player.frozen_after)
