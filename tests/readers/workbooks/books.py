"""Small workbooks of every format, written for the tests."""

import io
import struct
import zipfile
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from xml.sax.saxutils import escape, quoteattr

import xlsxwriter
import xlwt

from chalicelib.readers.workbooks import open_workbook

RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
CODES = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


@dataclass(frozen=True)
class Shown:
    """A number in a format."""

    number: float
    code: str


def sheets_of(content, encoding=None):
    return open_workbook(io.BytesIO(content), encoding)


def read(content, encoding=None):
    return trimmed(sheets_of(content, encoding)[0].rows())


def trimmed(rows):
    """Without the blanks that end a row or a sheet, which formats keep differently."""
    rows = [list(row) for row in rows]
    for row in rows:
        while row and row[-1] == "":
            row.pop()
    while rows and not rows[-1]:
        rows.pop()
    return rows


def zipped(parts):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def with_part(content, name, change):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return zipped({part: archive.read(part) for part in archive.namelist()} | {name: change(archive.read(name))})


def stored(value):
    """A value as Excel stores it, and its format."""
    if isinstance(value, Shown):
        return value.number, value.code
    if type(value) not in CODES:
        return value, "General"
    span = value
    if isinstance(value, time):
        span = datetime.combine(date.min, value) - datetime.min
    elif isinstance(value, date):
        span = datetime.fromisoformat(value.isoformat()) - datetime(1899, 12, 30)
    return span / timedelta(days=1), CODES[type(value)]


def cells(rows):
    return [(r, c, *stored(value)) for r, row in enumerate(rows) for c, value in enumerate(row) if value != ""]


def xlsx(rows, merges=(), **options):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"strings_to_formulas": False, "strings_to_urls": False, **options}) as book:
        sheet = book.add_worksheet()
        formats = {}
        for top, bottom, left, right in merges:
            sheet.merge_range(top, left, bottom, right, "")
        for r, c, value, code in cells(rows):
            if code != "General" and code not in formats:
                formats[code] = book.add_format({"num_format": code})
            (sheet.write_string if isinstance(value, str) else sheet.write)(r, c, value, formats.get(code))
    return content.getvalue()


def inline_xlsx(rows):
    return xlsx(rows, constant_memory=True)


def links(**targets):
    listed = (f'<Relationship Id="{kind}" Type="{RELATIONS}/{kind}" Target="{to}"/>' for kind, to in targets.items())
    return f"<Relationships>{''.join(listed)}</Relationships>"


def raw_xlsx(rows, before="", after="", strings=""):
    """From the markup of its rows. Style 1 is a date, and style 2 pads to five digits."""
    sheet = f'<sheets><sheet name="Films" xmlns:r="{RELATIONS}" r:id="worksheet"/></sheets>'
    return zipped(
        {
            "xl/workbook.xml": f'<workbook xmlns="{MAIN}">{sheet}</workbook>',
            "xl/_rels/workbook.xml.rels": links(worksheet="sheet.xml"),
            "xl/styles.xml": '<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts>'
            '<cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs></styleSheet>',
            "xl/sharedStrings.xml": f'<sst xmlns="{MAIN}">{strings}</sst>',
            "xl/sheet.xml": f'<worksheet xmlns="{MAIN}">{before}<sheetData>{rows}</sheetData>{after}</worksheet>',
        }
    )


def xls(rows, merges=(), more=None, date_1904=False):
    book = xlwt.Workbook()
    book.dates_1904 = date_1904
    sheet = book.add_sheet("Films")
    styles = {}
    for r, c, value, code in cells(rows):
        if code not in styles:
            styles[code] = xlwt.easyxf(num_format_str=code)
        sheet.write(r, c, value, styles[code])
    sheet.merged_ranges.extend(merges)
    if more:
        more(sheet)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def biff2(text, code_page=None):
    def record(kind, data):
        return struct.pack("<HH", kind, len(data)) + data

    declaration = record(0x42, struct.pack("<H", code_page)) if code_page else b""
    label = record(4, bytes(7) + bytes([len(text)]) + text)
    return record(9, b"\2\0\x10\0") + declaration + label + record(10, b"")


def xlsb(rows, merges=()):
    def seven_bit(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + seven_bit(number >> 7)

    def record(kind, data=b""):
        return seven_bit(kind) + seven_bit(len(data)) + data

    def text(value):
        data = value.encode("utf-16-le")
        return struct.pack("<I", len(data) // 2) + data

    codes = list(dict.fromkeys(["General", *(code for *_, code in cells(rows))]))
    sheet, last = [], None
    for r, c, value, code in cells(rows):
        sheet.append(record(0, struct.pack("<I13x", r)) if r != last else b"")
        last, place = r, struct.pack("<II", c, codes.index(code))
        if isinstance(value, str):
            sheet.append(record(6, place + text(value)))
        else:
            kind, layout = (4, "?") if isinstance(value, bool) else (5, "<d")
            sheet.append(record(kind, place + struct.pack(layout, value)))
    styles = [record(44, struct.pack("<H", 164 + n) + text(code)) for n, code in enumerate(codes)]
    styles += [record(617), *(record(47, struct.pack("<2xH12x", 164 + n)) for n in range(len(codes)))]
    ranges = [record(176, struct.pack("<4I", *merged)) for merged in merges]
    return zipped(
        {
            "xl/workbook.bin": record(156, bytes(8) + text("worksheet") + text("Films")) + record(144),
            "xl/_rels/workbook.bin.rels": links(worksheet="sheet.bin", styles="styles.bin"),
            "xl/styles.bin": b"".join(styles),
            "xl/sheet.bin": b"".join([record(145), *sheet, record(146), *ranges]),
        }
    )


def raw_ods(rows, styles=""):
    names = {"office": "office", "table": "table", "text": "text", "style": "style", "number": "datastyle"}
    spaces = " ".join(f'xmlns:{to}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for to, name in names.items())
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "content.xml": f"<office:document-content {spaces}><office:automatic-styles>{styles}"
            '</office:automatic-styles><office:body><office:spreadsheet><table:table table:name="Films">'
            f"{rows}</table:table></office:spreadsheet></office:body></office:document-content>",
        }
    )


def ods(rows):
    def cell(value):
        if isinstance(value, str):
            lines = "".join(f"<text:p>{escape(line)}</text:p>" for line in value.split("\n"))
            return f'<table:table-cell office:value-type="string">{lines}</table:table-cell>'
        if isinstance(value, bool):
            kind, name, text = "boolean", "boolean-value", str(value).lower()
        elif isinstance(value, date):
            kind, name, text = "date", "date-value", value.isoformat()
        elif isinstance(value, time | timedelta):
            kind, name, text = "time", "time-value", f"PT{stored(value)[0] * 86400:f}S"
        else:
            kind, name, text = "float", "value", value
        return f'<table:table-cell office:value-type="{kind}" office:{name}="{text}"/>'

    return raw_ods("".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows))


def raw_xml2003(rows, styles="", after=""):
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    return (
        f'<?xml version="1.0"?>\n<Workbook xmlns="{space}" xmlns:ss="{space}"><Styles>{styles}</Styles>'
        f'<Worksheet ss:Name="Films"><Table>{rows}</Table>{after}</Worksheet></Workbook>'
    ).encode()


def xml2003(rows):
    codes = list(dict.fromkeys(["General", *(code for *_, code in cells(rows))]))

    def cell(value):
        value, code = stored(value)
        kind = {str: "String", bool: "Boolean"}.get(type(value), "Number")
        return f'<Cell ss:StyleID="s{codes.index(code)}"><Data ss:Type="{kind}">{escape(str(value))}</Data></Cell>'

    styles = (f'<Style ss:ID="s{n}"><NumberFormat ss:Format={quoteattr(c)}/></Style>' for n, c in enumerate(codes))
    return raw_xml2003("".join(f"<Row>{''.join(map(cell, row))}</Row>" for row in rows), "".join(styles))


def html(rows):
    def cell(value):
        value, code = stored(value)
        if isinstance(value, str):
            return "<td>" + escape(value).replace("\n", "<br>") + "</td>"
        if isinstance(value, bool):
            return f'<td x:bool="{value}">{value}</td>'
        css = "".join(f"\\{ord(character):04X}" for character in code)
        return f'<td x:num="{value}" style=\'mso-number-format:"{css}"\'>#</td>'

    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return f"<html><body><table>{body}</table></body></html>".encode()


WRITERS = [xls, xlsx, inline_xlsx, xlsb, ods, xml2003, html]
