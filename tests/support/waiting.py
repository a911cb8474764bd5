"""Waiting for a condition, and for processes to end."""

import time
import uuid
from contextlib import suppress

import psutil

PATIENCE_SECONDS = 240


def eventually(observe, explain=str, seconds=PATIENCE_SECONDS):
    """The first true value that `observe` returns."""
    deadline = time.monotonic() + seconds
    while not (found := observe()):
        assert time.monotonic() < deadline, f"It never happened. {explain()}"
        time.sleep(0.1)
    return found


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def kill(processes):
    """All are frozen first, so that none can react to another's death."""
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                act(process)
    eventually(lambda: not alive(processes))


def started_with(word, processes):
    """Those of them whose command line holds the word."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if word in " ".join(process.cmdline()):
                found.append(process)
    return found


def running(word):
    """The processes whose command line is `sleep` and this word."""
    return alive(each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", word])


def endless():
    """A length of sleep that no other process on the machine has."""
    return f"9999.{uuid.uuid4().int % 10**12}"
