"""Which processes there are, whose they are, and how much memory they hold."""

import ctypes
import os
import resource
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

_MARK = "SANDBOX_COMMAND"
_PR_SET_DUMPABLE, _PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 4, 15, 36
_LIBC = ctypes.CDLL(None)


class Entry:
    def __init__(self, pid: int, parent: int, resident: int) -> None:
        self.pid, self.parent, self.resident = pid, parent, resident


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

    def may_have_orphans(self) -> bool:
        with suppress(ChildProcessError):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            return True
        return False

    def processes(self, keepers: Collection[int], ended: Collection[int] = ()) -> Iterator[Entry]:
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:  # It may just end.
                fields = stat.read().rpartition(b")")[2].split()
                yield Entry(int(pid), int(fields[1]), int(fields[21]) * resource.getpagesize())


class Portable:
    """Elsewhere orphans go to init, so they are known by their session, or by a variable they inherit."""

    def __init__(self, psutil_file: str) -> None:
        import importlib.util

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

    def may_have_orphans(self) -> bool:
        return True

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
        with open(f"/proc/{entry.pid}/smaps_rollup") as summary:
            return int(summary.read().partition("\nPss:")[2].split()[0]) * 1024
    except (OSError, IndexError):
        return entry.resident


def holds_more_than(limit: int, family: list[Entry]) -> bool:
    return sum(entry.resident for entry in family) > limit and sum(map(fair_share, family)) > limit
