"""No query can make a text or a pipeline that is out of all proportion to it."""

import pytest

from chalicelib.core.errors import BadQuery

LONG = "'" + "x" * 100_000 + "'"


@pytest.fixture(scope="module")
def table(store):
    first = {"ID": "a", "Text": "a" * 100_000, "tags": list("abcdefghij")}
    return store("t", [first, *({"ID": f"n{n:04}"} for n in range(1200))])


def nested(layer, inner, times):
    for _ in range(times):
        inner = layer.format(inner)
    return inner


@pytest.mark.parametrize(
    "sql",
    [
        *(
            "SELECT LENGTH({})".format(nested("REPLACE({}, 'a', 'aaaaaaaaaa')", inner, 8))
            for inner in ("ID", "'a'", "tags")
        ),
        "SELECT LENGTH(REPLACE(Text, 'a', Text))",
        "SELECT LENGTH({})".format(" || ".join(["Text"] * 1000)),
        "SELECT {}".format(", ".join(["LENGTH(REPLACE(Text, 'a', 'aaaaaaaaaa'))"] * 100)),
        "SELECT REPLACE(Text, 'a', 'aaaaaaaaaa') AS x WHERE LENGTH(CONCAT({})) > 0".format(", ".join("x" * 100)),
        "SELECT DISTINCT " + ", ".join(["Text"] * 1000),
        "SELECT " + " || ".join(f"LENGTH(MAX(IFNULL(Text, '{n}')))" for n in range(1000)),
        "ID LIKE Text",
        f"SELECT LENGTH(GROUP_CONCAT(ID, {LONG}))",
    ],
    ids=lambda sql: sql[:50],
)
def test_a_text_that_grows_too_long_is_refused(table, sql):
    with pytest.raises(BadQuery, match="builds a text that is too long"):
        table.query(sql)


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT {LONG} AS x WHERE " + " OR ".join(["ID = x"] * 30),
        f"SELECT ID || {LONG} ORDER BY " + ", ".join("1" * 30),
        f"SELECT CASE {LONG} " + "WHEN ID THEN 1 " * 30 + "END",
        "SELECT " + ", ".join(["LOWER(ID)"] * 1001),
        "SELECT " + ", ".join("*" * 70_000),
    ],
    ids=lambda sql: sql[:20],
)
def test_copies_of_an_expression_count_towards_the_query_s_size(table, sql):
    with pytest.raises(BadQuery, match="more than 200,000 terms"):
        table.answer(sql)


def test_arrays_are_not_multiplied(table):
    with pytest.raises(BadQuery, match="several arrays"):
        table.answer("SELECT " + " || ".join(["tags"] * 7))
    assert table.ids("ID = 'a' AND " + nested("tags <> IIF({}, 'a', 'b')", "1", 12)) == "a"


def test_a_long_chain_that_stays_small_is_answered(table):
    chain = nested("REPLACE({}, 'a', 'ab')", "ID", 60)
    assert table.rows(f"SELECT {chain} WHERE ID = 'a'") == [["a" + "b" * 60]]
    assert table.rows("SELECT GROUP_CONCAT(ID, '; ')") == [["; ".join(table.ids("").split())]]
