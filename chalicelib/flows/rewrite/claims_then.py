"""The claims that a replayed file's rows meet, for the rules to judge them by.

They are what the standing readings before it make of a record, with the replay's own in the place of the old ones. Each
row is noted by its ID, and merged only once its record is asked for.
"""

import pickle
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from chalicelib.core.model import Keys, Record
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.rewrite.earlier_states import EarlierStates
from chalicelib.flows.rewrite.runs import journaled_runs, row_of, staged_runs
from chalicelib.flows.rules.claims_ahead import ClaimsAhead
from chalicelib.merge.batches import Sent
from chalicelib.merge.claims import Claim, Sender, claims_after, said_by, withdrawn
from chalicelib.merge.scope import Scope
from chalicelib.merge.stored import NOTHING, Current, claims_of
from chalicelib.store.bucket.staged import saved_batches
from chalicelib.store.delivery import Reading
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.journal import stamp_of
from chalicelib.store.spill import SpilledById, open_spill

_SCHEMA = "CREATE TABLE rows (id TEXT, run INTEGER, sent, PRIMARY KEY (id, run)) WITHOUT ROWID;"


class _Run(NamedTuple):
    turn: int
    sender: Sender
    stamp: int
    """Of its journal entry, if it has one."""


class _Merged(NamedTuple):
    """A record's claims after some rows, and before the scope of the last one's reading."""

    claims: list[Claim]
    run: int = -1
    turn: int = 0


class ClaimsThen(ClaimsAhead):
    def __init__(self, whole: Draft, start: int, standing: Iterator[Reading]) -> None:
        """`standing` are the readings from the clean `start` on, apart from those of the files that are yet to come."""
        super().__init__()
        self._whole, self._start, self._standing, self._next = whole, start, standing, next(standing, None)
        self._rows, self._runs = open_spill(_SCHEMA), list[_Run]()
        self._patterns: dict[Keys | None, int] = {}
        self._scopes: list[tuple[int, str, Scope]] = []
        self._keys: set[str] = set()
        self._earlier, self._merged = EarlierStates(whole.records, ()), SpilledById[_Merged](compress=False)

    def claims(self, draft: Draft, ids: list[str], keys: Collection[str]) -> dict[str, list[Claim]]:
        if not ids:
            return {}
        self._catch_up()
        self._keys.update(keys)
        if self._keys != self._earlier.keys:
            self._forget_merged()
            self._earlier, self._merged = EarlierStates(draft.records, self._keys), SpilledById(compress=False)
        stored, known, patterns = draft.records.fetch(ids, keys=self._keys), self._merged.read(ids), [*self._patterns]
        merged = {one: self._merge(one, stored.get(one, NOTHING), known.get(one), patterns) for one in ids}
        self._merged.write(merged.items())
        return {one: self._after_scopes(one, merged[one], self.turn) for one in ids}

    def remember(self, sender: Sender, rows: Iterable[tuple[str, Record, Record]]) -> None:
        self._catch_up()
        self._note(_Run(self.turn, sender, 0), ((record_id, row) for record_id, row, _ in rows))

    def note_scope(self, reading: Reading) -> None:
        if scope := reading.scope:
            self._scopes.append((reading.turn, reading.feed, scope))
            self._scopes.sort(key=itemgetter(0))
            self._keys.update(path[0] for path in (*scope.paths, scope.newer_by) if path)

    def close(self) -> None:
        super().close()
        self._forget_merged()
        self._rows.close()

    def _forget_merged(self) -> None:
        self._earlier.close()
        self._merged.close()

    def _catch_up(self) -> None:
        """Note the standing readings that come before the file."""
        services, collection = self._whole.services, self._whole.feed.collection
        while (reading := self._next) and reading.turn < self.turn:
            for batch in saved_batches(services.bucket, reading.staged, {}):
                for sender, rows in staged_runs(reading, batch):
                    self._note(_Run(reading.turn, sender, 0), rows)
            for entry in journal.entries(services.database, collection, *reading.stamps):
                for sender, rows in journaled_runs(reading, entry.merged):
                    self._note(_Run(reading.turn, sender, entry.stamp), rows)
            self.note_scope(reading)
            self._next = next(self._standing, None)

    def _note(self, run: _Run, rows: Iterable[tuple[str, Sent]]) -> None:
        def packed(sent: Sent) -> bytes | int:
            return pickle.dumps(sent) if isinstance(sent, dict) else patterns.setdefault(sent, len(patterns))

        patterns, number = self._patterns, len(self._runs)
        self._rows.executemany("INSERT INTO rows VALUES (?, ?, ?)", ((one, number, packed(sent)) for one, sent in rows))
        self._runs.append(run)
        self._keys.update(run.sender.newer_by[:1])

    def _merge(self, record_id: str, now: Current, merged: _Merged | None, patterns: list[Keys | None]) -> _Merged:
        earlier, first_feed = self._earlier, self._whole.first_feed
        merged = merged or _Merged(claims_of(earlier.before(stamp_of(self._start), record_id, now), first_feed))
        later = "SELECT run, sent FROM rows WHERE id = ? AND run > ? ORDER BY run"
        for number, packed in self._rows.execute(later, [record_id, merged.run]):
            turn, sender, stamp = self._runs[number]
            sent = patterns[packed] if isinstance(packed, int) else pickle.loads(packed)
            row = row_of(sender.feed, sent, earlier.before(stamp + 1, record_id, now) if stamp else now, first_feed)
            claims = self._after_scopes(record_id, merged, turn)
            after = claims_after(claims, earlier.narrowed(row) or {}, sender)
            merged = _Merged(claims if after is None else after, number, turn)
        return merged

    def _after_scopes(self, record_id: str, merged: _Merged, stop: int) -> list[Claim]:
        claims = merged.claims
        first, last = (bisect_left(self._scopes, turn, key=itemgetter(0)) for turn in (merged.turn, stop))
        for turn, feed, scope in self._scopes[first:last]:
            if (said := said_by(claims, feed)) and scope.withdraws(record_id, said, named=turn == merged.turn):
                claims = withdrawn(claims, feed)
        return claims
