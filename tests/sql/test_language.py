"""Names, literals, errors and limits."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

from chalicelib.core.errors import BadQuery
from chalicelib.sql.functions.registry import AGGREGATES, FUNCTIONS

RECORDS = [
    {"ID": "a", "Bit Rate": 6, "Genre": "Drama", "End": 1, "Cast": "$Genre", "Order": 2, "Type": "x", "Год": 5},
    {"ID": "b", "Bit Rate": 4, "Genre": "a" * 30_000, "End": 2, "Cast": "a.*", "Order": 1, "Update": 1},
]


@pytest.fixture(scope="module")
def films(store):
    return store("my-films", RECORDS)


@pytest.mark.parametrize(
    ("sql", "ids"),
    [
        ("  -- nothing\n ;", "a b"),
        ("where [bit  rate] > 5 and `BIT RATE` < 7 /* or 1 */;", "a"),
        ("SELECT f.* FROM My-Films AS f WHERE f.End-1 = 1", "b"),
        ("CASE End WHEN 1 THEN End ELSE 0 END", "a"),
        ("ORDER BY Order LIMIT 1", "b"),
        ("Update = 1", "b"),
        ("гОД = 5 AND Type = 'x'", "a"),
        ("Cast = '$Genre'", "a"),
        ("Genre || '' = '$Genre'", ""),
        ("Cast LIKE '.*' OR Cast LIKE '\\' OR Cast LIKE 'a.\0'", ""),
        ("Cast LIKE 'a!.*' ESCAPE '!'", "b"),
        ("Genre LIKE '" + "%a" * 200 + "%b'", ""),
        ("Genre LIKE Cast || '" + "%a" * 200 + "%b'", ""),
        ("SELECT ID, End * 2 AS twice WHERE twice > 2", "b"),
        ("ID IN (" + ", ".join(f"'{n}'" for n in range(10_000)) + ", 'b')", "b"),
        (" OR ".join(f"End = {n}" for n in range(2, 2000)), "b"),
        ("(" * 100 + "End = 1" + ")" * 100, "a"),
        (" - ".join(["End"] * 500) + " = -498", "a"),
    ],
    ids=lambda value: value[:40],
)
def test_accepted(films, sql, ids):
    assert films.ids(sql) == ids


def test_an_alias_is_only_a_name(films):
    sql = """SELECT '$ID' AS "$where", End AS "a.b", 1 AS _id, NULL AS "", End + 1 WHERE ID = 'a'"""
    assert films.query(sql) == [{"$where": "$ID", "a.b": 1, "_id": 1, "": None, "End + 1": 2}]


@pytest.mark.parametrize(
    ("sql", "position", "words"),
    [
        ("End = 1 AND Gerne = 'x'", 13, 'Did you mean "Genre"?'),
        ("Bit Rate > 5", 5, '"Bit Rate"'),
        ("SELECT Bit Rate", 8, '"Bit Rate" in double quotes'),
        ('Genre = "Drama"', 9, "single quotes: 'Drama'"),
        ("Genre IN (Drama)", 11, "single quotes: 'Drama'"),
        ("Genre = 'Drama", 9, "never closed"),
        ("Genre = ‘Drama’", 9, "straight single quotes"),
        ("End =", 6, "the query ends"),
        ("_fd = 1", 1, "no field"),
        ("SELECT * FROM [my-films] a RIGHT JOIN b", 28, "swap the two sides"),
        ("SELECT ID FROM [my-films] a, [my-films] b", 8, 'Write a."ID" or b."ID"'),
        ("SELECT b.Genr FROM [my-films] a, [my-films] b", 8, 'Did you mean "Genre"'),
        ("ID IN (SELECT ID, Genre FROM [my-films])", 4, "2 columns, where one"),
        ("SELECT ID UNION SELECT ID, Genre", 1, "have 1 and 2 columns"),
        ("SELECT ID LIMIT 1 UNION SELECT ID", 19, "LIMIT before UNION"),
        ("SELECT ID INTERSECT SELECT ID", 11, "INTERSECT is not supported (position 11). Use IN"),
        ("SELECT * EXCEPT (Genr)", 18, 'Did you mean "Genre"'),
        ("SELECT (SELECT MAX(End)) FROM [my-films]", 16, "outer query's rows"),
        ("WITH RECURSIVE a AS (SELECT 1) SELECT 1", 6, "RECURSIVE is not supported"),
        ("SELECT Genre[1]", 8, "is not an array"),
        ("SELECT Genre[0]", 13, "The first element is [1]"),
        ("Genre COLLATE RTRIM = 'a'", 15, "NOCASE or BINARY"),
        ("SELECT DISTINCT ON (ID) ID", 17, "DISTINCT ON is not supported"),
        ("SELECT GROUP_CONCAT(ID ORDER BY End)", 24, "ORDER BY inside an aggregate"),
        ("SELECT EXTRACT(YEAR FROM End)", 8, "EXTRACT is not supported"),
        ("NOW() - INTERVAL '1 day'", 9, "INTERVAL is not supported"),
        ("(ID, End) = ('a', 1)", 1, "Row values"),
        ("ORDER BY ID FETCH FIRST 1 ROW ONLY", 13, "Use LIMIT"),
        ("ID = :id", 6, ":id has no value"),
        ("ID = ?", 6, "Write :name"),
        ("End::text = '1'", 4, "Use CAST"),
        ("Genre->>'a' = 1", 6, "JSON operators"),
        ("End & 1", 5, "Bitwise"),
        ("DELETE FROM films", 1, "DELETE is not supported"),
        ("SELECT 1; DROP TABLE films", 11, "DROP is not supported"),
        ("SELECT SUM(End) OVER ()", 17, "Window functions"),
        ("COUNT(*) > 1", 1, "Use HAVING"),
        ("SELECT MAX(SUM(End))", 12, "another aggregate"),
        ("SELECT LENGHT(ID)", 8, 'Did you mean "LENGTH"?'),
        ("SELECT ROUND()", 8, "1 to 2"),
        ("SELECT ID ORDER BY 2", 20, "no column 2"),
        ("SELECT DATE('now', 'soon')", 20, "not a date modifier"),
        ("DATE('now') > 2020-01-01", 15, "is not a date"),
        ("DATE('now') = '31/01/2020'", 15, "is not a date"),
        ("SELECT STRFTIME('" + "%W" * 101 + "')", 17, "200 characters"),
        ("LIMIT 1.5", 7, "whole number"),
        ("ID LIKE '" + "a" * 1001 + "'", 9, "1,000 characters"),
        ("(" * 5000, 121, "levels of brackets"),
        ("End" + " / 2" * 300, 1, "nests more than"),
        ("CASE " * 30 + "End" + " WHEN 1 THEN 1 WHEN 2 THEN 2 END" * 30, 76, "terms"),
        (" " * 1_000_001, 1_000_001, "longer than"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_refused_with_the_place_and_the_cause(films, sql, position, words):
    with pytest.raises(BadQuery) as refusal:
        films.query(sql)
    assert words in str(refusal.value)
    assert refusal.value.position == position


def test_any_run_of_words_is_answered_or_refused(films):
    chance = random.Random(1)
    words = (
        "SELECT FROM WHERE my-films End ID ( ) , . * - || = < 1 'a' NOT IN IS NULL CASE WHEN THEN AS COUNT( ORDER+BY"
    )
    answered = 0
    for _ in range(5000):
        chosen = chance.choices(
            [*words.split(), "GROUP+BY", "LIMIT", "LIKE", "CAST(", "DISTINCT"], k=chance.randrange(7)
        )
        with suppress(BadQuery):
            films.query(chance.choice(["", "SELECT "]) + chance.choice([" ", ""]).join(chosen).replace("+", " "))
            answered += 1
    assert 100 < answered < 4000


def test_the_manual_names_every_function():
    manual = (Path(__file__).parents[2] / "docs" / "sql.md").read_text(encoding="utf-8")
    assert [name for name in (*FUNCTIONS, *AGGREGATES) if f"`{name}`" not in manual] == []
