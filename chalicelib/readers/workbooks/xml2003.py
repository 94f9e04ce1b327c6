"""Excel 2003 XML (SpreadsheetML), which many programs save under the name .xls."""

import io
import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element

from chalicelib.readers.tabular.sheet import Row, Sheet, Unreadable
from chalicelib.readers.workbooks import dates, limits
from chalicelib.readers.workbooks.cells import NO_RESULT, written_number
from chalicelib.readers.workbooks.grid import CellRange, SheetView, StoredRows, grid, place
from chalicelib.readers.workbooks.markup import ATTRIBUTES, BLOCK_BYTES, PREFIX, XmlDocument, attributes, local
from chalicelib.readers.workbooks.number_formats import GENERAL, NumberFormat, number_format
from chalicelib.readers.workbooks.refusals import damaged

_Styles = dict[str | None, NumberFormat]
_LANDMARK = rb"<%s(?:(Worksheet|Styles|Date1904)%s/?>|(Visible)>\s*Sheet(?:Very)?Hidden)" % (PREFIX, ATTRIBUTES)


def sheets(source: BinaryIO, encoding: str | None) -> list[Sheet]:
    document = XmlDocument(partial(_blocks, source), source.seek(0, io.SEEK_END), encoding)
    found: list[Sheet] = []
    styles: _Styles = {}
    from_1904 = False
    for offset, tag in document.find(_LANDMARK + b"|" + re.escape(document.closing[:-1])):
        match tag[1] or tag[2]:
            case b"Date1904":
                from_1904 = True
            case b"Styles":
                styles.update(_styles(document, offset, from_1904))
            case b"Worksheet":
                name = attributes(document.tag(tag[0])).get("Name")
                found.append(Sheet(name, partial(_rows, document, offset, styles, from_1904), kind="workbook"))
                limits.check(len(found), limits.SHEETS, "sheets")
            case b"Visible":
                found[-1] = Sheet(found[-1].name, found[-1].lines, hidden=True, kind="workbook")
            case _:
                return found
    raise damaged()


def _blocks(source: BinaryIO) -> Iterator[bytes]:
    at = 0
    while source.seek(at) == at and (block := source.read(BLOCK_BYTES)):  # two sheets may be read in turns
        at += len(block)
        yield block


def _styles(document: XmlDocument, offset: int, from_1904: bool) -> _Styles:
    styles: _Styles = {}
    for element in document.elements(offset, ("Style",), until="Styles"):
        style, own = attributes(element), element.find("{*}NumberFormat")
        inherited = styles.get(style.get("Parent"), GENERAL)
        styles[style["ID"]] = inherited if own is None else number_format(attributes(own).get("Format", ""), from_1904)
    return styles


def _rows(document: XmlDocument, offset: int, styles: _Styles, from_1904: bool) -> Iterator[Row]:
    view = SheetView()
    return grid(_stored_rows(document, offset, styles, from_1904, view), view)


def _stored_rows(document: XmlDocument, offset: int, styles: _Styles, from_1904: bool, view: SheetView) -> StoredRows:
    column_styles: dict[int, str | None] = {}
    following = {"Row": 0, "Column": 0}
    for element in document.elements(offset, following, until="Worksheet"):
        name, settings = local(element.tag), attributes(element)
        index = int(settings.get("Index", following[name] + 1)) - 1
        following[name] = index + 1 + int(settings.get("Span", 0))
        if name == "Column":
            columns = range(index, min(following[name], limits.COLUMNS))
            column_styles.update(dict.fromkeys(columns, settings.get("StyleID")))
            continue
        if settings.get("Hidden") == "1":
            view.hidden_rows.add(index)
        row: Row = []
        for column, cell, own in _cells(element, index, view):
            style = styles.get(own.get("StyleID") or settings.get("StyleID") or column_styles.get(column), GENERAL)
            if (value := _value(cell, "Formula" in own, style, from_1904)) != "":
                place(row, column, [value])
        yield index, row


def _cells(row: Element, index: int, view: SheetView) -> Iterator[tuple[int, Element, dict[str, str]]]:
    last = -1
    for cell in row:
        own = attributes(cell)
        column = int(own.get("Index", last + 2)) - 1
        if column <= last:
            raise damaged()
        last, down = column + int(own.get("MergeAcross", 0)), int(own.get("MergeDown", 0))
        if last > column or down:
            view.merge(CellRange(index, index + down, column, last))
        yield column, cell, own


def _value(cell: Element, is_formula: bool, style: NumberFormat, from_1904: bool) -> Any:
    data = next((child for child in cell if local(child.tag) == "Data"), None)
    text = "" if data is None else "".join(data.itertext())
    kind = None if data is None else attributes(data).get("Type")
    if not text:
        return NO_RESULT if is_formula and kind != "String" else ""
    match kind:
        case "Number":
            return written_number(text, style)
        case "DateTime":
            return _moment(text, style, from_1904)
        case "Boolean":
            return text.strip().lower() in ("1", "true")
        case "Error":
            return Unreadable(text)
    return text


def _moment(text: str, style: NumberFormat, from_1904: bool) -> Any:
    """A time or a duration is saved as a moment soon after the start of the calendar."""
    value = dates.from_iso(text)
    if not isinstance(value, date):
        return value
    moment = datetime.fromisoformat(value.isoformat())
    epoch = dates.epoch(from_1904, before_leap_day=moment < datetime(1900, 3, 1))
    serial = (moment - epoch) / timedelta(days=1)
    if style.kind in ("time", "duration"):
        return style.read(serial)
    return moment.time() if 0 < serial < 1 and not from_1904 else value
