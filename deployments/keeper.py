"""The reconciler's cheap part, in loops beside a worker."""

import math
import signal
import time
from collections.abc import Callable, Iterable
from functools import partial

import anyio

from darkfactory.actions.exporting import export_backlog
from darkfactory.actions.home import Home
from darkfactory.actions.rounds import Rounds
from darkfactory.deployments.doorbell import LISTEN_SECONDS, Doorbell
from darkfactory.deployments.worker import ForkingWorker
from darkfactory.flows.notifying import notify
from darkfactory.flows.sweep import sweep

SETTINGS_SECONDS = 5
EXPORT_SECONDS = 5
NOTIFY_SECONDS = 1


class Keeper:
    sweep_seconds = 0.5
    doorbell: Doorbell | None = None
    """With one, the settings and the runs that wait behind their forms are looked at only after a ring."""

    def __init__(self, home: Home, say: Callable[[str], None]) -> None:
        self._home, self._say = home, say
        self._rounds = Rounds(home)
        self._looked, self._settings_in_doubt = time.monotonic(), False

    def is_mine(self, duty: str) -> bool:
        return True

    def look_at_settings(self) -> None:
        """Every few seconds."""

    def work_until_stopped(self, worker: ForkingWorker) -> None:
        commands = Doorbell(self._home.path, math.inf)

        async def work() -> None:
            with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
                async with anyio.create_task_group() as group:
                    group.start_soon(partial(worker.start, printer=lambda *_: None))
                    group.start_soon(self._repeat, "reconcile", self.tick, self.sweep_seconds, commands)
                    group.start_soon(self._repeat, "reconcile with GitLab", self._visit, self.sweep_seconds)
                    group.start_soon(self._repeat, "notify", partial(notify, self._home), NOTIFY_SECONDS)
                    if self._home.receipts:
                        group.start_soon(self._repeat, "export receipts", self._export, EXPORT_SECONDS)
                    await anext(signals)
                    group.cancel_scope.cancel()

        anyio.run(work)

    def tick(self) -> list[str]:
        news = self.doorbell is None or self.doorbell.has_rung()
        lines = sweep(self._home, prefect_has_news=news) if self.is_mine("sweep") else []
        self._settings_in_doubt |= news
        if self._settings_in_doubt and time.monotonic() > self._looked + SETTINGS_SECONDS:
            self._looked, self._settings_in_doubt = time.monotonic(), False
            self.look_at_settings()
        return lines

    def _visit(self) -> list[str]:
        return self._rounds.go() if self._home.gitlab.token and self.is_mine("rounds") else []

    def _export(self) -> list[str]:
        return list(export_backlog(self._home)) if self.is_mine("export") else []

    async def _repeat(
        self, what: str, chore: Callable[[], Iterable[str]], seconds: float, sooner: Doorbell | None = None
    ) -> None:
        said: list[str] = []
        while True:
            try:
                lines = list(await anyio.to_thread.run_sync(chore, abandon_on_cancel=True))
            except Exception as error:  # the next round tries again
                lines = [f"Could not {what}: {error}"]
            for line in lines:
                if line not in said:
                    self._say(line)
            said = lines
            with anyio.move_on_after(seconds):
                while not (sooner and sooner.has_rung()):
                    await anyio.sleep(LISTEN_SECONDS if sooner else seconds)
