import time
from concurrent.futures import ThreadPoolExecutor

from darkfactory.actions.rounds import Rounds
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.gitlab.pace import Pace


def test_all_processes_share_one_budget(tmp_path):
    def take(_):
        Pace(tmp_path / "pace", 5, window_seconds=0.5).take()
        return time.time()

    started = time.time()
    with ThreadPoolExecutor(12) as pool:
        times = sorted(pool.map(take, range(12)))
    assert times[5] >= started + 0.5 and times[10] >= started + 1


def test_ten_waiting_runs_are_all_visited_within_the_default_budget(world):
    world.host()
    for _ in range(10):
        world.start_from_issue().until("merge")
    usual, rounds = GitLabAccess(), Rounds(world.home)
    world.connect(poll_seconds=usual.poll_seconds)
    world.gitlab.requests.clear()

    assert rounds.go() == rounds.go() == []

    visited = {each.path for each in world.gitlab.requests if "/issues/" in each.path}
    assert len(visited) == 10
    assert len(world.gitlab.requests) * 60 / usual.poll_seconds < 0.8 * usual.requests_per_minute < 100
