"""Sentence vectors kept on disk between runs, in one SQLite file per model.

The cache only saves time. Where it cannot be read or written, texts are embedded again.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.frozen import frozen

MOST_VECTORS = 1_000_000  # 2 GB with the default model; the oldest go first
SECONDS_TO_WAIT = 5  # for another process that is writing
_STORED = np.dtype("<f4")
_TABLE = "CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)"


@frozen
class VectorCache:
    """Keyed by a hash of the text, so the texts themselves are not stored."""

    database: sqlite3.Connection

    def get(self, texts: Sequence[str]) -> dict[str, Floats]:
        """The vector, float32 (width,), of each text that has one."""
        found = {}
        with suppress(sqlite3.Error):
            for text in texts:
                row = self.database.execute(
                    "SELECT vector FROM vectors WHERE key = ?", [_key(text)]
                ).fetchone()
                if row is not None:
                    found[text] = np.frombuffer(row[0], _STORED)
        return found

    def put(self, texts: Sequence[str], vectors: Floats) -> None:
        """vectors: float32 (texts, width)."""
        rows = zip(map(_key, texts), (vector.tobytes() for vector in vectors.astype(_STORED)), strict=True)
        with suppress(sqlite3.Error), self.database:
            self.database.execute(_TABLE)
            self.database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            self.database.execute(
                "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [MOST_VECTORS]
            )


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "knn"


@contextmanager
def opened_cache(name: str) -> Iterator[VectorCache]:
    try:
        folder = cache_folder()
        folder.mkdir(0o700, parents=True, exist_ok=True)  # a vector gives away much of its text
        database = sqlite3.connect(folder / f"{name}.sqlite", SECONDS_TO_WAIT)
    except (OSError, RuntimeError, sqlite3.Error):  # RuntimeError: no home folder
        database = sqlite3.connect(":memory:")
    with closing(database):
        yield VectorCache(database)


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()
