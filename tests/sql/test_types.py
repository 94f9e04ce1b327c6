"""Mixed types, dates, arrays and XML: what SQLite cannot be asked."""

import itertools
import json
from datetime import datetime

import pytest

from chalicelib.sql.plan import Place

FILMS = [
    {"ID": "a", "Title": "Alien", "Year": 1979, "Out": datetime(1979, 5, 25), "HDR": True, "Price": "9.50"},
    {"ID": "b", "Title": 1917, "Year": "2019", "Out": datetime(2019, 12, 4, 10, 30), "HDR": False, "Price": "10"},
    {"ID": "c", "Title": "Жук", "Year": "TBD", "Out": "soon", "Price": "free", "UPC": "0123"},
    {"ID": "d", "Title": "1917", "Year": 2019, "Out": "2020-01-31", "UPC": "123"},
    {"ID": "e", "Title": "Été", "Year": 7, "Out": datetime(2020, 1, 31)},
    {"ID": "f"},
]
OWNERS = [
    {"ID": "a", "tags": ["x", "y"], "cars": [{"make": "Saab", "price": 5}, {"make": "BMW", "price": 50}]},
    {"ID": "b", "tags": "x", "cars": {"make": "Fiat", "price": 20, "parts": [{"n": 1}, {"n": 2}]}},
    {"ID": "c", "tags": [], "cars": [{"make": "Saab", "parts": [{"n": 3}]}], "grid": [[1, 2], [3]]},
    {"ID": "d", "name": {"#text": "Ann", "lang": "en"}, "phone": "1"},
    {"ID": "e", "name": "Bob", "phone": ["2", "30"]},
    {"ID": "f", "name": {"lang": "ru"}},
]


@pytest.fixture(scope="module")
def films(store):
    return store("films", FILMS)


@pytest.fixture(scope="module")
def owners(store):
    return store("owners", OWNERS, repeats=["phone"])


FILM_CASES = [
    ("Year = '1979'", "a"),
    ("Year = 2019", "b d"),
    ("Year <> 2019", "a c e"),
    ("Year = 'TBD'", "c"),
    ("Year > 1000", "a b d"),
    ("NOT Year > 1000", "e"),
    ("Year NOT BETWEEN 1980 AND '2020'", "a e"),
    ("Year NOT IN (7, 1979)", "b c d"),
    ("Year NOT IN (7, NULL)", ""),
    ("Year + 1 IS NULL", "c f"),
    ("Year LIKE '%9'", "a b d"),
    ("Title = 1917", "b d"),
    ("Title = '1917'", "b d"),
    ("Title LIKE '19%'", "b d"),
    ("Title < 'B'", "a b d"),
    ("Title + 0 < Year", "b d"),
    ("Title LIKE 'жУК' OR Title ILIKE 'éTÉ'", "c e"),
    ("Price > 9.6", "b"),
    ("NOT Price > 9.6", "a"),
    ("Price = 9.50", "a"),
    ("UPC = 0123", "c"),
    ("UPC = 123", "d"),
    ("Out = '2020-01-31'", "d e"),
    ("Out >= '2019-12-04 10:30'", "b d e"),
    ("Out > '2019-12-04T12:30:00+03:00'", "b d e"),
    ("Out < '2020'", "a b"),
    ("Out BETWEEN '2019-12-01' AND '2019-12-32'", "b"),
    ("Out <> '2020-01-31'", "a b c"),
    ("Out LIKE '2020-01-31'", "d e"),
    ("DATE(Out) = DATE '2019-12-04'", "b"),
    ("YEAR(Out) = Year", "a b"),
    ("STRFTIME('%Y', Out) = 2020", "d e"),
    ("Out < CURRENT_DATE AND Out > DATE('now', '-500 years')", "a b d e"),
    ("HDR", "a"),
    ("NOT HDR", "b"),
    ("HDR = 1 AND HDR = TRUE AND HDR = 'true' AND HDR > 0", "a"),
    ("HDR IS NOT TRUE", "b c d e f"),
    ("COALESCE(HDR, 0) = 0", "b c d e f"),
    ("COALESCE(Year, 'none') = 'none'", "f"),
    ("COALESCE(Out, '2030-01-01') > '2025-01-01'", "f"),
]
OWNER_CASES = [
    ("tags = 'x'", "a b"),
    ("tags <> 'x'", "a"),
    ("NOT tags = 'y'", "b"),
    ("tags NOT IN ('y')", "b"),
    ("tags IS NULL", "c d e f"),
    ("UPPER(tags) = 'Y'", "a"),
    ("cars.make LIKE 's%'", "a c"),
    ("cars.make NOT LIKE 's%'", "b"),
    ("cars.price > 30", "a"),
    ("cars.price BETWEEN 10 AND 30", "b"),
    ("cars.price * 2 = 10", "a"),
    ("cars.price > cars.parts.n", "b"),
    ("cars.parts.n >= 2", "b c"),
    ("\"CARS.make\" = 'BMW'", "a"),
    ("grid = 3", "c"),
    ("name = 'Ann' OR name = 'Bob'", "d e"),
    ("name LIKE '_nn'", "d"),
    ("name > 'Ann'", "e"),
    ("name NOT LIKE 'A%'", "e"),
    ("name IS NOT NULL", "d e f"),
    ("name.lang = 'en'", "d"),
    ("phone > 10", "e"),
    ("ARRAY_LENGTH(cars) = 2", "a"),
]


@pytest.mark.parametrize(("where", "ids"), FILM_CASES)
def test_a_value_behaves_as_its_field_s_type(films, where, ids):
    assert films.ids(where) == ids
    assert films.ids(f"CASE WHEN {where} THEN 1 END") == ids


@pytest.mark.parametrize(("where", "ids"), OWNER_CASES)
def test_through_an_array_any_element_counts(owners, where, ids):
    assert owners.ids(where) == ids
    assert owners.ids(f"CASE WHEN {where} THEN 1 END") == ids


def test_a_plain_match_means_what_the_expression_means(films, owners):
    tests = ["= {}", "<> {}", "< {}", ">= {}", "IN ({}, 'x')", "BETWEEN 3 AND {}", "LIKE {}", "IS NULL"]
    for table, names in ((films, "Title Year HDR Price"), (owners, "tags cars.price name phone")):
        for name, test, value, no in itertools.product(names.split(), tests, ["20", "'Bob'", "NULL"], ["", "NOT"]):
            where = f"{no} {name} {test.format(value)}"
            assert table.outcome(where) == table.outcome(f"CASE WHEN {where} THEN 1 END"), where


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (
            "SELECT Title, Year, Out WHERE ID IN ('b', 'c')",
            [["1917", 2019, "2019-12-04T10:30:00"], ["Жук", "TBD", "soon"]],
        ),
        ("SELECT Title, COUNT(*) GROUP BY 1 HAVING COUNT(*) > 1", [["1917", 2]]),
        ("SELECT DISTINCT Year WHERE Year IS NOT NULL ORDER BY Year", [["TBD"], [7], [1979], [2019]]),
        ("SELECT SUM(Year), MIN(Year), MAX(Year), COUNT(Year), MAX(Out)", [[6024, 7, 2019, 5, "2020-01-31"]]),
        ("SELECT SUM(Price), AVG(HDR), SUM(Year > 1000)", [[19.5, 0.5, 3]]),
        ("SELECT Title, MIN(Year)", [["Été", 7]]),
        ("SELECT COUNT(*), SUM(Year), Title WHERE Year = 1", [[0, None, None]]),
        ("SELECT GROUP_CONCAT(ID, '+'), GROUP_CONCAT(DISTINCT Year) WHERE ID < 'e'", [["a+b+c+d", "1979,2019,TBD"]]),
        ("SELECT ID ORDER BY Year DESC, ID", [["b"], ["d"], ["a"], ["e"], ["c"], ["f"]]),
        ("SELECT ID ORDER BY Title NULLS LAST, ID LIMIT 1, 3", [["d"], ["a"], ["e"]]),
        (
            "SELECT Out || '', TIME(Out), DATE(86400, 'unixepoch') WHERE ID = 'b'",
            [["2019-12-04T10:30:00", "10:30:00", "1970-01-02"]],
        ),
        (
            "SELECT 7 / 2, 1 / 0, ROUND(2.675, 2), ROUND(-2.5), SQRT(-1), POWER(2, 10) LIMIT 1",
            [[3.5, None, 2.68, -3, None, 1024]],
        ),
        ("SELECT CAST(Year AS INTEGER), '5' WHERE ID = 'c'", [[0, "5"]]),
        ("SELECT DATE('9999-12-31', '+1 day'), DATE(1e15, 'unixepoch') LIMIT 1", [[None, None]]),
        ("SELECT ID LIMIT 0", []),
    ],
)
def test_answers(films, sql, rows):
    assert films.rows(sql) == rows


def test_fifty_levels_on_a_mixed_field_leave_room_for_paging_on_atlas(films):
    where = "NOT (Year = 1 OR Year > 5 AND " * 50 + "Year > 1000" + ")" * 50
    assert films.ids(where) == "a b d"
    assert len(films.answer(where).plan.pipeline()) < 40


def test_a_whole_number_has_no_fraction(films):
    assert repr(films.query("SELECT 6 / 2 AS n, AVG(Year) AS n WHERE Year = 7")) == "[{'n': 3, 'n:1': 7}]"


@pytest.mark.parametrize(
    ("sql", "unwind", "rows"),
    [
        ("SELECT phone, name WHERE ID = 'd'", [], [[["1"], {"#text": "Ann", "lang": "en"}]]),
        ("SELECT cars.make WHERE ID < 'c'", [], [[["Saab", "BMW"]], ["Fiat"]]),
        ("SELECT SUM(cars.price), AVG(cars.price), MAX(cars.make), COUNT(cars.make)", [], [[75, 25, "Saab", 3]]),
        ("SELECT ID WHERE cars IS NOT NULL ORDER BY cars.price DESC", [], [["a"], ["b"], ["c"]]),
        ("SELECT name, COUNT(*) WHERE name < 'Z' GROUP BY name", [], [["Ann", 1], ["Bob", 1]]),
        ("SELECT ID, tags WHERE ID < 'e'", ["tags"], [["a", "x"], ["a", "y"], ["b", "x"], ["c", None], ["d", None]]),
        ("SELECT cars.* WHERE cars.price > 30", ["cars"], [["BMW", 50, None]]),
        ("SELECT cars.make, COUNT(*) WHERE ID < 'd' GROUP BY 1", ["cars"], [["BMW", 1], ["Fiat", 1], ["Saab", 2]]),
        ("SELECT cars.parts.n WHERE cars.parts IS NOT NULL", ["cars.parts"], [[1], [2], [3]]),
        ("SELECT grid WHERE ID = 'c'", ["grid"], [[[1, 2]], [[3]]]),
        ("SELECT grid WHERE ID = 'c'", ["grid", "grid"], [[1], [2], [3]]),
        ("SELECT phone WHERE phone IS NOT NULL", ["PHONE"], [["1"], ["2"], ["30"]]),
    ],
)
def test_nested_answers(owners, sql, unwind, rows):
    assert owners.rows(sql, *unwind) == rows


@pytest.mark.parametrize(
    ("table", "sql", "unwind"),
    [
        *(
            ("films", f"ORDER BY {key} {way}", [])
            for key in ("Year", "UPC", "HDR", "Title, Out")
            for way in ("", "DESC")
        ),
        ("films", "SELECT ID ORDER BY UPC NULLS LAST, HDR DESC LIMIT 4 OFFSET 1", []),
        ("films", "SELECT Year, COUNT(*) GROUP BY Year ORDER BY 2 DESC", []),
        ("films", "SELECT DISTINCT Title", []),
        ("films", "SELECT COUNT(*) WHERE Year = 1", []),
        ("owners", "", ["tags", "cars"]),
        ("owners", "ORDER BY cars.make DESC", ["cars", "tags"]),
        ("owners", "SELECT DISTINCT tags", []),
    ],
)
def test_an_answer_can_be_resumed_after_any_row(request, table, sql, unwind):
    answer = request.getfixturevalue(table).answer(sql, *unwind)
    rows, after = [], None
    while found := [row for batch in answer.batches(pipeline=answer.plan.resumable(after, 1)) for row in batch]:
        rows += found
        after = Place(len(rows), *answer.plan.take_keys(found))
        assert len(rows) < 50
    assert rows == [row for batch in answer.batches() for row in batch] != []


def test_aggregates_that_differ_only_in_a_literal_s_spelling_or_type_stay_apart(store):
    codes = store("codes", [{"UPC": "0123"}, {"UPC": "123"}, {"UPC": "123"}])
    assert codes.rows("SELECT SUM(UPC = 0123), SUM(UPC = 123)") == [[1, 2]]
    assert json.dumps(codes.rows("SELECT MAX(1), MAX(TRUE)")) == "[[1, true]]"
