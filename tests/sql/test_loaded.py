"""Durations, dates, booleans and decimals, as files and other programs store them."""

import uuid
from datetime import date

import pytest
from bson import Binary, Decimal128

RUNS = "ID,Run,Out\na,01:56:20,2024-01-31\nb,100:00:00,\nc,25:00:00,\nd,TBD,\ne,,\nf,-00:30:00,\n"


def ids(dock, sql):
    return "".join(row["ID"] for row in dock.query(sql))


def values(dock, sql):
    return [list(row.values()) for row in dock.query(sql)]


def test_a_duration_is_compared_by_its_length(dock):
    dock.load(RUNS)
    assert ids(dock, "Run > '20:00:00'") == "bc"
    assert ids(dock, "Run BETWEEN '1:30:00' AND '99:00:00'") == "ac"
    assert ids(dock, "NOT '00:00:00' <= Run") == "f"
    assert ids(dock, "Run > '20:00' ORDER BY Run") == "cb"
    assert values(dock, "SELECT MIN(Run), MAX(Run)") == [["-00:30:00", "100:00:00"]]
    assert "TIME_TO_SEC" in dock.run("query", "SELECT SUM(Run)").stderr
    assert ids(dock, "ORDER BY TIME_TO_SEC(Run) DESC LIMIT 4") == "bcaf"
    assert values(dock, "SELECT SUM(TIME_TO_SEC(Run))") == [[6980 + 125 * 3600 - 1800]]


def test_date_functions_read_a_time_of_day(dock):
    dock.load(RUNS)
    sql = "SELECT TIME(Run, '+5 minutes'), STRFTIME('%H', Run), TIME('10:30') WHERE ID IN ('a', 'c', 'd') ORDER BY ID"
    assert values(dock, sql) == [["02:01:20", "01", "10:30:00"], *[[None, None, "10:30:00"]] * 2]


@pytest.mark.parametrize("sql", ["CURRENT_DATE - Out > 30", "SELECT Out + 1"])
def test_arithmetic_on_a_date_is_refused_with_the_way_to_write_it(dock, sql):
    dock.load(RUNS)
    assert "JULIANDAY(x) - JULIANDAY(y)" in dock.run("query", sql).stderr
    assert ids(dock, "JULIANDAY(NOW()) - JULIANDAY(Out) > 30") == "a"


@pytest.mark.parametrize("price", ["1.1", "9.95"])
def test_a_decimal_is_equal_to_the_literal_that_spells_it(dock, price):
    prices = {"a": Decimal128("1"), "b": Decimal128(f"{price}0"), "c": float(price), "d": Decimal128("9.96")}
    dock.services.database.shop.insert_many([{"ID": name, "p": one} for name, one in prices.items()])
    wanted = {"=": "bc", "<>": "ad", "<": "a", "<=": "abc", ">": "d", ">=": "bcd", f"BETWEEN {price} AND": "bc"}
    for side in ("p", "p + 0"):
        assert {test: ids(dock, f"FROM shop WHERE {side} {test} {price}") for test in wanted} == wanted


def test_binary_values_are_grouped_and_found_by_their_spelling(dock):
    key = uuid.UUID(int=5)
    stored = [b"x", b"x", Binary.from_uuid(key)]
    dock.services.database.blobs.insert_many([{"b": one} for one in stored])
    assert values(dock, "SELECT b, COUNT(*) FROM blobs GROUP BY b") == [[str(key), 1], ["eA==", 2]]
    assert values(dock, f"FROM blobs WHERE b = '{key}'") == [[str(key)]]
    assert values(dock, "FROM blobs WHERE b = 'eA=='") == [["eA=="]] * 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_boolean_counts_whichever_file_came_first(dock, order):
    for rows in ["a,true\nb,false\nc,true\nf,false\n", "d,TRUE\ne,maybe\n"][::order]:
        dock.load("ID,HDR\n" + rows)
    assert values(dock, "SELECT HDR WHERE ID IN ('d', 'e') ORDER BY ID") == [[True], ["maybe"]]
    assert values(dock, "SELECT HDR, COUNT(*) GROUP BY HDR ORDER BY HDR") == [["maybe", 1], [False, 2], [True, 3]]
    for test in ("HDR", "HDR = TRUE", "HDR > 0", "HDR NOT IN (FALSE, 'maybe')"):
        assert ids(dock, f"{test} ORDER BY ID") == "acd"


def test_numbers_in_xml_order_as_numbers_and_its_letters_fold(dock):
    firms = {"7": ("Волга", "800.00"), "8": ("Ока", "50000"), "11": ("Нева", "1200.5"), "12": ("Дон", "N/A")}
    rows = (f'<firm ID="{id}"><Name>{name}</Name><Fund in="R">{sum}</Fund></firm>' for id, (name, sum) in firms.items())
    dock.load(f"<all>{''.join(rows)}</all>", "--record", "firm", name="firms.xml")
    assert values(dock, "SELECT MIN(Fund), MAX(Fund), MAX(ID)") == [["800.00", "50000", "12"]]
    assert values(dock, "SELECT ID ORDER BY ID") == [["7"], ["8"], ["11"], ["12"]]
    assert values(dock, "SELECT ID ORDER BY Fund DESC") == [["8"], ["11"], ["7"], ["12"]]
    assert ids(dock, "LOWER(Name) = 'волга' AND UPPER(Name) = 'ВОЛГА' AND Fund = 800") == "7"


@pytest.mark.parametrize("order", [1, -1])
def test_open_ends_compare_alike_whichever_files_have_come(dock, order):
    wanted = ""
    for rows in ["a,Open\nb,Open\nc,Open\n", "d,Open\ne,Open\nf,2999-01-01\n", "g,2001-01-01\nh,2002-01-01\n"][::order]:
        dock.load("ID,End\n" + rows)
        wanted += "f" * ("f," in rows)
        assert ids(dock, "End >= DATE('now')") == ids(dock, f"End >= '{date.today()}'") == wanted


def test_dates_with_two_readings_have_no_order_but_can_be_found(dock):
    dock.load("ID,Out\na,01/02/2024\nb,03/04/2023\n")
    for sql in ("SELECT MAX(Out)", "ORDER BY Out", "Out > '2024-01-01'", "Out < '02/02/2024'", "YEAR(Out) = 2024"):
        assert '"Out" = "date:%d/%m/%Y"' in dock.run("query", sql).stderr, sql
    assert ids(dock, "Out = '01/02/2024' OR Out LIKE '%2023' ORDER BY CAST(Out AS TEXT)") == "ab"


def test_times_with_a_zone_order_by_their_moment(dock):
    dock.load("ID,At\na,2023-03-05T09:00:00+09:00\nb,2023-03-05T01:00:00Z\nc,2023-03-04T20:00:00-08:00\n")
    assert ids(dock, "ORDER BY At") == "abc"
    assert ids(dock, "At > '2023-03-05T00:30:00Z' ORDER BY At DESC") == "cb"
    assert values(dock, "SELECT MAX(At)") == [["2023-03-04T20:00:00-08:00"]]


def test_amounts_in_mixed_currencies_have_no_order(dock):
    dock.load("ID,Price,Title\n1,$9.99,$9 Movie\n2,€100.00,B\n3,$20.00,C\n4,TBD,D\n")
    for sql in ("SELECT MAX(Price)", "ORDER BY price DESC", "SELECT MIN(p) FROM (SELECT TRIM(Price) p FROM metadata)"):
        assert "holds amounts as text" in dock.run("query", sql).stderr
    assert dock.query("SELECT MAX(REPLACE(Price, '$', '') + 0) AS most WHERE Price LIKE '$%'") == [{"most": 20}]
    assert dock.query("SELECT Price ORDER BY Title, CAST(Price AS TEXT) LIMIT 1") == [{"Price": "$9.99"}]


@pytest.mark.parametrize("name", ["prices.csv", "prices.xml"])
def test_every_text_counts_towards_being_amounts(dock, name):
    words, amounts = ["On request"] * 60, ["$9.99", "10,50 €", "USD 7", "12%"] * 20
    rows = list(enumerate(zip(words + amounts, amounts[:60] + words + words[:20], strict=True)))
    xml = "".join(f"<r><ID>{at}</ID><Price>{price}</Price><Note>{note}</Note></r>" for at, (price, note) in rows)
    text = "".join(f'{at},"{price}","{note}"\n' for at, (price, note) in rows)
    content = f"<all>{xml}</all>" if name.endswith("xml") else f"ID,Price,Note\n{text}"
    assert dock.load(content, "--record", "r", name=name)["status"] == "loaded"
    assert "holds amounts as text" in dock.run("query", "ORDER BY Price").stderr
    assert dock.query("SELECT MIN(Note) AS least") == [{"least": "$9.99"}]
