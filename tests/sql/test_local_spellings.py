"""Numbers and dates that stayed text in a country's own spelling have their own order, or none."""

import pytest

from tests.support.dock import csv_bytes

ASCENDING = {
    "dotted": ["14.03.2022", "1.2.2023", "31.01.2024", "15.12.2025 10:30"],
    "named": ["March 14, 2022", "Wed, 01 Feb 2023 10:00:00 GMT", "31-Jan-2024", "2025/12/15"],
    "weekday": ["Friday, 4 March 2022", "Mon, 1 Feb 2023 1:30 PM", "2024-01-31", "1 Sept 2025"],
    "day": ["14/03/2022", "02/01/2023", "01/02/2023", "15-12-2025"],
    "month": ["3/14/2022", "01-02-2023", "02/01/2023", "12/15/2025"],
    "comma": ["9,50", "20", "100,000", "1.234,5"],
    "point": ["9.5", "950", "9,500", "1,000,000.50"],
    "spaced": ["-1 000", "950", "9 500", "100 000"],
    "versions": ["1.10.2", "1.9.0", "10.0.19045", "16.0.2004"],
    "words": ["1,5", "Alien", "May 1, 2024", "Up"],
}
UNORDERED = {
    "thousands": (["9,500", "100,000", "20"], "decimal mark"),
    "marks": (["9,50", "1,000.5", "20"], "decimal mark"),
    "points": (["9,50", "1.200", "20,25"], "decimal mark"),
    "either": (["01/02/2024", "03/04/2023", "05/06/2022"], "unknown format"),
    "both": (["31/01/2024", "01/31/2023", "05/06/2022"], "unknown format"),
    "short": (["31-Jan-24", "01-Feb-23", "15-Dec-25"], "unknown format"),
    "round": (["$1.5M", "$900K", "$20M"], "amounts"),
}


def xml(columns):
    rows = enumerate(zip(*columns.values(), strict=True))
    cells = ((at, "".join(f"<{k}>{v}</{k}>" for k, v in zip(columns, row, strict=True))) for at, row in rows)
    return "<r>" + "".join(f"<c><ID>{at}</ID>{inner}</c>" for at, inner in cells) + "</r>"


def ids(dock, sql):
    return "".join(row["ID"] for row in dock.query(sql))


def test_a_spelling_with_one_reading_has_its_order(dock):
    dock.load(
        xml({name: [*texts, "TBD" if name[0] not in "vw" else ""] for name, texts in ASCENDING.items()}),
        "--record",
        "c",
    )
    for name, texts in ASCENDING.items():
        assert dock.query(f'SELECT MIN("{name}") a, MAX("{name}") b') == [{"a": texts[0], "b": texts[-1]}], name
        assert ids(dock, f'ORDER BY "{name}" DESC') == "32104", name
        assert ids(dock, f""""{name}" = '{texts[2]}'""") == "2", name
    assert ids(dock, "dotted >= '2024-01-31'") == "23"
    assert ids(dock, "dotted = '2024-01-31' OR comma = 9.5 OR comma = 1234.5") == "023"
    assert ids(dock, "dotted <> '31.01.2024'") == "0134"
    assert dock.query("SELECT SUM(comma) s, MAX(YEAR(dotted)) y WHERE comma > 10") == [{"s": 1354.5, "y": 2025}]


@pytest.mark.parametrize("as_xml", [True, False])
def test_a_spelling_with_two_readings_is_an_error(dock, as_xml):
    if as_xml:
        columns = {name: [*texts, "N/A"] for name, (texts, _) in UNORDERED.items()}
        dock.load(xml(columns), "--record", "c")
    else:
        columns = {name: [*UNORDERED[name][0], "N/A"] for name in ("thousands", "marks", "either", "short", "round")}
        dock.load(csv_bytes(["ID", *columns], *zip("0123", *columns.values(), strict=True)))
    for name in columns:
        for sql in (f'SELECT MAX("{name}")', f'ORDER BY "{name}"'):
            assert UNORDERED[name][1] in dock.run("query", sql).stderr, sql
    assert "decimal mark" in dock.run("query", "SELECT thousands * 2").stderr
    assert ids(dock, "REPLACE(thousands, ',', '') + 0 > 9000") == "01"
    assert ids(dock, "thousands = '9,500'") == "0"


def test_another_programs_texts_are_counted_too(dock):
    rows = [{"D": "31.01.2024", "P": "$5"}, {"D": "15.12.2025", "P": "€10"}]
    dock.services.database.shop.insert_many(rows)
    assert dock.query("SELECT MAX(D) d FROM shop") == [{"d": "15.12.2025"}]
    assert "amounts" in dock.run("query", "SELECT MAX(P) FROM shop").stderr


def test_a_field_that_has_switched_currency_cannot_be_added_up(dock):
    dock.load("ID,P\n1,$5\n2,$6\n")
    dock.load("ID,P\n1,€7\n2,€8\n")
    for sql in ("SELECT SUM(P)", "P > 1", "SELECT MAX(P)"):
        result = dock.run("query", sql)
        assert result.exit_code and "REPLACE(" in result.stderr, sql
    dock.load("ID,P\n1,$7\n")
    dock.load("ID,P\n2,$8\n")
    assert dock.query("SELECT SUM(P) s") == [{"s": 15}]
    dock.load("ID,P\n3,€1\n4,€2\n5,€3\n")
    assert [row["P"] for row in dock.query()] == [7, 8, "€1", "€2", "€3"]
    for sql in ("SELECT SUM(P)", "P > 1", "SELECT MAX(P)", "ORDER BY P"):
        assert "REPLACE(" in dock.run("query", sql).stderr, sql
