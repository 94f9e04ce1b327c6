"""Joins and subqueries where SQLite has no answer to compare with: arrays, strays, indexes and the work done."""

from datetime import datetime

import pytest

from chalicelib.core.errors import BadQuery

FILMS = [
    {
        "ID": "1",
        "Title": "Amélie",
        "Year": 2001,
        "tags": ["fr", "love"],
        "cast": [{"name": "Tautou"}, {"name": "Rufus"}],
    },
    {"ID": "007", "Title": "AMELIE", "Year": "TBD", "tags": ["spy"], "cast": [{"name": "Craig"}]},
    {"ID": "7", "Title": "Ёж", "Year": 1999, "tags": None, "cast": None},
    {"ID": "8", "Title": "Zoë", "Year": "2001", "tags": ["love", "love"], "cast": None},
]
NOTES = [
    {"ID": "a", "film": 7, "tag": "love", "year": 2001, "tags": ["fr", "love"], "at": datetime(2024, 1, 31)},
    {"ID": "b", "film": 1, "tag": "fr", "year": "TBD", "tags": ["spy"], "at": None},
    {"ID": "c", "film": None, "tag": None, "year": 1999, "tags": None, "at": datetime(2023, 5, 1)},
]


@pytest.fixture(params=["without indexes", "with indexes"], scope="module")
def films(store, request):
    films, notes = store("films", FILMS, id_key="ID"), store("notes", NOTES, id_key="ID")
    if request.param == "with indexes":
        for field in ("film", "tag", "year", "tags"):
            notes.table.create_index([field, "_id"])
    return films


@pytest.mark.parametrize(
    ("on", "pairs"),
    [
        ("n.film = f.ID", "007- 1b 7a 8-"),  # An ID is its exact text.
        ("n.year = f.Year", "007b 1a 7c 8a"),
        ("n.tag = f.tags", "007- 1a 1b 7- 8a"),
        ("n.tags = f.tags", "007b 1a 7- 8a"),
        ("n.tags = f.tags[1] AND n.year = f.Year", "007b 1a 7- 8a"),
    ],
)
def test_a_join_compares_as_a_condition_does(films, on, pairs):
    joined = "SELECT f.ID || IFNULL(n.ID, '-') FROM films f LEFT JOIN notes n ON {} ORDER BY 1"
    assert films.rows(joined.format(on)) == films.rows(joined.format(f"({on}) OR 0")) == [[p] for p in pairs.split()]


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT ID WHERE tags IN (SELECT tag FROM notes) ORDER BY 1", [["1"], ["8"]]),
        ("SELECT ID WHERE tags NOT IN (SELECT tag FROM notes WHERE tag NOTNULL)", [["007"]]),
        ("SELECT (SELECT COUNT(*) FROM notes n WHERE n.tags = f.tags) FROM films f WHERE ID = '1'", [[1]]),
        ("SELECT (SELECT COUNT(*) FROM notes), (SELECT MAX(Year) FROM films)", [[3, 2001]]),
        ("SELECT ID FROM (SELECT ID, DATE(at, '+1 day') AS d FROM notes) WHERE d > '2024-01-31'", [["a"]]),
        (
            "SELECT x FROM (SELECT TRIM(ID) AS x FROM films WHERE ID <> '007' UNION SELECT '10') ORDER BY x",
            [["1"], ["7"], ["8"], ["10"]],
        ),
        (
            "SELECT ID FROM (SELECT * FROM notes ORDER BY at DESC) WHERE ID IN (SELECT ID || '' FROM notes)",
            [["a"], ["c"], ["b"]],
        ),
        ("SELECT f.cast[1] FROM films f WHERE ID = '007' UNION ALL SELECT 'none'", [[{"name": "Craig"}], ["none"]]),
        (
            "SELECT n.ID FROM notes n WHERE ID = 'a' UNION SELECT tag FROM notes ORDER BY n.ID DESC LIMIT 2",
            [["love"], ["fr"]],
        ),
        (
            "SELECT tags[1], tags[-1], tags[3], cast[2].name, cast.name[1] WHERE ID = 1",
            [["fr", "love", None, "Rufus", "Tautou"]],
        ),
        ("SELECT f.ID FROM notes n JOIN films f ON f.tags[2] = n.tag WHERE f.cast[1].name IS NULL", [["8"]]),
        ("SELECT * EXCEPT (tags, CAST, Year) WHERE ID = 7", [["7", "Ёж"]]),
        (
            "SELECT * EXCEPT (tags, cast, Year, n.ID, at, film) FROM films f JOIN notes n ON film = f.ID AND film = 7",
            [["7", "Ёж", "love"]],
        ),
        ("SELECT ID FROM films UNION SELECT film FROM notes WHERE film > 0 ORDER BY 1 LIMIT 1", [["1"]]),
        ("SELECT COUNT(*) FROM (SELECT ID FROM films UNION SELECT film FROM notes WHERE film > 0)", [[4]]),
        ("SELECT COUNT(*) FROM (SELECT at FROM notes UNION SELECT '2024-01-31')", [[3]]),
        ("SELECT ID WHERE Title = 'amelie' COLLATE NOCASE ORDER BY ID", [["1"], ["007"]]),
        ("SELECT ID WHERE Title COLLATE NOCASE IN ('ЕЖ', 'zoe\u0308')", [["7"], ["8"]]),
        ("SELECT COUNT(*) WHERE Title LIKE '%MÈL%' COLLATE NOCASE", [[2]]),
        ("SELECT ID WHERE Title COLLATE NOCASE IN (SELECT 'ZOE')", [["8"]]),
        ("SELECT Title WHERE ID <> 7 ORDER BY 1 COLLATE NOCASE, ID", [["Amélie"], ["AMELIE"], ["Zoë"]]),
        ("SELECT COUNT(*) GROUP BY Title COLLATE NOCASE ORDER BY 1", [[1], [1], [2]]),
        ("SELECT DISTINCT Title COLLATE NOCASE ORDER BY 1", [["AMELIE"], ["Zoë"], ["Ёж"]]),
        ("SELECT COUNT(DISTINCT Title COLLATE NOCASE), MIN(IIF(ID = 1, 'é', 'Z') COLLATE NOCASE)", [[3, "é"]]),
        ("SELECT COUNT(*) FROM (SELECT Title COLLATE NOCASE AS t FROM films) WHERE t = 'amelie'", [[2]]),
        ("SELECT ID WHERE Year COLLATE NOCASE = 1999", [["7"]]),
        ("SELECT ID FROM notes WHERE at = '2024-01-31T00:00:00' COLLATE NOCASE", [["a"]]),
    ],
)
def test_answers(films, sql, rows):
    assert films.rows(sql) == rows


def test_an_array_is_unwound_before_the_join(films):
    sql = "SELECT f.ID, f.tags, n.ID FROM notes n JOIN films f ON f.tags = n.tag WHERE f.ID = 1 ORDER BY 2"
    assert films.query(sql, "f.tags") == [
        {"ID": "1", "tags": "fr", "ID:1": "b"},
        {"ID": "1", "tags": "love", "ID:1": "a"},
    ]


def test_with_cannot_double_a_query_without_end(films):
    steps = [f"t{n + 1} AS (SELECT ID FROM t{n} UNION ALL SELECT ID FROM t{n})" for n in range(40)]
    with pytest.raises(BadQuery, match="200,000 terms"):
        films.answer(f"WITH t0 AS (SELECT ID FROM films), {', '.join(steps)} SELECT * FROM t40")
    with pytest.raises(BadQuery, match="200,000 terms"):
        films.answer("ID NOT IN (SELECT ID FROM films WHERE " * 30 + "1" + ")" * 30)
    assert films.rows("SELECT COUNT(*) WHERE ID IN (SELECT film FROM notes)" + " IN (SELECT 1)" * 30) == [[2]]


def test_rows_that_crowd_on_one_value_need_an_index(store):
    store("one", [{"ID": "1", "kind": "a"}])
    crowd = store("crowd", [{"ID": str(n), "kind": "a", "text": "x" * 2**20} for n in range(60)])
    sql = "SELECT COUNT(text) FROM one LEFT JOIN crowd USING (kind)"
    assert "indexes" in crowd.outcome(sql)
    crowd.table.create_index("kind")
    assert crowd.rows(sql) == [[60]]


@pytest.fixture(scope="module")
def work(store):
    """How many records MongoDB reads for a query on two collections of 300."""
    titles = store("titles", [{"ID": str(n), "code": f"c{n}", "kind": n % 3} for n in range(300)], id_key="ID")
    avails = [{"ID": f"a{n}", "title": n, "indexed": str(n), "code": f"c{n}", "kind": n % 3} for n in range(300)]
    stored = store("avails", [{**one, "shelf": one["kind"]} for one in avails], id_key="ID")
    for field in ("indexed", "shelf"):
        stored.table.create_index([field, "_id"])
    database = titles.table.database

    def records_read(sql):
        answer = titles.answer(sql)
        database.command("profile", 2)
        assert list(answer.batches())
        database.command("profile", 0)
        read = sum(step.get("docsExamined", 0) for step in database["system.profile"].find())
        database["system.profile"].drop()
        return read

    return records_read


@pytest.mark.parametrize(
    ("sql", "most"),
    [
        ("SELECT * FROM avails a JOIN titles t ON t.ID = a.title WHERE a.ID = 'a5'", 2),
        ("SELECT * FROM (SELECT '5 ' AS ref) a JOIN titles t ON t.ID = TRIM(a.ref)", 1),
        ("SELECT * FROM titles t LEFT JOIN avails a ON t.ID = a.indexed WHERE t.ID = 5", 2),
        ("SELECT * FROM titles t JOIN avails a ON t.ID = a.title WHERE a.ID = 'a5'", 2),
        ("SELECT * FROM titles t JOIN avails a ON t.ID = a.indexed WHERE a.ID = 'a5'", 2),
        ("SELECT (SELECT COUNT(*) FROM avails WHERE indexed = t.ID) FROM titles t WHERE ID = 5", 2),
        ("SELECT * FROM avails WHERE ID = 'a5' AND title IN (SELECT ID FROM titles)", 2),
        ("SELECT * FROM titles t LEFT JOIN avails a ON a.code = t.code AND a.kind <= t.kind", 600),
        ("SELECT * FROM titles t, titles u, avails a WHERE a.code = t.code AND u.code = a.code", 900),
        ("SELECT * FROM titles t WHERE ID > (SELECT AVG(title) FROM avails a WHERE a.kind = t.kind)", 600),
        ("SELECT * FROM titles t WHERE code IN (SELECT code FROM avails WHERE kind = t.kind ORDER BY 1 LIMIT 3)", 600),
        ("SELECT (SELECT MAX(title) FROM avails WHERE shelf = t.kind) FROM titles t", 600),
        ("SELECT (SELECT title FROM avails WHERE shelf = t.kind ORDER BY 1) FROM titles t", 600),
        ("SELECT * FROM titles t WHERE code NOT IN (SELECT code FROM avails WHERE kind = 1)", 900),
    ],
)
def test_a_join_reads_each_record_once_or_uses_an_index(work, sql, most):
    assert 0 < work(sql) <= most


@pytest.mark.parametrize("on", ["n.tag IS f.tags", "n.tags IS f.tags", "n.year IS f.Year", "n.film IS f.ID"])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT f.ID, n.ID FROM films f LEFT JOIN notes n ON {} ORDER BY 1, 2",
        "SELECT ID, (SELECT COUNT(*) FROM notes n WHERE {}) FROM films f ORDER BY 1",
        "SELECT ID, (SELECT COUNT(*) FROM notes n WHERE n.tag IS f.tags[1] AND {}) FROM films f ORDER BY 1",
        "SELECT f.ID, (SELECT COUNT(*) FROM notes o WHERE o.at IS n.at) FROM films f JOIN notes n ON {} ORDER BY 1, 2",
    ],
)
def test_a_join_on_is_sorts_both_sides_together(films, on, sql):
    assert films.rows(sql.format(on)) == films.rows(sql.format(f"({on}) OR 0").replace("IS n.at", "IS n.at OR 0"))
    assert "$setWindowFields" in str(films.answer(sql.format(on)).plan.pipeline())
