"""The claims that a replayed file's rows met, for the rules to judge them by."""

import pickle
from bisect import bisect_left, insort
from collections.abc import Collection
from operator import itemgetter

from chalicelib.core.model import Record
from chalicelib.core.values import keys_unlike
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.rules.claims_ahead import ClaimsAhead, with_latest_claim
from chalicelib.merge.claims import Claim, Sender, claims_after, said_by
from chalicelib.merge.diff import Change
from chalicelib.merge.scope import Scope
from chalicelib.merge.stored import NOTHING, Current, claims_of
from chalicelib.store.delivery import Reading
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.journal import stamp_of
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.spill import open_spill

_SCHEMA = """
CREATE TABLE changes (stamp INTEGER, id TEXT, change BLOB, PRIMARY KEY (stamp, id));
CREATE TABLE earlier (id TEXT, until INTEGER, state BLOB, PRIMARY KEY (id, until));
"""


class ClaimsThen(ClaimsAhead):
    """Other feeds' claims are as they were at the file's turn. The feed's own follow from the new readings alone.

    File after file asks for the same records. So each entry is read once, and each change taken back once.
    """

    def __init__(self, records: Records, first_turn: int) -> None:
        super().__init__()
        self._records, self._first_turn, self._disk = records, first_turn, open_spill(_SCHEMA)
        self._scopes: list[tuple[int, Scope]] = []
        self._entries: set[int] = set()
        self._keys: set[str] = set()
        """The entries and the fields that are on disk."""

    def note_scope(self, reading: Reading) -> None:
        """Of one of the feed's own."""
        if reading.scope:
            insort(self._scopes, (reading.turn, reading.scope), key=itemgetter(0))

    def claims(self, draft: Draft, ids: list[str], keys: Collection[str]) -> dict[str, list[Claim]]:
        stored, remembered, feed = self._fetch(ids, keys), self._said.read(ids), draft.feed.name

        def claims_at(turn: int, record_id: str) -> list[Claim]:
            state = self._before(stamp_of(turn), record_id, stored.get(record_id, NOTHING))
            return claims_of(state, draft.first_feed)

        claims = {}
        for one in ids:
            named_at, said = remembered.get(one) or (0, said_by(claims_at(self._first_turn, one), feed))
            if named_at == self.turn:
                claims[one] = with_latest_claim(claims_at(self.turn, one), feed, said)
            else:
                said = {} if self._was_withdrawn(one, said, named_at) else said
                claims[one] = _with_own_values(claims_at(self.turn, one), feed, said)
        return claims

    def close(self) -> None:
        super().close()
        self._disk.close()

    def _was_withdrawn(self, record_id: str, said: Record, named_at: int) -> bool:
        start, stop = (bisect_left(self._scopes, turn, key=itemgetter(0)) for turn in (named_at, self.turn))
        return any(scope.withdraws(record_id, said, turn == named_at) for turn, scope in self._scopes[start:stop])

    def _fetch(self, ids: list[str], keys: Collection[str]) -> dict[str, Current]:
        if not self._keys.issuperset(keys):
            self._keys.update(keys)
            self._entries.clear()
            self._disk.executescript("DELETE FROM changes; DELETE FROM earlier;")
        return self._records.fetch(ids, keys=self._keys)

    def _before(self, start: int, record_id: str, state: Current) -> Current:
        nearest = "SELECT state FROM earlier WHERE id = ? AND until >= ? ORDER BY until LIMIT 1"
        for (packed,) in self._disk.execute(nearest, [record_id, start]) if state.stamp >= start else ():
            state = pickle.loads(packed)
        while (stamp := state.stamp) >= start and (change := self._change(stamp, record_id)):
            state = change.before(state)
            self._disk.execute("INSERT INTO earlier VALUES (?, ?, ?)", [record_id, stamp, pickle.dumps(state)])
        return state

    def _change(self, stamp: int, record_id: str) -> Change | None:
        if stamp not in self._entries:
            self._entries.add(stamp)
            entry = journal.entry_at(self._records.database, self._records.collection, stamp)
            changes = entry.merged.all_changes() if entry else ()
            narrowed = (one._replace(old=self._narrowed(one.old), new=self._narrowed(one.new)) for one in changes)
            rows = ((stamp, one.id, pickle.dumps(one)) for one in narrowed)
            self._disk.executemany("INSERT OR IGNORE INTO changes VALUES (?, ?, ?)", rows)
        found = self._disk.execute("SELECT change FROM changes WHERE stamp = ? AND id = ?", [stamp, record_id])
        return next((pickle.loads(packed) for (packed,) in found), None)

    def _narrowed(self, values: Record | None) -> Record | None:
        return values and {key: values[key] for key in values.keys() & self._keys}


def _with_own_values(claims: list[Claim], feed: str, said: Record) -> list[Claim]:
    """A value that the old readings gave too keeps its place in the order of claims."""
    then = said_by(claims, feed)
    news = {key: said[key] for key in keys_unlike(said, then)}
    gone = {key: None for key in then if key in news or key not in said}
    rest = claims_after(claims, gone, Sender(feed, 0, "unset")) or []
    return [*rest, Claim(feed, news)] if news else rest
