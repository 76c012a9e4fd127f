"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _id(kind: Any = sa.Integer) -> sa.Column[Any]:
    return sa.Column("id", kind, primary_key=True)


def _key() -> sa.Column[Any]:
    return sa.Column("key", sa.String, nullable=False, unique=True)


def _reference(table: str, *, primary_key: bool = False) -> sa.Column[Any]:
    return sa.Column(f"{table}_id", sa.Integer, sa.ForeignKey(f"{table}.id"), nullable=False, primary_key=primary_key)


def upgrade() -> None:
    tags = ("type", "vendor", "architecture", "name")
    op.create_table(
        "device",
        _id(),
        _key(),
        *_required(sa.String, *tags, "driver", "details"),
        *_required(sa.Integer, "compute_units"),
    )
    op.create_table(
        "blob",
        sa.Column("digest", sa.String, primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True),
        *_required(sa.LargeBinary, "content"),
    )
    op.create_table(
        "sweep",
        _id(),
        *_required(sa.String, "kernel", "precision", "revision", "state", "note", "settings"),
        *_required(sa.Boolean, "is_local"),
        *_required(sa.Double, "submitted_at", "seen_at"),
        *_optional(sa.Double, "started_at"),
        *_required(sa.String, "plan"),
    )
    op.create_index("ix_sweep_state", "sweep", ["state"])
    op.create_table(
        "series",
        _id(),
        _key(),
        _reference("device"),
        *_required(sa.String, "kernel", "precision", "revision", "problem", "origin", "clock", "redo"),
        *_optional(sa.String, "entry", "shipped"),
        *_required(sa.Integer, "submitted", "attempt"),
        *_required(sa.Boolean, "finished"),
        *_optional(sa.Double, "flops", "bytes", "transfer_ms"),
        *_optional(sa.BigInteger, "transfer_bytes"),
    )
    op.create_index("ix_series_kernel", "series", ["kernel"])
    op.create_table(
        "progress",
        _reference("sweep", primary_key=True),
        _reference("series", primary_key=True),
        *_required(sa.String, "state", "note"),
        *_optional(sa.BigInteger, "total"),
        *_required(sa.Integer, "done", "failed", "reused"),
        *_optional(sa.Double, "best_ms"),
        *_required(sa.Double, "rate"),
    )
    op.create_table(
        "measurement",
        _id(sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        _reference("series"),
        *_required(sa.String, "configuration", "purpose", "status"),
        *_required(sa.Integer, "attempt"),
        *_optional(sa.Double, "time_ms"),
        *_required(sa.Boolean, "verified"),
        *_required(sa.Double, "measured_at"),
        *_required(sa.String, "card", "message", "samples"),
        *_optional(sa.String, "details"),
        sa.UniqueConstraint("series_id", "configuration", "purpose", "attempt"),
    )
    op.create_table("entry", _id(), _key(), *_required(sa.String, "origin", "kernel", "precision", *tags, "parameters"))
    op.create_table("coordinator", _id(), *_required(sa.String, "holder", "workers"), *_required(sa.Double, "seen_at"))
