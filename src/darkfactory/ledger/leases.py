"""One driver per run. A write from an older epoch is refused."""

import os
import socket
import time
from dataclasses import dataclass

import psutil
from sqlalchemy import Connection, bindparam
from sqlmodel import col, select, update

from darkfactory.core.errors import Interrupted
from darkfactory.ledger.database import Database
from darkfactory.ledger.tables import RunRow

LEASE_SECONDS = 60

_EPOCH = select(RunRow.epoch).where(RunRow.id == bindparam("run_id"))


class LeaseLost(Interrupted):
    """Another driver has taken the run."""


@dataclass(frozen=True)
class Lease:
    database: Database
    run_id: str
    epoch: int

    def fence(self, connection: Connection) -> None:
        if connection.scalar(_EPOCH, {"run_id": self.run_id}) != self.epoch:
            raise LeaseLost

    def renew(self) -> None:
        with self.database.writing() as connection:
            self.fence(connection)
            change_run(connection, self.run_id, leased_at=time.time())

    def release(self) -> None:
        mine = (col(RunRow.id) == self.run_id, col(RunRow.epoch) == self.epoch)
        with self.database.writing() as connection:
            released = {"holder": None, "epoch": self.epoch + 1, "leased_at": time.time()}
            connection.execute(update(RunRow).where(*mine).values(released))


def acquire(database: Database, run_id: str, flow_run_id: str | None = None) -> Lease | None:
    with database.writing() as connection:
        row = read_run(connection, run_id)
        if is_held(row):
            return None
        change_run(
            connection,
            run_id,
            epoch=row.epoch + 1,
            holder=_identity(os.getpid()),
            leased_at=time.time(),
            flow_run_id=flow_run_id or row.flow_run_id,
        )
    return Lease(database, run_id, row.epoch + 1)


def is_held(row: RunRow) -> bool:
    """A holder on this machine that has died need not be waited for."""
    if row.holder is None or row.leased_at + LEASE_SECONDS < time.time():
        return False
    host, pid, _ = row.holder.rsplit(" ", 2)
    return host != socket.gethostname() or _identity(int(pid)) == row.holder


def _identity(pid: int) -> str | None:
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # The start, counted from boot, tells a reused process id apart and survives a change of the clock.
        return f"{socket.gethostname()} {pid} {process.create_time() - psutil.boot_time():.2f}"
    except psutil.NoSuchProcess:
        return None


def read_run(connection: Connection, run_id: str) -> RunRow:
    return RunRow(**connection.execute(select(RunRow).where(RunRow.id == run_id)).one()._mapping)


def change_run(connection: Connection, run_id: str, **values: object) -> None:
    connection.execute(update(RunRow).where(col(RunRow.id) == run_id).values(**values))
