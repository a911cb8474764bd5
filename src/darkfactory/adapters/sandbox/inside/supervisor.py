"""The sandbox's first process: starts commands, enforces their limits and ends what they leave behind.

Standard input is a socket. Each request is one byte on it, carrying a private socket (the "line"), on which
that byte comes back as a receipt:

    S  The reply on the line carries a new TCP socket, which belongs to the sandbox's network.
    R  Also carries the pipe for output. The line brings a command as JSON and takes back one report.
       Hanging up the line kills the command.

When standard input ends, everything ends, so nothing outlives the factory even after a SIGKILL.
"""

import json
import os
import resource
import selectors
import signal
import socket
import sys
import time
from contextlib import suppress

from .keeper import CANNOT_RUN, WATCH_SECONDS, keep, shell_code
from .processes import Linux, Portable, ProcessTable, System, holds_more_than

NEW_SOCKET = b"S"
RUN = b"R"

_SWEEP_SECONDS = 2


def _report(line: socket.socket, code: int, ending: str) -> None:
    with line, suppress(ConnectionError):
        line.sendall(json.dumps([code, ending]).encode())


class Supervisor:
    def __init__(self, system: System, memory: int, processes: int) -> None:
        self._system = system
        self._memory = memory
        self._processes = processes
        self._control = socket.socket(fileno=0)
        # Each by the keeper's process id. One without a line is idle.
        self._orders: dict[int, socket.socket] = {}
        self._lines: dict[int, socket.socket] = {}
        self._endings: dict[int, str] = {}
        self._child_ended, self._wakeup = socket.socketpair()
        self._wakeup.setblocking(False)
        signal.set_wakeup_fd(self._wakeup.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._selector = selectors.PollSelector()
        self._selector.register(self._control, selectors.EVENT_READ)
        self._selector.register(self._child_ended, selectors.EVENT_READ)

    def serve(self) -> None:
        watched = time.monotonic()
        while True:
            # One at a time, since handling it may close what the others name.
            for key, _ in self._selector.select(WATCH_SECONDS if self._lines else None)[-1:]:
                if key.fileobj is self._control:
                    if not self._answer():
                        return
                elif key.fileobj is self._child_ended:
                    self._child_ended.recv(4096)
                    self._settle()
                elif key.fileobj is self._orders[key.data]:
                    self._hear(key.data)
                else:
                    self._kill(key.data, "exited")
            if time.monotonic() - watched >= WATCH_SECONDS:
                self._watch()
                watched = time.monotonic()

    def close(self) -> None:
        for keeper in self._orders:
            self._kill(keeper, "exited")
        while self._orders:
            self._child_ended.recv(4096)
            self._settle()

    def _answer(self) -> bool:
        kind, descriptors, _, _ = socket.recv_fds(self._control, 1, 2)
        if not kind:
            return False
        line = socket.socket(fileno=descriptors[0])
        with suppress(ConnectionError):
            line.sendall(kind)
        if kind == RUN:
            self._start(line, descriptors[1])
        else:
            with line, socket.socket() as made, suppress(ConnectionError):
                socket.send_fds(line, [kind], [made.fileno()])
        return True

    def _start(self, line: socket.socket, output: int) -> None:
        with line.makefile("rb") as reader:
            request = reader.readline()
        idle = self._orders.keys() - self._lines.keys()
        keeper = idle.pop() if idle else self._hire(line, output)
        self._lines[keeper] = line
        self._selector.register(line, selectors.EVENT_READ, keeper)
        self._selector.register(orders := self._orders[keeper], selectors.EVENT_READ, keeper)
        with suppress(ConnectionError):  # It was killed just now, and `_settle` reports that.
            socket.send_fds(orders, [RUN], [output])
            orders.sendall(request)
        os.close(output)

    def _hire(self, line: socket.socket, output: int) -> int:
        ours, theirs = socket.socketpair()
        if keeper := os.fork():
            theirs.close()
            self._orders[keeper] = ours
            return keeper
        code = CANNOT_RUN
        try:
            signal.set_wakeup_fd(-1)
            os.close(output)
            others = *self._lines.values(), *self._orders.values()
            for inherited in (ours, line, self._child_ended, self._wakeup, *others):
                inherited.close()
            code = keep(self._system, theirs)
        finally:
            os._exit(code)

    def _hear(self, keeper: int) -> None:
        self._ignore(keeper)
        with suppress(ConnectionError):
            if code := self._orders[keeper].recv(1):
                _report(self._lines.pop(keeper), code[0], "exited")

    def _ignore(self, keeper: int) -> None:
        for key in [key for key in self._selector.get_map().values() if key.data == keeper]:
            self._selector.unregister(key.fileobj)

    def _watch(self) -> None:
        table = ProcessTable(self._system.processes(self._orders))
        for keeper in self._lines:
            family = table.below(keeper)
            if len(family) > self._processes:
                self._kill(keeper, "processes")
            elif holds_more_than(self._memory, family):
                self._kill(keeper, "memory")

    def _kill(self, keeper: int, ending: str) -> None:
        """The keeper's death hands its processes to us, and `_settle` ends them."""
        if keeper not in self._endings:
            self._endings[keeper] = ending
            self._ignore(keeper)
            os.kill(keeper, signal.SIGKILL)

    def _settle(self) -> None:
        """End every process whose keeper is gone, and only then report those commands."""
        reports, keepers = [], list(self._orders)
        deadline = time.monotonic() + _SWEEP_SECONDS
        while time.monotonic() < deadline:
            reports += self._reap()
            table = ProcessTable(self._system.processes(self._orders, ended=keepers))
            strays = table.below(os.getpid(), sparing=self._orders)
            if not strays:
                break
            for stray in strays:
                with suppress(OSError):
                    os.kill(stray.pid, signal.SIGKILL)
            time.sleep(0.001)
        for each in reports:
            _report(*each)

    def _reap(self) -> list[tuple[socket.socket, int, str]]:
        reports = []
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if orders := self._orders.pop(pid, None):
                    with suppress(OSError):  # One signal to the whole group, which no fork can outrun.
                        os.killpg(pid, signal.SIGKILL)
                    self._ignore(pid)
                    orders.close()
                    ending = self._endings.pop(pid, "exited")
                    if line := self._lines.pop(pid, None):
                        reports.append((line, shell_code(status), ending))
        return reports


def main() -> None:
    memory_mb, processes = map(int, sys.argv[1:3])
    system: System = Portable(sys.argv[3]) if sys.argv[3:] else Linux()
    system.take_charge()
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGCHLD})
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if os.getpid() == 1:
        # A backstop for bursts between two looks of the watchdog. It counts threads, hence the room.
        ceiling = max(4096, 8 * processes)
        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_NPROC, (ceiling, ceiling))
    supervisor = Supervisor(system, memory_mb * 2**20, processes)
    try:
        supervisor.serve()
    finally:
        supervisor.close()
    os._exit(0)  # The factory is waiting, and nothing is left to tidy.
