"""OpenDocument spreadsheets. Repeated cells and rows are counted, and written out only where they hold something."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import repeat
from typing import Any
from xml.etree.ElementTree import Element

from chalicelib.readers.tabular.sheet import Row, Sheet, Unreadable
from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.cells import ERRORS, NO_RESULT, written_number
from chalicelib.readers.workbooks.dates import from_iso, time_or_duration
from chalicelib.readers.workbooks.grid import CellRange, SheetView, StoredRows, check_cells, check_columns, grid, place
from chalicelib.readers.workbooks.markup import ATTRIBUTES, PREFIX, XmlDocument, attributes, local
from chalicelib.readers.workbooks.number_formats import GENERAL, NumberFormat
from chalicelib.readers.workbooks.ods.styles import OdsStyles, read_styles
from chalicelib.readers.workbooks.package import Package
from chalicelib.readers.workbooks.refusals import damaged

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TYPE, _VALUE, _STYLE = f"{_OFFICE}value-type", f"{_OFFICE}value", f"{_TABLE}style-name"
_REPEATED, _ACROSS, _DOWN = (
    f"{_TABLE}number-{name}" for name in ("columns-repeated", "columns-spanned", "rows-spanned")
)
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_LANDMARK = rb"<(/?)%s(body|table)%s/?>" % (PREFIX, ATTRIBUTES)
_LONGEST_SPACE = 1_000


def sheets(package: Package) -> list[Sheet]:
    document = package.document("content.xml")
    found: list[Sheet] = []
    styles, depth = None, 0
    for offset, tag in document.find(_LANDMARK + b"|" + re.escape(document.closing)):
        is_closing, name = tag.groups()
        if name == b"body":
            styles = styles or read_styles(package, document, offset)
        elif styles is None or depth > 1:  # the rows of a table within a cell would be taken for the sheet's own
            break
        elif not name:
            return found
        elif is_closing:
            depth -= 1
        else:
            depth += not tag[0].endswith(b"/>")
            table = attributes(document.tag(tag[0]))
            if "name" in table:  # one without is the cache of a link to another program
                hidden = table.get("style-name") in styles.hidden_tables
                found.append(Sheet(table["name"], partial(_rows, document, offset, styles), hidden, kind="workbook"))
                limits.check(len(found), limits.SHEETS, "sheets")
    raise damaged()


def _rows(document: XmlDocument, offset: int, styles: OdsStyles) -> Iterator[Row]:
    view = SheetView()
    return grid(_stored_rows(document, offset, styles, view), view)


def _stored_rows(document: XmlDocument, offset: int, styles: OdsStyles, view: SheetView) -> StoredRows:
    column_formats: list[NumberFormat] = []
    index = 0
    for element in document.elements(offset, ("table-column", "table-row"), until="table"):
        default = element.get(f"{_TABLE}default-cell-style-name")
        if local(element.tag) == "table-column":
            count = min(int(element.get(_REPEATED, 1)), limits.COLUMNS - len(column_formats))
            column_formats += repeat(styles.formats.get(default, GENERAL), count)
            continue
        count = int(element.get(f"{_TABLE}number-rows-repeated", 1))
        if row := _row(element, index, styles, column_formats, view):
            check_cells(count * len(row))
            limits.check(index + count, limits.ROWS, "rows")
            if element.get(f"{_TABLE}visibility", "visible") != "visible":
                view.hidden_rows.update(range(index, index + count))
            yield from ((index + n, row.copy()) for n in range(count))
        index += count


def _row(element: Element, index: int, styles: OdsStyles, column_formats: list[NumberFormat], view: SheetView) -> Row:
    row: Row = []
    column = 0
    row_style = element.get(f"{_TABLE}default-cell-style-name")
    for cell in element:
        count = int(cell.get(_REPEATED, 1))
        if name := cell.get(_STYLE, row_style):
            style = styles.formats.get(name, GENERAL)
        else:
            style = column_formats[column] if column < len(column_formats) else GENERAL
        if (value := _value(cell, style)) != "":
            check_columns(column + count)
            place(row, column, [value] * count)
        if cell.get(_ACROSS) or cell.get(_DOWN):
            view.merge(
                CellRange(index, index + int(cell.get(_DOWN, 1)) - 1, column, column + int(cell.get(_ACROSS, 1)) - 1)
            )
        column += count
    return row


def _value(cell: Element, style: NumberFormat) -> Any:
    kind = cell.get(_TYPE)
    if cell.get(f"{_TABLE}formula") is not None:
        shown = _shown(cell)
        if cell.get(_CALC_TYPE) == "error" or shown in ERRORS.values():
            return Unreadable(shown or "an error")
        if not len(cell) and not any(local(name).endswith("value") for name in cell.attrib):
            return NO_RESULT
    match kind:
        case "float" | "percentage" | "currency":
            return written_number(cell.get(_VALUE) or _shown(cell), style)
        case "date":
            return _moment(cell)
        case "time":
            return _time(cell.attrib[f"{_OFFICE}time-value"])
        case "boolean":
            return cell.attrib[f"{_OFFICE}boolean-value"].lower() in ("true", "1")
    return cell.get(f"{_OFFICE}string-value") or _shown(cell)


def _moment(cell: Element) -> Any:
    text = cell.attrib[f"{_OFFICE}date-value"]
    moment = from_iso(text)
    # LibreOffice cuts a float's error off at hundredths, and so saves 10:30:00 as 10:29:59.99.
    if isinstance(moment, datetime) and text.endswith(".99") and not re.search(r":\d\d[.,]\d", _shown(cell)):
        return moment + timedelta(milliseconds=10)
    return moment


def _time(text: str) -> Any:
    found = _DURATION.fullmatch(text)
    if not found:
        return from_iso(text)
    days, hours, minutes, seconds = (float(amount or 0) for amount in found.groups()[1:])
    span = timedelta(days, hours=hours, minutes=minutes, milliseconds=round(seconds * 1000))
    return time_or_duration(-span if found[1] else span)


def _shown(cell: Element) -> str:
    """The cell's own paragraphs. Those of a comment lie deeper."""
    return "\n".join([_text(child) for child in cell if local(child.tag) == "p"])


def _text(element: Element) -> str:
    text = element.text or ""
    for child in element:
        match local(child.tag):
            case "s":
                text += " " * min(int(attributes(child).get("c", 1)), _LONGEST_SPACE)
            case "tab":
                text += "\t"
            case "line-break":
                text += "\n"
            case name if name != "annotation":
                text += _text(child)
        text += child.tail or ""
    return text
