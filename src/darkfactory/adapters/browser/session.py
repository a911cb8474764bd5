"""What callers hold: a browser, and in it sessions that share nothing."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from darkfactory.adapters.browser.chromium import HOUSEKEEPING_SECONDS, Chromium
from darkfactory.adapters.browser.mismatch import Fault, Mismatch, Unplayable
from darkfactory.adapters.browser.reach import Reach
from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Failure, Interrupted
from darkfactory.core.script import Played, Step, accounts_in, unrolled

if TYPE_CHECKING:
    from darkfactory.adapters.browser.stage import Stage


_LONGEST_REASON = 1500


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
        verdict = self._verdict(steps)
        if stage.recorder:
            call(stage.recorder.stop)
        visit = stage.player.visit
        picture = b"" if visit.reply and visit.reply.kind != "download" else self.screenshot()
        evidence = {
            "page": call(partial(report.in_words, visit)),
            "screenshot": self._evidence.put(picture) if picture else None,
            "trace": stage.recorder.store(self._evidence) if stage.recorder else None,
            "errors": self._take_errors(),
        }
        return verdict.model_copy(update=evidence)

    def screenshot(self) -> bytes:
        """The current actor's page as a PNG. Empty if there is none."""
        from darkfactory.adapters.browser import report

        return self._chromium.call(partial(report.picture, self._stage.player.visit), HOUSEKEEPING_SECONDS)

    def _verdict(self, steps: Sequence[Step]) -> Played:
        try:
            turns = unrolled(steps, self._stage.actor)
        except ValueError as error:
            return Played(passed=False, lost=True, message=f"Nothing was played: {error}.")
        for turn, following in zip(turns, [*(each.step for each in turns[1:]), None], strict=False):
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
        return Played(passed=True, message=f"All {len(steps)} steps passed.")

    def _take_errors(self) -> tuple[str, ...]:
        errors: list[str] = []
        for actor, player in self._stage.players.items():
            errors += [f"{actor}: {error}" if actor else error for error in player.visit.errors]
            player.visit.errors.clear()
        return tuple(errors)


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
