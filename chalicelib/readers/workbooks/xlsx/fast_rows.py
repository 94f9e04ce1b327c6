"""calamine as a parser for the plain cells of .xlsx rows.

It ends the process when the rectangle around a sheet's cells does not fit in memory, so it never sees a partner's
file. Each piece of a sheet is written into a scratch workbook of its own instead.
"""

import tempfile
import zipfile

from python_calamine import CalamineSheet, CalamineWorkbook

from chalicelib.readers.tabular.sheet import Row
from chalicelib.readers.workbooks.calamine_sheets import FORMAT_IDS, rows_of, sheet_at
from chalicelib.readers.workbooks.xlsx.workbook import XlsxWorkbook

_SCHEMA = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def parse_rows(markup: bytes, book: XlsxWorkbook) -> CalamineSheet:
    """Meant for another thread. The workbook is a file, since calamine reads only a file without the GIL.

    It has no shared strings, which calamine would parse again for every piece. Their indexes are read as text.
    """
    link = f'<Relationships><Relationship Id="a" Type="{_SCHEMA}/%s" Target="%s"/></Relationships>'
    styles = "".join(f'<xf numFmtId="{FORMAT_IDS.get(kind, 0)}"/>' for kind in book.kinds)
    rows = markup.replace(b' t="s"', b' t="str"')
    with tempfile.NamedTemporaryFile(suffix=".xlsx") as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("xl/sheet.xml", b"<worksheet><sheetData>%s</sheetData></worksheet>" % rows)
            archive.writestr("_rels/.rels", link % ("officeDocument", "xl/workbook.xml"))
            archive.writestr("xl/_rels/workbook.xml.rels", link % ("worksheet", "sheet.xml"))
            archive.writestr("xl/styles.xml", f"<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>")
            archive.writestr(
                "xl/workbook.xml",
                f'<workbook xmlns:r="{_SCHEMA}"><workbookPr date1904="{book.from_1904:d}"/>'
                '<sheets><sheet name="a" sheetId="1" r:id="a"/></sheets></workbook>',
            )
        file.flush()
        with CalamineWorkbook.from_path(file.name) as workbook:
            return sheet_at(workbook, 0)


def rows_with_strings(parsed: CalamineSheet, book: XlsxWorkbook) -> dict[int, Row]:
    """For a piece in which every text is the index of a shared string."""
    strings = book.strings
    return {
        index: [strings[int(cell)] if type(cell) is str and cell else cell for cell in row]
        for index, row in rows_of(parsed).items()
    }
