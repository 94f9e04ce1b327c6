"""The content of a file as a Part: read to its end, its types settled, its repeated IDs found."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, starmap

from chalicelib.core import limits
from chalicelib.core.catalog import Field, Fields, path_to
from chalicelib.core.config import Feed
from chalicelib.core.model import Part
from chalicelib.core.names import key_of
from chalicelib.merge.delete_rows import delete_row_test
from chalicelib.readers.assemble.chunk_store import ChunkStore
from chalicelib.readers.assemble.chunks import Chunk, Content, FirstPass
from chalicelib.readers.assemble.composite_id import id_advice
from chalicelib.readers.assemble.issue_cells import with_cells
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.assemble.repeated_ids import RepeatedIds
from chalicelib.readers.assemble.respelled_ids import with_respelled_ids
from chalicelib.readers.assemble.ruled_rows import under_rules
from chalicelib.readers.assemble.seen_ids import SeenIds
from chalicelib.readers.assemble.stray_rows import stray_rows
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.columns import Column
from chalicelib.readers.inference.evidence import FileHabits
from chalicelib.readers.naming import Spellings, resemblances, too_many_fields
from chalicelib.readers.nested.from_columns import nested_again
from chalicelib.readers.resent.recognizer import Recognizer


def make_part(
    content: Content,
    member: str | None,
    feed: Feed,
    known: Fields,
    replaces: bool,
    recognizer: Recognizer | None = None,
) -> Part:
    """`recognizer` is the one that the content's tables report to."""
    notes, fields = ReadNotes(), content.fields
    first = _first_pass(content, notes)
    _add_optional(fields, feed, known)
    if recognizer:
        recognizer.surveyed(first, fields)
    first = _settled(first, feed, fields, notes)
    if are_too_many(fields, known):
        raise too_many_fields()
    ruled, left_out = under_rules(first, feed, fields, notes)
    unsettled = recognizer.sift(ruled, feed, fields, notes.issues) if recognizer else ruled
    repeats = RepeatedIds(
        unsettled, len(fields), replaces, feed.path_to(feed.newer_by, fields), delete_row_test(feed, fields)
    )
    # Optional elements with similar names come and go in XML, and no partner types them.
    alike = list(resemblances(fields, known)) if content.typed_by_hand else []
    advice = id_advice(first, repeats.skipped, feed)
    strays = stray_rows(notes.issues, first.chunks)
    noted, counted = with_cells(notes.issues, first.chunks), with_cells(notes.counted_issues, first.chunks)
    sheets, rows = content.reports(), chain(repeats.rows(), recognizer.settled_rows(ruled) if recognizer else ())
    places = {sheet.name: place for place, sheet in enumerate(sheets)}
    part = Part(
        member=member,
        fields=fields,
        rows=(replace(some, sheet_place=places[some.sheet]) for some in rows),
        read=ruled.seen_ids.count + notes.rejected,
        skipped=repeats.skipped,
        rejected=notes.rejected,
        rejected_ids=notes.rejected_ids,
        rejected_groups=notes.rejected_groups,
        left_out=left_out,
        cut_off=notes.cut_off,
        excerpt=notes.excerpt,
        issues=chain(advice, alike, noted, repeats.conflicts(feed.rules.judge_records), counted, strays),
        sheets=sheets,
        replaces=replaces,
    )
    if recognizer:
        recognizer.finish(part, has_issues=any(notes.issues) or any(notes.counted_issues))
    return part


def settled_pass(content: Content, feed: Feed, notes: ReadNotes) -> FirstPass:
    """The file read to its end, with the types of its columns settled."""
    return _settled(_first_pass(content, notes), feed, content.fields, notes)


def _settled(first: FirstPass, feed: Feed, fields: Fields, notes: ReadNotes) -> FirstPass:
    settle(first, feed, notes)
    if any(column.respells_ids for column in first.columns):
        return with_respelled_ids(first, feed, fields, notes)
    return first


def _add_optional(fields: Fields, feed: Feed, known: Fields) -> None:
    """An optional column that the file lacks counts as an empty one, so that an export has every part of the ID."""
    for name in map(feed.renamed, feed.optional):
        if "." not in name and not path_to(name, fields):
            spelled = Spellings(known).spell(name)
            fields[key_of(spelled)] = Field(spelled)


def _first_pass(content: Content, notes: ReadNotes) -> FirstPass:
    seen_ids = SeenIds()
    columns: dict[Column, None] = {}
    stored, size = ChunkStore(content.room), 0
    for chunk in map(nested_again, content.chunks(notes)):
        seen_ids.add(chunk.ids)
        size += chunk.size
        for column, cells in chunk.columns.items():
            columns[column] = None
            column.survey(cells, notes)
        stored.add(chunk)

    def again() -> Iterator[Chunk]:
        return map(nested_again, content.chunks(ReadNotes())) if stored.overflowed else iter(stored)

    return FirstPass(list(columns), seen_ids, size, again)


def settle(first: FirstPass, feed: Feed, notes: ReadNotes) -> None:
    def again(column: Column) -> Iterator[Cells]:
        return (chunk.columns[column] for chunk in first.chunks() if column in chunk.columns)

    columns = first.columns
    coded = {id(column.field) for column in columns if column.has_codes}
    for column in columns:
        # Nested records counted these before their type was known.
        column.field.texts, column.field.verbatim = {}, 0
    habits = _habits(columns)
    for column in columns:
        column.settle(feed.decimal, habits, id(column.field) in coded, partial(again, column), notes)


def _habits(columns: list[Column]) -> FileHabits:
    """Only what no column contradicts."""
    marks = {mark for column in columns for mark in column.decimal_marks()}
    orders = {pair for column in columns for pair in column.date_orders()}
    orders_by_mark = Counter(mark for mark, _ in orders)
    agreed = {mark: order for mark, order in orders if orders_by_mark[mark] == 1}
    return FileHabits(marks.pop() if len(marks) == 1 else None, agreed)


def are_too_many(fields: Fields, known: Fields) -> bool:
    return _count_new(known, {}) + _count_new(fields, known) > limits.CATALOG_FIELDS


def _count_new(fields: Fields, known: Fields) -> int:
    nested = (
        (one.children, known[key].children if key in known else {}) for key, one in fields.items() if one.children
    )
    return len(fields.keys() - known.keys()) + sum(starmap(_count_new, nested))
