"""What MongoDB's own `explain` says of our pipelines."""

import json
import re

from chalicelib.flows.query.access import Query
from chalicelib.flows.query.answers import inputs_of, prepare
from chalicelib.flows.query.indexes import ensure_indexes
from chalicelib.sql.plan import Place
from chalicelib.store.mongo.answers.pipelines import explain

INDEXES = '[collections.metadata]\nindexes = ["title", "Out", "Rank", ["Studio", "Year"], "Late"]'


def load_titles(dock, id_prefix=""):
    dock.configure(INDEXES)
    rows = (f"{n},t{n % 900},s{n % 3},{1900 + n % 100},2020-01-{1 + n % 28:02},{n % 2 or ''}\n" for n in range(3000))
    dock.load("ID,Title,Studio,Year,Out,Rank\n" + "".join(id_prefix + row for row in rows))


def explained(dock, sql, *options):
    return json.loads(dock.run("query", "--explain", sql, *options).stdout)


def test_plain_conditions_use_the_declared_indexes(dock):
    load_titles(dock)
    cases = {
        "ID = 7": "_id_",
        "ID IN (7, '8') AND Year > 0": "_id_",
        "'t5' = Title": "Title_1__id_1",
        "Title IN ('t1', 't2') OR Title BETWEEN 't8' AND 't81'": "Title_1__id_1",
        "NOT Out >= '2020-01-02' AND LENGTH(Title) > 1": "Out_1__id_1",
        "Studio = 's1' AND Year > '1998'": "Studio_1_Year_1__id_1",
        "ORDER BY Title DESC LIMIT 5": "Title_1__id_1",
    }
    for strays in ("", "x,1917,TBD,soon\n"):
        dock.load("ID,Title,Year,Out\n" + strays)
        for sql, index in list(cases.items())[: -1 if strays else None]:
            plan = explained(dock, sql)
            assert (plan["indexes"], {"COLLSCAN", "SORT"} & set(plan["stages"])) == ([index], set()), sql
    assert "COLLSCAN" in explained(dock, "Year = 1")["stages"]


def test_times_that_are_stored_as_text_use_their_index(dock):
    dock.configure(INDEXES)
    dock.load("ID,Out\n" + "".join(f"{n},2024-01-{1 + n % 28:02}T23:00:00-05:00\n" for n in range(56)))
    for sql, count in {"Out >= '2024-01-29'": 2, "Out = '2024-01-03 04:00'": 2, "Out < '2024-01-04'": 4}.items():
        assert (explained(dock, sql)["indexes"], len(dock.query(sql))) == (["Out_1__id_1"], count)


def test_the_default_order_of_pages_comes_from_the_index_though_ids_are_numbers(dock):
    load_titles(dock)
    answer = prepare(dock.services, Query("metadata"), inputs_of(dock.services, Query("metadata")))
    pipeline = answer.plan.resumable(None, 3)
    assert [row["ID"] for row in answer.table.aggregate(pipeline)] == ["0", "1", "10"]
    assert "SORT" not in explain(answer.table, pipeline)["stages"]


def test_an_index_waits_for_its_field(dock):
    load_titles(dock)
    assert "Late_1__id_1" not in dock.services.database.metadata.index_information()
    dock.load("ID,late\n1,x\n")
    assert explained(dock, "Late = 'x'")["indexes"] == ["late_1__id_1"]


def test_a_collection_that_feeddock_did_not_load_gets_its_indexes(dock, cars):
    cars.insert_one({"owner": {"Name": "ann"}, "a": [1, 2], "b": [3, 4]})
    dock.configure('[collections.cars]\nindexes = ["owner.name", ["a", "b"]]')
    ensure_indexes(dock.services, "cars")
    assert explained(dock, "FROM cars WHERE owner.name = 'ann'")["indexes"] == ["owner.Name_1__id_1"]
    assert explained(dock, "FROM cars WHERE b = 3")["indexes"] == ["b_1__id_1"]


def test_any_page_reads_little_more_than_its_own_rows(dock):
    load_titles(dock, "tt")
    database = dock.services.database
    orders = ["ID DESC", "Title", "Out DESC", "Rank", "Rank DESC", "Studio, Year"]
    for sql in [
        "",
        "Year > 1901",
        "Studio = 's1' ORDER BY Year",
        *(f"ORDER BY {order}" for order in orders),
        "Year > 1901 ORDER BY Rank",
    ]:
        answer = prepare(dock.services, Query("metadata", sql), inputs_of(dock.services, Query("metadata")))
        rows = list(answer.table.aggregate(answer.plan.resumable(None)))
        for row in (rows[20], rows[len(rows) * 2 // 5], rows[-50]):
            command = {
                "aggregate": "metadata",
                "pipeline": answer.plan.resumable(Place(1, *answer.plan.take_keys([row])), 10),
                "cursor": {},
            }
            told = str(database.command("explain", command, verbosity="executionStats"))
            assert max(map(int, re.findall(r"'total(?:Keys|Docs)Examined': (\d+)", told))) < 100, (sql, row)
