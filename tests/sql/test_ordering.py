"""One order for `<`, ORDER BY, MIN and MAX, and an error where a field cannot be read as asked."""

import itertools
import json
from datetime import datetime

import pytest

from chalicelib.core.deadline import NEVER
from chalicelib.core.errors import BadQuery
from chalicelib.flows.query.access import Query
from chalicelib.flows.query.paging import Room, prepare_page, read_page
from chalicelib.output.formats import FORMATS

ACCOUNT = "4070281000000000000"
COLUMNS = {
    "ID": ["a", "b", "c", "d", "e"],
    "Sum": ["900.00", "1000000", "25000.5", "unknown", "-3"],
    "Code": ["0100", "0020", "0003", "n/a", "N/A"],
    "Account": [f"{ACCOUNT}3", f"{ACCOUNT}1", f"{ACCOUNT}2", None, "7"],
    "Seen": [
        *("2024-10-27T02:30:00+02:00", "2024-10-27 02:10:00 +0100", "2024-10-26T23:00:00.1234567-05"),
        *("Open", "2024-10-27T00:45:00Z"),
    ],
    "Out": [datetime(2024, 1, 2), "2024-01-01T23:00:00-05:00", datetime(2024, 1, 2, 5), "TBD", datetime(2023, 1, 1)],
    "Year": [1999, 2001, 7, None, None],
    "Price": ["$9.99", "€5", "£100", None, None],
    "Title": ["Alien", "1917", "300", "Brazil", "Up"],
    "Day": ["01/02/2024", "03/04/2023", None, None, None],
    "Until": ["Open", "Open", None, None, None],
    "tags": [["10", "9"], ["100"], None, None, None],
    "items": [[{"n": 1, "price": 10}, {"n": 2, "price": 20}], None, None, None, None],
}


@pytest.fixture(scope="module")
def table(store):
    return store("t", [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)])


@pytest.mark.parametrize(
    ("term", "order"),
    [
        *((term, "e a c b") for term in ("Sum", "TRIM(Sum)", "NULLIF(Sum, '')", "COALESCE(Sum, 0)", "MAX(Sum, -9)")),
        ("Code", "c b a"),
        ("Account", "e b c a"),
        ("Seen", "a e b c"),
        ("Out", "e a b c"),
        ("Title", "b c a d e"),
    ],
)
def test_comparisons_sorts_and_extremes_agree(table, term, order):
    ids = order.split()
    among = "ID IN ('{}')".format("', '".join(ids))
    values = dict(table.rows(f"SELECT ID, {term}"))
    assert table.ids(f"{among} ORDER BY {term}") == order
    assert table.ids(f"ORDER BY {term} DESC LIMIT {len(ids)}").split() == ids[::-1]
    assert table.rows(f"SELECT MIN({term}), MAX({term})") == [[values[ids[0]], values[ids[-1]]]]
    assert table.rows(f"SELECT ID, MAX({term})")[0][0] == ids[-1]
    for (place, one), form in itertools.product(enumerate(ids), ["{}", "CASE WHEN {} THEN 1 END"]):
        for symbol, wanted in {"<": ids[:place], ">=": ids[place:], "=": [one]}.items():
            where = form.format(f"{term} {symbol} '{values[one]}'")
            assert table.ids(f"{where} ORDER BY {term}").split() == wanted, where


@pytest.mark.parametrize(
    ("test", "sides", "ids"),
    [
        ("Sum > {}", ["1000", "'1000'", "1e3", "500 * 2", "'10' || '00'"], "b c"),
        ("NOT {} < Sum", ["1000", "'1000'", "500 * 2"], "a e"),
        ("Sum = {}", ["900", "'900'", "900.0", "450 * 2"], "a"),
        ("Sum <> {}", ["900", "'900'", "450 * 2"], "b c d e"),
        ("Code = {}", ["'0020'", "0020"], "b"),
        ("Account > {}", [f"{ACCOUNT}2", f"'{ACCOUNT}2'"], "a"),
        ("tags > {}", ["50", "'50'"], "b"),
        ("Seen > {}", ["'2024-10-27T01:00:00Z'", "'2024-10-27 03:00+02:00'", "DATETIME('2024-10-27 01:00')"], "b c"),
        ("Seen = {}", ["'2024-10-27T00:30:00Z'", "'2024-10-27 00:30'", "CAST('2024-10-27 00:30' AS DATETIME)"], "a"),
        ("Seen <> {}", ["'2024-10-27T00:30:00Z'", "CAST('2024-10-27 00:30' AS DATETIME)"], "b c d e"),
        ("Seen >= {}", ["'2024-10-27'", "DATE('2024-10-27')", "'2024'", "DATE('now', '-900 years')"], "a b c e"),
        ("Out = {}", ["'2024-01-02T04:00:00'", "'2024-01-02T05:00:00+01:00'"], "b"),
        ("Until >= {}", ["'2024-01-01'", "DATE('2024-01-01')", "5", "'5'"], ""),
        ("DATETIME(Out) > {}", ["'2024-01-02T04:30:00'", "'2024-01-02 04:30:00'"], "c"),
        ("COALESCE(Year, 'none') > {}", ["1000", "'1000'"], "a b"),
    ],
)
def test_a_comparison_means_the_same_however_its_other_side_is_written(table, test, sides, ids):
    for side in sides:
        assert table.ids(f"{test.format(side)} ORDER BY ID") == ids, side
        assert table.ids(f"CASE WHEN {test.format(side)} THEN 1 END ORDER BY ID") == ids, side


def test_words_among_numbers_sort_with_the_nulls_and_there_as_text(table):
    assert table.ids("ORDER BY Code") == "e d c b a"
    assert table.ids("ORDER BY Code NULLS LAST") == "c b a e d"
    assert table.rows("SELECT MIN(tags), MAX(tags)") == [["9", "100"]]
    assert table.rows("SELECT Sum GROUP BY Sum HAVING MAX(Sum) > '5000' ORDER BY Sum") == [["25000.5"], ["1000000"]]


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        *((sql, '"Price" holds text') for sql in ("Price > 10", "Price BETWEEN 1 AND 5", "Year < Price")),
        *((f"SELECT {term}", '"Price" holds text') for term in ("SUM(Price)", "AVG(Price)", "Price * 2", "ABS(Price)")),
        ("COALESCE(Price, 0) > 10", '"Price" holds text'),
        ("Title > 500", "put the other side in quotes"),
        *((sql, '"Day" = "date:') for sql in ("Day > '2024-01-01'", "Day > DATE('now')", "Day < Out", "YEAR(Day) = 1")),
        *(
            (f"SELECT {term}", '"Day" holds dates in an unknown format')
            for term in ("STRFTIME('%Y', Day)", "CAST(Day AS DATETIME)")
        ),
        ("JULIANDAY('now') - JULIANDAY(Day) > 30", '"Day" holds dates in an unknown format'),
        ("SELECT TIME_TO_SEC(Year)", '"Year" holds numbers'),
        ("YEAR(Year) = 1999", '"Year" holds numbers'),
        ("Year < Out", '"Year" holds numbers'),
        ("SELECT SUM(Out)", '"Out" holds dates'),
        ("Seen + 1", "JULIANDAY"),
        *((sql, "is not a date") for sql in ("Seen > 2024", "Seen > '27/10/2024'", "Out > DATE('31/01/2020')")),
        *((sql, "is not a number") for sql in ("Year > '1,000'", "Year = '$7'", "Sum > 'abc'")),
        *((sql, '"items.n"') for sql in ("items = 1", "items LIKE '%1%'", "ORDER BY items", "SELECT SUM(items)")),
        ("SELECT SUM(items.n * items.price)", "Unwind the array"),
    ],
)
def test_what_cannot_be_read_as_asked_is_an_error(table, sql, words):
    with pytest.raises(BadQuery) as refusal:
        table.query(sql)
    assert words in str(refusal.value)
    assert refusal.value.hint
    assert refusal.value.position


def test_the_hints_lead_to_answers(table):
    assert table.ids("Title + 0 > 500") == "b"
    assert table.ids("Title > '500'") == "a d e"
    assert table.ids("REPLACE(Price, '£', '') > 10") == "c"
    assert table.ids("CAST(Sum AS TEXT) > 'abc'") == "d"
    assert table.rows("SELECT SUM(items.n * items.price)", "items") == [[50]]
    assert table.rows("SELECT DATE(JULIANDAY(Out) + 1) WHERE ID = 'a'") == [["2024-01-03"]]


def test_plain_values_cannot_be_unwound(table):
    with pytest.raises(BadQuery, match='"Title" is not an array'):
        table.query("", "title")


@pytest.mark.parametrize("text", ["Жук и ЁЖ", "Crème BRÛLÉE", "ΟΔΟΣ ΣΑΣ, οδός", "Straße", "Ǆǅ Աբ 𐐀 東京\n$é", "Ab", ""])
def test_letter_case_folds_in_every_script(table, text):
    sql = f"SELECT UPPER(SUBSTR(ID, 2) || '{text}'), LOWER(SUBSTR(ID, 2) || '{text}'), LOWER(NULL) LIMIT 1"
    assert table.rows(sql) == [[text.upper(), text.lower(), None]]
    assert table.rows(f"SELECT '{text}' LIKE LOWER('{text}'), '{text}' LIKE '{text.lower()}' LIMIT 1") == [[1, 1]]


@pytest.mark.parametrize("sql", ["ORDER BY Code DESC", "ORDER BY Account", "ORDER BY Seen NULLS LAST"])
def test_such_an_order_can_be_paged(dock, table, sql):
    dock.services.database.t.insert_many(table.table.find({}, {"_fd": 0}))
    assert " ".join(row["ID"] for row in paged(dock, "t", sql)) == table.ids(sql)


def test_all_pages_have_one_now(dock):
    dock.load("ID,Out\n" + "".join(f"n{n},2020-01-0{n}\n" for n in range(1, 6)))
    rows = paged(dock, "metadata", "SELECT ID, NOW() AS at ORDER BY JULIANDAY('now') - JULIANDAY(Out)")
    assert [row["ID"] for row in rows] == ["n5", "n4", "n3", "n2", "n1"]
    assert len({row["at"] for row in rows}) == 1


def paged(dock, collection, sql):
    rows, cursor = [], ""
    while cursor is not None and len(rows) < 20:
        query, room = Query(collection, sql), Room(10_000, len)
        page = read_page(prepare_page(dock.services, query, cursor, NEVER), FORMATS["json"].lines, 1, room, NEVER)
        rows, cursor = rows + json.loads(b"".join(page.chunks)), page.cursor
    return rows
