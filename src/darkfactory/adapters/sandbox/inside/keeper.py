"""The parent of a command."""

import json
import os
import signal
import socket
import time
from contextlib import suppress

from .processes import ProcessTable, System

WATCH_SECONDS = 0.1
CANNOT_RUN = 126


def shell_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def keep(system: System, orders: socket.socket) -> int:
    """Be the parent of one command at a time and adopt its orphans, so that every process has a known owner.

    A command that leaves nothing behind is reported on `orders`, which saves the next one a fork.
    Any other is reported by this process's end.
    """
    os.setsid()
    marks = system.adopt_orphans()
    with orders.makefile("rb") as reader:
        while outputs := socket.recv_fds(orders, 1, 1)[1]:
            code = _run(system, reader.readline(), marks, outputs[0])
            if system.may_have_orphans():
                return code
            orders.sendall(bytes([code]))
    return 0


def _run(system: System, order: bytes, marks: dict[str, str], output: int) -> int:
    request = json.loads(order)
    os.set_inheritable(output, False)
    try:
        os.chdir(request["folder"])
        shell = os.posix_spawn(
            request["argv"][0],
            request["argv"],
            request["env"] | marks,
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                *((os.POSIX_SPAWN_DUP2, output, stream) for stream in (1, 2)),
            ],
            setsigmask=(),
            setsigdef=(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ),
        )
    except (OSError, ValueError) as error:
        os.write(output, f"The command could not start: {error}\n".encode())
        return CANNOT_RUN
    finally:
        os.close(output)
    code = 0
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == shell:
                code = shell_code(status)
                if not request["lasting"]:
                    return code
    while ProcessTable(system.processes([os.getpid()])).below(os.getpid()):
        time.sleep(WATCH_SECONDS)
    return code
