"""Seeded random queries, on records with NULLs, text and dates, give what SQLite gives."""

import random
import sqlite3
from datetime import datetime

import pytest

from chalicelib.sql.values.mql import depth

TEXTS = ["", "a", "A", "ab", "b", "a%", "a_b", " a ", "a.b", "(a", "$n", "\\", "a\nb", "it's", "жук", "x*", "\\E", "ba"]
TEXTS += ["Ж", "éÉ"]
DATES = ["1969-12-31", "2020-01-31", "2020-02-29", "2021-01-03", "2023-12-31", "2024-01-01"]
GRAMMAR = {
    "number": ["n", "m", "r", "n", "NULL", "0", "1", "2", "-3", "2.5"],
    "text": ["s", "t", "s", "NULL", *("'" + text.replace("'", "''") + "'" for text in TEXTS)],
    "date": ["d", "d", *(f"'{date}'" for date in DATES[:3])],
    "truth": ["n > 1", "s = 'a'", "m IS NULL", "r <= 0.5", "n", "d < '2021-01-01'"],
    "NUMBER": [
        *("({number} + {number})", "{number} - {number} * {number}", "(1.0 * ({number}) / {number})", "- ({number})"),
        *("({number} % {number})", "ABS({number})", "ROUND({number})", "ROUND({number}, 1)", "LENGTH({text})"),
        *("INSTR({text}, {text})", "COALESCE({number}, {number})", "NULLIF({number}, {number})", "({truth})"),
        *("CAST({number} AS INTEGER)", "CAST('12' || {text} AS REAL)", "CAST({text} AS INT)", "SIGN({number})"),
        *("MIN({number}, {number})", "IIF({truth}, {number}, {number})", "JULIANDAY({date})", "UNIXEPOCH({date})"),
        "CASE {number} WHEN {number} THEN {number} WHEN 1 THEN 7 END",
    ],
    "TEXT": [
        *("({text} || {text})", "UPPER({text})", "LOWER({text})", "TRIM({text})", "LTRIM({text}, {text})"),
        *("RTRIM({text}, {text})", "SUBSTR({text}, {small})", "SUBSTR({text} || 'xyz', {small}, {small})"),
        *("REPLACE({text}, 'a', {text})", "IFNULL({text}, {text})", "NULLIF({text}, {text})", "MAX({text}, {text})"),
        *("({text} || n)", "CAST(m AS TEXT)", "CASE WHEN {truth} THEN {text} ELSE {text} END", "DATETIME({date})"),
        "STRFTIME('%Y/%m/%d %H %j %w %W %s', {date})",
    ],
    "DATE": [
        *("DATE({date}, '+1 month')", "DATE({date}, '-1 year', '+36 hours')", "DATE({date}, 'start of month')"),
        *("DATE({date}, 'weekday 1')", "COALESCE(d, {date})"),
    ],
    "TRUTH": [
        *("({truth} AND {truth})", "({truth} OR {truth})", "{truth} OR {truth} AND {truth}", "NOT ({truth})"),
        *("{number} {compare} {number}", "{text} {compare} {text}", "{date} {compare} {date}", "n {compare} '2'"),
        *("{number} {no} IN ({number}, {number})", "{text} {no} IN ({text}, 'a')", "{text} IS {no} {text}"),
        *("{number} {no} BETWEEN {number} AND {number}", "{text} {no} BETWEEN {text} AND {text}", "n {no} IN ()"),
        *("{text} {no} LIKE {pattern}", "s {no} LIKE {pattern} ESCAPE 'a'", "{text} LIKE {text} || '%'"),
        *("{number} IS {no} NULL", "({truth}) IS {no} TRUE", "({truth}) IS FALSE", "n LIKE '%1'", "d LIKE '2020-%'"),
    ],
    "small": ["-4", "-1", "0", "1", "2", "n"],
    "compare": ["=", "<>", "<", "<=", ">", ">="],
    "no": ["", "NOT"],
    "direction": ["", "DESC", "NULLS LAST", "DESC NULLS FIRST"],
    "aggregate": [
        *("COUNT(*)", "COUNT({text})", "COUNT(DISTINCT {text})", "SUM({number})", "SUM(DISTINCT {number})"),
        *("AVG({number})", "AVG(DISTINCT {number})", "MIN({text})", "MAX({number})", "MIN({date})", "TOTAL({number})"),
    ],
}
QUERIES = [
    "SELECT k FROM t WHERE {truth} ORDER BY k",
    "SELECT {number}, {text}, {date}, {truth} FROM t ORDER BY k",
    "SELECT k, {text} AS x FROM t ORDER BY x {direction}, 0 + {number} {direction}, d {direction}, 1 LIMIT 9 OFFSET 2",
    "SELECT DISTINCT {text}, {number} FROM t WHERE {truth} ORDER BY 1 {direction}, 2 {direction}",
    "SELECT {aggregate}, {aggregate}, {aggregate} FROM t WHERE {truth}",
    "SELECT {text} AS g, m, {aggregate} FROM t GROUP BY g, 2 HAVING COUNT({number}) > 0 OR m > 1 ORDER BY g, m",
]


class Writer:
    def __init__(self, chance, room):
        self.chance, self.room = chance, room

    def __getitem__(self, kind):
        if kind == "pattern":
            return "'" + "".join(self.chance.choices("%%_abAB.\\", k=self.chance.randrange(5))) + "'"
        deeper = kind.upper() in GRAMMAR and self.room and self.chance.random() < 0.7
        template = self.chance.choice(GRAMMAR[kind.upper() if deeper else kind])
        return template.format_map(Writer(self.chance, self.room - bool(deeper)))


@pytest.fixture(scope="module")
def both(store):
    chance = random.Random(1)
    choices = {"n": range(-2, 4), "m": [0, 1, 2, 11], "r": [-1.5, 0.25, 0.5, 2], "s": TEXTS, "t": TEXTS, "d": DATES}
    records = [
        {"k": k, **{name: chance.choice(pool) if chance.random() < 0.8 else None for name, pool in choices.items()}}
        for k in range(40)
    ]
    oracle = sqlite3.connect(":memory:")
    # SQLite's own change only A to Z.
    oracle.create_function("UPPER", 1, lambda text: text and text.upper())
    oracle.create_function("LOWER", 1, lambda text: text and text.lower())
    oracle.execute("CREATE TABLE t (k INT, n INT, m INT, r NUMERIC, s TEXT, t TEXT, d TEXT)")
    oracle.executemany("INSERT INTO t VALUES (:k, :n, :m, :r, :s, :t, :d)", records)
    yield store("t", [{**one, "d": one["d"] and datetime.fromisoformat(one["d"])} for one in records]), oracle
    oracle.close()


@pytest.mark.parametrize("template", QUERIES)
def test_random_queries_agree(both, template):
    table, oracle = both
    chance = random.Random(template)
    for _ in range(200):
        sql = template.format_map(Writer(chance, 3))
        assert table.rows(sql) == [pytest.approx(list(row)) for row in oracle.execute(sql)], sql


@pytest.mark.parametrize(
    "layer",
    [
        "(n = {k} OR (m <> {k} AND {inner}))",
        "NOT (s < 'b' AND {inner})",
        "(({inner}) + {k}) % 7",
        "CASE WHEN m THEN {inner} END",
    ],
)
def test_fifty_levels_fit_the_limits_of_atlas(both, layer):
    table, oracle = both
    where = "n"
    for k in range(50):
        where = layer.format(k=k % 3, inner=where)
    # SQLite's own parser stops short of this depth, so it works out one level at a time.
    steps = [f"t{k + 1} AS (SELECT k, n, m, s, {layer.format(k=k % 3, inner='x')} AS x FROM t{k})" for k in range(50)]
    stepwise = f"WITH t0 AS (SELECT *, n AS x FROM t), {', '.join(steps)} SELECT k FROM t50 WHERE x ORDER BY k"
    sql = f"SELECT k WHERE {where} ORDER BY k"
    assert table.rows(sql) == [list(row) for row in oracle.execute(stepwise)] != []
    pipeline = table.answer(sql).plan.pipeline()
    assert depth(pipeline) < 50
    assert len(pipeline) <= 50
