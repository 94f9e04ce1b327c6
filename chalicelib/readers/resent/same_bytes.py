"""A file whose bytes are those of the last, as a part, without reading it."""

from collections.abc import Iterator

from chalicelib.core.catalog import Field, Fields
from chalicelib.core.config import Feed
from chalicelib.core.limits import BATCH_RECORDS
from chalicelib.core.model import Part, Rows
from chalicelib.readers.assemble.chunks import FirstPass
from chalicelib.readers.assemble.parts import settle
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.assemble.seen_ids import SeenIds
from chalicelib.readers.inference.columns import Column
from chalicelib.readers.nested.from_columns import holds_json
from chalicelib.readers.resent.last_file import LastFile


def same_part(last: LastFile, feed: Feed, known: Fields) -> Part | None:
    """None if any cell is needed. The catalog has a say in a column's type, so the types are settled again."""
    looks_at_cells = feed.replace_by or feed.newer_by or feed.delete_when or feed.rules.fields or feed.rules.checks
    if not last.outline or looks_at_cells or any(one.children or holds_json(one) for one in known.values()):
        return None
    fields = {key: Field(name, codes=codes, compact_dates=dates) for key, name, codes, dates in last.outline.fields}
    columns, notes = {}, ReadNotes()
    for one in last.columns.values():
        column = Column(fields[one.key], known.get(one.key), one.declared, one.sheet, one.is_id, source=one.source)
        column.surveyed.restore(one.survey)
        columns[column] = one.conversion
    settle(FirstPass(list(columns), SeenIds(), 0, lambda: iter(())), feed, notes)
    if any(notes.issues) or any(one.looked_twice or one.conversion != before for one, before in columns.items()):
        return None
    rows = _rows(last, next(one.key for one in columns if one.is_id))
    return Part(
        last.outline.member, fields, rows, len(last.ids), sheets=last.outline.sheets, replaces=last.outline.replaces
    )


def _rows(last: LastFile, id_key: str) -> Iterator[Rows]:
    for start in range(0, len(last.ids), BATCH_RECORDS):
        ids, patterns = last.ids[start : start + BATCH_RECORDS], last.patterns[start : start + BATCH_RECORDS]
        yield Rows(ids, [0] * len(ids), [{id_key: one} for one in ids], settled=[last.keys[one] for one in patterns])
