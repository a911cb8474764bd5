import random
import time

import pytest

from darkfactory.actions.queue import STALLED_WAKES, take_turn, waits_for_room, whose_turn
from darkfactory.core.queue import AGEING_SECONDS, Waiting, next_in_line
from tests.ledger.test_records import at_once
from tests.support.ledgers import REQUESTED, RUN

MOST_URGENT = 3


def add(ledger, **urgencies):
    for name, urgency in urgencies.items():
        ledger.create(name, REQUESTED.model_copy(update={"urgency": urgency}))


def test_the_most_urgent_go_first_then_the_oldest_and_a_long_wait_counts(ledger):
    add(ledger, later=0, urgent=2, idle=-(10**30), fire=10**30)
    assert whose_turn(ledger, 9) == ["fire", "urgent", RUN, "later", "idle"]
    ledger.change("later", due_at=time.time() - 2 * AGEING_SECONDS - 1)
    ledger.change("fire", due_at=time.time() + AGEING_SECONDS)
    assert whose_turn(ledger, 2) == ["later", "urgent"]


def test_workers_that_all_ask_at_once_keep_to_the_limit(ledger, opened):
    names = [RUN, *"abcde"]
    add(ledger, **dict.fromkeys(names[1:], 0))
    for name in names[:4]:  # each of these is offered the same places
        ledger.change(name, fruitless_wakes=STALLED_WAKES)
    workers = [opened() for _ in names]
    leases = list(filter(None, at_once(6, lambda n: take_turn(workers[n], names[n], 2))))
    assert len(leases) == 2
    assert whose_turn(ledger, 2) == []
    working = {lease.run_id for lease in leases}
    assert {name for name in names if waits_for_room(ledger, name, 2)} == set(names) - working
    leases[0].release()
    assert whose_turn(ledger, 2) != []


def test_a_run_that_cannot_start_keeps_no_place_from_the_next():
    waiting = [Waiting("sick", 9, 0, 0, stalled=True), Waiting("a", 0, 1, 1), Waiting("b", 0, 2, 2)]
    assert next_in_line(waiting, 1, 3) == ["sick", "a"]
    assert next_in_line(waiting, 0, 3) == []


@pytest.mark.parametrize("seed", range(20))
def test_no_run_starves_under_more_urgent_work_than_there_is_room_for(seed):
    """Nothing that joins the queue overtakes a run that has already waited out the difference in urgency."""
    chance, limit = random.Random(seed), seed % 4 + 1
    waiting, working, served = {"humble": Waiting("humble", 0, 0, 1)}, [], []
    for now in range(1, 40 * AGEING_SECONDS, AGEING_SECONDS // 4):
        for number in range(limit + (chance.random() < 0.3)):
            # Some are old runs, back from a person's decision.
            name, born = f"{now}-{number}", chance.choice([now, -now])
            waiting[name] = Waiting(name, chance.randint(1, MOST_URGENT), born, now)
        working = [until for until in working if until > now]
        for name in next_in_line(waiting.values(), limit - len(working), now):
            run = waiting.pop(name)
            for passed in waiting.values():
                assert (
                    run.since - passed.since
                    < (max(run.urgency - passed.urgency, -1) + 1) * AGEING_SECONDS + 1
                )
            served.append(name)
            working.append(now + chance.uniform(0, AGEING_SECONDS / 2))
        assert len(working) == limit
    assert "humble" in served[limit:]
    assert waiting
