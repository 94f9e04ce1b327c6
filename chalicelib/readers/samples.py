"""The beginning of a file whose ID and record element are not known yet."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from chalicelib.core.catalog import TEXT_KEY
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.values import as_text
from chalicelib.readers.archives import ArchiveUsage, damage_refused
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.files import unpack
from chalicelib.readers.naming import FieldSettings
from chalicelib.readers.nested.documents import NestedContent
from chalicelib.readers.nested.reshape import reshaped
from chalicelib.readers.nested.xml_names import NamesClash, local
from chalicelib.readers.nested.xml_records import outermost_first, sample_root
from chalicelib.readers.tabular.find_tables import TableContent
from chalicelib.readers.tabular.header import HeaderSearch, NameRow, is_wording
from chalicelib.readers.tabular.sheet import Sheet

SampleRow = dict[str, str]
"""Texts by column or path, without blanks."""

_MEMBERS = 10
_SAMPLE_CELLS = 1_000_000
_LONGEST_TEXT = 200
_ADVISED = re.compile(r'set record = "(.*)"')


class RecordNames(NamedTuple):
    """What `record` could be. Both are empty if the file needs none."""

    likely: list[str]
    wrappers: list[str | None]
    """Those that mostly hold a list. None is the outer object of JSON."""


def first_readers(file: BinaryIO, feed: Feed) -> Iterator[partial[Any]]:
    """The readers of a file, or of an archive's first members. The argument of each is its text or its sheets."""
    with suppress(BadFile):
        for part in islice(unpack(lambda: file, None, 0, ArchiveUsage(), feed), _MEMBERS):
            if isinstance(part.content, partial):
                yield part.content


def likely_header(sheet: Sheet, feed: Feed) -> NameRow | None:
    """The one with the feed's ID, or else the first of the rows with the most different words."""
    search = HeaderSearch(sheet.rows(), FieldSettings(feed), feed.header_row)
    rows = islice(search.name_rows(), 1 if feed.header_row else None)
    return search.header() or max(rows, key=lambda row: sum(map(is_wording, set(row.names.values()))), default=None)


def single_values(record: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """By path, leaving out arrays."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from single_values(value, f"{above}{local(name)}.")
        elif not isinstance(value, list):
            yield above.removesuffix(".") if name == TEXT_KEY else above + local(name), value


def arrays_of_objects(record: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from arrays_of_objects(value)
        elif isinstance(value, list) and any(isinstance(one, dict) for one in value):
            yield name, value


def sample_tables(path: Path, feed: Feed) -> list[list[SampleRow]]:
    """The first rows of each sheet or member that has any."""
    tables: list[list[SampleRow]] = []
    with path.open("rb") as file:
        for reader in first_readers(file, feed):
            with suppress(BadFile, NamesClash), damage_refused():
                tables += filter(None, map(_beginning, _tables(reader(feed, {}), feed)))
    return tables


def sample_rows(path: Path, feed: Feed) -> list[SampleRow]:
    """Those of the largest table, or of all the members that have its first column."""
    tables = sample_tables(path, feed)
    largest = max(tables, key=len, default=[])
    if len(largest) != 1:
        return largest
    return [row for table in tables for row in table if next(iter(largest[0])) in row]


def likely_records(path: Path, feed: Feed) -> RecordNames:
    with path.open("rb") as file:
        for reader in first_readers(file, feed):
            with suppress(BadFile), damage_refused():
                if isinstance(content := reader(feed, {}), NestedContent):
                    return _json_arrays(content) if content.typed_by_hand else _xml_elements(reader.args[0], feed)
    return RecordNames([], [])


def _tables(content: TableContent | NestedContent, feed: Feed) -> Iterator[Iterator[SampleRow]]:
    if isinstance(content, TableContent):
        for sheet in content.chosen_sheets:
            if header := likely_header(sheet, feed):
                yield _under(header, sheet)
    else:
        records = reshaped(content.parse(ReadNotes()), feed)
        yield (_texts((feed.renamed(path), one) for path, one in single_values(record)) for _, record, _ in records)


def _under(header: NameRow, sheet: Sheet) -> Iterator[SampleRow]:
    for row in islice(sheet.rows(), header.number, None):
        yield _texts((name, row[at]) for at, name in header.names.items() if at < len(row))


def _texts(cells: Iterator[tuple[str, Any]]) -> SampleRow:
    row: SampleRow = {}
    for name, cell in cells:
        if cell is not None and (text := as_text(cell).strip()):
            row.setdefault(name, text[:_LONGEST_TEXT])
    return row


def _beginning(rows: Iterator[SampleRow]) -> list[SampleRow]:
    kept, cells = [], 0
    for row in filter(None, rows):
        kept.append(row)
        if (cells := cells + len(row)) > _SAMPLE_CELLS:
            break
    return kept


def _json_arrays(content: NestedContent) -> RecordNames:
    """The arrays of a file that is one object, the longest first."""
    notes = ReadNotes()
    try:
        records = [record for _, record, _ in islice(content.parse(notes), 2)]
    except BadFile:
        # The object is too large for a record, and the reader has named the arrays that it passed over.
        return RecordNames([name for issue in notes.issues for name in _ADVISED.findall(issue.message)], [])
    arrays = arrays_of_objects(records[0]) if len(records) == 1 else ()
    names = [name for name, _ in sorted(arrays, key=lambda pair: -len(pair[1]))]
    return RecordNames(names, [None] if names else [])


def _xml_elements(source: BinaryIO, feed: Feed) -> RecordNames:
    """Those that hold the most of the file come first."""
    root, weights, counts = sample_root(source, feed), Counter[str](), Counter[str]()
    for element in (one for one in ([] if root is None else outermost_first(root)) if len(one) or one.attrib):
        weights[local(element.tag)] += sum(1 + len(inner.attrib) for inner in element.iter())
        counts[local(element.tag)] += 1
    listed = max((weight for name, weight in weights.items() if counts[name] > 1), default=0)
    wrappers: list[str | None] = [name for name in counts if counts[name] == 1 and listed < weights[name] <= 2 * listed]
    return RecordNames([name for name, _ in weights.most_common() if name not in wrappers], wrappers)
