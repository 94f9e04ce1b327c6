"""Joins, views and bound parameters, as keys and the command line meet them."""

import base64
import json

import bson
import pytest

from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import TooSlow
from chalicelib.flows.query import export_runs
from chalicelib.flows.query.access import Query
from chalicelib.flows.query.answers import inputs_of, prepare

LIVE = "SELECT m.Title, a.Territory FROM metadata m JOIN avails a ON a.ALID = m.ID WHERE a.Start <= DATE('now')"
FEEDS = f"""
[views.live]
query = "{LIVE} ORDER BY m.Budget DESC, a.ID"
[views.french]
query = "SELECT Title FROM Live WHERE Territory = 'FR'"
[views.cheap]
query = "SELECT * EXCEPT (Budget) FROM metadata WHERE Budget + 0 < 500"
[views.broken]
query = "SELECT Budgett FROM metadata"
[views.lost]
query = "SELECT * FROM avail"
[views.round]
query = "SELECT * FROM round"
"""
ROWS = [
    {"Title": "Heat", "Territory": "US"},
    {"Title": "Amélie", "Territory": "FR"},
    {"Title": "Amélie", "Territory": "US"},
]


@pytest.fixture(autouse=True)
def loaded(dock):
    dock.configure(FEEDS)
    dock.load(f"ID,Title,Budget\n1,Amélie,111\n2,Heat,999\n3,{'x' * 40_000},777\n")
    avails = "ID,ALID,Territory,Start\na,1,FR,2020-01-01\nb,1,US,2020-01-01\nc,2,US,2020-01-01\nd,2,DE,2999-01-01\n"
    dock.load(avails, "--collection", "avails", name="avails.csv")


def limited(dock, *names):
    return {"X-Api-Key": dock.key(*(part for name in names for part in ("--collection", name)))}


def test_a_view_is_served_like_a_collection(dock, api):
    api.headers.update(limited(dock, "live", "french"))
    assert api.get("/records/live").json() == dock.query("", "--collection", "live") == ROWS
    assert [row for page in api.pages("/records/live", page_size=1) for row in page.json()] == ROWS
    assert api.get("/records/live", params={"query": "Territory = 'US'"}).json() == [ROWS[0], ROWS[2]]
    assert api.get("/records/french").json() == dock.query("SELECT * FROM FRENCH") == [{"Title": "Amélie"}]
    fields = api.get("/fields/live").json()
    assert [(one["name"], one["records"]) for one in fields] == [("Title", None), ("Territory", None)]
    assert api.get("/me").json()["collections"] == ["french", "live"]
    assert api.get("/record/live", params={"id": "1"}).status_code == 404


def test_a_key_needs_the_right_to_all_that_a_query_names(dock, api):
    api.headers.update(limited(dock, "live", "metadata"))
    for other in ("avails", "AVAILS", "absent", "french", '"_feeddock.keys"'):
        for sql in (
            f"SELECT * FROM live JOIN {other} ON nothing",
            f"EXISTS (SELECT 1 FROM {other})",
            f"SELECT Title FROM live UNION SELECT (SELECT ID FROM {other})",
            f"WITH live AS (SELECT * FROM {other}) SELECT * FROM live",
        ):
            for response in (
                api.get("/records/live", params={"query": sql}),
                api.post("/exports", json={"query": sql}),
            ):
                assert response.json()["error"]["message"] == "This key is not for that collection.", sql
    assert api.get("/records/live", params={"query": "SELECT * FROM metadata"}).status_code == 400


def test_a_join_reaches_only_what_the_api_serves(dock, api):
    dock.services.database["private"].insert_one({"ID": "1"})
    for other in ("private", '"_feeddock.keys"'):
        assert api.get("/records/metadata", params={"query": f"EXISTS (SELECT 1 FROM {other})"}).status_code == 404


def test_a_key_for_a_view_learns_nothing_else(dock, api):
    api.headers.update(limited(dock, "live", "cheap", "broken", "lost", "round"))
    for path in ("live?query=Budge>1", "live?query=m.Budget>1", "live?unwind=Budge", "broken", "lost", "round"):
        response = api.get(f"/records/{path}")
        assert response.status_code in (400, 500)
        assert not any(word in response.text.replace("m.Budget", "") for word in ("Budget", "avail")), path
    # This would fail on the long title, which the view leaves out.
    assert api.get("/records/cheap", params={"query": "'Amélie' LIKE Title"}).json() == [{"ID": "1", "Title": "Amélie"}]
    cursor = api.get("/records/live", params={"page_size": 1}).headers["X-Next-Cursor"]
    kept = dock.services.database["_feeddock.exports"].find_one({"_id": cursor[1:]})["cursor"]
    assert 999 in bson.decode(base64.urlsafe_b64decode(kept + "=="))["k"]
    assert api.get("/records/live", params={"cursor": kept}).status_code == 400


def test_the_operator_is_told_what_is_wrong_with_a_view(dock):
    assert 'query: There is no field "Budgett"' in dock.run("query", "--collection", "broken").stderr
    assert "[views.round] reads itself" in dock.run("query", "SELECT * FROM round").stderr
    dock.configure('[views.Metadata]\nquery = "SELECT 1"')
    assert "has the name of a collection" in dock.run("query", "SELECT * FROM live").stderr


def test_an_export_of_a_join_spans_runs_and_is_for_keys_that_may_read_all_of_it(dock, api, monkeypatch):
    monkeypatch.setattr(export_runs, "trigger_run", lambda services: None)
    monkeypatch.setattr("chalicelib.flows.query.answers._BATCH_CELLS", 1)
    sql = "SELECT m.ID, a.ID FROM metadata m LEFT JOIN avails a ON a.ALID = m.ID AND a.Territory <> :not"
    path = api.post("/exports", json={"query": sql, "params": {"not": "DE"}}).headers["Location"]
    assert api.get(path, headers=limited(dock, "metadata")).status_code == 404
    runs = 0
    while (export := api.get(path).json())["status"] in ("waiting", "running"):
        export_runs.run_exports(dock.services, Deadline.after(0))
        runs += 1
    rows = [list(row.values()) for row in api.get(export["url"]).json()]
    assert rows == [["1", "a"], ["1", "b"], ["2", "c"], ["3", None]]
    assert runs > 2


def test_parameters_are_values(dock, api):
    sql = "SELECT ID WHERE Budget < :most AND Title NOT IN (:titles) LIMIT :n"
    both, hostile = [{"ID": "1"}, {"ID": "2"}], "') OR 1 --"
    given = {"param.most": "1000", "param.titles": [hostile, "x" * 3], "param.n": "2"}
    assert api.get("/records/metadata", params={"query": sql, **given}).json() == both
    assert (
        dock.query(sql, "--param", "most=1000", "--param", "titles=Heat", "--param", "titles==", "--param", "n=1")
        == both[:1]
    )
    body = {"query": sql, "params": {"most": 1000, "titles": ["$Title"], "n": 2}, "page_size": 1}
    first = api.post("/records/metadata", json=body)
    assert first.json() + api.get(first.links["next"]["url"]).json() == both
    changed = body | {"params": body["params"] | {"most": 5}, "cursor": first.headers["X-Next-Cursor"]}
    assert api.post("/records/metadata", json=changed).status_code == 400
    typed = {"query": "SELECT :a AS a, :b AS b, :c AS c LIMIT 1", "params": json.dumps({"a": 0, "b": "0", "c": None})}
    assert api.get("/records/metadata", params=typed).json() == [{"a": 0, "b": "0", "c": None}]
    for params in ({"a": {"$ne": 1}}, {"a": [1]}, {"b": 1}, [1]):
        assert api.post("/records/metadata", json={"query": "Title = :a", "params": params}).status_code == 400


def test_bad_syntax_is_refused_with_the_feeds_file(dock):
    dock.configure('[views.odd]\nquery = "SELECT Title FROM metadata WHERE"')
    assert "[views.odd] query:" in dock.run("feeds").stderr


def test_a_parameter_of_text_takes_the_type_of_what_it_meets(api):
    def ask(sql, n):
        return api.get("/records/metadata", params={"query": sql, "param.n": n, "param.ten": "10"})

    columns = (
        ":n = 2, 2.0 = :n, :n <> 2, :n < 10, :n < :ten, :n BETWEEN 1 AND 10, :n IN (1, 2), :n IS 2, MIN(Budget, :n), "
        "COALESCE(:n, Budget), IIF(1, :n, 0), CASE :n WHEN 2 THEN :n ELSE 0 END, :n = '2', COALESCE(:n, Title)"
    )
    [row] = ask(f"SELECT {columns} LIMIT 1", "2").json()
    assert list(row.values()) == [1, 1, 0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 1, "2"]
    assert len(ask(":n = TRUE OR ID = 1", "true").json()) == len(ask(":n = 1 OR ID = 1", "1").json()) == 3
    assert len(ask(":n = '' OR Budget < NULLIF(:n, '')", "").json()) == 3
    assert len(ask(":n = '' OR Budget < NULLIF(:n, '')", "1000").json()) == 3
    assert [len(ask("NOW() > :n", day).json()) for day in ("2001-01-01", "2999-01-01")] == [3, 0]
    for sql in ("Budget < :n", "Budget + 1 > :n", ":n < 10", "SELECT MAX(Budget, :n)", "NOW() > :n"):
        assert ask(sql, "").status_code == ask(sql, "abc").status_code == 400, sql


def test_hints_fit_the_caller(dock, api):
    def error(sql, **headers):
        return api.get("/records/metadata", params={"query": sql}, headers=headers).json()["error"]

    assert "params" in api.get("/records/metadata?zzz=1").json()["error"]["hint"]
    assert error("zzz = 1")["hint"].startswith("/fields/metadata")
    misspelt = "SELECT * FROM metadata JOIN avail"
    assert error(misspelt)["hint"] == 'Did you mean "avails"?'
    assert 'Did you mean "avails"?' in error(misspelt, **limited(dock, "metadata", "avails"))["hint"]
    assert "avails" not in error(misspelt, **limited(dock, "metadata"))["hint"]


def test_an_error_does_not_tell_a_key_for_a_view_what_hidden_rows_hold(dock, api):
    dock.load("ID,Length\n2,1:30:00\n")
    assert "durations" in api.get("/records/cheap?query=SELECT SUM(Length)").text
    refused = api.get("/records/cheap?query=SELECT SUM(Length)", headers=limited(dock, "cheap"))
    assert refused.status_code == 400
    assert "duration" not in refused.text


def test_a_slow_join_is_not_told_to_page(dock):
    query = Query("metadata", "SELECT * FROM metadata m JOIN avails a ON a.Territory IS m.Title")
    with pytest.raises(TooSlow) as slow:
        list(prepare(dock.services, query, inputs_of(dock.services, query)).batches(Deadline.after(0)))
    assert "page_size" not in slow.value.hint
