"""How a column's cells become values."""

from datetime import datetime, time, timedelta

import pytest

from chalicelib.core.catalog import pack, sum_fields, unpack
from chalicelib.core.model import Doubtful, Marker
from chalicelib.merge.recency import is_older
from chalicelib.readers.inference.date_keys import order_of_ids, respell_id
from tests.readers.files import as_csv, as_json, as_xlsx, read
from tests.readers.workbooks import books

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
        (["$9.99", "$1,200.00", "-$5", "($40.25)", " $-   ", "$ (3.50)", "7"], [9.99, 1200, -5, -40.25, 0, -3.5, 7]),
        (["$1,234", "$950"], [1234, 950]),
        (["1.234,50 €", "-9,99\u00a0€", "EUR 5"], [1234.5, -9.99, 5]),
        (["R$ 9,99", "R$ 1.000,00"], [9.99, 1000]),
        (["9,99 zł", "1 000 zł"], [9.99, 1000]),
        (["5%", "12.5%", "100%", "-0.07 %", "(1.125%)"], [0.05, 0.125, 1, -0.0007, -0.01125]),
        (["100.50", "(40.25)", "40.25-", "−40.25", "(1,200.00)", "(7)"], [100.5, -40.25, -40.25, -40.25, -1200, -7]),
        (["1e-7", "1e+300", "2"], [1e-7, 1e300, 2]),
        (["1:56:20", "26:00:05", "1:05 PM", "12:00:09 AM"], ["01:56:20", "26:00:05", "13:05:00", "00:00:09"]),
        (["Wednesday, January 31, 2024", "Thu 3 Apr 2025"], [JAN_31, APR_3]),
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
        ["4:30", "16:10"],
        ["(1)", "(2)"],
        ["(1999)", "2019-"],
        ["NA", "US", "-", "N/A"],
        ["1234-56-78", "1234-99-01", "2024-11-05"],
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
        (["$9.99", "12%"], "units"),
        (["$9.99", "€5"], "$ and €"),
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
    got, found = column(["1999", "TBD", "TBD", "soon", "2001"])
    assert got == [1999, "TBD", "TBD", "soon", 2001]
    assert [(issue.row, issue.message) for issue in found.issues] == [
        (3, '"TBD" and 2 more do not fit among numbers, and are kept as sent.')
    ]
    assert column(["2024-01-31", "Open", "2024-01-31"])[0] == [JAN_31, "Open", JAN_31]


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
    found = read("ID,Release Date,Updates,Updated\n1,45322,45322,45322.5\n")
    assert [issue.column for issue in found.issues] == ["Release Date", "Updated"]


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


def after(first, then, **settings):
    """The column `then`, read for a collection that has had `first`."""
    known = {}
    column(first, known)
    return column(then, known, **settings)


def test_a_field_remembers_its_currency():
    got, found = after(["$9.99"], ["$5", "€6", "€7", "8%", "9"])
    assert (got, len(found.issues)) == ([5, "€6", "€7", "8%", 9], 1)
    assert "is not in $" in found.said
    known = {}
    for cells in (["$1"], ["€6", "€7", "€8"]):
        got, _ = column(cells, known)
    assert (got, known["V"].type, known["V"].currency) == (["€6", "€7", "€8"], "number", "$")


EURO, DOLLAR = "[$€-x-euro2]#,##0.00", '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


@pytest.mark.parametrize("write", [books.xls, books.xlsx, books.xlsb, books.xml2003, books.html])
@pytest.mark.parametrize(
    "files",
    [
        [[(9.99, DOLLAR, "$9.99"), (-1200, DOLLAR, "$(1,200.00)")], [(6, EURO, "€6.00"), (5, DOLLAR, "$5.00")]],
        [[(6, EURO, "€6.00")], [(-1200.5, DOLLAR, "$(1,200.50)"), (7, DOLLAR, "$7.00"), (8, "0", "8")]],
        [[(6, EURO, "€6.00"), (-7, EURO, "-€7.00"), (5, DOLLAR, "$5.00")]],
        [[(1, '#,##0 "zł"', "1 zł")], [(2, "0 [$PLN]", "2 PLN"), (3, "[$£-809]0", "£3"), (4, '0 "zł"', "4 zł")]],
        [[("Free", "@", "Free"), ("Ask", "@", "Ask"), ("Gone", "@", "Gone"), (6, EURO, "€6.00")]],
    ],
)
def test_a_currency_format_counts_as_it_does_in_the_csv_that_excel_makes(write, files):
    known, known_from_csv = {}, {}
    for cells in files:
        sheet = [[at, books.Shown(value, code)] for at, (value, code, _) in enumerate(cells)]
        found = read(write([["ID", "V"], *sheet]), known)
        expected, from_csv = column([shown for *_, shown in cells], known_from_csv)
        assert (found.column("V"), found.said) == (expected, from_csv.said)
        assert [one.message for one in found.counted] == [one.message for one in from_csv.counted]
        assert known["V"].currency == known_from_csv["V"].currency


def test_a_currency_format_rounds_nothing_and_changes_no_id():
    rows = [["ID", "V"], [books.Shown(1, EURO), books.Shown(1.234, EURO)]]
    assert read(books.xlsx(rows)).records == {"1": {"ID": "1", "V": 1.234}}
    assert read(books.xlsx(rows), types={"V": "text"}).column("V") == ["1.234"]
    known = {}
    column(["$1"], known)
    assert read(books.xlsx(rows), known).column("V") == ["€1.234"]


def test_a_currency_style_in_opendocument():
    styles = (
        '<number:currency-style style:name="N"><number:number number:decimal-places="2" number:grouping="true"/>'
        "<number:text> </number:text><number:currency-symbol>€</number:currency-symbol></number:currency-style>"
        '<style:style style:name="euro" style:data-style-name="N"/>'
    )
    cell = '<table:table-cell table:style-name="euro" office:value-type="currency" office:value="1200"/>'
    [[money]] = books.read(books.raw_ods(f"<table:table-row>{cell}</table:table-row>", styles))
    assert (money, money.format.currency, money.format.show(money)) == (1200, "€", "1,200.00 €")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["１２３４．５", "－２０", "7"], [1234.5, -20, 7]),
        (["２０２４／０１／３１", "2024-02-01"], [datetime(2024, 1, 31), datetime(2024, 2, 1)]),
        (["００７", "１２"], ["００７", "１２"]),
        (["１９８４", "東京物語", "七人の侍", "乱２"], ["１９８４", "東京物語", "七人の侍", "乱２"]),
    ],
)
def test_full_width_digits_are_digits_but_text_stays_as_sent(cells, values):
    assert column(cells)[0] == values


def test_percentages_among_plain_numbers_are_pointed_out():
    got, found = column(["5%", "7"])
    assert got == [0.05, 7]
    assert "5% is stored as 0.05" in found.said


@pytest.mark.parametrize(
    ("first", "then", "said"),
    [
        (["5%", "12%"], ["5", "12.5", "0"], "has no % sign"),
        (["5", "12"], ["5%", "12%"], "came without a % sign"),
        (["5%", "12%"], ["0.05", "0.12", "1.5"], ""),
        (["5%", "12%"], ["6%", "120%"], ""),
    ],
)
def test_a_field_remembers_that_it_holds_percentages(first, then, said):
    known = {}
    column(first, known)
    _, found = column(then, known)
    assert said in found.said and bool(found.said) == bool(said)


def test_a_workbook_has_the_digits_that_excel_saves_in_csv():
    assert column([1.1 + 2.2, 0.1 + 0.2, 1 / 3, 2, "x"], write=as_xlsx)[0] == [3.3, 0.3, 0.333333333333333, 2, "x"]


@pytest.mark.parametrize("text", ["1.23457E+12", "1,234", "1.234"])
def test_a_number_that_cannot_be_read_does_not_replace_a_stored_one(text):
    assert after(["1234567890123"], [text])[0] == [Marker.KEEP]


@pytest.mark.parametrize(
    ("cells", "others", "values"),
    [
        (["4,295", "950"], [["0.489", "4.28"]], [4295, 950]),
        (["4.295", "950"], [["0,5 €", "4 €"]], [4295, 950]),
        (["4,295", "950"], [["0.5", "4"], ["0,5", "4"]], ["4,295", "950"]),
        (["4,295", "950"], [["1.2", "1.2.3"]], ["4,295", "950"]),
        (["03/04/2025", "03/04/2025"], [["31/01/2024", ""]], [APR_3, APR_3]),
        (["03/04/2025", "03/04/2025"], [["31.01.2024", ""]], ["03/04/2025"] * 2),
        (["03/04/2025", "03/04/2025"], [["31/01/2024", ""], ["1/31/2024", ""]], ["03/04/2025"] * 2),
    ],
    ids=ascii,
)
def test_other_columns_show_how_a_file_writes_numbers_and_dates(cells, others, values):
    rows = [["ID", "V", *"AB"[: len(others)]], *zip("12", cells, *others, strict=True)]
    assert read(as_csv(rows)).column("V") == values


@pytest.mark.parametrize("write", [as_csv, as_xlsx, as_json])
@pytest.mark.parametrize(("text", "value"), [("7", 7), ("2024-01-31", JAN_31), ("TRUE", True)])
def test_unknown_is_a_blank_among_values(write, text, value):
    unknowns = ["N/A", "n/a", "NA", "NULL", "\\N", "NaN", "-", "–"]
    got, found = column([*unknowns, text, "TBD"], write=write)
    assert got == [*[None] * len(unknowns), value, "TBD"]
    assert '"N/A" and 7 more are no values' in found.said
    assert after([text], ["NULL"], write=write)[0] == [None]


@pytest.mark.parametrize(("stored", "doubtful"), [(["1.5"], "1,234"), (["2024-01-31"], "03/04/2025"), (["1.5"], "007")])
def test_unknown_is_a_blank_beside_values_that_stay_text(stored, doubtful):
    assert after(stored, [doubtful, "n/a"])[0][1] is None


def test_unknown_is_a_blank_in_nested_records_too():
    assert read('[{"ID": 1, "V": "N/A", "L": []}, {"ID": 2, "V": 5}]').records["1"] == {"ID": "1", "L": []}
    xml = "<r><c ID='1'><A><V>N/A</V><W>x</W></A></c></r>"
    assert read(xml, record="c", types={"A.V": "number"}).column("A") == [{"W": "x"}]


def test_a_date_that_does_not_exist_keeps_the_stored_one():
    got, found = column(["2001-02-30", "2024-01-31"])
    assert (got, len(found.issues)) == ([Marker.KEEP, JAN_31], 1)
    assert after(["2024-01-31"], ["31/02/2024", "30 Feb 2024", "2024-13-01"])[0] == [Marker.KEEP] * 3
    assert column(["31/02/2024"], types={"V": "date:%d/%m/%Y"})[0] == [Marker.KEEP]


def test_a_repeated_word_does_not_outvote_numbers_or_dates():
    assert column(["On request"] * 5 + ["$5", "$10"])[0][-2:] == [5, 10]
    assert column(["Until further notice"] * 5 + ["2024-01-31"])[0][-1] == JAN_31
    assert column(["Heat", "Heat", "1917"])[0][-1] == "1917"
    known = {}
    for cells in (["2024-01-31", "2025-04-03"], ["Until further notice"] * 9):
        column(cells, known)
    assert known["V"].type == "date"


@pytest.mark.parametrize("kind", ["date", "date:%Y-%m-%dT%H:%M:%S%z"])
def test_a_stated_date_with_a_zone_is_stored_in_utc(kind):
    newer, older = column(["2024-10-27T02:10:00+01:00", "2024-10-27T02:30:00+02:00"], types={"V": kind})[0]
    assert (newer, older) == (datetime(2024, 10, 27, 1, 10), datetime(2024, 10, 27, 0, 30))
    assert is_older({"V": older}, {"V": newer}, ("V",))


@pytest.mark.parametrize("write", [as_csv, as_xlsx, as_json])
def test_a_date_in_a_key_gives_one_key_in_any_spelling(write):
    spellings = ["2024-05-14", "2024-05-14T00:00:00", "14 May 2024", "5/14/2024", "2024/05/14", datetime(2024, 5, 14)]
    rows = [["A", "Start", "N"], *(["a|b", one, at] for at, one in enumerate(spellings)), ["c", "3/4/2025", 9]]
    assert read(write(rows), id=["A", "Start"]).records == {
        "a\\|b|2024-05-14": {"A": "a|b", "Start": "2024-05-14", "N": 5},
        "c|2025-03-04": {"A": "c", "Start": "2025-03-04", "N": 9},
    }


def test_a_rejected_row_names_its_record_by_the_same_key():
    assert read("ID,V\n14 May 2024,1\n15 May 2024,1,2\n").part.rejected_ids == ["2024-05-15"]


def test_keys_that_may_be_no_date_or_either_date_stay_as_typed():
    found = read("ID\n2024.1.5\n03/04/2025\n2024-01-31 10:30\n")
    assert list(found.records) == ["2024.1.5", "03/04/2025", "2024-01-31T10:30:00"]
    assert "two readings" in found.said
    assert list(read("ID\n14 May 2024\n", types={"ID": "text"}).records) == ["14 May 2024"]


def test_an_id_of_format_1_is_respelled_as_a_load_spells_it():
    assert respell_id("a\\|b\\\\|14 May 2024|", True) == ("a\\|b\\\\|2024-05-14|", ["a|b\\", "2024-05-14", ""])
    assert respell_id("a|14 May 2024", False) == ("a|14 May 2024", ["a|14 May 2024"])
    assert respell_id("a|03/04/2025", True)[0] == "a|03/04/2025"
    assert respell_id("a|03/04/2025", True, order_of_ids(["b|31/01/2024"]))[0] == "a|2025-04-03"


@pytest.mark.parametrize(
    ("sign", "own", "other", "code"), [("kr", "kr-41D", "kr.-406", "DKK"), ("¥", "¥-ja-JP", "￥-804", "CNY")]
)
def test_a_sign_that_countries_share_is_told_apart_by_its_format(sign, own, other, code):
    def shown(*signs):
        return books.xlsx([["ID", "V"], *([at, books.Shown(5, f"[${one}] 0")] for at, one in enumerate(signs))])

    assert "mixes the units" in read(shown(own, other)).said
    known = {}
    assert column([f"5 {sign}"], known)[0] == [5]
    assert read(shown(own, sign), known).column("V") == [5, 5]
    assert column([f"5 {sign}"], known)[0] == [5]
    found = read(shown(other), known)
    assert found.column("V") == column([f"5 {code}"], known)[0] == [f"5 {code}"]
    assert f"is not in {sign} (" in found.said


def test_the_dollars_of_other_countries_are_other_currencies():
    def shown(*locales):
        return books.xlsx([["ID", "V"], *([at, books.Shown(5, f"[$$-{one}]0.00")] for at, one in enumerate(locales))])

    found = read(shown("409", "1009", "80A", "en-CA"))
    assert found.column("V") == ["$5.00", "CA$5.00", "MX$5.00", "CA$5.00"]
    assert "$ and CA$ and MX$" in found.said
    assert read(shown("1009", "C0C")).column("V") == [5, 5]


@pytest.mark.parametrize(
    ("stored", "sent", "said"),
    [
        (["true", "false"], ["1", "0"], 'Set types = { "V" = "boolean" }'),
        (["1.5", "2.5"], ["2024-01-05"], '"2024-01-05" is not a number'),
        (["2024-01-05", "2024-01-06"], ["May 2024", "Q2 2024"], '"May 2024" is not a date'),
    ],
)
def test_a_whole_column_of_another_type_than_its_field_has_an_issue(stored, sent, said):
    assert said in after(stored, sent)[1].said
