"""No command can wedge a run, flood it or outlive it, with or without the walls."""

import fcntl
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, product
from pathlib import Path

import pytest

from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Failure, Interrupted
from tests.support.sandboxes import KINDS, WALLS, WITHOUT_PROC, linux_only, output_of, sandbox_in
from tests.support.waiting import eventually

# Leaves its session and its parent, and holds a lock for exactly as long as it lives.
_HOLD = 'POSIX::setsid(); open my $held, ">held"; flock $held, 2; open my $up, ">up"; sleep 600'
DETACH = f"(LC_ALL=C perl -MPOSIX -e '{_HOLD}' &); until [ -e up ]; do sleep 0.01; done"


def detached_is_alive(folder):
    with (folder / "tree/held").open() as held:
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def await_detached(folder):
    eventually((folder / "tree/up").exists)
    assert detached_is_alive(folder)


@pytest.fixture(scope="module", params=[*KINDS, WITHOUT_PROC])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def shared(tmp_path_factory, kind):
    folder = tmp_path_factory.mktemp("shared")
    with sandbox_in(folder, kind=kind, memory_mb=64, processes=20) as opened:
        yield opened, folder


@pytest.fixture
def sandbox(shared):
    return shared[0]


@pytest.fixture
def folder(shared):
    (shared[1] / "tree/up").unlink(missing_ok=True)
    return shared[1]


def test_gives_the_exit_code_and_both_streams_in_order(sandbox):
    outcome = sandbox.run(r"echo één; echo two >/dev/stderr; printf '\xff'; exit 3", timeout=20)
    assert (outcome.exit_code, outcome.ending, outcome.ok) == (3, "exited", False)
    assert (outcome.output, outcome.stored) == ("één\ntwo\n\ufffd", None)


def test_each_command_gets_a_fresh_shell(sandbox):
    output_of(sandbox, "mkdir 'a b'; cd 'a b'; export LEFT=over")
    assert output_of(sandbox, 'echo "$PWD$LEFT"') == str(sandbox.workspace)
    assert output_of(sandbox, 'echo "$GIVEN"', env={"GIVEN": "$(false)"}) == "$(false)"


def test_each_command_is_judged_alone_whatever_became_of_the_one_before(sandbox):
    endings = {
        "exit 3": 3,
        "true": 0,
        "sleep 9 & exit 4": 4,
        "kill -9 $PPID; sleep 9": 137,
        "kill -9 $$": 137,
    }
    for command in chain.from_iterable(product(endings, repeat=2)):
        outcome = sandbox.run(f"echo said; {command}", timeout=60)
        assert (outcome.exit_code, outcome.output) == (endings[command], "said\n"), command


@pytest.mark.parametrize(
    ("command", "reason"),
    [("a\0b", "null byte"), ("#" * 2**22, "too long")],
    ids=["nul", "huge"],
)
def test_a_command_that_cannot_start_says_why(sandbox, command, reason):
    outcome = sandbox.run(command, timeout=20)
    assert outcome.exit_code == 126
    assert reason in outcome.output


@pytest.mark.parametrize("command", ["read answer", "read answer </dev/tty"])
def test_a_prompt_fails_instead_of_waiting(sandbox, command):
    outcome = sandbox.run(command, timeout=20)
    assert (outcome.exit_code, outcome.ending) == (1, "exited")


def test_signals_work_as_in_any_shell(sandbox):
    assert output_of(sandbox, "yes | head -1") == "y"
    assert sandbox.run("kill 0", timeout=20).exit_code == 143


@pytest.mark.parametrize("hang", ["trap '' TERM; sleep 600", "exec >&- 2>&-; sleep 600", "kill -STOP 0"])
def test_a_hung_command_times_out_and_keeps_its_output(sandbox, hang):
    outcome = sandbox.run(f"echo began; {hang}", timeout=0.4)
    assert (outcome.ending, outcome.output, outcome.ok) == ("timeout", "began\n", False)
    assert output_of(sandbox, "echo next") == "next"


@pytest.mark.parametrize("last", ["true", "kill -9 0"])
def test_nothing_that_a_command_started_outlives_it(sandbox, folder, last):
    assert sandbox.run(f"sleep 600 & {DETACH}; {last}", timeout=20).ending == "exited"
    assert not detached_is_alive(folder)


def test_a_service_that_detaches_outlives_commands_until_stopped(sandbox, folder):
    service = sandbox.start(f"echo serving $PORT; {DETACH}", env={"PORT": "80"})
    await_detached(folder)
    output_of(sandbox, "sleep 600 &")
    assert detached_is_alive(folder)
    assert service.exit_code is None

    service.stop()
    assert not detached_is_alive(folder)
    assert (service.exit_code, service.output()) == (137, "serving 80\n")


def test_a_service_that_fails_shows_how(sandbox):
    service = sandbox.start("seq 100000; echo no database >&2; exit 4")
    eventually(lambda: service.exit_code is not None, seconds=20)
    assert service.exit_code == 4
    assert service.output().endswith("100000\nno database\n")
    assert len(service.output()) < 16_384


def test_a_unix_socket_fits_in_the_temporary_folder(sandbox):
    bind = "import socket; socket.socket(socket.AF_UNIX).bind('$TMPDIR/' + 'x' * 70)"
    output_of(sandbox, f'python3 -c "{bind}"')


def test_commands_run_side_by_side_without_ending_each_other(sandbox):
    with ThreadPoolExecutor(8) as pool:
        outputs = pool.map(lambda n: output_of(sandbox, f"(sleep 0.0{n % 5}; echo {n}) & wait"), range(40))
        assert list(outputs) == list(map(str, range(40)))


def test_closing_ends_services(tmp_path, kind):
    with sandbox_in(tmp_path, kind=kind) as sandbox:
        service = sandbox.start(DETACH)
        await_detached(tmp_path)
    assert not detached_is_alive(tmp_path)
    assert service.exit_code == 137
    with pytest.raises(Failure, match="sandbox ended"):
        sandbox.run("true", timeout=20)


def test_killing_the_factory_ends_everything(tmp_path, kind):
    program = (
        "import pathlib, sys; from tests.support.sandboxes import sandbox_in\n"
        "with sandbox_in(pathlib.Path(sys.argv[1]), kind=sys.argv[2]) as s: s.run(sys.argv[3], timeout=600)"
    )
    arguments = [sys.executable, "-c", program, tmp_path, kind, f"{DETACH}; sleep 600"]
    with subprocess.Popen(arguments, cwd=Path(__file__).parents[2]) as factory:
        try:
            await_detached(tmp_path)
        finally:
            factory.kill()
    eventually(lambda: not detached_is_alive(tmp_path), seconds=20)


def test_a_sandbox_outlives_the_thread_that_opened_it(tmp_path, kind):
    with ExitStack() as cleanup:
        with ThreadPoolExecutor(1) as pool:
            sandbox = pool.submit(cleanup.enter_context, sandbox_in(tmp_path, kind=kind)).result()
        assert output_of(sandbox, "sleep 0.1; echo alive") == "alive"


def test_a_stop_interrupts_the_command_and_refuses_the_next(tmp_path, kind):
    stop = Stop()
    with sandbox_in(tmp_path, kind=kind, stop=stop) as sandbox:
        threading.Thread(target=lambda: (await_detached(tmp_path), stop.set())).start()
        with pytest.raises(Interrupted):
            sandbox.run(f"{DETACH}; sleep 600", timeout=600)
        assert not detached_is_alive(tmp_path)
        with pytest.raises(Interrupted):
            sandbox.start("true")


def test_memory_is_limited_across_a_commands_processes(sandbox):
    hold = "{ head -c 40000000 /dev/zero; sleep 600; } | tail -c 40000000"
    assert sandbox.run(f"{hold} & {hold}", timeout=30).ending == "memory"
    service = sandbox.start(f"{hold} & {hold}")
    eventually(lambda: service.exit_code is not None, seconds=20)
    assert "limit on memory" in service.output()


@linux_only
@pytest.mark.parametrize("walls", WALLS)
def test_memory_that_processes_share_is_counted_once(tmp_path, walls):
    share = "import os, time; held = b'x' * 50 * 2**20; os.fork(); os.fork(); os.fork(); time.sleep(0.4)"
    with sandbox_in(tmp_path, kind=walls, memory_mb=200) as sandbox:
        assert sandbox.run(f'python3 -c "{share}"', timeout=30).ok


def test_processes_are_limited(sandbox):
    crowd = sandbox.run("for n in {1..40}; do (sleep 600 &); done; sleep 600", timeout=30)
    assert crowd.ending == "processes"
    assert sandbox.run("for n in {1..10}; do sleep 0.3 & done; wait", timeout=30).ok


def test_200_megabytes_of_output_cost_flat_memory_and_are_stored_whole(tmp_path):
    with sandbox_in(tmp_path) as sandbox:
        tracemalloc.start()
        outcome = sandbox.run("echo first; yes | head -c 200000000; echo last", timeout=120)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    stored = Evidence(tmp_path / "evidence").path(outcome.stored)
    size = stored.stat().st_size
    stored.unlink()

    assert outcome.ok
    assert peak < 8 * 2**20
    assert size == 200_000_011
    assert outcome.output.startswith("first\ny\n")
    assert "\n[... 199,984,011 bytes left out ...]\n" in outcome.output
    assert outcome.output.endswith("y\nlast\n")


def test_endless_output_is_cut_off(tmp_path):
    with sandbox_in(tmp_path) as sandbox:
        outcome = sandbox.run("yes", timeout=120)
    Evidence(tmp_path / "evidence").path(outcome.stored).unlink()
    assert (outcome.ending, outcome.ok) == ("output", False)
    assert len(outcome.output) < 16_384
