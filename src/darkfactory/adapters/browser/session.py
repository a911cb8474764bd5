"""What callers hold: a browser, and in it sessions that share nothing."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby, zip_longest
from typing import TYPE_CHECKING

from darkfactory.adapters.browser.chromium import HOUSEKEEPING_SECONDS, Chromium
from darkfactory.adapters.browser.mismatch import Fault, Mismatch, Unplayable
from darkfactory.adapters.browser.reach import Reach
from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Failure, Interrupted
from darkfactory.core.script import Played, Shot, Step, Turn, accounts_in, unrolled

if TYPE_CHECKING:
    from darkfactory.adapters.browser.stage import Stage


_LONGEST_REASON = 1500
EARLIER_SHOTS = 4


class Session:
    def __init__(self, chromium: Chromium, stage: "Stage", evidence: Evidence) -> None:
        self._chromium = chromium
        self._stage = stage
        self._evidence = evidence

    def play(self, steps: Sequence[Step]) -> Played:
        """Continue with the same actor, pages and values, and stop at the first step that fails."""
        from darkfactory.adapters.browser import report

        stage, call = self._stage, partial(self._chromium.call, seconds=HOUSEKEEPING_SECONDS)
        if missing := sorted(name for name in accounts_in(steps) if f"password.{name}" not in stage.values):
            raise Failure(
                "configuration",
                f"No password was supplied for the actor {', '.join(missing)}. "
                "Name each in `actors` under [uat], or among the environment's accounts.",
            )
        earlier: list[Shot] = []
        verdict = self._verdict(steps, earlier)
        if stage.recorder:
            call(stage.recorder.stop)
        evidence = {
            "page": call(partial(report.in_words, stage.player.visit)),
            "screenshot": self._stored_page(),
            "earlier": tuple(earlier),
            "trace": stage.recorder.store(self._evidence) if stage.recorder else None,
            "errors": self._take_errors(),
        }
        return verdict.model_copy(update=evidence)

    def screenshot(self) -> bytes:
        """The current actor's page as a PNG. Empty if there is none."""
        from darkfactory.adapters.browser import report

        return self._chromium.call(partial(report.picture, self._stage.player.visit), HOUSEKEEPING_SECONDS)

    def _stored_page(self) -> str | None:
        """None after a request or a command, whose answer no page shows."""
        reply = self._stage.player.visit.reply
        picture = b"" if reply and reply.kind != "download" else self.screenshot()
        return self._evidence.put(picture) if picture else None

    def _verdict(self, steps: Sequence[Step], earlier: list[Shot]) -> Played:
        try:
            turns = unrolled(steps, self._stage.actor)
        except ValueError as error:
            return Played(passed=False, lost=True, message=f"Nothing was played: {error}.")
        pictured = _checkpoints(turns) if self._stage.recorder else {}
        for index, (turn, following) in enumerate(zip_longest(turns, (each.step for each in turns[1:]))):
            try:
                self._stage.take(turn, following)
            except Mismatch as mismatch:
                when = f" in round {turn.round}" if turn.round else ""
                who = f" for {turn.actor}" if turn.actor and not turn.step.actor else ""
                what = f"Step {turn.number} ({turn.step.describe()}) failed{who}{when}: {mismatch}"
                excused = turn.step.asserts or isinstance(mismatch, Fault)
                return Played(
                    passed=False,
                    failed_step=turn.number,
                    message=self._stage.secrecy.line(what, _LONGEST_REASON),
                    lost=isinstance(mismatch, Unplayable) or not excused,
                )
            if index in pictured and (name := self._stored_page()):
                earlier.append(Shot(screenshot=name, steps=pictured[index], actor=turn.actor))
        return Played(passed=True, message=f"All {len(steps)} steps passed.")

    def _take_errors(self) -> tuple[str, ...]:
        errors: list[str] = []
        for actor, player in self._stage.players.items():
            errors += [f"{actor}: {error}" if actor else error for error in player.visit.errors]
            player.visit.errors.clear()
        return tuple(errors)


def _checkpoints(turns: Sequence[Turn]) -> dict[int, tuple[int, ...]]:
    """The last few rows of expectations that the script moves on from, by the index of their last turn."""
    found, end = {}, -1
    for (asserts, _), group in groupby(turns, lambda turn: (turn.step.asserts, turn.actor)):
        numbers = tuple(turn.number for turn in group)
        end += len(numbers)
        if asserts and end < len(turns) - 1:
            found[end] = tuple(dict.fromkeys(numbers))
    return dict(list(found.items())[-EARLIER_SHOTS:])


class Browser:
    def __init__(self, chromium: Chromium, evidence: Evidence, stop: Stop) -> None:
        self._chromium = chromium
        self._evidence = evidence
        self._stop = stop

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
        """Actors with no cookies, who can reach nothing but `base_url` and `origins`.

        A step waits `patience` seconds for what it needs; a page has longer to load.
        `command` runs a `run` step, and gives its exit code and output.
        """
        from darkfactory.adapters.browser.stage import Stage

        stage = Stage(
            self._chromium,
            self._stop,
            Reach(base_url, origins),
            patience=patience,
            passwords=passwords,
            command=command,
            trace=trace,
        )
        try:
            yield Session(self._chromium, stage, self._evidence)
        finally:
            with suppress(Failure, Interrupted):
                for player in stage.players.values():
                    self._chromium.call(player.close, HOUSEKEEPING_SECONDS)


@contextmanager
def open_browser(evidence: Evidence, stop: Stop) -> Iterator[Browser]:
    """Chromium starts with the first `goto`, so a project without pages does not need it."""
    chromium = Chromium(stop)
    try:
        yield Browser(chromium, evidence, stop)
    finally:
        chromium.close()
