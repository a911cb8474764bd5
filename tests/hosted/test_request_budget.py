import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from darkfactory.actions.rounds import Rounds
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.gitlab.pace import Pace, stoppable
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Interrupted


def test_all_processes_share_one_budget(tmp_path):
    def take(_):
        Pace(tmp_path / "pace", 5, window_seconds=0.5).take()
        return time.time()

    started = time.time()
    with ThreadPoolExecutor(12) as pool:
        times = sorted(pool.map(take, range(12)))
    assert times[5] >= started + 0.5 and times[10] >= started + 1


def test_a_stop_ends_the_wait_for_a_turn(tmp_path):
    pace, stop = Pace(tmp_path / "pace", 1, window_seconds=3600), Stop()
    pace.take()
    threading.Timer(0.05, stop.set).start()
    with stoppable(stop), pytest.raises(Interrupted):
        pace.take()


def test_every_page_takes_a_turn_and_polling_yields_to_work(world):
    world.host().start_from_issue()
    for word in "abc":
        world.issue.comment(world.dev, word)
    world.gitlab.faults.page_size = 1
    world.look()
    taken = len(world.gitlab.requests)
    assert len(json.loads((world.home.path / "gitlab-requests.json").read_text())) == taken

    world.connect(requests_per_minute=taken + 1)
    assert Rounds(world.home).go() == [] and len(world.gitlab.requests) == taken


def test_ten_waiting_runs_can_all_be_visited_within_the_default_budget(world):
    world.host().start_from_issue().until("merge")
    usual, rounds = GitLabAccess(), Rounds(world.home)
    world.gitlab.requests.clear()

    assert rounds.go() == []

    each_minute = 10 * len(world.gitlab.requests) * 60 / usual.poll_seconds
    assert 0 < each_minute < 0.8 * usual.requests_per_minute and usual.requests_per_minute < 100
