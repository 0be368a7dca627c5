"""The lists that a real pipeline served, kept on disk until each is judged in its turn."""

import sqlite3
from collections.abc import Iterator

from msgspec import json

from schemas.lists import Recommendations

_decode = json.Decoder(Recommendations).decode


class Collected:
    def __init__(self) -> None:
        self.differences = 0
        """Lists that the pipeline changed, lost or added."""
        self._store = sqlite3.connect("")  # A temporary file, gone when closed.
        self._store.execute("CREATE TABLE lists (session TEXT, time INTEGER, list BLOB)")
        self._store.execute("CREATE INDEX place ON lists (session, time)")

    def add(self, served: Recommendations) -> None:
        row = served.session_id, served.timestamp, json.encode(served)
        self._store.execute("INSERT INTO lists VALUES (?, ?, ?)", row)

    def take(self, expected: Recommendations) -> Recommendations | None:
        """The list that was served in place of this one. Its revision, a Kafka position, is renumbered."""
        row = self._store.execute(
            "SELECT rowid, list FROM lists WHERE session = ? AND time = ? ORDER BY rowid DESC",
            (expected.session_id, expected.timestamp),
        ).fetchone()
        served = None
        if row:
            self._store.execute("DELETE FROM lists WHERE rowid = ?", row[:1])
            served = _decode(row[1])
            served.revision = expected.revision
        self.differences += served != expected
        return served

    def rest(self) -> Iterator[Recommendations]:
        """Those that no request called for, with revision 0 so that they replace none."""
        for (data,) in self._store.execute("SELECT list FROM lists"):
            self.differences += 1
            served = _decode(data)
            served.revision = 0
            yield served

    def close(self) -> None:
        self._store.close()
