"""The claims that a replayed file's rows met, for the rules to judge them by."""

import pickle
from collections.abc import Collection

from chalicelib.core.model import Record
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.rules.claims_ahead import ClaimsAhead
from chalicelib.merge.diff import Change
from chalicelib.merge.stored import Current
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.journal import stamp_of
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.spill import open_spill

_SCHEMA = """
CREATE TABLE changes (stamp INTEGER, id TEXT, change BLOB, PRIMARY KEY (stamp, id));
CREATE TABLE earlier (id TEXT, until INTEGER, state BLOB, PRIMARY KEY (id, until));
"""


class ClaimsThen(ClaimsAhead):
    """File after file asks for the same records. So each entry is read once, and each change taken back once."""

    def __init__(self, records: Records) -> None:
        super().__init__()
        self._records, self._disk = records, open_spill(_SCHEMA)
        self._entries: set[int] = set()
        self._keys: set[str] = set()
        """The entries and the fields that are on disk."""

    def close(self) -> None:
        super().close()
        self._disk.close()

    def _stored(self, draft: Draft, ids: list[str], keys: Collection[str]) -> dict[str, Current]:
        if not self._keys.issuperset(keys):
            self._keys.update(keys)
            self._entries.clear()
            self._disk.executescript("DELETE FROM changes; DELETE FROM earlier;")
        start, stored = stamp_of(self.turn or 0), self._records.fetch(ids, keys=self._keys)
        return {one: self._before(start, one, current) for one, current in stored.items()}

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
