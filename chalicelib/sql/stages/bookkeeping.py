"""The columns `_updated` and `_feeds`, which are worked out from a record's bookkeeping."""

from collections.abc import Mapping
from dataclasses import replace

from chalicelib.core.names import fold
from chalicelib.sql.names.tables import UNSTARRED
from chalicelib.sql.plan import Relation
from chalicelib.sql.values.columns import shaped
from chalicelib.sql.values.conversions import Value
from chalicelib.sql.values.mql import Mql

UPDATED, FEEDS = "_updated", "_feeds"
_TYPES = {UPDATED: Value(None, "date"), FEEDS: Value(None, "text", many=True)}


def with_bookkeeping(rows: Relation, columns: Mapping[str, Mql]) -> Relation:
    """A field of the same name goes first."""
    taken = {fold(one.name) for one in rows.fields.values()} if columns else set()
    names = {UNSTARRED + name: name for name in columns if name not in taken}
    if not names:
        return rows
    fields = {key: replace(shaped(_TYPES[name])[1], name=name) for key, name in names.items()}
    rows = rows.then([{"$set": {key: columns[name] for key, name in names.items()}}])
    return replace(rows, fields=rows.fields | fields)
