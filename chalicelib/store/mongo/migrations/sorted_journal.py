"""A collection's old journal, sorted on disk by record, and then by entry again. Memory holds one batch at a time."""

import pickle
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby, islice
from typing import Generic, NamedTuple, TypeVar

from chalicelib.merge.batches import Origin, Sent
from chalicelib.merge.claims import Mode, Sender
from chalicelib.merge.diff import Change
from chalicelib.store.mongo.migrations.format1 import OldEntry
from chalicelib.store.mongo.migrations.retrace import Retraced, Step
from chalicelib.store.spill import open_spill

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE ids (id TEXT PRIMARY KEY, new_id TEXT, feed TEXT) WITHOUT ROWID;
CREATE TABLE steps (id TEXT, stamp INTEGER, at INTEGER, run INTEGER, pattern INTEGER, rest BLOB);
CREATE TABLE sent (stamp INTEGER, at INTEGER, sent BLOB, PRIMARY KEY (stamp, at));
CREATE TABLE changes (stamp INTEGER, change BLOB);
CREATE INDEX changes_by_entry ON changes (stamp);
"""
_T = TypeVar("_T")


class OldRecord(NamedTuple):
    """A record of format 1, with the feed that last named it, if the journal tells."""

    id: str
    feed: str | None


class _Run(NamedTuple):
    delivery: int
    feed: str
    replaces: bool | None
    """None for an undo or a rollback."""
    newer_by: tuple[str, ...]


class _Numbered(Generic[_T]):
    """Values that many rows share."""

    def __init__(self) -> None:
        self.values: list[_T] = []
        self._numbers: dict[_T, int] = {}

    def number(self, value: _T) -> int:
        if value not in self._numbers:
            self._numbers[value] = len(self.values)
            self.values.append(value)
        return self._numbers[value]


class SortedJournal:
    def __init__(self) -> None:
        self._disk = open_spill(_SCHEMA)
        self._runs: _Numbered[_Run] = _Numbered()
        self._patterns: _Numbered[tuple[str, ...]] = _Numbered()
        self.shared = False
        """Whether records may have claims of several feeds, which format 1 merged in a way of its own."""

    def close(self) -> None:
        self._disk.close()

    def add_ids(self, ids: Iterable[str]) -> None:
        self._disk.executemany("INSERT OR IGNORE INTO ids VALUES (?1, ?1, NULL)", ((one,) for one in ids))

    def add_entry(self, entry: OldEntry, feed: str) -> None:
        self.shared |= any(not change.previous for change in entry.changes.values())  # another program's document
        self._disk.executemany("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?)", self._steps(entry, feed))
        named = "INSERT INTO ids VALUES (?1, ?1, ?2) ON CONFLICT (id) DO UPDATE SET feed = ?2"
        self._disk.executemany(named, ((one, feed) for one in entry.ids))

    def ids(self, feed: str | None = None) -> Iterator[str]:
        found = self._disk.execute("SELECT id FROM ids WHERE ?1 IS NULL OR feed = ?1", [feed])
        return (record_id for (record_id,) in found)

    def sources(self) -> Iterator[OldRecord]:
        return map(OldRecord._make, self._disk.execute("SELECT id, feed FROM ids"))

    def rename(self, new_ids: Iterable[tuple[str, str]]) -> None:
        self._disk.execute("CREATE TABLE renamed (id TEXT PRIMARY KEY, new_id TEXT)")
        self._disk.executemany("INSERT INTO renamed VALUES (?, ?)", new_ids)
        self._disk.executescript("""
            UPDATE ids SET new_id = (SELECT new_id FROM renamed WHERE id = ids.id) WHERE id IN (SELECT id FROM renamed);
            CREATE INDEX steps_by_record ON steps (id, stamp);
        """)

    def batches(self, size: int) -> Iterator[dict[str, list[OldRecord]]]:
        """Each new ID, with the records that get it."""
        found = self._disk.execute("SELECT new_id, id, feed FROM ids ORDER BY new_id, id")
        groups = ((new, [OldRecord(*row[1:]) for row in rows]) for new, rows in groupby(found, lambda row: row[0]))
        return iter(lambda: dict(islice(groups, size)), {})

    @cached_property
    def _senders(self) -> list[tuple[int, Sender | None]]:
        """Each run's delivery and sender, once all entries are added."""
        return [
            (delivery, None if replaces is None else Sender(feed, delivery, self._mode(replaces), newer_by))
            for delivery, feed, replaces, newer_by in self._runs.values
        ]

    def steps(self, record_id: str) -> list[Step]:
        steps = []
        wanted = "SELECT stamp, at, run, pattern, rest FROM steps WHERE id = ? ORDER BY stamp"
        for stamp, at, number, pattern, rest in self._disk.execute(wanted, [record_id]):
            row, change = pickle.loads(rest) if rest else (None, None)
            delivery, sender = self._senders[number]
            sent = row if pattern is None else self._patterns.values[pattern]
            steps.append(Step(stamp, at, delivery, sender, sent, change))
        return steps

    def keep(self, retraced: Retraced) -> None:
        for stamp, at, sent in retraced.sent:
            self._disk.execute("INSERT INTO sent VALUES (?, ?, ?)", [stamp, at, pickle.dumps(sent)])
        for stamp, change in retraced.changes:
            self._disk.execute("INSERT INTO changes VALUES (?, ?)", [stamp, pickle.dumps(change)])

    def new_ids(self, entry: OldEntry) -> list[str]:
        if self._disk.execute("SELECT 1 FROM renamed").fetchone() is None:
            return entry.ids
        wanted = "SELECT new_id FROM ids WHERE id = ?"
        return [self._disk.execute(wanted, [one]).fetchone()[0] for one in entry.ids]

    def new_sent(self, entry: OldEntry) -> list[Sent]:
        sent = list(entry.sent)
        for at, packed in self._disk.execute("SELECT at, sent FROM sent WHERE stamp = ?", [entry.stamp]):
            sent[at] = pickle.loads(packed)
        return sent

    def new_changes(self, entry: OldEntry) -> list[Change]:
        found = self._disk.execute("SELECT change FROM changes WHERE stamp = ?", [entry.stamp])
        return [pickle.loads(packed) for (packed,) in found]

    def new_origins(self, entry: OldEntry) -> list[Origin]:
        return [
            Origin(start, member, sheet, self._mode(replaces), tuple(newer_by))
            for start, member, sheet, replaces, newer_by in entry.origins
        ]

    def _mode(self, replaces: bool) -> Mode:
        if self.shared:
            return "replace across feeds" if replaces else "merge across feeds"
        return "replace" if replaces else "merge"

    def _steps(self, entry: OldEntry, feed: str) -> Iterator[tuple[str, int, int, int, int | None, bytes | None]]:
        runs = {
            start: _Run(entry.delivery, feed, replaces, tuple(path)) for start, _, _, replaces, path in entry.origins
        }
        run = self._runs.number(_Run(entry.delivery, feed, None, ()))
        for at, record_id in enumerate(entry.ids):
            run = self._runs.number(runs[at]) if at in runs else run
            sent, change = entry.sent[at] if entry.sent else None, entry.changes.get(at)
            pattern, row = (self._patterns.number(sent), None) if isinstance(sent, tuple) else (None, sent)
            rest = pickle.dumps((row, change)) if change or row is not None else None
            yield record_id, entry.stamp, at, run, pattern, rest
