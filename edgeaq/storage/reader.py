"""Opens the store for programs other than the daemon, which only read it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edgeaq.errors import UserError
from edgeaq.storage.schema import FILE_NAME, VERSION_1_VIEWS, connect, version_of


@contextmanager
def read_only(folder: Path) -> Iterator[sqlite3.Connection]:
    """Yield the store as it stands, while the daemon runs or not. An older store has today's shape."""
    path = folder.absolute() / FILE_NAME
    if not path.exists():
        raise UserError(f"there is no store at {path}: the daemon makes it when it first runs")
    try:
        with closing(connect(path, read_only=True)) as database:
            if version_of(database, path) == 1:
                database.execute("PRAGMA temp_store = MEMORY")
                database.executescript(VERSION_1_VIEWS)
            yield database
    except sqlite3.Error as error:
        raise UserError(f"cannot read the store {path}: {error}") from None
