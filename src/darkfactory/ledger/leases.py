"""One driver per run. A write from an older epoch is refused."""

import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam
from sqlalchemy.orm import class_mapper
from sqlmodel import col, select, update

from darkfactory.core.errors import Interrupted
from darkfactory.ledger.database import Database
from darkfactory.ledger.tables import RunRow

LEASE_SECONDS = 60

_LOCK = select(RunRow.epoch).where(RunRow.id == bindparam("run_id")).with_for_update(key_share=True)


class LeaseLost(Interrupted):
    """Another driver has taken the run."""


@dataclass(frozen=True)
class Lease:
    database: Database
    run_id: str
    epoch: int

    def fence(self, connection: Connection) -> None:
        if lock_run(connection, self.run_id) != self.epoch:
            raise LeaseLost

    def renew(self) -> None:
        def work(connection: Connection) -> None:
            self.fence(connection)
            change_run(connection, self.run_id, leased_at=self.database.backend.now)

        self.database.write(work)

    def release(self) -> None:
        mine = (col(RunRow.id) == self.run_id, col(RunRow.epoch) == self.epoch)
        released = {"holder": None, "epoch": self.epoch + 1, "leased_at": self.database.backend.now}
        self.database.write(
            lambda connection: connection.execute(update(RunRow).where(*mine).values(released))
        )


def acquire(database: Database, run_id: str, flow_run_id: str | None = None) -> Lease | None:
    holder = _identity(os.getpid())

    def work(connection: Connection) -> Lease | None:
        lock_run(connection, run_id)
        row = run_from(connection.execute(runs_where(database, col(RunRow.id) == run_id)).one())
        if is_held(row):
            return None
        change_run(
            connection,
            run_id,
            epoch=row.epoch + 1,
            holder=holder,
            leased_at=database.backend.now,
            flow_run_id=flow_run_id or row.flow_run_id,
        )
        return Lease(database, run_id, row.epoch + 1)

    def landed(connection: Connection, lease: Lease | None) -> bool:
        if lease is None or lock_run(connection, run_id) != lease.epoch:
            return False
        return connection.scalar(select(RunRow.holder).where(RunRow.id == run_id)) == holder

    return database.write(work, landed)


def is_held(row: RunRow) -> bool:
    """A holder on this machine that has died need not be waited for."""
    if row.holder is None or row.leased_at + LEASE_SECONDS < time.time():
        return False
    machine, pid, _ = row.holder.rsplit(" ", 2)
    return machine != _machine() or _identity(int(pid)) == row.holder


@cache
def _machine() -> str:
    """Where our process ids mean something. Machines and containers may share a host name."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
        return f"{socket.gethostname()}/{boot}/{Path('/proc/self/ns/pid').stat().st_ino}"
    return socket.gethostname()


def _identity(pid: int) -> str | None:
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # The start, counted from boot, tells a reused process id apart and survives a change of the clock.
        return f"{_machine()} {pid} {process.create_time() - psutil.boot_time():.2f}"
    except psutil.NoSuchProcess:
        return None


def lock_run(connection: Connection, run_id: str) -> int | None:
    """Waits for the run's other writers, and keeps them out until the commit. Returns its epoch."""
    return connection.scalar(_LOCK, {"run_id": run_id})


def runs_where(database: Database, *conditions: ColumnElement[bool]) -> Select[Any]:
    """A query whose rows are for `run_from`."""
    clocks = database.backend.now.label("now"), database.backend.amnesty.label("amnesty")
    return select(RunRow).add_columns(*clocks).where(*conditions)


def run_from(found: Row[Any]) -> RunRow:
    """A lease is timed by the database's clock. Only its age is carried over to this machine's."""
    values = dict(found._mapping)
    now, amnesty = values.pop("now"), values.pop("amnesty")
    leased_at = max(values["leased_at"], amnesty - LEASE_SECONDS if values["holder"] else 0)
    # As the ORM makes what it loads. The constructor tracks each field, and takes ten times as long.
    row: RunRow = class_mapper(RunRow).class_manager.new_instance()
    vars(row).update(values, leased_at=time.time() - (now - leased_at))
    return row


def change_run(connection: Connection, run_id: str, **values: object) -> None:
    connection.execute(update(RunRow).where(col(RunRow.id) == run_id).values(**values))
