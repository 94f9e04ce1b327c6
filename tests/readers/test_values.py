"""How a column's cells become values."""

from datetime import datetime, time, timedelta

import pytest

from chalicelib.core.catalog import pack, sum_fields, unpack
from chalicelib.core.model import Doubtful
from tests.readers.files import as_csv, as_xlsx, read

JAN_31, APR_3, MAR_4 = datetime(2024, 1, 31), datetime(2025, 4, 3), datetime(2025, 3, 4)


def column(cells, known=None, write=as_csv, **settings):
    found = read(write([["ID", "V"], *enumerate(cells, 1)]), known, **settings)
    return found.column("V"), found


def exactly(values):
    return [(type(value), value) for value in values]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1999", "", "-5", "0"], [1999, None, -5, 0]),
        (["9.90", "12.00", "", "0.125"], [9.9, 12, None, 0.125]),
        (["1,234.5", "2,000", "−3"], [1234.5, 2000, -3]),
        (["1.234,5", "2.000", "7,25"], [1234.5, 2000, 7.25]),
        (["1\u00a0234,5", "12 000", "1'000"], [1234.5, 12000, 1000]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.2345E+03", "1e-05", ".5", "0.30000000000000004"], [1234.5, 0.00001, 0.5, 0.1 + 0.2]),
        (["TRUE", "false"], [True, False]),
        (["2024-01-31", "", "2025-04-03 10:30:00"], [JAN_31, None, APR_3.replace(hour=10, minute=30)]),
        (["31/01/2024", "03/04/2025"], [JAN_31, APR_3]),
        (["1/31/2024 12:00 AM", "3/4/2025 1:05 PM"], [JAN_31, MAR_4.replace(hour=13, minute=5)]),
        (["31.01.2024", "03.04.2025"], [JAN_31, APR_3]),
        (["31 Jan 2024", "April 3rd, 2025", "04-Mar-2025", "2024/01/31"], [JAN_31, APR_3, MAR_4, JAN_31]),
    ],
    ids=ascii,
)
def test_text_with_one_reading_is_read(cells, values):
    got, found = column(cells)
    assert (exactly(got), found.issues) == (exactly(values), [])


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "123", "456"],
        ["12345678901234567890", "1", "2"],
        ["0.12345678901234567891", "1", "2"],
        ["1E5", "200", "300"],
        ["+442071234567", "1", "2"],
        ["612 345 678", "699 111 222"],
        ["1.2", "1.3", "1.2.3"],
        ["192.168.100.200", "10.0.0.1", "172.116.100.100"],
        ["01:02:03:04", "1:56:20"],
        ["1917", "Heat"],
        ["Yes", "No"],
        ["2024-01-31T10:30:00+02:00", "2024-01-31T10:30:00Z"],
        ["1_000", "１２", "nan"],
    ],
    ids=ascii,
)
def test_identifiers_and_words_stay_as_they_are(cells):
    got, found = column(cells)
    assert (got, found.issues) == (cells, [])


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1.1", "1.10", "2"], "1.1 and 1.10"),
        (["1,234", "12"], "decimal ="),
        (["1.234", "12"], "decimal ="),
        (["1.5", "2,5"], "decimal ="),
        (["$9.99", "12%"], "unit"),
        (["12%"], "without the sign"),
        (["1.23457E+12"], "rounded"),
        (["03/04/2025", "05/06/2025"], '"date:%d/%m/%Y"'),
        (["31/01/24"], '"date:%d/%m/%y"'),
    ],
    ids=ascii,
)
def test_doubtful_text_is_kept_with_one_issue_that_settles_it(cells, words):
    got, found = column(cells)
    assert (got, len(found.issues), found.issues[0].column) == (cells, 1, "V")
    assert words in found.said


def test_a_date_is_not_guessed_from_evidence_that_conflicts():
    got, _ = column(["31/01/2024", "01/31/2024", "03/04/2025"])
    assert exactly(got) == exactly([JAN_31, JAN_31, Doubtful("03/04/2025")])
    assert type(column(["31.01.2024", "03/04/2025"])[0][1]) is Doubtful


def test_values_that_do_not_fit_are_kept_with_one_issue():
    got, found = column(["1999", "TBD", "TBD", "n/a", "2001"])
    assert got == [1999, "TBD", "TBD", "n/a", 2001]
    assert [(issue.row, issue.message) for issue in found.issues] == [
        (3, '"TBD" and 2 more do not fit among numbers, and are kept as sent.')
    ]
    assert column(["2024-01-31", "Open", "2024-02-30", "2024-01-31"])[0] == [JAN_31, "Open", "2024-02-30", JAN_31]


def test_a_late_row_decides_for_the_early_ones():
    assert column([*map(str, range(1, 5000)), "007"])[0][0] == "1"
    assert column(["03/04/2025"] * 5000 + ["31/01/2024"])[0][0] == APR_3


@pytest.mark.parametrize(
    ("settings", "cells", "values"),
    [
        ({"decimal": ","}, ["1.234", "1,234", "1.5"], [1234, 1.234, "1.5"]),
        ({"decimal": "."}, ["1.234", "1,234"], [1.234, 1234]),
        ({"types": {"v": "text"}}, ["12", 13, JAN_31, True], ["12", "13", "2024-01-31", "true"]),
        ({"types": {"V": "number"}}, ["007", "1.1", "1.10", "$1,200.50", "5 €", "x"], [7, 1.1, 1.1, 1200.5, 5, "x"]),
        ({"types": {"V": "boolean"}}, ["Yes", "n", 1, 0, "maybe"], [True, False, True, False, "maybe"]),
        ({"types": {"V": "date:%d/%m/%Y"}}, ["03/04/2025", "2024-01-31", MAR_4], [APR_3, JAN_31, MAR_4]),
        ({"types": {"V": "date:%d/%m/%Y"}}, ["01/31/2024"], [Doubtful("01/31/2024")]),
        ({"types": {"V": "date:%Y%m%d"}}, [20240131, "20250403"], [JAN_31, APR_3]),
    ],
    ids=ascii,
)
def test_settings_settle_a_column(settings, cells, values):
    assert exactly(column(cells, write=as_xlsx, **settings)[0]) == exactly(values)


def test_cells_of_a_workbook():
    def finish(book):
        sheet = book.worksheets()[0]
        sheet.write(1, 1, 123, book.add_format({"num_format": "000000"}))
        sheet.write(2, 1, time(1, 56, 20), book.add_format({"num_format": "h:mm:ss"}))
        sheet.write(3, 1, timedelta(hours=26, seconds=5), book.add_format({"num_format": "[h]:mm:ss"}))

    found = read(as_xlsx([["ID", "V"], [1], [2], [3], [4, 1917], [5, " Ame\u0301lie "]], finish))
    assert found.column("V") == ["000123", "01:56:20", "26:00:05", "1917", "Amélie"]


def test_day_numbers_under_the_name_of_a_date_are_pointed_out():
    found = read("ID,Release Date,Updates\n1,45322,45322\n")
    assert [issue.column for issue in found.issues] == ["Release Date"]


def test_dates_that_excel_half_converted_are_pointed_out():
    assert "swapped" in column([MAR_4, "31/01/2024"], write=as_xlsx)[1].said
    assert column([JAN_31, "31/01/2024"], write=as_xlsx)[1].issues == []


@pytest.mark.parametrize(
    ("first", "then", "values", "words"),
    [
        (["TBD", "TBD", "TBD"], ["1999"], [1999], ""),
        (["007"], ["123"], ["123"], ""),
        (["1.1", "1.10"], ["1.20"], ["1.20"], ""),
        (["Heat", "Up"], ["2.0"], ["2.0"], ""),
        (["1999", "2000", "2001"], ["soon", "1999"], ["soon", 1999], "among numbers"),
        (["2024-01-31"], ["45322"], [45322], "hold dates"),
    ],
    ids=ascii,
)
def test_the_catalog_has_a_say(first, then, values, words):
    known = {}
    column(first, known)
    got, found = column(then, known)
    assert (got, bool(found.issues)) == (values, bool(words))
    assert words in found.said


def test_numbers_are_read_beside_a_very_long_remark():
    remark = "see the letter " * 400 + "end"
    assert column(["12", "", remark, "7.5"], types={"V": "number"})[0] == [12, None, remark, 7.5]


def test_placeholders_do_not_outvote_the_dates_that_they_stand_among():
    _, first = column(["Open", "Open", "2030-01-01"])
    assert first.part.fields["V"].type == "date"
    _, second = column(["Open"] * 9, first.part.fields)
    assert sum_fields(first.part.fields, second.part.fields)["V"].type == "date"


@pytest.mark.parametrize("write", [b"<c><ID>%d</ID><V>%s</V></c>", b'{"ID": %d, "V": ["%s"]}\n', b"%d,%s\n"])
def test_the_catalog_counts_what_texts_read_as(write):
    texts = [b"007", b"-1.5", b"2024-01-31", b"2024-01-31T10:30:00+02:00", b"TBD", b"a", b"b", b"c", b"1-2"]
    body = b"".join(write % pair for pair in enumerate(texts))
    data = {b"<": b"<r>%s</r>", b"{": b"%s", b"%": b"ID,V\n%s"}[write[:1]] % body
    fields = read(data, record="c" if data.startswith(b"<") else None).part.fields
    assert fields["V"].texts == {"number": 2, "date": 1, "zoned": 1, "placeholder": 1, "word": 4}
    assert fields["ID"].texts == {"number": 9}
    assert unpack(pack(fields)) == fields
    assert unpack([row[:8] for row in pack(fields)])["V"].texts == {}
