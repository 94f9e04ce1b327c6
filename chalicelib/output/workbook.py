"""An Excel workbook, in which dates are dates and text stays text.

One plain sheet needs little of the format, and spelling that out is many times faster than a general library.
"""

import math
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from bson import Decimal128

from chalicelib.core.catalog import Fields
from chalicelib.core.errors import BadRequest
from chalicelib.core.flat import EXPORT_SHEET
from chalicelib.core.model import Record
from chalicelib.output.flat import columns, headers
from chalicelib.output.spelling import to_text

MAX_ROWS, MAX_COLUMNS, MAX_CELL = 1_048_575, 16_384, 32_767
MAX_BYTES = 2_000_000_000
"""Of the sheet before it is packed. A larger one needs ZIP64, which not every spreadsheet program opens."""

_HINT = "Ask for CSV or JSON, or narrow the query."
_FIRST_DATE = datetime(1900, 3, 1)  # Before it, Excel's calendar is a day out or has nothing.
_EPOCH, _ONE_DAY = datetime(1899, 12, 30), timedelta(days=1)
_UNSAFE = re.compile(r"[&<>\x00-\x08\x0b-\x1f\ufffe\uffff_](?:(?<!_)|(?=x[0-9A-Fa-f]{4}))")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}

_TEXT, _DAY, _MOMENT, _WHOLE, _BOLD = range(1, 6)
"""Places in `cellXfs` below."""
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_LINKS = f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
_LINK = f"{_SCHEMAS}/officeDocument/2006/relationships"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_PARTS = {
    "[Content_Types].xml": f"""<Types xmlns="{_SCHEMAS}/package/2006/content-types">
        <Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
        <Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>
        <Override PartName="/xl/styles.xml" ContentType="{_TYPE}.styles+xml"/>
        <Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_TYPE}.worksheet+xml"/></Types>""",
    "_rels/.rels": f"""{_LINKS}
        <Relationship Id="rId1" Type="{_LINK}/officeDocument" Target="xl/workbook.xml"/></Relationships>""",
    "xl/_rels/workbook.xml.rels": f"""{_LINKS}
        <Relationship Id="rId1" Type="{_LINK}/worksheet" Target="worksheets/sheet1.xml"/>
        <Relationship Id="rId2" Type="{_LINK}/styles" Target="styles.xml"/></Relationships>""",
    "xl/workbook.xml": f"""<workbook {_MAIN} xmlns:r="{_LINK}"><bookViews><workbookView/></bookViews>
        <sheets><sheet name="{EXPORT_SHEET}" sheetId="1" r:id="rId1"/></sheets></workbook>""",
    "xl/styles.xml": f"""<styleSheet {_MAIN}>
        <numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>
          <numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>
        <fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>
          <font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
        <fills count="2"><fill><patternFill patternType="none"/></fill>
          <fill><patternFill patternType="gray125"/></fill></fills>
        <borders count="1"><border/></borders>
        <cellStyleXfs count="1"><xf numFmtId="0" fontId="0"/></cellStyleXfs>
        <cellXfs count="6"><xf numFmtId="0" xfId="0"/><xf numFmtId="49" xfId="0" applyNumberFormat="1"/>
          <xf numFmtId="164" xfId="0" applyNumberFormat="1"/><xf numFmtId="165" xfId="0" applyNumberFormat="1"/>
          <xf numFmtId="1" xfId="0" applyNumberFormat="1"/><xf fontId="1" xfId="0" applyFont="1"/></cellXfs>
        <cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>""",
}
_SHEET_START = f"""{_DECLARATION}<worksheet {_MAIN}><sheetViews><sheetView workbookViewId="0">
    <pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>
    <cols><col min="1" max="{MAX_COLUMNS}" width="20" customWidth="1"/></cols><sheetData>"""


def workbook(fields: Fields, batches: Iterable[list[Record]]) -> Iterator[bytes]:
    try:
        with tempfile.TemporaryFile(prefix="feeddock-") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
                for name, part in _PARTS.items():
                    book.writestr(name, _DECLARATION + part)
                with book.open("xl/worksheets/sheet1.xml", "w") as sheet:
                    size = 0
                    for chunk in map(str.encode, _sheet(fields, batches)):
                        if (size := size + len(chunk)) > MAX_BYTES:
                            raise BadRequest("The answer is more than the 2 GB that a workbook holds unpacked.", _HINT)
                        sheet.write(chunk)
            file.seek(0)
            yield from iter(lambda: file.read(2**20), b"")
    except OSError as error:
        raise BadRequest("There is no room on the temporary disk to build this workbook.", _HINT) from error


def _sheet(fields: Fields, batches: Iterable[list[Record]]) -> Iterator[str]:
    names = headers(fields)
    if len(names) > MAX_COLUMNS:
        raise BadRequest(f"The answer has {len(names):,} columns, and Excel holds {MAX_COLUMNS:,}.", _HINT)
    yield _SHEET_START + _row(1, names, names).replace(f'<c s="{_TEXT}"', f'<c s="{_BOLD}"')
    count = 0
    for rows in batches:
        if count + len(rows) > MAX_ROWS:
            raise BadRequest(f"The answer has more than the {MAX_ROWS:,} rows that Excel holds.", _HINT)
        numbered = enumerate(zip(*columns(fields, rows), strict=True), count + 2)
        yield "".join([_row(number, values, names) for number, values in numbered])
        count += len(rows)
    yield "</sheetData></worksheet>"


def _row(number: int, values: Sequence[Any], names: list[str]) -> str:
    cells = "".join(map(_cell, values))
    if len(cells) > MAX_CELL:
        for name, value in zip(names, values, strict=True):
            if len(to_text(value)) > MAX_CELL:
                where = f'Row {number:,} of "{name[:100]}"'
                raise BadRequest(f"{where} has more than the {MAX_CELL:,} characters that Excel's cells hold.", _HINT)
    return f'<row r="{number}">{cells}</row>'


def _cell(value: Any) -> str:
    if type(value) is str:
        text = _UNSAFE.sub(_escaped, value)
        return f'<c s="{_TEXT}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
    if value is None:
        return "<c/>"
    if type(value) is bool:
        return f'<c t="b"><v>{value:d}</v></c>'
    if isinstance(value, int) and abs(value) < 10**15:
        # Excel keeps 15 digits, and shows more than 11 as 1.2E+11 unless it is told otherwise.
        return f"<c><v>{value:d}</v></c>" if abs(value) < 10**11 else f'<c s="{_WHOLE}"><v>{value:d}</v></c>'
    if (type(value) is float and math.isfinite(value)) or (type(value) is Decimal128 and _fits(value.to_decimal())):
        return f"<c><v>{value}</v></c>"
    if type(value) is datetime and value >= _FIRST_DATE:
        days = (value - _EPOCH) / _ONE_DAY
        return f'<c s="{_DAY if days.is_integer() else _MOMENT}"><v>{days}</v></c>'
    return _cell(str(to_text(value)))


def _escaped(found: re.Match[str]) -> str:
    """Excel spells what XML cannot hold as `_x001B_`, so text that looks like that has its `_` spelled too."""
    return _ENTITIES.get(found[0]) or f"_x{ord(found[0]):04X}_"


def _fits(number: Decimal) -> bool:
    return number.is_finite() and len(number.as_tuple().digits) <= 15 and abs(number.adjusted()) < 300
