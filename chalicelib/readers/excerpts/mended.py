"""The readers of an excerpt that has come back. Its sheets of nested records are read as JSON and XML are."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from chalicelib.core.excerpts import EXPLANATIONS, JSON_SHEET, XML_SHEET
from chalicelib.core.model import Issue
from chalicelib.core.values import as_text
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.excerpts.explanations import without_explanations
from chalicelib.readers.formats import Reader
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.nested.documents import NestedContent, ParsedRecord
from chalicelib.readers.tabular.find_tables import TableContent
from chalicelib.readers.tabular.sheet import Sheet, Unreadable


def excerpt_readers(reader: Reader) -> dict[str, Reader]:
    """By the kind of their sheets. Empty unless the reader is a workbook's, with a sheet that only an excerpt has."""
    sheets: list[Sheet] = reader.args[0] if isinstance(reader, partial) and reader.func is TableContent else []
    tables = [sheet for sheet in sheets if sheet.name not in (EXPLANATIONS, JSON_SHEET, XML_SHEET)]
    if len(tables) == len(sheets):
        return {}
    readers = {sheet.name: _nested(sheet) for sheet in sheets if sheet.name and sheet.name in (JSON_SHEET, XML_SHEET)}
    if tables or not readers:
        # It has only those of the feed's sheets that had issues.
        readers["Tables"] = lambda feed, known: TableContent(tables, replace(feed, sheets=()), known)
    return readers


def _nested(sheet: Sheet) -> Reader:
    xml = sheet.name == XML_SHEET
    return lambda feed, known: NestedContent(partial(_records, sheet, xml), feed, known, xml)


def _records(sheet: Sheet, xml: bool, notes: ReadNotes) -> Iterator[ParsedRecord]:
    from chalicelib.readers.excerpts.paths import record_from_cells, steps_of

    rows = map(sheet.cells, without_explanations(sheet, None, notes))
    columns = {at: steps_of(as_text(name)) for at, name in enumerate(next(rows, [])) if name != ""}
    for number, row in enumerate(rows, 2):
        values = Cells(row, ()).values if any(type(cell) not in (str, float) for cell in row) else row
        cells = [(columns[at], cell) for at, cell in enumerate(values) if cell != "" and at in columns]
        if unreadable := next((cell for _, cell in cells if isinstance(cell, Unreadable)), None):
            notes.reject(Issue(f"A cell holds {unreadable.shown}, so the row is rejected.", row=number, kind="row"))
        elif cells:
            yield number, record_from_cells(cells, xml), len(str(cells))
        else:
            notes.count_rows(1)
