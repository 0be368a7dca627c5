"""Writes the archive. New files come first and the manifest last, so a kill at any moment leaves it whole."""

import fcntl
import io
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import polars as pl

from recommender.admission import VISITOR
from recommender.logs.columns import EVENTS
from recommender.store import write_whole
from recommender.versions import Position
from schemas.events import DAY_MS
from streams.erasures import Erasure
from workers.trainer.archive import MANIFEST, READERS, SCHEMAS, Archive, Kind, Part

FILE_ROWS = 500_000
GROUP_ROWS = 32_768

_session, _arrived = pl.col("session_id"), pl.col("arrived")
_content = pl.struct(EVENTS.names()).hash()


class Archivist(Archive):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        (folder / READERS).touch()

    def append(self, kind: Kind, rows: pl.DataFrame, positions: Mapping[int, Position], now: int) -> None:
        """Add the rows of the records before those positions. An event that is already here is left out."""
        self.manifest.positions[kind] = dict(positions)
        if kind == "events":
            rows = self._unseen(rows)
        if len(rows):
            batch = self.manifest.batch = max(now, self.manifest.batch + 1)
            frames, parts = [rows.with_columns(batch=pl.lit(batch, pl.Int64))], self.manifest.parts[kind]
            # Files of a day merge like the digits of a counter: they stay few, and a row is seldom rewritten.
            while parts and parts[-1].batches[0] // DAY_MS == batch // DAY_MS:
                size = sum(map(len, frames))
                if parts[-1].rows > min(2 * size, FILE_ROWS - size):
                    break
                frames.insert(0, self.scan(kind, [parts.pop()]).collect())
            parts.append(self._write(kind, pl.concat(frames)))
        self._commit()

    def covered(self, erasures: Sequence[Erasure]) -> dict[str, int]:
        """The sessions that these erasures cover, each with the time up to which."""
        users = {id: at for kind, id, at in erasures if kind == "user"}
        sessions = {id: at for kind, id, at in erasures if kind == "session"}
        if users:
            theirs = self.events().filter(pl.col("user_id").is_in(list(users)))
            first = theirs.group_by("session_id", "user_id").agg(_arrived.min())
            for session, user, arrived in first.collect(engine="streaming").iter_rows():
                if arrived <= users[user]:
                    sessions[session] = max(users[user], sessions.get(session, 0))
        return sessions

    def visits(self, sessions: Mapping[str, int]) -> pl.DataFrame:
        """All events of those sessions' visitors, with the column `erased`."""
        visitors = pl.DataFrame({"session_id": list(sessions)}).select(VISITOR).to_series()
        rows = self.events().filter(VISITOR.is_in(visitors.implode())).drop("query_vector")
        return rows.with_columns(erased=_is_erased(sessions)).collect(engine="streaming")

    def erase(self, sessions: Mapping[str, int]) -> None:
        is_erased = _is_erased(sessions)
        for kind, parts in self.manifest.parts.items():
            for at, part in reversed(list(enumerate(parts))):
                if self.scan(kind, [part]).select(is_erased.any()).collect().item():
                    rows = self.scan(kind, [part]).remove(is_erased).collect()
                    parts[at : at + 1] = [self._write(kind, rows)] if len(rows) else []
        self._commit()

    def tidy(self, oldest: int) -> None:
        """Let go of the files that begin before that time, and delete all that the manifest does not name."""
        for parts in self.manifest.parts.values():
            if parts and parts[0].batches[0] < oldest:
                parts[:] = [part for part in parts if part.batches[0] >= oldest]
                self._commit()
        with suppress(BlockingIOError), (self.folder / READERS).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for kind, parts in self.manifest.parts.items():
                named = {part.name for part in parts}
                for path in (self.folder / kind).glob("*.parquet*"):
                    if path.name not in named:
                        path.unlink()

    def _unseen(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Reads only the files that reach over the new timestamps: for fresh events, the last or none."""
        rows, times = rows.filter(_content.is_first_distinct()), rows["timestamp"].unique().sort()
        parts = [
            part
            for part in self.manifest.parts["events"]
            if times.search_sorted(part.timestamps[0]) < times.search_sorted(part.timestamps[1], "right")
        ]
        if not parts:
            return rows
        time = pl.col("timestamp")
        same_time = self.scan("events", parts).filter(time >= times[0], time.is_in(times.implode()))
        return rows.remove(_content.is_in(same_time.select(_content).collect().to_series().implode()))

    def _write(self, kind: Kind, rows: pl.DataFrame) -> Part:
        data, batches, times = io.BytesIO(), rows["batch"], rows["timestamp"].to_numpy()
        rows.select(SCHEMAS[kind].names()).write_parquet(data, row_group_size=GROUP_ROWS)
        name = f"{batches[0]}-{secrets.token_hex(4)}.parquet"
        write_whole(self.folder / kind / name, data.getvalue())
        return Part(name, len(rows), (batches[0], batches[-1]), (int(times.min()), int(times.max())))

    def _commit(self) -> None:
        write_whole(self.folder / MANIFEST, msgspec.json.encode(self.manifest))


def _is_erased(sessions: Mapping[str, int]) -> pl.Expr:
    return _arrived <= _session.replace_strict(dict(sessions), default=-1, return_dtype=pl.Int64)
