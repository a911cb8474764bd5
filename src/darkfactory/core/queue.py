"""Which waiting runs go next: the most urgent, then the oldest. Waiting raises urgency, so none starves."""

from collections.abc import Iterable
from dataclasses import dataclass

AGEING_SECONDS = 3600
"""Each such wait counts as one more level of urgency."""


@dataclass(frozen=True)
class Waiting:
    id: str
    urgency: int
    created_at: float
    since: float
    stalled: bool = False
    """It has had its turn several times, and its process never got as far as a fact."""


def next_in_line(waiting: Iterable[Waiting], room: int, now: float) -> list[str]:
    """Those that may take one of `room` places. A stalled run may try, but keeps no place from another."""

    def rank(run: Waiting) -> tuple[int, float, str]:
        return -(run.urgency + int(max(now - run.since, 0) // AGEING_SECONDS)), run.created_at, run.id

    chosen = []
    for run in sorted(waiting, key=rank):
        if room <= 0:
            break
        chosen.append(run.id)
        room -= not run.stalled
    return chosen
