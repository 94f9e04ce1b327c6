"""Public workbooks: the values that their sources expect, and agreement with other readers."""

import csv
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlrd
from python_calamine import CalamineError, CalamineWorkbook

from chalicelib.core.errors import BadFile
from chalicelib.readers.tabular.sheet import Unreadable
from chalicelib.readers.workbooks.xlsx.cells import position
from tests.readers.workbooks.books import sheets_of, trimmed

BASE = ["String", 1, 1.1, True, False, date(2010, 10, 10), datetime(2010, 10, 10, 10, 10, 10), time(10, 10, 10)]
LONG = timedelta(hours=255, minutes=10, seconds=10)
ERRORS = ["#DIV/0!", "#NAME?", "#VALUE!", "#NULL!", "#REF!", "#NUM!", "#N/A"]
WORKBOOK_SUFFIXES = (".xls", ".xlsx", ".xlsb", ".ods", ".htm", "1904.xml")


def grids(path):
    return {sheet.name: trimmed(sheet.rows()) for sheet in sheets_of(path.read_bytes())}


def filled(rows):
    return {(r, c): cell for r, row in enumerate(rows) for c, cell in enumerate(row) if cell not in ("", None)}


@pytest.fixture(scope="module")
def workbooks(samples):
    with (samples / "SOURCES.tsv").open(encoding="utf-8") as listing:
        names = [line["path"] for line in csv.DictReader(listing, delimiter="\t", quoting=csv.QUOTE_NONE)]
    found = [samples / name for name in names if name.lower().endswith(WORKBOOK_SUFFIXES) and "password" not in name]
    assert len(found) > 50
    return found


@pytest.mark.parametrize(
    ("name", "sheet", "expected"),
    [
        ("calamine/date_1904.xlsx", 0, {"A1": date(2021, 1, 1), "A3": LONG}),
        ("calamine/date_iso.xlsx", 0, {"A1": date(2021, 1, 1), "A2": datetime(2021, 1, 1, 10, 10, 10)}),
        ("calamine/date_iso.xlsx", 0, {"A3": time(10, 10, 10)}),
        ("calamine/date.ods", 0, {"A1": date(2021, 1, 1), "A3": time(10, 10, 10), "A4": time(10, 10, 10, 123_000)}),
        ("calamine/errors.xlsx", 0, {f"A{n}": Unreadable(text) for n, text in enumerate(ERRORS, 1)}),
        ("calamine/merge_cells.xls", 0, {"B1": "Row Merge", "A4": "Column Merge", "D4": "Chunk Merged"}),
        ("calamine/merge_cells.xlsx", 0, {"B1": "Row Merge", "A4": "Column Merge", "D4": "Chunk Merged"}),
        ("calamine/merged_cells.ods", 0, {"A2": "A", "A3": "A"}),
        ("calamine/has_x000D_.xlsx", 0, {"A1": "ABC\r\nDEF"}),
        ("calamine/inlineStr_with_value.xlsx", 0, {"E1": "ID", "E2": "RQ11610", "D2": "1."}),
        ("readxl/dates-1904.xls", 0, {"A1": date(2000, 1, 1)}),
        ("readxl/missing-v-node-xlsx.xlsx", 0, {"C1": "A + B", "C2": Unreadable("a formula with no saved result")}),
        ("sheetjs/1904.xlsb", 0, {"B1": date(1904, 1, 2), "B5": date(1934, 6, 3)}),
        ("sheetjs/1904.ods", 0, {"B1": date(1904, 1, 2), "B5": date(1934, 6, 3)}),
        ("sheetjs/1904.xml", 0, {"B1": date(1904, 1, 2), "B5": date(1934, 6, 3)}),
        ("sheetjs/number_format.xls", 2, {"B71": "00001", "B72": "00000-0001"}),
        ("sheetjs/number_format.xlsb", 2, {"B71": "00001", "B72": "00000-0001"}),
        ("sheetjs/number_format_greek.xls", 2, {"B71": "00001"}),
        ("sheetjs/number_format.xls", 1, {"B12": Unreadable("a date that does not exist (day -12345.7)")}),
        ("sheetjs/CRLFX5_2.XLS", 0, {"B1": "abc\ndef", "B2": "abc\r\ndef"}),
        ("sheetjs/crlf.htm", 0, {"B1": "abc\ndef", "B2": "abc\n\ndef"}),
        ("poi/testEXCEL_95.xls", 0, {"B6": 1, "C20": 225}),
        ("xlrd/biff4_no_format_no_window2.xls", 0, {"A1": "ID", "B2": "DOG & CAT PRODUCTS"}),
        ("phpspreadsheet/maccentraleurope.biff5.xls", 0, {"I1": "Ładowność"}),
        ("exceldatareader/Test_git_issue_283_TimeSpan.xls", 0, {"A1": timedelta(), "A3": timedelta(days=2)}),
        ("exceldatareader/Test_git_issue_283_TimeSpan.xls", 0, {"C2": date(1900, 1, 1)}),
        ("exceldatareader/Test_git_Issue_649_Date1904_Parsings.xlsx", 0, {"M12": date(2023, 9, 1)}),
    ],
)
def test_expected_cells(samples, either_path, name, sheet, expected):
    cells = filled(list(grids(samples / name).values())[sheet])
    assert {reference: cells.get(position(reference)) for reference in expected} == expected


@pytest.mark.parametrize("suffix", ["xls", "xlsx", "xlsb", "ods"])
def test_each_type_of_cell_and_encryption(samples, suffix):
    first, second = grids(samples / f"python-calamine/base.{suffix}")["Sheet1"]
    assert (first, second[:8], second[9]) == ([], BASE, LONG)
    assert str(second[8]) == "10:10:10.100000"
    with pytest.raises(BadFile, match="encrypted"):
        grids(samples / f"python-calamine/password.{suffix}")


@pytest.mark.parametrize(
    "name",
    [
        "calamine/any_sheets.xls",
        "calamine/any_sheets.xlsb",
        "calamine/any_sheets.ods",
        "sheetjs/sheet_visibility_strict.xlsx",
    ],
)
def test_hidden_sheets_are_flagged_and_charts_hold_no_rows(samples, name):
    sheets = sheets_of((samples / name).read_bytes())
    assert [(s.name, s.hidden) for s in sheets[:3]] == [("Visible", False), ("Hidden", True), ("VeryHidden", True)]
    assert not any(trimmed(sheet.rows()) for sheet in sheets[3:])


@pytest.mark.parametrize(
    ("name", "height", "width"),
    [
        ("exceldatareader/Test_git_issue_271_InvalidDimension.xlsx", 9, 3),
        ("exceldatareader/Test_git_issue_231_NoCodePage.xls", 5, 11),
        ("calamine/header-row.xlsx", 10, 4),
        ("calamine/number_rows_repeated.ods", 8, 2),
    ],
)
def test_expected_sizes(samples, name, height, width):
    rows = next(iter(grids(samples / name).values()))
    assert (len(rows), max(map(len, rows))) == (height, width)


def test_a_sheet_name_in_a_mac_code_page(samples):
    assert list(grids(samples / "phpspreadsheet/maccentraleurope.biff5.xls")) == ["Ärkusz1"]


def test_integers_around_two_to_the_31(samples):
    rows = grids(samples / "readxl/big-texty-numbers-xls.xls")["Sheet1"]
    assert [row[0] for row in rows[2:]] == [2147483647, 2147483648, 2147483649, -2147483648, -2147483649]


@pytest.mark.parametrize("name", ["dates-leap-year-1900-xlsx.xlsx", "datetime-rounding.xlsx"])
def test_moments_equal_the_text_beside_them(samples, either_path, name):
    header, *rows = next(iter(grids(samples / "readxl" / name).values()))
    assert len(rows) > 3
    for row in rows:
        moment, text = row[header.index("dttm")], row[header.index("dttm_string")]
        if text.startswith("1900-02-29"):
            assert moment == Unreadable("a date that does not exist (1900-02-29)")
        else:
            assert moment == datetime.fromisoformat(text)


def test_the_fast_and_the_exact_path_agree(workbooks, use_path):
    use_path("exact")
    exact = [grids(path) for path in workbooks]
    use_path("fast")
    for path, expected in zip(workbooks, exact, strict=True):
        assert grids(path) == expected, path.name


def by_calamine(path):
    book = CalamineWorkbook.from_path(path)
    return {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False) for name in book.sheet_names}


def by_xlrd(path):
    with open(path, "rb") as file:
        book = xlrd.open_workbook(file_contents=file.read())
    kinds = (xlrd.XL_CELL_TEXT, xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_BOOLEAN)
    return {s.name: [[c.value if c.ctype in kinds else "" for c in row] for row in s.get_rows()] for s in book.sheets()}


def by_openpyxl(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path, data_only=True).worksheets}


def is_same(ours, theirs):
    if isinstance(ours, Unreadable):  # others give an error's text, or a date that is not the one shown
        return theirs == ours.shown or isinstance(theirs, date | time)
    if isinstance(ours, str) and isinstance(theirs, int | float):  # others do not pad
        return float(ours.replace("-", "")) == round(theirs)
    if isinstance(ours, timedelta) and not isinstance(theirs, timedelta):  # others wrap it round the clock
        return not timedelta() <= ours < timedelta(days=1) or (datetime.min + ours).time() == theirs
    if isinstance(ours, date | time) and isinstance(theirs, date | time):
        return theirs.isoformat().removesuffix("T00:00:00").startswith(ours.isoformat().removesuffix("000"))
    return ours == theirs or ours == str(theirs).replace("_x000D_", "\r")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("other", "suffixes", "misread"),
    [
        (by_calamine, (".xls", ".xlsx", ".xlsb", ".ods"), {"testEXCEL_95.xls"}),
        (by_xlrd, (".xls",), set()),
        (by_openpyxl, (".xlsx",), set()),
    ],
)
def test_other_readers_agree_wherever_they_can_read(workbooks, other, suffixes, misread):
    compared, differences = 0, []
    for path in (path for path in workbooks if path.suffix.lower() in suffixes and path.name not in misread):
        try:
            theirs = other(path)
        except (CalamineError, OSError):
            continue
        ours = grids(path)
        for name in theirs.keys() - {"Chart"}:
            own, cells = filled(ours.get(name, [])), filled(theirs[name])
            compared += len(cells)
            differences += [
                (path.name, name, at, own.get(at), cell) for at, cell in cells.items() if not is_same(own.get(at), cell)
            ]
    assert differences == []
    assert compared > 1000
