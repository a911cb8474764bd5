"""Runs, their facts and receipts, their conversations and model calls, and keys without credit."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _run_id() -> sa.Column[str]:
    return sa.Column("run_id", sa.String, sa.ForeignKey("runs.id"), nullable=False)


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("id", sa.String, primary_key=True),
        *_required(sa.Float, "created_at", "leased_at", "woken_at"),
        *_required(sa.Integer, "epoch", "wakes", "fruitless_wakes", "settled", "receipts", "exported"),
        *_required(sa.BigInteger, "urgency"),
        *_required(sa.String, "exported_to", "held_on"),
        *_required(sa.Boolean, "ended", "uses_gitlab", "tidied"),
        sa.Column("due_at", sa.Float),
        sa.Column("holder", sa.String),
        sa.Column("flow_run_id", sa.String),
    )
    op.create_index("ix_runs_due_at", "runs", ["due_at"])
    op.create_index("ix_runs_tidied", "runs", ["tidied"])
    op.create_table(
        "facts",
        _run_id(),
        *_required(sa.Integer, "number"),
        *_required(sa.Float, "at"),
        sa.Column("epoch", sa.Integer),
        *_required(sa.String, "slot", "kind", "body"),
        sa.PrimaryKeyConstraint("run_id", "number"),
    )
    op.create_table(
        "receipts",
        _run_id(),
        *_required(sa.Integer, "number"),
        *_required(sa.String, "body", "digest"),
        sa.PrimaryKeyConstraint("run_id", "number"),
    )
    op.create_table(
        "holds",
        sa.Column("fingerprint", sa.String, primary_key=True),
        *_required(sa.String, "model", "message"),
        *_required(sa.Float, "probed_at"),
    )
    op.create_table(
        "entries",
        _run_id(),
        *_required(sa.String, "conversation", "body"),
        *_required(sa.Integer, "number"),
        sa.PrimaryKeyConstraint("run_id", "conversation", "number"),
    )
    op.create_table(
        "calls",
        sa.Column("id", sa.Integer, primary_key=True),
        _run_id(),
        *_required(sa.Float, "at", "usd"),
        *_required(sa.String, "invocation", "task", "role", "model", "outcome"),
        *_required(sa.Integer, "input", "cache_write", "cache_read", "output"),
    )
    op.create_index("ix_calls_run_id", "calls", ["run_id"])
    op.create_table(
        "turns",
        sa.Column("ticket", sa.String, primary_key=True),
        _run_id(),
        *_required(sa.String, "resource"),
        *_required(sa.Integer, "number", "epoch"),
        sa.Column("holds", sa.String, unique=True),
        sa.Column("kept_until", sa.Float),
    )
    op.create_table(
        "promotions",
        *_required(sa.String, "repo", "branch", "sha", "owner", "history"),
        *_required(sa.Float, "at"),
        sa.PrimaryKeyConstraint("repo", "branch", "sha"),
    )
    op.create_table(
        "notices",
        sa.Column("run_id", sa.String, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("occasion", sa.String, primary_key=True),
        sa.Column("block", sa.String, primary_key=True),
        *_required(sa.String, "state"),
        *_required(sa.Integer, "tries"),
        sa.Column("due_at", sa.Float, index=True),
    )
    op.create_table(
        "board",
        sa.Column("name", sa.String, primary_key=True),
        *_required(sa.String, "body"),
        *_required(sa.Float, "at"),
    )
