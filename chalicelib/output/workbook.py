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

_STYLES = (
    'numFmtId="0"',
    *(f'numFmtId="{n}" applyNumberFormat="1"' for n in (49, 164, 165, 1)),
    'fontId="1" applyFont="1"',
)
TEXT, _DAY, _MOMENT, _WHOLE, BOLD, MARKED = range(1, 7)
"""Places in `_STYLES`. Adding MARKED gives the same style in red."""
_CELL_STYLES = [f'<xf {one} xfId="0"{fill}/>' for fill in ("", ' fillId="2" applyFill="1"') for one in _STYLES]
_SCHEMAS = "http://schemas.openxmlformats.org"
_TYPE = "application/vnd.openxmlformats-officedocument"
_LINK = f"{_SCHEMAS}/officeDocument/2006/relationships"
MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{_LINK}"'
DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_KINDS = {
    "xl/workbook": "sheet.main",
    "xl/styles": "styles",
    "xl/worksheets/sheet": "worksheet",
    "xl/comments": "comments",
}
_STYLE_SHEET = f"""{DECLARATION}<styleSheet {MAIN}>
        <numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>
          <numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>
        <fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>
          <font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
        <fills count="3"><fill><patternFill patternType="none"/></fill>
          <fill><patternFill patternType="gray125"/></fill>
          <fill><patternFill patternType="solid"><fgColor rgb="FFFFC7CE"/></patternFill></fill></fills>
        <borders count="1"><border/></borders>
        <cellStyleXfs count="1"><xf numFmtId="0" fontId="0"/></cellStyleXfs>
        <cellXfs count="{len(_CELL_STYLES)}">{"".join(_CELL_STYLES)}</cellXfs>
        <cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"""


def workbook(fields: Fields, batches: Iterable[list[Record]]) -> Iterator[bytes]:
    return package({EXPORT_SHEET: _sheet(fields, batches)}, {})


def package(sheets: dict[str, Iterable[str]], others: dict[str, Iterable[str]]) -> Iterator[bytes]:
    """`sheets` has the XML of each by its name, and `others` that of further parts by their paths."""
    try:
        with tempfile.TemporaryFile(prefix="feeddock-") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
                size = 0
                for path, texts in _parts(sheets, others).items():
                    with book.open(path, "w") as part:
                        for chunk in map(str.encode, texts):
                            if (size := size + len(chunk)) > MAX_BYTES:
                                message = "The answer is more than the 2 GB that a workbook holds unpacked."
                                raise BadRequest(message, _HINT)
                            part.write(chunk)
            file.seek(0)
            yield from iter(lambda: file.read(2**20), b"")
    except OSError as error:
        raise BadRequest("There is no room on the temporary disk to build this workbook.", _HINT) from error


def _parts(sheets: dict[str, Iterable[str]], others: dict[str, Iterable[str]]) -> dict[str, Iterable[str]]:
    paths = [f"worksheets/sheet{number}.xml" for number in range(1, len(sheets) + 1)]
    names = (_UNSAFE.sub(_escaped, name).replace('"', "&quot;") for name in sheets)
    listed = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="rId{n}"/>' for n, name in enumerate(names, 1))
    views = "<bookViews><workbookView/></bookViews>"
    parts: dict[str, Iterable[str]] = {
        "_rels/.rels": [links([("officeDocument", "xl/workbook.xml")])],
        "xl/_rels/workbook.xml.rels": [links([*(("worksheet", path) for path in paths), ("styles", "styles.xml")])],
        "xl/workbook.xml": [f"{DECLARATION}<workbook {MAIN}>{views}<sheets>{listed}</sheets></workbook>"],
        "xl/styles.xml": [_STYLE_SHEET],
        **{f"xl/{path}": sheet for path, sheet in zip(paths, sheets.values(), strict=True)},
        **others,
    }
    kinds = ((path, kind) for path in parts for start, kind in _KINDS.items() if path.startswith(start))
    types = [
        f'{DECLARATION}<Types xmlns="{_SCHEMAS}/package/2006/content-types">',
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>',
        f'<Default Extension="vml" ContentType="{_TYPE}.vmlDrawing"/>',
        *(f'<Override PartName="/{path}" ContentType="{_TYPE}.spreadsheetml.{kind}+xml"/>' for path, kind in kinds),
        "</Types>",
    ]
    return {"[Content_Types].xml": types, **parts}


def links(targets: list[tuple[str, str]]) -> str:
    """A part's relationships, each a kind and a path. They are rId1, rId2 and so on."""
    numbered = enumerate(targets, 1)
    listed = "".join(f'<Relationship Id="rId{n}" Type="{_LINK}/{kind}" Target="{to}"/>' for n, (kind, to) in numbered)
    return f'{DECLARATION}<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'


def sheet_start(frozen: int) -> str:
    """Up to the first row. The top `frozen` rows do not scroll."""
    pane = f'<pane ySplit="{frozen}" topLeftCell="A{frozen + 1}" activePane="bottomLeft" state="frozen"/>'
    return f"""{DECLARATION}<worksheet {MAIN}>
        <sheetViews><sheetView workbookViewId="0">{pane if frozen else ""}</sheetView></sheetViews>
        <cols><col min="1" max="{MAX_COLUMNS}" width="20" customWidth="1"/></cols><sheetData>"""


def too_wide(count: int) -> BadRequest:
    return BadRequest(f"The answer has {count:,} columns, and Excel holds {MAX_COLUMNS:,}.", _HINT)


def text_xml(text: str) -> str:
    return f'<t xml:space="preserve">{_UNSAFE.sub(_escaped, text)}</t>'


def _sheet(fields: Fields, batches: Iterable[list[Record]]) -> Iterator[str]:
    names = headers(fields)
    if len(names) > MAX_COLUMNS:
        raise too_wide(len(names))
    yield sheet_start(1) + _row(1, names, names).replace(f'<c s="{TEXT}"', f'<c s="{BOLD}"')
    count = 0
    for rows in batches:
        if count + len(rows) > MAX_ROWS:
            raise BadRequest(f"The answer has more than the {MAX_ROWS:,} rows that Excel holds.", _HINT)
        numbered = enumerate(zip(*columns(fields, rows), strict=True), count + 2)
        yield "".join([_row(number, values, names) for number, values in numbered])
        count += len(rows)
    yield "</sheetData></worksheet>"


def _row(number: int, values: Sequence[Any], names: list[str]) -> str:
    cells = "".join(map(cell_xml, values))
    if len(cells) > MAX_CELL:
        for name, value in zip(names, values, strict=True):
            if len(to_text(value)) > MAX_CELL:
                where = f'Row {number:,} of "{name[:100]}"'
                raise BadRequest(f"{where} has more than the {MAX_CELL:,} characters that Excel's cells hold.", _HINT)
    return f'<row r="{number}">{cells}</row>'


def cell_xml(value: Any) -> str:
    if type(value) is str:
        text = _UNSAFE.sub(_escaped, value)
        return f'<c s="{TEXT}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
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
    return cell_xml(str(to_text(value)))


def _escaped(found: re.Match[str]) -> str:
    """Excel spells what XML cannot hold as `_x001B_`, so text that looks like that has its `_` spelled too."""
    return _ENTITIES.get(found[0]) or f"_x{ord(found[0]):04X}_"


def _fits(number: Decimal) -> bool:
    return number.is_finite() and len(number.as_tuple().digits) <= 15 and abs(number.adjusted()) < 300
