"""The ledger's tables. A change here needs a migration."""

import time

from sqlalchemy import BigInteger, Dialect, MetaData, String, TypeDecorator
from sqlmodel import Field, SQLModel


class Name(TypeDecorator[str]):
    """Text that is not JSON. PostgreSQL refuses NUL, and both databases refuse half a surrogate pair."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


class Table(SQLModel):
    metadata = MetaData()


class RunRow(Table, table=True):
    """Who drives a run, and when it next needs driving. All that it has done is in its facts."""

    __tablename__ = "runs"
    id: str = Field(primary_key=True, sa_type=Name)
    created_at: float
    urgency: int = Field(default=0, sa_type=BigInteger)
    due_at: float | None = Field(default=None, index=True)
    ended: bool = False
    uses_gitlab: bool = False
    tidied: bool = Field(default=False, index=True)
    epoch: int = 0
    holder: str | None = None
    leased_at: float = 0
    """When the lease was last taken, renewed or released. Stored by the database's clock, read by ours."""
    flow_run_id: str | None = None
    wakes: int = 0
    fruitless_wakes: int = 0
    """Flow runs started since the last fact."""
    woken_at: float = 0
    settled: int = 0
    """Its `version` when the reconciler last found it waiting behind the right form."""
    receipts: int = 0
    exported: int = 0
    """How many of its receipts are stored at `exported_to`."""
    exported_to: str = ""
    held_on: str = ""
    """The fingerprint of the model key whose credit it last waited for."""

    @property
    def version(self) -> int:
        """Grows with every fact and every driver."""
        return self.receipts + self.epoch

    @property
    def is_due(self) -> bool:
        return self.due_at is not None and self.due_at <= time.time()


class FactRow(Table, table=True):
    __tablename__ = "facts"
    run_id: str = Field(primary_key=True, foreign_key="runs.id")
    number: int = Field(primary_key=True)
    at: float
    epoch: int | None
    """None for what a person or the reconciler recorded."""
    slot: str
    kind: str
    body: str


class ReceiptRow(Table, table=True):
    """One for each fact, with the same number."""

    __tablename__ = "receipts"
    run_id: str = Field(primary_key=True, foreign_key="runs.id")
    number: int = Field(primary_key=True)
    body: str
    digest: str


class HoldRow(Table, table=True):
    """A model key that is out of credit."""

    __tablename__ = "holds"
    fingerprint: str = Field(primary_key=True)
    model: str = Field(sa_type=Name)
    message: str = Field(sa_type=Name)
    probed_at: float
    """By the database's clock. Zero when a person has asked for a probe."""


class EntryRow(Table, table=True):
    """One piece of an agent's conversation."""

    __tablename__ = "entries"
    run_id: str = Field(primary_key=True, foreign_key="runs.id")
    conversation: str = Field(primary_key=True, sa_type=Name)
    number: int = Field(primary_key=True)
    body: str


class CallRow(Table, table=True):
    """A model call. Written before the call at its ceiling, and settled when the outcome is known."""

    __tablename__ = "calls"
    id: int | None = Field(default=None, primary_key=True)
    run_id: str = Field(foreign_key="runs.id", index=True)
    at: float
    invocation: str = Field(sa_type=Name)
    task: str = Field(sa_type=Name)
    role: str
    model: str = Field(sa_type=Name)
    outcome: str = "ambiguous"
    usd: float
    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0


class TurnRow(Table, table=True):
    """A place in the queue for something that runs share. It lapses with the lease of that epoch."""

    __tablename__ = "turns"
    ticket: str = Field(primary_key=True)
    resource: str
    number: int
    run_id: str = Field(foreign_key="runs.id")
    epoch: int
    holds: str | None = Field(default=None, unique=True)
    """The resource, once the turn has come. The database itself then allows no second holder."""
    kept_until: float | None = None
    """Set while the holder is between two steps."""


class PromotionRow(Table, table=True):
    """The latest time that the factory set out to put a commit on an environment's branch."""

    __tablename__ = "promotions"
    repo: str = Field(primary_key=True)
    branch: str = Field(primary_key=True)
    sha: str = Field(primary_key=True)
    at: float
    owner: str = ""
    """The run, if the branch is its alone."""
    history: str = ""
    """What GitLab had already done with the commit, as JSON."""


class NoticeRow(Table, table=True):
    """A notification, to one block."""

    __tablename__ = "notices"
    run_id: str = Field(primary_key=True, foreign_key="runs.id")
    occasion: str = Field(primary_key=True)
    block: str = Field(primary_key=True, sa_type=Name)
    """Empty until the operator's blocks have been looked up."""
    state: str = "due"
    tries: int = 0
    due_at: float | None = Field(default=0, index=True)
    """By the database's clock. None once nothing more is to be done."""


class BoardRow(Table, table=True):
    """A note that machines leave for each other."""

    __tablename__ = "board"
    name: str = Field(primary_key=True)
    body: str
    at: float
    """By the database's clock."""
