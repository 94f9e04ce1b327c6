import csv
import io
import json
import uuid
from datetime import datetime

import openpyxl
import pytest
from bson import Binary, DatetimeMS, Decimal128, Int64, ObjectId, Regex
from python_calamine import CalamineWorkbook

from tests.support.dock import csv_bytes


def table(dock, *arguments):
    result = dock.run("query", "--format", "csv", *arguments)
    assert result.exit_code == 0, result.stderr
    assert result.stdout_bytes.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(result.stdout_bytes.decode("utf-8-sig"), newline="")))


def sheet(dock, *arguments):
    result = dock.run("query", "-o", dock.folder / "out.XLSX", *arguments)
    assert result.exit_code == 0, result.stderr
    return openpyxl.load_workbook(io.BytesIO((dock.folder / "out.XLSX").read_bytes())).active


def test_every_row_has_every_field_under_its_own_name(dock):
    dock.load("ID,Audio 5.1,$ Price\n1,yes,2.5\n")
    dock.load("ID,_id,Out\n2,x,2024-01-31\n")
    rows = [
        {"ID": "1", "Audio 5.1": "yes", "$ Price": 2.5, "_id": None, "Out": None},
        {"ID": "2", "Audio 5.1": None, "$ Price": None, "_id": "x", "Out": "2024-01-31"},
    ]
    assert [list(row.items()) for row in dock.query()] == [list(row.items()) for row in rows]
    assert list(map(json.loads, dock.run("query", "--format", "jsonl").stdout.splitlines())) == rows
    assert table(dock) == [list(rows[0]), ["1", "yes", "2.5", "", ""], ["2", "", "", "x", "2024-01-31"]]
    assert dock.query("""SELECT "audio 5.1", _id WHERE _id = 'x'""") == [{"Audio 5.1": None, "_id": "x"}]


def test_an_empty_collection_is_an_empty_answer_and_an_unknown_one_an_error(dock):
    assert dock.query() == []
    assert dock.query("SELECT COUNT(*) AS n") == [{"n": 0}]
    dock.load("ID\n1\n", "--collection", "films")
    assert dock.query("SELECT * FROM FILMS") == [{"ID": "1"}]
    assert table(dock, "FROM films WHERE ID = 2") == [["ID"]]
    missing = dock.run("query", "--collection", "flims")
    assert (missing.exit_code, missing.stdout) == (1, "")
    assert 'Did you mean "films"?' in missing.stderr
    assert "no collection" in dock.run("query", 'SELECT * FROM "_feeddock.catalogs"').stderr


def test_nested_documents_are_flat_in_csv(dock, cars):
    cars.insert_one({"id": "No1", "cars": {"name": "ann", "car": ["Saab", "BMW"]}})
    head = ["id", "cars.name", "cars.car"]
    assert table(dock, "FROM cars") == [head, ["No1", "ann", '["Saab","BMW"]']]
    assert table(dock, "FROM cars", "--unwind", "cars.car") == [head, ["No1", "ann", "Saab"], ["No1", "ann", "BMW"]]


def test_columns_come_from_every_document_and_lose_nothing(dock, cars):
    cars.insert_many([{"a": 1} for _ in range(1200)])
    cars.insert_many([{"a": {"b": 2}}, {"a": [{"b": 3}]}, {"a.b": 4, "$c": {"": 5}}])
    head, *rows = table(dock, "FROM cars")
    assert head == ["a", "a.b", "a.b:1", "$c."]
    assert rows[-4:] == [["1", "", "", ""], ["", "2", "", ""], ['[{"b":3}]', "", "", ""], ["", "", "4", "5"]]
    assert dock.query('SELECT "a.b" AS flat FROM cars WHERE "$c"."" = 5') == [{"flat": 4}]


def test_every_bson_type_is_answered(dock, cars):
    key, name = ObjectId(), uuid.UUID(int=7)
    values = {
        "owner": (key, str(key)),
        "price": (Decimal128("-10.50"), "-10.50"),
        "photo": (b"\x00\xff", "AP8="),
        "uuid": (Binary.from_uuid(name), str(name)),
        "made": (datetime(2024, 1, 31, 10, 30, 0, 5000), "2024-01-31T10:30:00.005"),
        "big": (Int64(2**62), str(2**62)),
        "whole": (3.0, "3"),
        "nan": (float("nan"), "NaN"),
        "used": (False, "false"),
        "none": (None, ""),
        "empty": ({}, "{}"),
        "rule": (Regex("a"), '{"$regularExpression":{"pattern":"a","options":""}}'),
        "far": (DatetimeMS(2**60), f'{{"$date":{{"$numberLong":"{2**60}"}}}}'),
    }
    cars.insert_one({"_id": key, **{field: pair[0] for field, pair in values.items()}})
    assert table(dock, "FROM cars") == [list(values), [pair[1] for pair in values.values()]]
    found = dock.query(f"SELECT _id, price, made FROM cars WHERE _id = '{key}' AND price < -10 AND owner LIKE '{key}'")
    assert found == [{"_id": str(key), "price": -10.5, "made": "2024-01-31T10:30:00.005"}]


def test_an_id_that_someone_chose_is_a_field(dock, cars):
    cars.insert_many([{"_id": 7, "v": 1}, {"_id": "x", "v": "a"}, {"_id": 8, "v": "b"}])
    assert dock.query("FROM cars") == [{"_id": 7, "v": 1}, {"_id": "x", "v": "a"}, {"_id": 8, "v": "b"}]


TEXTS = ["=1+1", "+1", "-1+1", "@a", "\t=a", "-5", "-", 'é, "ж"\r\nnull', "007", "<r>a</r>", "http://a.example"]


def test_text_stays_text_in_csv(dock, cars):
    cars.insert_many([{"=a": text, "n": -1.5} for text in TEXTS])
    guarded = [f"'{text}" for text in TEXTS[:5]] + TEXTS[5:]
    assert table(dock, "FROM cars") == [["'=a", "n"], *([text, "-1.5"] for text in guarded)]
    assert table(dock, "SELECT NULL AS a FROM cars LIMIT 1") == [["a"], [""]]


def test_a_workbook_has_real_dates_and_text_that_stays_text(dock, cars):
    texts = [*TEXTS, " a & b ", "]]>"]
    cars.insert_many([{"t": text} for text in texts])
    cars.insert_one({"day": datetime(2024, 1, 31), "old": datetime(1895, 12, 28), "n": -2.5, "big": 10**17 + 1})
    head, *rows, last = sheet(dock, "FROM cars").iter_rows()
    assert [cell.value for cell in head] == ["t", "day", "old", "n", "big"]
    assert [(row[0].value, row[0].data_type) for row in rows] == [(text, "s") for text in texts]
    assert [cell.value for cell in last] == [None, datetime(2024, 1, 31), "1895-12-28", -2.5, str(10**17 + 1)]


def test_a_workbook_reads_back_as_it_was_stored(dock, cars):
    row = ["\x1b_x0041_", True, 10**12, 1e-7, datetime(2024, 1, 31, 10, 30, 59), "a_b"]
    cars.insert_many([dict(zip("abcdef", row, strict=True)), {"d": Decimal128("1.10"), "c": Int64(7)}])
    assert sheet(dock, "FROM cars")["C2"].number_format == "0"
    book = CalamineWorkbook.from_path(dock.folder / "out.XLSX")
    found = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert found == [list("abcdef"), row, ["", "", 7, 1.1, "", ""]]


def test_a_failure_midway_leaves_the_old_file(dock, cars):
    cars.insert_many([{"t": "a"}, {"t": "a" * 40_000}])
    target = dock.file("out.xlsx", "old")
    result = dock.run("query", "FROM cars", "-o", target)
    assert result.exit_code == 1
    assert 'Row 3 of "t" has more than the 32,767 characters' in result.stderr
    assert target.read_text() == "old"
    assert not list(dock.folder.glob("*.partial"))


def test_a_table_shows_control_characters_and_markup_as_text(dock):
    dock.load(csv_bytes(["ID", "Title"], ["1", "\x1b[31m[bold]x"]))
    assert dock.run("query", "--format", "table").stdout == "ID  Title\n1   \\x1b[31m[bold]x\n"


@pytest.mark.parametrize("files", [("Alien", "1917"), ("1917", "Alien")])
def test_a_field_is_answered_in_its_type_whichever_file_came_first(dock, files):
    for title in files:
        dock.load(f"ID,Title\n{title},{title}\n" + ("x,Up\n" if title == "Alien" else ""))
    assert [row["Title"] for row in dock.query("ORDER BY Title")] == ["1917", "Alien", "Up"]


def test_an_element_that_repeats_anywhere_is_an_array_everywhere(dock):
    xml = "<all><r ID='1'><a.b><c>x</c></a.b></r><r ID='2'><a.b><c>y</c><c>z</c></a.b></r></all>"
    dock.load(xml, "--record", "r", name="all.xml")
    assert dock.query() == [{"ID": "1", "a.b": {"c": ["x"]}}, {"ID": "2", "a.b": {"c": ["y", "z"]}}]
    assert table(dock) == [["ID", "a.b.c"], ["1", '["x"]'], ["2", '["y","z"]']]
    assert table(dock, "--unwind", "a.b.c")[1:] == [["1", "x"], ["2", "y"], ["2", "z"]]
