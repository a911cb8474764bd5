"""Following a command from outside: its output in bounded memory, and how it ended."""

import json
import math
import os
import selectors
import signal
import socket
import threading
import time
from collections.abc import Callable, Mapping
from typing import Literal

from darkfactory.adapters.sandbox.channel import PATIENCE_SECONDS, Channel, SandboxLost, hang_up
from darkfactory.core.contract import Contract

Ending = Literal["exited", "timeout", "memory", "processes", "output"]

KILLED = 128 + signal.SIGKILL
OUTPUT_LIMIT = 256 * 2**20
# Failures are mostly explained at the end.
_HEAD, _TAIL = 5_000, 11_000


class Outcome(Contract):
    exit_code: int
    """As a shell gives it: 128 plus the signal's number for a command that was killed."""
    ending: Ending
    """Anything but "exited" names the limit for which the command was killed."""
    output: str
    """Standard output and error together; only the head and the tail when there was much."""
    stored: str | None = None
    """The evidence name of the whole output, when `output` is shortened."""
    seconds: float

    @property
    def ok(self) -> bool:
        return self.ending == "exited" and self.exit_code == 0


class Excerpt:
    """The head and the tail of a stream of any length."""

    def __init__(self) -> None:
        self.size = 0
        self._kept = b""
        self._lock = threading.Lock()

    @property
    def shortened(self) -> bool:
        return self.size > _HEAD + _TAIL

    def add(self, chunk: bytes) -> None:
        with self._lock:
            self.size += len(chunk)
            kept = self._kept + chunk
            self._kept = kept[:_HEAD] + kept[-_TAIL:] if self.shortened else kept

    def text(self) -> str:
        with self._lock:
            gap = f"\n[... {self.size - len(self._kept):,} bytes left out ...]\n" if self.shortened else ""
            return (self._kept[:_HEAD] + gap.encode() + self._kept[_HEAD:]).decode(errors="replace")


class Command:
    """One command in flight."""

    def __init__(self, channel: Channel, request: Mapping[str, object]) -> None:
        reader, writer = os.pipe()
        try:
            self._line = channel.launch(request, writer)
        except SandboxLost:
            os.close(reader)
            raise
        finally:
            os.close(writer)
        os.set_blocking(reader, False)
        self._output = os.fdopen(reader, "rb", buffering=0)
        self._limit: Ending | None = None

    def kill(self, limit: Ending | None = None) -> None:
        self._limit = self._limit or limit
        hang_up(self._line, socket.SHUT_WR)

    def follow(self, consume: Callable[[bytes], None], timeout: float = math.inf) -> tuple[int, Ending]:
        """Pass the output on until the command and all that it started have ended."""
        deadline = time.monotonic() + timeout
        with self._line, self._output, selectors.PollSelector() as selector:
            selector.register(self._line, selectors.EVENT_READ)
            selector.register(self._output, selectors.EVENT_READ)
            while (left := deadline - time.monotonic()) > -PATIENCE_SECONDS:
                if left <= 0:
                    self.kill("timeout")
                ready = [key.fileobj for key, _ in selector.select(left if 0 < left < 1 else 1)]
                if self._output in ready:
                    if chunk := self._output.read(2**16):
                        consume(chunk)
                    else:
                        selector.unregister(self._output)
                elif ready:
                    return self._report(consume)
        raise SandboxLost

    def _report(self, consume: Callable[[bytes], None]) -> tuple[int, Ending]:
        try:
            exit_code, ending = json.loads(self._line.recv(256))
        except (OSError, ValueError) as error:
            raise SandboxLost from error
        while chunk := self._output.read(2**16):
            consume(chunk)
        return (KILLED, self._limit) if self._limit else (exit_code, ending)


class Process:
    """A long-lived command. One that puts itself in the background runs until its last process ends."""

    def __init__(self, command: Command) -> None:
        self.exit_code: int | None = None
        self._command = command
        self._excerpt = Excerpt()
        self._follower = threading.Thread(target=self._follow, name="sandbox-process", daemon=True)
        self._follower.start()

    def output(self) -> str:
        return self._excerpt.text()

    def stop(self) -> None:
        self._command.kill()
        self._follower.join(PATIENCE_SECONDS)

    def _follow(self) -> None:
        try:
            exit_code, ending = self._command.follow(self._excerpt.add)
            if ending != "exited":
                self._excerpt.add(f"\n[killed: over the sandbox's limit on {ending}]\n".encode())
        except SandboxLost as lost:
            exit_code = KILLED
            self._excerpt.add(f"\n[{lost}]\n".encode())
        self.exit_code = exit_code
