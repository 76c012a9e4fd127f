"""Sources and arrays, by content hash."""

from collections.abc import Mapping

import sqlalchemy as sa

from farm.store.connection import Store
from farm.store.tables import BLOB

_PART_BYTES = 16 * 2**20


def put(store: Store, blobs: Mapping[str, bytes]) -> None:
    # A transaction a part, so that a large input never keeps the coordinator from writing for long.
    for digest, content in blobs.items():
        with store.reading() as connection:
            present = set(connection.scalars(sa.select(BLOB.c.part).where(BLOB.c.digest == digest)))
        for part, start in enumerate(range(0, len(content) or 1, _PART_BYTES)):
            if part not in present:
                row = {"digest": digest, "part": part, "content": content[start : start + _PART_BYTES]}
                with store.writing() as connection:
                    connection.execute(store.insert_new(BLOB), row)


def get(store: Store, digest: str) -> bytes:
    with store.reading() as connection:
        query = sa.select(BLOB.c.content).where(BLOB.c.digest == digest).order_by(BLOB.c.part)
        return b"".join(connection.scalars(query))
