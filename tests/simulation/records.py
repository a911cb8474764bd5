"""Where a simulated run keeps its facts. Each raises what the ledger raises when it refuses one."""

from darkfactory.core.facts import Event
from darkfactory.core.fold import advance, fold
from darkfactory.core.receipts import broken_links
from darkfactory.ledger.leases import LeaseLost, acquire
from darkfactory.ledger.receipts import read_record


class InMemory:
    """A list, folded by the production code. It is many times quicker than a database."""

    def __init__(self, run_id, requested):
        self.run, self._epoch = fold(run_id, [Event(1, 0, "", requested)]), 0

    def take_over(self):
        self._epoch += 1
        return self._epoch

    def append(self, fact, now, slot, lease, check):
        if lease not in (None, self._epoch):
            raise LeaseLost
        check(self.run)
        advance(self.run, Event(len(self.run.events) + 1, now, slot, fact))
        return lease

    def faults(self):
        return []


class InLedger:
    def __init__(self, ledger, run_id, requested):
        self._ledger, self._lease = ledger, None
        ledger.create(run_id, requested)
        self.run = ledger.snapshot(run_id)

    def take_over(self):
        if self._lease:
            self._lease.release()
        self._lease = acquire(self._ledger.database, self.run.id)
        return self._lease

    def append(self, fact, _now, slot, lease, check):
        self._ledger.append(self.run.id, fact, slot=slot, lease=lease, check=check)
        self.run = self._ledger.snapshot(self.run.id)
        return lease and lease.epoch

    def faults(self):
        self._ledger.forget(self.run.id)
        return list(broken_links(self.run.id, *read_record(self._ledger.database, self.run.id)))
