"""An excerpt as a workbook: each bad cell has a colour and a note, and each row its explanation."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from typing import Any

from chalicelib.core.excerpts import EXPLANATIONS, ErrorCell, ExcerptSheet
from chalicelib.core.flat import column_letters
from chalicelib.output.workbook import (
    BOLD,
    DECLARATION,
    MAIN,
    MARKED,
    MAX_CELL,
    MAX_COLUMNS,
    TEXT,
    cell_xml,
    links,
    package,
    sheet_start,
    text_xml,
    too_wide,
)

_MOST_NOTES = 5000
"""In one sheet. Excel is slow to open more, and the last column says the same."""
_NAME_LENGTH = 31
_INSTRUCTIONS = (
    "Mend the red cells in the other sheets, and send this workbook as you send your files.",
    "Only its rows are loaded: the records that it leaves out stay as they are.",
    f'Keep this sheet and the column "{EXPLANATIONS}", which show that it is not your whole file.',
)
_STYLE = re.compile(r'<c(?: s="(\d+)")?')
_SHAPES = """<xml xmlns:v="urn:schemas-microsoft-com:vml" xmlns:o="urn:schemas-microsoft-com:office:office"
    xmlns:x="urn:schemas-microsoft-com:office:excel"><o:shapelayout v:ext="edit"><o:idmap v:ext="edit" data="{}"/>
    </o:shapelayout><v:shapetype id="_x0000_t202" coordsize="21600,21600" o:spt="202" path="m,l,21600r21600,l21600,xe">
    <v:stroke joinstyle="miter"/><v:path gradientshapeok="t" o:connecttype="rect"/></v:shapetype>"""
_SHAPE = """<v:shape id="_x0000_s{}" type="#_x0000_t202" fillcolor="#ffffe1" o:insetmode="auto"
    style="position:absolute;width:240pt;height:90pt;visibility:hidden"><v:textbox/><x:ClientData ObjectType="Note">
    <x:MoveWithCells/><x:SizeWithCells/><x:AutoFill>False</x:AutoFill><x:Row>{}</x:Row><x:Column>{}</x:Column>
    </x:ClientData></v:shape>"""


def marked_workbook(sheets: list[ExcerptSheet], other_issues: list[str]) -> Iterator[bytes]:
    """`other_issues` are those that belong to no row."""
    parts: dict[str, Iterable[str]] = {}
    for number, sheet in enumerate(sheets, 1):
        parts |= _note_parts(number, sheet)
    lines = [*_INSTRUCTIONS, *(["", "Other issues:", *other_issues] if other_issues else [])]
    rows = (f'<row r="{at}">{cell_xml(line[:MAX_CELL] or None)}</row>' for at, line in enumerate(lines, 1))
    last = chain([sheet_start(0)], rows, ["</sheetData></worksheet>"])
    return package({**dict(zip(_names(sheets), map(_sheet, sheets), strict=True)), EXPLANATIONS: last}, parts)


def _names(sheets: list[ExcerptSheet]) -> Iterator[str]:
    """As Excel allows them."""
    taken = {EXPLANATIONS.casefold(), "history", ""}
    for sheet in sheets:
        base = re.sub(r"[\x00-\x1f\\/?*:\[\]]", " ", sheet.name)[:_NAME_LENGTH].strip(" '")
        names = chain([base], (f"{base[: _NAME_LENGTH - 8]} ({number})" for number in count(2)))
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        yield name


def _sheet(sheet: ExcerptSheet) -> Iterator[str]:
    width, top = len(sheet.header), len(sheet.above) + 1
    if (widest := width + 1 + max(len(row.surplus) for row in sheet.rows)) > MAX_COLUMNS:
        raise too_wide(widest)
    yield sheet_start(top)
    for number, cells in enumerate(sheet.above, 1):
        yield f'<row r="{number}">{"".join(map(_cell, cells))}</row>'
    header = "".join(map(_cell, [*sheet.header, EXPLANATIONS])).replace(f'<c s="{TEXT}"', f'<c s="{BOLD}"')
    yield f'<row r="{top}">{header}</row>'
    for number, row in enumerate(sheet.rows, top + 1):
        values = {**dict.fromkeys(row.marks, ""), **row.cells, width: row.explanation[:MAX_CELL]}
        values.update(enumerate(row.surplus, width + 1))
        placed = (
            _placed(values[at], f"{column_letters(at)}{number}", at in row.marks or at > width) for at in sorted(values)
        )
        yield f'<row r="{number}">{"".join(placed)}</row>'
    yield '</sheetData><legacyDrawing r:id="rId2"/></worksheet>' if _notes(sheet) else "</sheetData></worksheet>"


def _cell(value: Any) -> str:
    """Text that was cut to fit would load as a wrong value."""
    if isinstance(value, ErrorCell) or (isinstance(value, str) and len(value) > MAX_CELL):
        return '<c t="e"><v>#N/A</v></c>'
    return f'<c s="{TEXT}"/>' if value == "" else cell_xml(value)


def _placed(value: Any, address: str, marked: bool) -> str:
    return _STYLE.sub(lambda found: f'<c r="{address}" s="{int(found[1] or 0) + MARKED * marked}"', _cell(value), 1)


def _notes(sheet: ExcerptSheet) -> list[tuple[int, int, str]]:
    """Each with its row and column, from 0."""
    rows = enumerate(sheet.rows, len(sheet.above) + 1)
    return list(islice(((at, *mark) for at, row in rows for mark in sorted(row.marks.items())), _MOST_NOTES))


def _note_parts(number: int, sheet: ExcerptSheet) -> dict[str, Iterable[str]]:
    """Excel shows a note only if it has a shape. Shapes are numbered through the workbook, in blocks of 1,024."""
    if not (notes := _notes(sheet)):
        return {}
    blocks = range(number * (size := _MOST_NOTES // 1024 + 1), (number + 1) * size)
    comments = (
        f'<comment ref="{column_letters(column)}{row + 1}" authorId="0"><text>{text_xml(text[:2000])}</text></comment>'
        for row, column, text in notes
    )
    shapes = (_SHAPE.format(at, row, column) for at, (row, column, _) in enumerate(notes, blocks[0] * 1024 + 1))
    start = f"{DECLARATION}<comments {MAIN}><authors><author>feeddock</author></authors><commentList>"
    linked = [("comments", f"../comments{number}.xml"), ("vmlDrawing", f"../drawings/notes{number}.vml")]
    return {
        f"xl/comments{number}.xml": chain([start], comments, ["</commentList></comments>"]),
        f"xl/drawings/notes{number}.vml": chain([_SHAPES.format(",".join(map(str, blocks)))], shapes, ["</xml>"]),
        f"xl/worksheets/_rels/sheet{number}.xml.rels": [links(linked)],
    }
