"""Records as they were at earlier stamps, in a few fields."""

import pickle
from collections.abc import Collection

from chalicelib.core.model import Record
from chalicelib.merge.diff import Change
from chalicelib.merge.stored import Current
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.spill import open_spill

_SCHEMA = """
CREATE TABLE changes (stamp INTEGER, id TEXT, change BLOB, PRIMARY KEY (stamp, id));
CREATE TABLE earlier (id TEXT, until INTEGER, state BLOB, PRIMARY KEY (id, until));
"""


class EarlierStates:
    """File after file asks for the same records. So each entry is read once, and each change taken back once."""

    def __init__(self, records: Records, keys: Collection[str]) -> None:
        self._records, self.keys, self._disk = records, frozenset(keys), open_spill(_SCHEMA)
        self._entries: set[int] = set()

    def close(self) -> None:
        self._disk.close()

    def before(self, start: int, record_id: str, state: Current) -> Current:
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
            narrowed = (one._replace(old=self.narrowed(one.old), new=self.narrowed(one.new)) for one in changes)
            rows = ((stamp, one.id, pickle.dumps(one)) for one in narrowed)
            self._disk.executemany("INSERT OR IGNORE INTO changes VALUES (?, ?, ?)", rows)
        found = self._disk.execute("SELECT change FROM changes WHERE stamp = ? AND id = ?", [stamp, record_id])
        return next((pickle.loads(packed) for (packed,) in found), None)

    def narrowed(self, values: Record | None) -> Record | None:
        return values and {key: values[key] for key in values.keys() & self.keys}
