import io

import openpyxl
import pytest
import requests

from tests.handlers.test_operations_api import caller, eventually


@pytest.fixture
def admin(dock, served):
    return caller(served, dock.key("--admin"))


def uploaded(admin, content, **body):
    upload = admin("POST", "/uploads", json={"file": "a.csv", **body}).json()
    requests.put(upload["url"], content).raise_for_status()
    return f"/uploads/{upload['id']}"


def suggested(admin, upload, **settings):
    asked = admin("POST", f"{upload}/suggest", json=settings).json()
    return eventually(admin, f"/suggestions/{asked['id']}", lambda found: found["status"] == "done")["result"]


def test_suggested_settings_load_the_file_and_chosen_ones_stand(dock, admin):
    dock.configure('[feeds.acme]\nurl = "sftp://acme.example/out"\npassword = "env:ACME"\ncollection = "films"')
    dock.load("ID,Release Year\n1,1999\n", "--feed", "acme")
    upload = uploaded(admin, "film_id,release_year,$ net.\n2,2001,5\n", feed="acme")
    found = suggested(admin, upload)
    assert found["settings"] == {"id": ["film_id"], "rename": {"release_year": "Release Year"}}
    assert found["columns"][1] == {"name": "release_year", "field": "Release Year", "examples": ["2001"]}
    chosen = {"id": ["film_id"], "rename": {"$ net.": "Net"}, "types": {"$ net.": "text"}}
    found = suggested(admin, upload, **chosen)
    assert found["settings"] == chosen
    admin("POST", f"{upload}/confirm", json=chosen | {"based_on": found["receipt"]["digest"]}).raise_for_status()
    eventually(admin, "/deliveries/2", lambda found: found["status"] == "loaded")
    assert dock.query("SELECT release_year, Net FROM films WHERE film_id = 2") == [{"release_year": 2001, "Net": "5"}]


def test_an_upload_takes_no_secret_no_source_and_no_collection_beyond_its_key(dock, served, admin):
    dock.configure("[feeds.acme]\n[collections.cars]")
    limited = caller(served, dock.key("--admin", "--collection", "metadata"))
    upload = uploaded(admin, "ID\n1\n")
    for call, settings, status in [
        *((admin, {key: "env:NAME"}, 400) for key in ("url", "password", "pgp_key", "mode", "preset", "rename")),
        (admin, {"types": {"ID": "money"}}, 400),
        (admin, {"collection": "unheard_of"}, 404),
        (limited, {"collection": "cars"}, 403),
    ]:
        for path, body in [("/uploads", {"file": "a.csv"}), (f"{upload}/suggest", {}), (f"{upload}/confirm", {})]:
            assert call("POST", path, json=body | settings).status_code == status, (path, settings)
    assert admin("POST", "/uploads", json={"file": "a.csv", "feed": "acme", "collection": "cars"}).status_code == 400
    asked = admin("POST", f"{upload}/suggest", json={"collection": "cars"}).json()
    assert limited("GET", f"/suggestions/{asked['id']}").status_code == 404
    assert limited("POST", f"{upload}/suggest").status_code == 404
    assert dock.json("deliveries") == []


def test_an_uploads_id_is_described_as_its_columns(served):
    body = requests.get(f"{served}/openapi.json").json()["paths"]["/uploads"]["post"]["requestBody"]
    assert "column" in body["content"]["application/json"]["schema"]["properties"]["id"]["description"]


def test_the_columns_are_those_of_each_sheet_that_has_the_id(admin):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in {
        "Films": [["ID", "Title"], [1, "One"]],
        "Shows": [["ID", "Season"], [2, 3]],
        "Legend": [["Word", "Meaning"], *([f"w{n}", "x"] for n in range(9))],
    }.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    found = suggested(admin, uploaded(admin, saved.getvalue(), file="a.xlsx"), id="ID")
    assert [column["name"] for column in found["columns"]] == ["ID", "Title", "Season"]
