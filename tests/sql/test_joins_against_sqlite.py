"""Seeded random joins, subqueries and unions, on records with NULLs, give what SQLite gives."""

import random
import sqlite3

import pytest

from chalicelib.sql.plan import Place

# In each table `ID` is the ID, `i` and `ref` have an index, and `n` and `s` have none.
GRAMMAR = {
    "table": [
        "p",
        "q",
        "p",
        "q",
        "(SELECT * FROM q WHERE n > 0)",
        "(SELECT ID, n, i, s, ref FROM p ORDER BY 1 LIMIT 7)",
    ],
    "join": ["JOIN", "LEFT JOIN"],
    "number": ["n", "i"],
    "text": ["s", "ref", "ID"],
    "no": ["", "NOT"],
    "compare": ["=", "<>", "<", ">="],
    "aggregate": ["COUNT(*)", "COUNT(b.s)", "SUM(b.n)", "MAX(b.i)", "COUNT(DISTINCT b.s) + 1", "TOTAL(b.n + a.n)"],
    "equal": [
        *("a.{number} = b.{number}", "b.{text} = a.{text}", "a.ref = b.ID", "a.ID = b.ref", "a.n + 1 = b.{number}"),
        *("a.n = b.ID", "b.i = a.ID", "UPPER(a.s) = UPPER(b.s)", "a.s = b.s COLLATE NOCASE"),
    ],
    "tie": [
        *("{equal}", "{equal}", "{equal} AND {equal}", "{equal} AND {of_a}", "{equal} AND {of_b}"),
        *("{equal} AND a.n {compare} b.i", "a.n {compare} b.n", "({equal} OR {of_b})", "a.s IS b.s"),
    ],
    "of_a": ["a.n > 0", "a.s IS NULL", "a.ID IN ('1', '2', '3')", "a.i {no} IN (SELECT n FROM q WHERE n > 1)", "1"],
    "of_b": ["b.n < 2", "b.s IS NULL", "b.ID <> '3'", "b.i = 1", "b.n > (SELECT AVG(n) FROM p)", "b.n > 9", "1"],
    "third": ["c.{number} = b.{number}", "c.ID = a.ref", "c.n = a.n AND c.s = b.s", "c.i > b.n + 1"],
    "test": [
        "{no} EXISTS (SELECT * FROM {table} b WHERE {tie})",
        "{no} EXISTS (SELECT b.s FROM {table} b WHERE {tie} GROUP BY 1 HAVING COUNT(*) > 1)",
        "{no} EXISTS (SELECT 1 FROM {table} b {join} p c ON {third} WHERE {tie})",
        "{no} EXISTS (SELECT 1 FROM q b WHERE {tie} AND {no} EXISTS (SELECT 1 FROM p c WHERE {third}))",
        "{no} EXISTS (SELECT 1 FROM (SELECT * FROM q b WHERE {tie}) b {join} p c ON {third} WHERE c.n > 0)",
        "a.{number} {no} IN (SELECT b.{number} FROM {table} b WHERE {of_b})",
        "a.{text} {no} IN (SELECT {text} FROM {table} b WHERE {tie})",
        "a.n {no} IN (SELECT MAX(b.n) FROM {table} b WHERE {tie} GROUP BY b.s)",
        "a.n {no} IN (SELECT n FROM q WHERE i = 1 UNION SELECT a.i)",
        "a.n {no} IN (SELECT {aggregate} FROM {table} b WHERE {tie})",
        "a.s {no} IN (SELECT b.s FROM {table} b WHERE {tie} ORDER BY b.ID LIMIT 2)",
        "{no} EXISTS (SELECT 1 FROM q c LEFT JOIN {table} b ON {tie} AND {third} WHERE c.n = 1 AND b.s IS NULL)",
        "2 {no} IN (SELECT b.n FROM q b WHERE {tie})",
        "NULL {no} IN (SELECT b.n FROM q b WHERE {tie})",
        "a.n {compare} {scalar}",
    ],
    "scalar": [
        "(SELECT {aggregate} FROM {table} b WHERE {tie})",
        "(SELECT b.n FROM {table} b WHERE {tie} ORDER BY b.s DESC, b.ID LIMIT 1)",
        "(SELECT b.n + a.i FROM {table} b WHERE {tie} ORDER BY b.ID LIMIT 1 OFFSET 1)",
        "(SELECT MIN(b.n) FROM q b WHERE {of_b})",
    ],
    "union": ["UNION", "UNION ALL"],
}
QUERIES = [
    "SELECT a.ID, a.s, b.ID, b.n FROM {table} a {join} {table} b ON {tie}",
    "SELECT * FROM {table} a {join} {table} b ON {tie} WHERE {of_a} AND {of_b}",
    "SELECT a.ID, b.ID, c.ID FROM p a {join} {table} b ON {tie} {join} q c ON {third} WHERE {of_b}",
    "SELECT a.ID, b.ID, c.ID FROM p a, q c, {table} b WHERE {tie} AND {third}",
    "SELECT a.s, COUNT(*), SUM(b.n), COUNT(b.ID) FROM {table} a {join} q b ON {tie} GROUP BY a.s",
    "SELECT * FROM p a {join} {table} b USING ({number}, s)",
    "SELECT * FROM {table} a WHERE {test}",
    "SELECT a.ID FROM p a WHERE {test} OR NOT ({test})",
    "SELECT a.ID, {test}, {scalar} FROM {table} a ORDER BY a.s, a.ID LIMIT 8",
    "SELECT a.n, COUNT(*), (SELECT COUNT(*) FROM q b WHERE b.{number} = a.n) FROM p a GROUP BY 1"
    " HAVING a.n {no} IN (SELECT i FROM q b WHERE {of_b}) OR MAX(a.i) IN (SELECT b.n FROM q b WHERE b.i = a.n)",
    "SELECT {number}, s FROM p {union} SELECT n, {text} FROM {table} {union} SELECT 1, NULL ORDER BY 2, 1 LIMIT 12",
    "WITH g(n, total) AS (SELECT n, SUM(i) FROM q GROUP BY n), u AS (SELECT n FROM g {union} SELECT i FROM p)"
    " SELECT u.n, total FROM u {join} g ON g.total {compare} u.n WHERE u.n {no} IN (SELECT total FROM g WHERE n > 1)",
]


class Writer:
    def __init__(self, chance):
        self.chance = chance

    def __getitem__(self, kind):
        return self.chance.choice(GRAMMAR[kind]).format_map(self)


@pytest.fixture(scope="module")
def both(store):
    chance = random.Random(2)
    pools = {"n": range(4), "i": range(4), "s": ["a", "A", "b", ""], "ref": ["1", "2", "3", "x"]}
    oracle = sqlite3.connect(":memory:")
    for name in "pq":
        records = [
            {
                "ID": str(k),
                **{key: chance.choice(pool) if chance.random() < 0.75 else None for key, pool in pools.items()},
            }
            for k in range(10)
        ]
        oracle.execute(f"CREATE TABLE {name} (ID TEXT, n INT, i INT, s TEXT, ref TEXT)")
        oracle.executemany(f"INSERT INTO {name} VALUES (:ID, :n, :i, :s, :ref)", records)
        table = store(name, records, id_key="ID")
        for field in ("i", "ref"):
            table.table.create_index([field, "_id"])
    yield table, oracle
    oracle.close()


def generated(template, count):
    writer = Writer(random.Random(template))
    return [template.format_map(writer) for _ in range(count)]


@pytest.mark.parametrize("template", QUERIES, ids=range(len(QUERIES)))
def test_random_queries_agree(both, template):
    table, oracle = both
    for sql in generated(template, 60):
        ours, theirs = (
            table.rows(sql),
            [[int(v) if type(v) is float else v for v in row] for row in oracle.execute(sql)],
        )
        if not template.endswith(("LIMIT 8", "LIMIT 12")):
            ours, theirs = sorted(ours, key=repr), sorted(theirs, key=repr)
        assert ours == theirs, sql


@pytest.mark.parametrize("template", QUERIES, ids=range(len(QUERIES)))
def test_pages_have_each_row_once(both, template):
    for sql in generated(template, 8):
        answer, paged, place = both[0].answer(sql), [], None
        while rows := [row for batch in answer.batches(pipeline=answer.plan.resumable(place, 7)) for row in batch]:
            paged += rows
            place = Place(len(paged), answer.plan.take_keys(rows)[-1])
        whole = [row for batch in answer.batches() for row in batch]
        paged, whole = ([repr([row.get(key) for key in answer.plan.fields]) for row in rows] for rows in (paged, whole))
        assert sorted(paged) == sorted(whole), sql
