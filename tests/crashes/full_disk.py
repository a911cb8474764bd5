"""A run whose disk is filled to the last byte: once during a paid model call, and once during a check.

It runs as a program in a mount namespace of its own, where its home is a small tmpfs.
"""

import errno
import os
import subprocess
import sys
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

from darkfactory.actions.verifying import verify
from darkfactory.adapters.disk import mind_ballast
from darkfactory.core.facts import Asked, Failed, Gated
from darkfactory.core.verdicts import attempts_spent
from tests.support.cast import SPEC, Cast, submit
from tests.support.factory import Factory
from tests.support.model_server import ModelServer
from tests.support.waiting import eventually
from tests.support.world import World

CHECK = """test -e names.py || exit 0
touch /tmp/checking
until test -e /tmp/go; do sleep 0.1; done
rm /tmp/go
head -c 16000000 /dev/zero >/tmp/large && rm /tmp/large
"""


def on_a_small_disk(folder, driven_by):
    """`driven_by` is "driver" or "up"."""
    (folder / "home").mkdir()
    megabytes = 200 if driven_by == "up" else 64
    mounted = f'mount -t tmpfs -o size={megabytes}m small "$0/home" && exec "$@"'
    program = [sys.executable, "-m", __name__, folder, driven_by]
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", mounted, folder, *program]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def _fill(home):
    try:
        with (home.path / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(2**16))
    except OSError as error:
        assert error.errno == errno.ENOSPC


def _suffer(home, subject, cast, drive, said):
    """`subject` is the run's `World` or `Job`."""

    def stops():
        return [each.message for each in subject.facts(Failed)]

    def outlast(before):
        eventually(lambda: len(stops()) > before and "is full" in said(), lambda: f"{stops()}\n{said()}")
        time.sleep(1.5)  # for its next try
        assert cast.requests["code_reviewer"] == []
        (home.path / "filler").unlink()

    def checking():
        return next(home.work(subject.id).glob("*/tmp/checking"), None)

    def release(mark):
        mark.rename(mark.with_name("go"))

    def finished():
        if mark := checking():
            release(mark)
        return subject.run.asking

    cast.will("coder", lambda _: (_fill(home), submit({"names.py": "NAMES = []\n"}))[1])
    drive("spec")
    outlast(0)
    mark = eventually(checking, stops)
    mind_ballast(home.path)
    before = len(stops())
    _fill(home)
    release(mark)
    outlast(before)
    eventually(finished, stops)
    drive("merge")
    eventually(lambda: subject.run.outcome == "merged", stops)

    assert all(stop.startswith(f"The disk that holds {home.path} is full.") for stop in stops()), stops()
    assert [asked.topic for asked in subject.facts(Asked)] == ["spec", "merge"]
    assert not any(gated.faults for gated in subject.facts(Gated))
    assert (len(cast.requests["coder"]), attempts_spent(subject.run.task("t1"))) == (1, 0)
    assert (subject.repo / "names.py").exists() and verify(home, subject.id).ok


def _with_a_driver(folder, stack):
    world = World(folder, cast := Cast(), stack.enter_context(ModelServer(cast)))
    world.start({"check.sh": CHECK}, request="", spec=SPEC).until("spec")
    mind_ballast(world.home.path)

    def drive(_):
        eventually(lambda: world.home.ledger.row(world.id).holder is None)
        world.decide("approve")
        world.settle_in_background()

    _suffer(world.home, world, cast, drive, lambda: "\n".join(world.shown))


def _with_up(folder, stack):
    factory = stack.enter_context(Factory(folder)).up()
    job = factory.job({"check.sh": CHECK}).start()
    _suffer(factory.home, job, job.cast, job.decide, lambda: factory.output)
    job.reaches("Merged")
    assert factory.process.poll() is None
    assert "Traceback" not in factory.output, factory.output


if __name__ == "__main__":
    try:
        with ExitStack() as resources:
            (_with_up if sys.argv[2] == "up" else _with_a_driver)(Path(sys.argv[1]), resources)
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # a driver's thread would keep the program from ending
