"""The sandbox's first process: starts commands, enforces their limits and ends what they leave behind.

It runs as a script on the bare interpreter, so it imports only the standard library, and psutil where
there is no /proc.

Standard input is a socket. Each request is one byte on it, carrying a private socket (the "line"), on which
that byte comes back as a receipt:

    S  The reply on the line carries a new TCP socket, which belongs to the sandbox's network.
    R  Also carries the pipe for output. The line brings a command as JSON and takes back one report.
       Hanging up the line kills the command.

When standard input ends, everything ends, so nothing outlives the factory even after a SIGKILL.
"""

import ctypes
import importlib.util
import json
import os
import resource
import selectors
import signal
import socket
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

NEW_SOCKET = b"S"
RUN = b"R"

_WATCH_SECONDS = 0.1
_SWEEP_SECONDS = 2
_CANNOT_RUN = 126
_MARK = "SANDBOX_COMMAND"
_PR_SET_DUMPABLE, _PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 4, 15, 36
_LIBC = ctypes.CDLL(None)


def shell_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


class Entry(NamedTuple):
    pid: int
    parent: int
    resident: int


class Linux:
    """The kernel hands orphans to their keeper, and those of a dead keeper to the supervisor."""

    def take_charge(self) -> None:
        # Commands share our user. They must not trace us, and their `pkill python` must not end us.
        _LIBC.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
        _LIBC.prctl(_PR_SET_NAME, b"supervisor", 0, 0, 0)
        self.adopt_orphans()

    def adopt_orphans(self) -> dict[str, str]:
        """Returns the variables that commands must have for it."""
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        return {}

    def processes(self, keepers: Collection[int], ended: Collection[int] = ()) -> Iterator[Entry]:
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError, IndexError):  # It ended while we looked.
                fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
                yield Entry(int(folder.name), int(fields[1]), int(fields[21]) * resource.getpagesize())


class Portable:
    """Elsewhere orphans go to init, so they are known by their session, or by a variable they inherit."""

    def __init__(self, psutil_file: str) -> None:
        spec = importlib.util.spec_from_file_location("psutil", psutil_file)
        assert spec and spec.loader
        self._psutil = sys.modules["psutil"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self._psutil)
        self._supervisor, self._secret = os.getpid(), os.urandom(8).hex()
        self._began = self._psutil.Process().create_time()

    def take_charge(self) -> None:
        pass

    def adopt_orphans(self) -> dict[str, str]:
        return {_MARK: f"{self._secret}-{os.getpid()}"}

    def processes(self, keepers: Collection[int], ended: Collection[int] = ()) -> Iterator[Entry]:
        """With the parents that they would have on Linux."""
        owners = dict.fromkeys(ended, self._supervisor) | {keeper: keeper for keeper in keepers}
        marks = {f"{self._secret}-{keeper}": owner for keeper, owner in owners.items()}
        for pid in set(self._psutil.pids()) - {self._supervisor, *keepers}:
            with suppress(OSError, self._psutil.Error):
                process = self._psutil.Process(pid)
                if process.create_time() >= self._began and process.status() != "zombie":
                    owner = owners.get(os.getsid(pid))
                    with suppress(OSError, self._psutil.AccessDenied):
                        owner = owner or marks.get(process.environ().get(_MARK))
                    yield Entry(pid, owner or process.ppid(), process.memory_info().rss)


System = Linux | Portable


class ProcessTable:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._children: dict[int, list[Entry]] = {}
        for entry in entries:
            self._children.setdefault(entry.parent, []).append(entry)

    def below(self, pid: int, sparing: Iterable[int] = ()) -> list[Entry]:
        spared = set(sparing)
        found = [entry for entry in self._children.get(pid, ()) if entry.pid not in spared]
        for entry in found:
            found.extend(self._children.get(entry.pid, ()))
        return found


def fair_share(entry: Entry) -> int:
    """Memory with shared pages divided among their users. Exact, but slower to read than `resident`."""
    try:
        summary = Path(f"/proc/{entry.pid}/smaps_rollup").read_text()
        return int(summary.partition("\nPss:")[2].split()[0]) * 1024
    except (OSError, IndexError):
        return entry.resident


def holds_more_than(limit: int, family: list[Entry]) -> bool:
    return sum(entry.resident for entry in family) > limit and sum(map(fair_share, family)) > limit


def keep(system: System, request: dict[str, Any], output: int) -> int:
    """Be the parent of one command and adopt its orphans, so that every process has a known owner."""
    os.setsid()
    marks = system.adopt_orphans()
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    try:
        os.chdir(request["folder"])
        shell = os.posix_spawn(
            request["argv"][0],
            request["argv"],
            request["env"] | marks,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setsigmask=(),
            setsigdef=(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ),
        )
    except (OSError, ValueError) as error:
        os.write(2, f"The command could not start: {error}\n".encode())
        return _CANNOT_RUN
    code = 0
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == shell:
                code = shell_code(status)
                if not request["lasting"]:
                    return code
    while ProcessTable(system.processes([os.getpid()])).below(os.getpid()):
        time.sleep(_WATCH_SECONDS)
    return code


class Supervisor:
    def __init__(self, system: System, memory: int, processes: int) -> None:
        self._system = system
        self._memory = memory
        self._processes = processes
        self._control = socket.socket(fileno=0)
        self._lines: dict[int, socket.socket] = {}  # by the keeper's process id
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
            for key, _ in self._selector.select(_WATCH_SECONDS if self._lines else None):
                if key.fileobj is self._control:
                    if not self._answer():
                        return
                elif key.fileobj is self._child_ended:
                    self._child_ended.recv(4096)
                    self._settle()
                elif key.data in self._lines:
                    self._kill(key.data, "exited")
            if time.monotonic() - watched >= _WATCH_SECONDS:
                self._watch()
                watched = time.monotonic()

    def close(self) -> None:
        for keeper in self._lines:
            self._kill(keeper, "exited")
        while self._lines:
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
            request = json.loads(reader.readline())
        keeper = os.fork()
        if keeper == 0:
            self._become_keeper(line, request, output)
        os.close(output)
        self._lines[keeper] = line
        self._selector.register(line, selectors.EVENT_READ, keeper)

    def _become_keeper(self, line: socket.socket, request: dict[str, Any], output: int) -> NoReturn:
        code = _CANNOT_RUN
        try:
            signal.set_wakeup_fd(-1)
            for inherited in (line, self._child_ended, self._wakeup, *self._lines.values()):
                inherited.close()
            code = keep(self._system, request, output)
        finally:
            os._exit(code)

    def _watch(self) -> None:
        table = ProcessTable(self._system.processes(self._lines))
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
            self._selector.unregister(self._lines[keeper])
            os.kill(keeper, signal.SIGKILL)

    def _settle(self) -> None:
        """End every process whose keeper is gone, and only then report those commands."""
        reports, keepers = [], list(self._lines)
        deadline = time.monotonic() + _SWEEP_SECONDS
        while time.monotonic() < deadline:
            reports += self._reap()
            table = ProcessTable(self._system.processes(self._lines, ended=keepers))
            strays = table.below(os.getpid(), sparing=self._lines)
            if not strays:
                break
            for stray in strays:
                with suppress(OSError):
                    os.kill(stray.pid, signal.SIGKILL)
            time.sleep(0.001)
        for line, report in reports:
            with line, suppress(ConnectionError):
                line.sendall(json.dumps(report).encode())

    def _reap(self) -> list[tuple[socket.socket, tuple[int, str]]]:
        reports = []
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if line := self._lines.pop(pid, None):
                    with suppress(OSError):  # One signal to the whole group, which no fork can outrun.
                        os.killpg(pid, signal.SIGKILL)
                    if pid not in self._endings:
                        self._selector.unregister(line)
                    reports.append((line, (shell_code(status), self._endings.pop(pid, "exited"))))
        return reports


def main(system: System, memory_mb: int, processes: int) -> None:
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


if __name__ == "__main__":
    main(Portable(sys.argv[3]) if sys.argv[3:] else Linux(), *map(int, sys.argv[1:3]))
