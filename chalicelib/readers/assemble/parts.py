"""The content of a file as a Part: read to its end, its types settled, its repeated IDs found."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, starmap

from chalicelib.core import limits
from chalicelib.core.catalog import Fields
from chalicelib.core.config import Feed
from chalicelib.core.model import Part
from chalicelib.merge.recency import recency_path
from chalicelib.readers.assemble.chunks import Content, FirstPass
from chalicelib.readers.assemble.repeated_ids import Folding
from chalicelib.readers.assemble.row_notes import Ledger, Tally
from chalicelib.readers.assemble.spill import Shelf
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.columns import Column
from chalicelib.readers.naming import resemblances, too_many_fields


def make_part(content: Content, member: str | None, feed: Feed, known: Fields, replaces: bool) -> Part:
    tally = Tally()
    first = _first_pass(content, tally)
    _settle(first, feed, tally)
    fields = content.fields
    if _count_new(known, {}) + _count_new(fields, known) > limits.CATALOG_FIELDS:
        raise too_many_fields()
    folding = Folding(first, len(fields), replaces, recency_path(feed, fields))
    # Optional elements with similar names come and go in XML, and no partner types them.
    alike = list(resemblances(fields, known)) if content.typed_by_hand else []
    return Part(
        member=member,
        fields=fields,
        batches=folding.batches(),
        read=first.ledger.count + tally.rejected,
        skipped=folding.skipped,
        rejected=tally.rejected,
        issues=chain(alike, tally.issues, folding.conflicts()),
        sheets=content.reports(),
        replaces=replaces,
    )


def _first_pass(content: Content, tally: Tally) -> FirstPass:
    ledger = Ledger()
    columns: dict[Column, None] = {}
    shelf, size = Shelf(content.room), 0
    for chunk in content.chunks(tally):
        ledger.add(chunk.ids)
        size += chunk.size
        for column, cells in chunk.columns.items():
            columns[column] = None
            column.survey(cells, tally)
        shelf.add(chunk)
    return FirstPass(list(columns), ledger, size, lambda: content.chunks(Tally()) if shelf.overflowed else iter(shelf))


def _settle(first: FirstPass, feed: Feed, tally: Tally) -> None:
    def again(column: Column) -> Iterator[Cells]:
        return (chunk.columns[column] for chunk in first.chunks() if column in chunk.columns)

    columns = first.columns
    coded = {id(column.field) for column in columns if column.has_codes}
    for column in columns:
        column.field.texts.clear()  # Nested records counted them before their type was known.
    for column in columns:
        column.settle(feed.decimal, id(column.field) in coded, partial(again, column), tally)


def _count_new(fields: Fields, known: Fields) -> int:
    nested = (
        (one.children, known[key].children if key in known else {}) for key, one in fields.items() if one.children
    )
    return len(fields.keys() - known.keys()) + sum(starmap(_count_new, nested))
