"""What a new user does first: install it, watch the demo, and start a run in a terminal."""

import os
import pty
import select
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.cast import QUESTION, call
from tests.support.factory import COMMAND
from tests.support.repos import git
from tests.support.waiting import alive, eventually, kill

CHECKOUT = Path(__file__).parents[2]
pytestmark = pytest.mark.timeout(900)


def uv(*arguments):
    done = subprocess.run([sys.executable, "-m", "uv", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the checkout's files as they are now."""
    copy = tmp_path_factory.mktemp("source")
    for name in git(CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if os.path.lexists(CHECKOUT / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name, follow_symlinks=False)
    git(copy, "init", "--quiet")
    git(copy, "add", ".")
    git(copy, "commit", "--quiet", "--message", "Everything")
    return copy


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """It gets only the dependencies that the package declares."""
    uv("venv", "--python", sys.executable, folder := tmp_path_factory.mktemp("environment"))
    return folder


def from_a_wheel(source, folder):
    uv("build", "--python", sys.executable, "--out-dir", folder, source)
    return next(folder.glob("*.whl"))


def from_git(source, _):
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [from_a_wheel, from_git])
def test_the_demo_passes_outside_the_checkout(package, source, environment, tmp_path):
    pinned = ("--constraint", source / "requirements.txt", "--reinstall-package", "prefect-darkfactory")
    uv("pip", "install", "--python", environment, *pinned, package(source, tmp_path))
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    env["DARKFACTORY_HOME"] = str(tmp_path / "home")

    demo = subprocess.run(
        [environment / "bin" / "darkfactory", "demo"],
        cwd=tmp_path,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )

    assert (demo.returncode, demo.stderr) == (0, ""), demo.stdout
    story = demo.stdout
    for line in (
        "The model is scripted",
        "The demo plays the person's part too",
        "Which books should the list open with?",
        "Approve the spec",
        "store is merged",
        "The security reviewer rejects button",
        "button is merged",
        "filter is merged",
        "unread failed",
        "Replay passed",
        "docs is merged",
        "Merged as",
        "The demo is done",
    ):
        assert line in story, demo.stdout
        story = story.partition(line)[2]
    assert not (tmp_path / "home").exists()


def test_a_demo_that_is_killed_leaves_no_process(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*COMMAND, "demo", "--yes"], env=env, stdout=subprocess.PIPE, text=True) as demo:
        assert any("Reading the code" in line for line in demo.stdout)
        started = psutil.Process(demo.pid).children(recursive=True)
        kill([psutil.Process(demo.pid)])

    assert started
    eventually(lambda: not alive(started), lambda: alive(started))


def test_run_in_a_terminal_starts_the_factory_and_asks_in_place(unstarted):
    job, shown = unstarted.job(), bytearray()
    job.cast.will("requirements", [call("emit_questions", questions=[QUESTION])], job.ready())
    keyboard, terminal = pty.openpty()

    def await_text(text):
        def appeared():
            while select.select([keyboard], [], [], 0)[0]:
                shown.extend(os.read(keyboard, 65536))
            return text.encode() in shown

        eventually(appeared, lambda: shown.decode(errors="replace"))
        del shown[: shown.index(text.encode()) + len(text)]

    command = [*COMMAND, "run", job.request]
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    run = subprocess.Popen(command, cwd=job.repo, env=unstarted.env, **streams)
    try:
        await_text("Sign in with the password ")
        await_text(unstarted.station.password)
        for prompt, typed in (
            ("your own answer", "2"),
            ("Your decision", "approve"),
            ("Your decision", "approve"),
        ):
            await_text(prompt)
            os.write(keyboard, f"{typed}\n".encode())
        await_text("was merged")
        assert run.wait() == 0
    finally:
        run.kill()
        os.close(keyboard)
        os.close(terminal)

    job.id = job.ledger.rows()[0].id
    assert [answer.answer for answer in job.run.answers] == ["Hi"]
    assert unstarted.station.running()
    assert unstarted.station.password not in unstarted.station.up_log.read_text()
