"""What records would be had other readings stood, worked out from the journal.

A record is first taken back, change by change, to a clean start. On the way its claims show what each row said. Then
the rows that stand are merged again, in order. The journal is read once and sorted into batches on disk, so memory
grows with the IDs and not with the deliveries.
"""

import pickle
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from hashlib import blake2b
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from chalicelib.flows.rewrite.runs import SentRows, journaled_runs, row_of, staged_runs
from chalicelib.flows.services import Services
from chalicelib.merge.batches import Merged, Sent, merged_of
from chalicelib.merge.claims import Claim, Sender, claims_after, said_by, withdrawn
from chalicelib.merge.diff import Change, change_to
from chalicelib.merge.ranking import Ranks
from chalicelib.merge.scope import Scope
from chalicelib.merge.stored import NOTHING, Current, claims_of
from chalicelib.store.bucket.staged import saved_batches
from chalicelib.store.delivery import Reading
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.record_sizes import in_batches
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.spill import compressed, decompressed, open_spill

if TYPE_CHECKING:
    import sqlite3

_SCHEMA = """
CREATE TABLE readings (turn INTEGER PRIMARY KEY, reading BLOB);
CREATE TABLE steps (batch INTEGER, stamp INTEGER, step BLOB);
CREATE INDEX step_order ON steps (batch, stamp);
CREATE TABLE runs (turn INTEGER, place INTEGER, run BLOB, PRIMARY KEY (turn, place));
CREATE TABLE rows (key BLOB PRIMARY KEY, row BLOB);
"""


class _Run(NamedTuple):
    """Rows of a standing reading that apply in one way."""

    turn: int
    place: int
    sender: Sender
    rows: list[tuple[str, Sent]]


class _Step(NamedTuple):
    """What one journal entry, or one batch of a replay, holds for one batch of records."""

    changes: list[Change]
    runs: list[_Run]


@contextmanager
def timeline(
    services: Services, records: Records, first_feed: str, subject: Iterable[list[str]]
) -> Iterator["Timeline"]:
    """Of the records in `subject`, whose batches are split if need be and never joined."""
    with closing(open_spill(_SCHEMA)) as spill:
        yield Timeline(services, records, first_feed, subject, spill)


class Timeline:
    def __init__(
        self,
        services: Services,
        records: Records,
        first_feed: str,
        subject: Iterable[list[str]],
        spill: "sqlite3.Connection",
    ) -> None:
        self._services, self._records, self._first_feed, self._spill = services, records, first_feed, spill
        self._batch_of: dict[str, int] = {}
        self._places = 0
        new = ([one for one in ids if one not in self._batch_of] for ids in subject)
        batches = (batch for ids in new for batch in in_batches(records.database, records.collection, ids))
        for number, batch in enumerate(batches):
            self._batch_of |= dict.fromkeys(batch, number)

    def __len__(self) -> int:
        return len(self._batch_of)

    def read(self, start: int, stop: int | None, standing: Iterable[Reading] = ()) -> None:
        """Sort the journal between two stamps, and the readings that are to be merged again."""
        journaled: dict[int, Reading] = {}
        for reading in standing:
            self._spill.execute(
                "INSERT INTO readings VALUES (?, ?)", [reading.turn, compressed((reading.feed, reading.scope))]
            )
            journaled[reading.delivery] = Reading(
                reading.delivery, reading.turn, reading.feed, 0, stamps=reading.stamps
            )
            for batch in saved_batches(self._services.bucket, reading.staged, {}):
                self._sort(0, [], self._runs(reading, staged_runs(reading, batch)))
        for entry in journal.entries(
            self._services.database, self._records.collection, start, stop, changing=not journaled
        ):
            stands = journaled.get(entry.delivery)
            is_own = stands and entry.stamp in range(*stands.stamps)
            runs = self._runs(stands, journaled_runs(stands, entry.merged)) if stands and is_own else ()
            self._sort(entry.stamp, entry.merged.all_changes(), runs)

    def rewound(self, leave: Callable[[str, Current], bool]) -> Iterator[dict[str, tuple[Current, Current]]]:
        """In batches, each record as it is and as it was at the start, apart from those to `leave`."""
        for number, ids in groupby(self._batch_of, self._batch_of.__getitem__):
            wanted = list(ids)
            stored = self._records.fetch(wanted)
            present = {one: stored.get(one, NOTHING) for one in wanted if not leave(one, stored.get(one, NOTHING))}
            past = self._rewind(number, dict(present)) if present else {}
            yield {one: (current, past[one]) for one, current in present.items()}

    def merged(self, ranks: Ranks, leave: Callable[[str, Current], bool]) -> Iterator[Merged]:
        """In batches, the changes that make the records what the standing readings alone make them."""
        for batch in self.rewound(leave):
            claims = {one: claims_of(past, self._first_feed) for one, (_, past) in batch.items()}
            self._merge_again(claims)
            changes = (change_to(one, batch[one][0], claims[one], ranks, self._first_feed) for one in sorted(batch))
            yield merged_of([change for change in changes if change])

    def _runs(self, reading: Reading, runs: Iterable[tuple[Sender, SentRows]]) -> Iterator[_Run]:
        for sender, rows in runs:
            self._places += 1
            yield _Run(reading.turn, self._places, sender, [row for row in rows if row[0] in self._batch_of])

    def _sort(self, stamp: int, changes: list[Change], runs: Iterable[_Run]) -> None:
        steps: dict[int | None, _Step] = defaultdict(lambda: _Step([], []))
        batch_of = self._batch_of.get
        for change in changes:
            steps[batch_of(change.id)].changes.append(change)
        for run in runs:
            by_batch = defaultdict(list)
            for row in run.rows:
                by_batch[batch_of(row[0])].append(row)
            for number, rows in by_batch.items():
                steps[number].runs.append(run._replace(rows=rows))
        packed = ((number, stamp, compressed(step)) for number, step in steps.items() if number is not None)
        self._spill.executemany("INSERT INTO steps VALUES (?, ?, ?)", packed)

    def _rewind(self, number: int, states: dict[str, Current]) -> dict[str, Current]:
        """Take the records back, and note on the way what each standing row said."""
        self._spill.executescript("DELETE FROM runs; DELETE FROM rows;")
        keys: dict[str, tuple[str, Sent, bytes]] = {}
        found = self._spill.execute("SELECT stamp, step FROM steps WHERE batch = ? ORDER BY stamp DESC", [number])
        for stamp, packed in found:
            step: _Step = decompressed(packed)
            for run in step.runs:
                self._note_run(run, states, keys)
            for change in step.changes:
                # A change that MongoDB refused, or whose loader was taken over, never reached its record.
                if change.id in states and states[change.id].stamp == stamp:
                    states[change.id] = change.before(states[change.id])
                    keys.pop(change.id, None)
        return states

    def _note_run(self, run: _Run, states: dict[str, Current], keys: dict[str, tuple[str, Sent, bytes]]) -> None:
        """Daily files say the same again and again, so each row is kept once, under a digest of its values."""
        feed, noted, new_rows = run.sender.feed, [], []
        for record_id, sent in run.rows:
            if record_id not in states:
                continue
            known = keys.get(record_id)
            if known is None or known[0] != feed or known[1] != sent or type(sent) is dict:
                row = pickle.dumps(row_of(feed, sent, states[record_id], self._first_feed))
                known = keys[record_id] = feed, sent, blake2b(row, digest_size=16).digest()
                new_rows.append((known[2], row))
            noted.append((record_id, known[2]))
        self._spill.executemany("INSERT OR IGNORE INTO rows VALUES (?, ?)", new_rows)
        self._spill.execute(
            "INSERT INTO runs VALUES (?, ?, ?)", [run.turn, run.place, pickle.dumps((run.sender, noted))]
        )

    def _merge_again(self, claims: dict[str, list[Claim]]) -> None:
        latest: dict[str, tuple[object, bytes]] = {}
        for turn, reading in self._spill.execute("SELECT * FROM readings ORDER BY turn") if claims else ():
            named: set[str] = set()
            for (packed,) in self._spill.execute("SELECT run FROM runs WHERE turn = ? ORDER BY place", [turn]):
                sender, rows = pickle.loads(packed)
                how = sender._replace(delivery=0)
                for record_id, key in rows:
                    named.add(record_id)
                    if latest.get(record_id) != (how, key):  # saying the same again changes nothing
                        latest[record_id] = how, key
                        claims[record_id] = self._after(claims[record_id], key, sender)
            feed, scope = decompressed(reading)
            for record_id in _omitted(scope, feed, claims, named) if scope else ():
                claims[record_id] = withdrawn(claims[record_id], feed)
                latest.pop(record_id, None)

    def _after(self, claims: list[Claim], key: bytes, sender: Sender) -> list[Claim]:
        [(row,)] = self._spill.execute("SELECT row FROM rows WHERE key = ?", [key])
        after = claims_after(claims, pickle.loads(row), sender)
        return claims if after is None else after


def _omitted(scope: Scope, feed: str, claims: dict[str, list[Claim]], named: Collection[str]) -> list[str]:
    candidates = (claims.keys() - named) | (claims.keys() & scope.overruled)
    said = {one: values for one in candidates if (values := said_by(claims[one], feed))}
    return [one for one, values in said.items() if scope.withdraws(one, values, one in named)]
