"""What is particular to .ods, HTML, Excel 2003 XML and old .xls files, and what is no workbook at all."""

import io
from datetime import date, datetime, time, timedelta

import pytest

from chalicelib.core.errors import BadFile
from chalicelib.readers.tabular.sheet import Unreadable
from chalicelib.readers.workbooks import open_workbook
from chalicelib.readers.workbooks.xls import ole
from tests.readers.workbooks import books
from tests.readers.workbooks.books import read, sheets_of, trimmed

NO_RESULT = Unreadable("a formula with no saved result")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"ID,Title\n1,<table><td>\n",
        b"\t\tID\n",
        b'[{"ID": 1}]',
        b'<?xml version="1.0"?><films><film id="1"><table><tr><td/></tr></table></film></films>',
        b"<table><row><id>1</id></row></table>",
        b"<Workbook><Title>Sums</Title></Workbook>",
        books.zipped({"films.csv": "ID\n1\n", "films.xlsx": books.xlsx([["ID"]])}),
        books.zipped({"content.xml": "<films/>"}),
        books.zipped({"films.csv": "ID\n1\n"})[:-9],
    ],
)
def test_other_content_is_left_for_other_readers(content):
    source = io.BytesIO(content)
    assert open_workbook(source, None) is None
    assert source.tell() == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            books.zipped({"[Content_Types].xml": "", "_rels/.rels": books.links(officeDocument="word/document.xml")}),
            "a Word document",
        ),
        (books.zipped({"mimetype": "application/vnd.oasis.opendocument.text"}), "an OpenDocument text"),
        (ole.wrap([b""]).replace("Workbook\0\0\0\0".encode("utf-16-le"), "WordDocument".encode("utf-16-le")), "Word"),
        (b"<!DOCTYPE html><html><body>Please sign in</body></html>", "a web page with no table"),
    ],
    ids=["docx", "odt", "doc", "page"],
)
def test_another_kind_of_document_says_what_it_is(content, message):
    with pytest.raises(BadFile, match=message):
        sheets_of(content)


def test_an_xls_stream_with_no_wrapper():
    assert read(ole.workbook_stream(books.xls([["ID", 1]]))) == [["ID", 1]]


RUSSIAN = "Брат".encode("cp1251")


@pytest.mark.parametrize(
    ("undeclared", "declared"),
    [
        (books.biff2(RUSSIAN), books.biff2(RUSSIAN, 1251)),
        (b"<table><td>%s</table>" % RUSSIAN, b'<meta charset="windows-1251"><table><td>%s</table>' % RUSSIAN),
        (
            books.xml2003([["@"]]).replace(b"@", RUSSIAN),
            books.xml2003([["@"]]).replace(b"@", RUSSIAN).replace(b"?>", b' encoding="windows-1251"?>'),
        ),
    ],
    ids=["xls", "html", "xml"],
)
def test_a_code_page_is_read_right_or_refused(undeclared, declared):
    assert read(declared) == read(declared, "cp1250") == read(undeclared, "cp1251") == [["Брат"]]
    with pytest.raises(BadFile, match="Set encoding"):
        read(undeclared)


def test_the_setting_overrides_a_western_code_page_that_was_named_by_default():
    assert read(books.biff2(RUSSIAN, 1252), "cp1251") == [["Брат"]]


def ods_row(*cells):
    content = "".join(f"<table:table-cell {cell}</table:table-cell>" for cell in cells)
    return f"<table:table-row>{content}</table:table-row>"


def test_ods_zero_padding_from_the_cell_its_parent_style_or_its_column():
    styles = """
    <number:number-style style:name="N1"><number:number number:decimal-places="0" number:min-integer-digits="9">
      <number:embedded-text number:position="4">-</number:embedded-text></number:number></number:number-style>
    <number:number-style style:name="N2"><number:number number:decimal-places="2" number:min-integer-digits="3"/>
    </number:number-style>
    <number:text-style style:name="N3"><number:text-content/>
      <style:map style:condition="value()&lt;=1.7976931348623157E+308" style:apply-style-name="N1"/></number:text-style>
    <style:style style:name="either" style:data-style-name="N3"/>
    <style:style style:name="zip" style:data-style-name="N1"/>
    <style:style style:name="bold" style:parent-style-name="zip"/>
    <style:style style:name="price" style:data-style-name="N2"/>"""
    number = 'office:value-type="float" office:value="123"'
    column = '<table:table-column table:default-cell-style-name="zip"/>'
    row = ods_row(
        f"{number}>", *(f'{number} table:style-name="{name}">' for name in ("zip", "bold", "either", "price"))
    )
    assert read(books.raw_ods(column + row, styles)) == [["00000-0123"] * 4 + [123]]


def test_ods_text_errors_and_formulas():
    comment = "<office:annotation><text:p>a comment</text:p></office:annotation>"
    row = ods_row(
        f'>{comment}<text:p>a<text:s text:c="2"/><text:span>b</text:span><text:tab/>c</text:p><text:p>d</text:p>',
        'table:formula="of:=NA()" office:value-type="float" office:value="0"><text:p>#N/A</text:p>',
        'table:formula="of:=1+1">',
        'table:formula="of:=1+1" office:value-type="float" office:value="2">',
        'office:value-type="time" office:time-value="-PT06H00M00S">',
    )
    assert read(books.raw_ods(row)) == [["a  b\tc\nd", Unreadable("#N/A"), NO_RESULT, 2, timedelta(hours=-6)]]


def test_ods_hundredths_that_are_only_rounding():
    moment = 'office:value-type="date" office:date-value="2024-01-31T10:29:59.99"><text:p>%s</text:p>'
    rows = read(books.raw_ods(ods_row(moment % "31/01/24 10:30", moment % "31/01/24 10:29:59.99")))
    assert rows == [[datetime(2024, 1, 31, 10, 30), datetime(2024, 1, 31, 10, 29, 59, 990_000)]]


def test_ods_with_a_table_in_a_cell_is_not_read_as_a_shorter_one():
    with pytest.raises(BadFile):
        read(books.raw_ods(ods_row(f"><table:table>{ods_row('>')}</table:table>") + ods_row("><text:p>a</text:p>")))


def test_xml2003_indexes_merges_and_values():
    styles = """<Style ss:ID="zip"><NumberFormat ss:Format="00000"/></Style><Style ss:ID="bold" ss:Parent="zip"/>
    <Style ss:ID="clock"><NumberFormat ss:Format="Long Time"/></Style>
    <Style ss:ID="span"><NumberFormat ss:Format="[h]:mm"/></Style>"""
    rows = """<Column ss:Index="4" ss:StyleID="bold"/>
    <Row ss:Index="2"><Cell ss:MergeAcross="1" ss:MergeDown="1"><Data ss:Type="String">a</Data>
      <Comment><Data>a comment</Data></Comment></Cell><Cell ss:Formula="=1"/>
      <Cell><Data ss:Type="Number">42</Data></Cell></Row>
    <Row><Cell ss:Index="3"><Data ss:Type="Error">#REF!</Data></Cell></Row>
    <Row><Cell ss:StyleID="clock"><Data ss:Type="DateTime">1899-12-31T10:30:00.000</Data></Cell>
      <Cell ss:StyleID="span"><Data ss:Type="DateTime">1900-01-01T12:00:00.000</Data></Cell>
      <Cell><Data ss:Type="DateTime">2024-01-31T10:30:00.000</Data></Cell></Row>"""
    hide = "<WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions>"
    (sheet,) = sheets_of(b"\n" + books.raw_xml2003(rows, styles, hide))
    assert (sheet.name, sheet.hidden) == ("Films", True)
    assert trimmed(sheet.rows()) == [
        [],
        ["a", "a", NO_RESULT, "00042"],
        ["a", "a", Unreadable("#REF!")],
        [time(10, 30), timedelta(hours=36), datetime(2024, 1, 31, 10, 30)],
    ]


def test_xml2003_entities_are_never_expanded():
    content = books.xml2003([["@"]]).replace(b"@", b"&a;").replace(b"\n", b'<!DOCTYPE x [<!ENTITY a "ha">]>')
    with pytest.raises(BadFile, match="DOCTYPE"):
        read(content)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bare_html_table_with_spans(codec):
    page = """<TABLE><tr><th colspan=2>Фильм<th>Year<!-- <tr><td>gone</table> -->
    <tr><td rowspan=2>a<td>b<br>  c &amp;
        d<td>&nbsp;<tr><td><p>e</p> <p><b>f</b>g</p><td>007
    <tr><td colspan=2 style='mso-ignore:colspan'>overflows<td>1</TABLE>"""
    rows = [["Фильм", "Фильм", "Year"], ["a", "b\nc & d"], ["a", "e\nfg", "007"], ["overflows", "", "1"]]
    assert read(page.encode(codec)) == rows


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('x:num="1234.5678">1,234.57', 1234.5678),
        ("x:num>12", 12),
        ("class=zip x:num>42", "00042"),
        ("class=zip>42", "00042"),
        ('x:num="42">00042', "00042"),
        ('class=day x:num="45000">3/15/23', date(2023, 3, 15)),
        ('x:num="45000">3/15/23', "3/15/23"),
        ("style='mso-number-format:\\@' x:num>1E5", "1E5"),
        ('x:str="\'007">007', "007"),
        ('x:err="#N/A">#N/A', Unreadable("#N/A")),
        ('x:fmla="=A1">', NO_RESULT),
        ('sdval="45000" sdnum="1033;0;MM/DD/YY">03/15/23', date(2023, 3, 15)),
    ],
)
def test_what_spreadsheet_programs_note_in_html(cell, expected):
    styles = (
        '<style><!-- .zip {mso-number-format:00000;} td.day\n{color:red;mso-number-format:"Short Date";} --></style>'
    )
    assert read(f"<html><head>{styles}</head><table><tr><td {cell}</td></tr></table>".encode()) == [[expected]]


def test_each_html_table_is_a_sheet_also_within_a_layout():
    inner = "<table><tr><td>ID</td></tr><tr><td>1</td></tr></table>"
    outer, films = sheets_of(f"<div><table><tr><td>Report</td><td>{inner}</td></tr></table></div>".encode())
    assert (outer.name, trimmed(outer.rows())) == ("Table 1", [["Report", "ID 1"]])
    assert (films.name, trimmed(films.rows())) == ("Table 2", [["ID"], ["1"]])
