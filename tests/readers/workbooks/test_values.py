"""What a cell becomes, in every format."""

from datetime import date, datetime, time, timedelta

import pytest
import xlwt
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chalicelib.readers.tabular.sheet import Unreadable
from tests.readers.workbooks import books
from tests.readers.workbooks.books import Shown, read, trimmed

pytestmark = pytest.mark.usefixtures("either_path")

NO_RESULT = Unreadable("a formula with no saved result")
WORDS = st.lists(st.text("aZ09<&>\"'_xéЖ語😀", min_size=1, max_size=6) | st.just("_x000D_"), min_size=1, max_size=3)
VALUES = st.one_of(
    st.just(""),
    st.builds(str.join, st.sampled_from(" \n"), WORDS),
    st.booleans(),
    st.integers(-(10**14), 10**14),
    st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    st.dates(date(1900, 3, 1)),
    st.datetimes(datetime(1900, 3, 1), datetime(2200, 1, 1)).map(lambda at: at.replace(second=7, microsecond=0)),
    st.times().map(lambda at: at.replace(microsecond=0)),
    st.integers(86_400, 10**7).map(lambda seconds: timedelta(seconds=seconds)),
)


def no_such_date(what):
    return Unreadable(f"a date that does not exist ({what})")


def kinds(rows):
    return [[float if type(cell) is int else type(cell) for cell in row] for row in rows]


@pytest.mark.parametrize("write", books.WRITERS)
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rows=st.lists(st.lists(VALUES, max_size=6), max_size=6))
def test_one_table_reads_the_same_in_every_format(write, rows):
    got = read(write(rows))
    assert got == trimmed(rows)
    assert kinds(got) == kinds(trimmed(rows))


FORMATTED = [
    (123, "000000", "000123"),
    (1234567, "000000", "1234567"),
    (0, "000", "000"),
    (21001234, "00000-0000", "02100-1234"),
    (12345678901, "00000\\-0000", "1234567-8901"),
    (1234567, "000\\-00\\-0000", "001-23-4567"),
    (1234567890, "000\\.000\\.000\\-00", "012.345.678-90"),
    (42, '"SKU-"0000', "SKU-0042"),
    (42, "[Red]0000_);(0000)", "0042"),
    (42, "0000;@", "0042"),
    (2100, "[<=99999]00000;00000-0000", "02100"),
    (21001234, "[<=99999]00000;00000-0000", "02100-1234"),
    (12.5, "00000", 12.5),
    (-12, "00000", -12),
    (5, "0", 5),
    (5, "0.00", 5),
    (5, "000.00", 5),
    (1234, "#,##0", 1234),
    (1234, "0,000", 1234),
    (5, "00%", 5),
    (5, "00E+00", 5),
    (5, "GENERAL", 5),
    (5, '0 "days"', 5),
    (5, '#,##0.00\\ "DM";[Red]\\-#,##0.00', 5),
    (45000, "[$-409]d\\-mmm\\-yy;@", date(2023, 3, 15)),
    (45000, "mmm", date(2023, 3, 15)),
    (45000.437499999, "d/m/yy h:mm", datetime(2023, 3, 15, 10, 30)),
    (45000.4375, "h:mm", datetime(2023, 3, 15, 10, 30)),
    (59, "yyyy-mm-dd", date(1900, 2, 28)),
    (60, "yyyy-mm-dd", no_such_date("1900-02-29")),
    (61, "yyyy-mm-dd", date(1900, 3, 1)),
    (0, "yyyy-mm-dd", no_such_date("1900-01-00")),
    (-5, "yyyy-mm-dd", no_such_date("day -5")),
    (20240131, "yyyy-mm-dd", no_such_date("day 2.02401e+07")),
    (0.5, "h:mm AM/PM", time(12)),
    (1.5 / 86400, "mm:ss.00", time(0, 0, 1, 500_000)),
    (1.5, "h:mm", timedelta(hours=36)),
    (-0.25, "h:mm", timedelta(hours=-6)),
    (0.25, "[mm]:ss", timedelta(hours=6)),
    (1e12, "[h]:mm", Unreadable("a duration of 1e+12 days")),
]


@pytest.mark.parametrize("write", [books.xls, books.xlsx, books.xlsb, books.xml2003, books.html])
def test_a_number_reads_as_its_format_says(write):
    rows = [[code, Shown(number, code), 7, Shown(number, code)] for number, code, _ in FORMATTED]
    assert read(write(rows)) == [[code, expected, 7, expected] for _, code, expected in FORMATTED]


@pytest.mark.parametrize("write", [books.xls, books.xlsx])
def test_the_1904_date_system(write):
    row = [Shown(day, "yyyy-mm-dd") for day in (0, 60, 43538, 43538.5)]
    expected = [date(1904, 1, 1), date(1904, 3, 1), date(2023, 3, 15), datetime(2023, 3, 15, 12)]
    assert read(write([row], date_1904=True)) == [expected]


@pytest.mark.parametrize("write", [books.xls, books.xlsx, books.xlsb])
def test_merged_cells_read_as_they_look(write):
    rows = [["Group", "", "Year"], ["Acme", "a", 1], ["", "b", 2], ["", "c"]]
    assert read(write(rows, merges=[(0, 0, 0, 1), (1, 4, 0, 0)])) == [
        ["Group", "Group", "Year"],
        ["Acme", "a", 1],
        ["Acme", "b", 2],
        ["Acme", "c"],
        ["Acme"],
    ]


def test_xls_errors_and_formulas_that_were_never_calculated():
    def more(sheet):
        sheet.row(0).set_cell_error(1, "#N/A!")
        sheet.write(0, 2, xlwt.Formula("1+1"))

    assert read(books.xls([["a"]], more=more)) == [["a", Unreadable("#N/A"), NO_RESULT]]


def test_xls_strings_that_run_on_through_several_records():
    rows = [[f"{n} " + "aé" * (n % 200), f"{n} " + "Ж😀" * (n % 100)] for n in range(600)]
    assert read(books.xls(rows)) == rows
    assert read(books.xls([*rows, ["long" * 8000]])) == [*rows, ["long" * 8000]]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('t="e"><v>#SPILL!</v>', Unreadable("#SPILL!")),
        ('t="e"><f>1/0</f><v>#DIV/0!</v>', Unreadable("#DIV/0!")),
        ("><f>1+1</f>", NO_RESULT),
        ("><f>1+1</f><v/>", NO_RESULT),
        ('><f t="shared" si="0"/><v></v>', NO_RESULT),
        ("><f>1-1</f><v>0</v>", 0),
        ('t="str"><f>""</f><v></v>', ""),
        ('t="str"><f>A1</f><v>007</v>', "007"),
        ('t="str"><v>a_x000D_&#10;b &amp; _x005F_x000D_</v>', "a\r\nb & _x000D_"),
        ('t="inlineStr"><is><r><t>a</t></r><r><t>b</t></r><rPh><t>guide</t></rPh></is>', "ab"),
        ('t="inlineStr"><is><t><![CDATA[a</c>b]]></t></is>', "a</c>b"),
        ('t="inlineStr"><is><t>mergeCell ref="A1:C1"</t></is>', 'mergeCell ref="A1:C1"'),
        ("><v>12345678901234567891</v>", "12345678901234567891"),
        ("><v>NaN</v>", Unreadable("#NUM!")),
        ('t="n" s="2"><f>A1</f><v>42</v>', "00042"),
        ('s="1" t="d"><v>2024-01-31T10:30:00Z</v>', datetime(2024, 1, 31, 10, 30)),
        ("s='1'><v>45000</v>", date(2023, 3, 15)),
    ],
)
@pytest.mark.parametrize("first", ['t="s"><v>0</v>', 't="inlineStr"><is><t>x</t></is>'])
def test_xlsx_cells(first, cell, expected):
    row = f'<row r="1"><c r="A1" {first}</c><c r="B1" {cell}</c><c r="C1"><v>3</v></c></row>'.replace(" >", ">")
    assert read(books.raw_xlsx(row, strings="<si><t>x</t></si>")) == [["x", expected, 3]]


def test_a_zero_that_stands_in_for_a_result_is_not_a_value():
    def add_formulas(sheet):
        return sheet.replace(b"<v>0</v>", b"<f>1+1</f><v>0</v>", 1).replace(b"<v>2</v>", b"<f>1+1</f><v>2</v>")

    content = books.with_part(books.xlsx([[0, 2, 0]]), "xl/worksheets/sheet1.xml", add_formulas)
    assert read(content) == [[NO_RESULT, 2, 0]]


@pytest.mark.parametrize(("saved", "text"), [("a &amp; &#1046;", "a & Ж"), ("a_x000D_b", "a\rb"), ("a\r\nb", "a\nb")])
def test_xlsx_strings_in_a_sheet_larger_than_they_are(saved, text):
    rows = "".join(f'<row r="{n}"><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(1, 21))
    assert read(books.raw_xlsx(rows, strings=f"<si><t>{saved}</t></si>")) == [[text]] * 20


@pytest.mark.parametrize("last", ["z", "z" * 5000, "\x7f"])
def test_xlsx_shared_strings(last):
    items = ["<t>a</t>", "<t/>", "", "<r><t>b</t></r><r><t>c</t></r>", "<t>d</t>", "<t>e</t><rPh><t>f</t></rPh>"]
    items += ['<t xml:space="preserve"> g_x000D_&lt; </t>', "<t>_xD83D__xDE00_ _x005F_x0041_</t>", f"<t>{last}</t>"]
    row = "".join(f'<c r="{letter}1" t="s"><v>{n}</v></c>' for n, letter in enumerate("ABCDEFGHI"))
    content = books.raw_xlsx(f'<row r="1">{row}</row>', strings="".join(f"<si>{item}</si>" for item in items))
    assert read(content) == [["a", "", "", "bc", "d", "e", " g\r< ", "😀 _x0041_", last]]


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: xml.replace("<", "<x:").replace("<x:/", "</x:").replace("<x:?", "<?").replace("xmlns=", "xmlns:x="),
        lambda xml: xml.replace("><", ">\n  <"),
        lambda xml: xml.replace('"', "'"),
        lambda xml: xml.replace(' r="', ' unused="'),
        lambda xml: xml.replace('ref="A1:C2"', 'ref="1:36"'),
        lambda xml: xml.replace('ref="A1:C2"', 'ref="A1"'),
        lambda xml: xml.replace("UTF-8", "UTF-16").encode("utf-16"),
    ],
    ids=["prefixed", "indented", "single quotes", "no references", "rows as dimension", "small dimension", "UTF-16"],
)
def test_xlsx_markup_of_other_programs(change):
    def rewrite(sheet):
        changed = change(sheet.decode())
        assert changed != sheet.decode()
        return changed

    content = books.xlsx([["ID", "Zip", "Day"], [1, Shown(42, "00000"), date(2024, 1, 31)]])
    rows = read(books.with_part(content, "xl/worksheets/sheet1.xml", rewrite))
    assert rows == [["ID", "Zip", "Day"], [1, "00042", date(2024, 1, 31)]]


def test_a_sheet_can_be_read_again_and_left_unfinished():
    for write in books.WRITERS:
        (sheet,) = books.sheets_of(write([["a"], ["b"]]))
        next(sheet.rows()).append("changed by the caller")
        assert trimmed(sheet.rows()) == trimmed(sheet.rows()) == [["a"], ["b"]]
