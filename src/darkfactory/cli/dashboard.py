"""The few lines under a run's story that say what is happening now."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.rule import Rule
from rich.text import Text

from darkfactory.core import briefing, progress
from darkfactory.core.actions import Agenda
from darkfactory.core.markup import one_line, printable
from darkfactory.core.reducer import next_actions
from darkfactory.core.snapshot import Snapshot
from darkfactory.ledger.activity import cost_so_far, latest_replies
from darkfactory.ledger.conversations import Entry
from darkfactory.ledger.runs import Ledger

REDRAW_SECONDS = 0.5
TASKS_SHOWN = 6
_MARKS = {"merged": ("+", "green"), "active": (">", "bold"), "pending": ("-", "dim")}


class Dashboard:
    def __init__(self, ledger: Ledger, run_id: str) -> None:
        self._ledger, self._run_id = ledger, run_id
        self._live = Live(console=Console(), auto_refresh=False, transient=True)
        self._drawn = 0.0

    @contextmanager
    def shown(self) -> Iterator[None]:
        """It leaves nothing behind, so that the story and the prompts go on where it stood."""
        self._draw()
        with self._live:
            yield

    def tick(self) -> None:
        if time.monotonic() > self._drawn + REDRAW_SECONDS:
            self._draw()

    def _draw(self) -> None:
        lines = (
            Text(printable(text), style, no_wrap=True, overflow="ellipsis")
            for text, style in standing(self._ledger, self._ledger.snapshot(self._run_id))
        )
        self._live.update(Group(Rule(style="dim"), *lines), refresh=self._live.is_started)
        self._drawn = time.monotonic()


def standing(ledger: Ledger, run: Snapshot) -> Iterator[tuple[str, str]]:
    """Lines, each with its style."""
    now = time.time()
    agenda = next_actions(run, now)
    spent = spent_so_far(ledger, run, agenda)
    yield f"{progress.headline(run, agenda)} | {progress.percent(run, agenda.stage)}% | {spent}", "bold cyan"
    tasks = [task for task in run.tasks if task.state in _MARKS]
    done = sum(task.state == "merged" for task in tasks)
    first = max(0, min(done - 1, len(tasks) - TASKS_SHOWN))
    for number, task in list(enumerate(tasks, 1))[first : first + TASKS_SHOWN]:
        mark, style = _MARKS[task.state]
        state = progress.standing(run, task)
        yield f" {mark} {number}/{len(tasks)} {state:<14} {task.key}: {one_line(task.task.title)}", style
    began = progress.under_way(run, agenda)
    for doing, at in began.items():
        yield f"{timedelta(seconds=int(max(now - at, 0)))} {doing}", ""
    if began:
        for role, reply in latest_replies(ledger.database, run.id, min(began.values())).items():
            yield f"  {role.replace('_', ' ')}: {_activity(reply)}", "dim"


def spent_so_far(ledger: Ledger, run: Snapshot, agenda: Agenda) -> str:
    return briefing.spending(run, cost_so_far(ledger.database, run, agenda).settled)


def _activity(reply: Entry) -> str:
    calls = [block for block in reply.get("content", ()) if block["type"] == "tool_use"]
    if not calls:
        return "thinking"
    given = calls[-1]["input"]
    subject = next((given[name] for name in ("command", "pattern", "path") if name in given), "")
    return one_line(f"{calls[-1]['name']} {subject}"[:300])
