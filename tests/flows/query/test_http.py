import hashlib
import json
import shutil
import subprocess
import sys
import urllib.request

import pytest

from chalicelib.handlers import routing


def test_a_query_by_get_and_by_post(dock, api):
    dock.load("ID,Year\n" + "".join(f"{n},{1900 + n}\n" for n in range(100)))
    everything = api.get("/records/metadata", params={"query": ""})
    assert everything.headers["Content-Encoding"] == "gzip"
    assert len(everything.json()) == 100
    assert api.post("/records/metadata", json={"query": "ID = 7"}).json() == [{"ID": "7", "Year": 1907}]
    as_csv = api.get("/records/metadata", params={"query": "Year < 1901", "format": "csv"})
    assert as_csv.content == "\ufeffID,Year\r\n0,1900\r\n".encode()
    assert "metadata.csv" in as_csv.headers["Content-Disposition"]
    assert api.get("/records/metadata", params={"format": "xlsx"}).content.startswith(b"PK")


def test_the_next_answer_has_a_new_field_and_a_changed_type(dock, api):
    dock.load("ID,Title\n1,1917\n")
    assert api.get("/records/metadata?query=ID = 1").json() == [{"ID": "1", "Title": 1917}]
    dock.load("ID,Title,Year\n2,Alien,1979\n3,Heat,1995\n")
    assert api.get("/records/metadata?query=ID = 1").json() == [{"ID": "1", "Title": "1917", "Year": None}]


def test_bad_requests_say_why(dock, api):
    dock.load("ID,Year\n1,1999\n2,2000\n")
    cursor = api.get("/records/metadata?page_size=1").headers["X-Next-Cursor"]
    for asked, words in [
        ({"qeury": "ID = 1"}, 'Did you mean "query"?'),
        ({"query": ["a", "b"]}, "once"),
        ({"query": "SELECT * FROM other"}, "FROM must name"),
        ({"format": "table"}, "formats are"),
        ({"unwind": [1]}, "list of paths"),
        ({"unwind": "Yaer"}, 'Did you mean "Year"?'),
        *(({"page_size": size}, "1 to 10,000") for size in (0, 10_001, "x", True, 1.5)),
        ({"page_size": 1, "format": "xlsx"}, "cannot be paged"),
        *(({"cursor": wrong}, "does not belong") for wrong in ("x", "é", cursor[:-4], "BQAAAAA")),
        ({"cursor": cursor, "query": "Year > 1"}, "does not belong"),
    ]:
        response = api.post("/records/metadata", json=asked)
        error = response.json()["error"]
        assert (response.status_code, words in f"{error['message']} {error['hint']}") == (400, True), asked
    assert api.get("/records/metadata", params={"query": "ID = 1 OR Yaer"}).json()["error"]["position"] == 11


def test_curl_requests_and_urllib_each_fetch_50_mb_whole(api, cars):
    cars.insert_many([{"n": n, "text": "x" * 10_000} for n in range(5000)])
    url, key = f"{api.address}/records/cars", api.headers["X-Api-Key"]
    response = api.get(url)
    assert [step.status_code for step in response.history] == [303]
    assert [row["n"] for row in response.json()] == list(range(5000))
    assert len(response.content) > 50_000_000
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, headers={"X-Api-Key": key})) as second:
        assert hashlib.md5(second.read()).digest() == hashlib.md5(response.content).digest()
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    third = subprocess.run(["curl", "-sfL", "--noproxy", "*", "-H", f"X-Api-Key: {key}", url], capture_output=True)
    assert hashlib.md5(third.stdout).digest() == hashlib.md5(response.content).digest()


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_text_that_swells_in_lambda_s_reply_still_arrives(api, cars, encoding):
    cars.insert_many([{"text": 'ж"' * 1000} for _ in range(1200)])
    api.headers["Accept-Encoding"] = encoding
    assert len(api.get("/records/cars").json()) == 1200
    pages = [len(page.json()) for page in api.pages("/records/cars", page_size=10_000)]
    assert (sum(pages), len(pages) > 1) == (1200, True)


def test_pages_give_each_record_once(api, cars):
    values = [None, 1, 1, 2.5, "a", "1", True, [1], {"a": 1}, float("nan")]
    keys = [n if n % 2 else str(n) for n in range(30)]
    cars.insert_many([{"_id": key, "v": values[n % 10], "w": n % 3 or None} for n, key in enumerate(keys)])
    for sql in ("", "ORDER BY v", "ORDER BY v DESC", "ORDER BY w DESC", "ORDER BY w, v DESC", "ORDER BY _id"):
        pages = [page.json() for page in api.pages("/records/cars", query=sql, page_size=6)]
        assert list(map(len, pages)) == [6] * 5, sql
        assert sorted((row["_id"] for page in pages for row in page), key=int) == keys, sql


def test_a_cursor_stays_short_when_the_sorted_text_is_long(api, cars):
    cars.insert_many([{"plot": letter * 20_000} for letter in "cab"])
    pages = list(api.pages("/records/cars", query="ORDER BY plot", page_size=1))
    assert [page.json()[0]["plot"][0] for page in pages] == ["a", "b", "c"]
    assert len(pages[0].headers["Link"]) < 200


def test_a_post_caller_pages_while_records_change(dock, api):
    dock.load("ID,Year\nb,1\nc,2\nd,3\n")
    asked = {"query": "SELECT ID ORDER BY Year", "page_size": 2}
    first = api.post("/records/metadata", json=asked)
    dock.load("ID,Year\na,0\ne,4\nf,TBD\n")
    second = api.post("/records/metadata", json={**asked, "cursor": first.headers["X-Next-Cursor"]})
    assert [row["ID"] for row in first.json() + second.json()] == ["b", "c", "d", "e"]
    assert "X-Next-Cursor" not in second.headers


def test_what_cannot_finish_in_time_says_how_to_export_it(dock, api, monkeypatch):
    dock.load("ID\n1\n")
    monkeypatch.setattr(routing, "GATEWAY_SECONDS", 0)
    response = api.get("/records/metadata")
    assert response.status_code == 504
    assert "POST /exports" in response.json()["error"]["hint"]


def test_past_the_server_s_memory_the_error_says_so(dock, api, cars):
    cars.insert_many([{"text": "x" * 1000} for _ in range(100)])
    admin = dock.services.database.client.admin
    before = admin.command("setParameter", internalQueryMaxPushBytes=1000)["was"]
    try:
        response = api.get("/records/cars", params={"query": "SELECT GROUP_CONCAT(text)"})
    finally:
        admin.command("setParameter", internalQueryMaxPushBytes=before)
    assert (response.status_code, "more memory than this MongoDB tier" in response.text) == (400, True)


def test_a_failure_midway_is_an_error_and_leaves_no_file(dock, api, cars):
    cars.insert_many([{"pattern": "a", "text": "x" * 10_000} for _ in range(4000)])
    cars.insert_one({"pattern": "_%" * 20_000})
    response = api.get("/records/cars", params={"query": "'a' LIKE pattern"})
    assert (response.status_code, response.history) == (400, [])
    assert dock.services.bucket.list("exports/") == []


def test_a_small_answer_needs_no_heavy_library(dock):
    dock.load("ID\n1\n")
    context = {"httpMethod": "GET", "resourcePath": "/records/{collection}"}
    event = {"requestContext": context, "headers": {"x-api-key": dock.key()}, "body": None, "stageVariables": None}
    event |= {"pathParameters": {"collection": "metadata"}, "multiValueQueryStringParameters": {"query": ["ID = 1"]}}
    script = f"""
import sys
from chalicelib.handlers.api import Api
print(Api()({event!r}, None)["body"].strip(), *{{"boto3", "rich", "openpyxl"}} & set(sys.modules))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert json.loads(printed) == [{"ID": "1"}]
