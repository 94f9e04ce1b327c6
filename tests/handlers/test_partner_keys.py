"""A partner's key uploads to its feed, and learns nothing that it has not sent."""

import io
import zipfile

import pytest
import requests

from tests.handlers.test_operations_api import PUBLIC, caller, eventually, routes

FEEDS = """
[feeds.acme]
[feeds.secretfeed]
[collections.metadata]
checks = ["Year >= Since"]
"""
FOR_PARTNERS = {
    *(("GET", f"/deliveries{tail}") for tail in ("", "/{id}", "/{id}/issues", "/{id}/workbook")),
    *(("GET", path) for path in ("/me", "/report", "/previews/{id}", "/uploads/{id}/workbook")),
    *(("POST", path) for path in ("/uploads", "/uploads/{id}/confirm")),
}


@pytest.fixture
def partner(dock, served):
    dock.configure(FEEDS)
    rows = "".join(f"{n},secret{n},secret,secret,secret,1987\n" for n in range(12))
    dock.load(f"ID,Code,A,B,Secret Colour,Since\n{rows}", "--feed", "secretfeed", name="secret.csv")
    return caller(served, dock.key("--feed", "acme"))


def uploaded(call, content, file="a.csv", **more):
    upload = call("POST", "/uploads", json={"file": file, **more}).json()
    requests.put(upload["url"], content.encode()).raise_for_status()
    return upload["id"]


def text_of(response):
    assert response.ok, response.text
    if not response.content.startswith(b"PK"):
        return response.text
    with zipfile.ZipFile(io.BytesIO(response.content)) as book:
        return "".join(book.read(name).decode() for name in book.namelist())


def all_that_it_sees(call, content, file="a.csv"):
    upload = uploaded(call, content, file)
    preview = call("POST", f"/uploads/{upload}/confirm", json={"preview": True}).json()["id"]
    eventually(call, f"/previews/{preview}", lambda found: found["status"] == "done")
    seen = [call("GET", f"/previews/{preview}"), call("GET", f"/uploads/{upload}/workbook")]
    path = "/deliveries/" + call("POST", f"/uploads/{upload}/confirm").json()["id"]
    receipt = eventually(call, path, lambda found: found["status"] not in ("waiting", "loading"))
    seen += [call("GET", one) for one in (path, f"{path}/issues", f"{path}/workbook", "/deliveries", "/report", "/me")]
    seen.append(call("POST", f"/uploads/{upload}/confirm"))
    return receipt, "".join(map(text_of, seen))


def test_every_other_route_is_refused(dock, partner):
    own = dock.load("ID\n99\n", "--feed", "acme")["id"]
    for method, route in routes():
        answer = partner(method, route.format(collection="metadata", id=own))
        assert (answer.status_code == 403) == (route not in PUBLIC and (method, route) not in FOR_PARTNERS), route
        assert route in PUBLIC or "secret" not in answer.text, route
    me = partner("GET", "/me").json()
    assert (me["kind"], me["feed"], me["admin"], me["collections"]) == ("partner", "acme", False, [])
    assert [one["id"] for one in partner("GET", "/deliveries").json()] == [own]


def test_what_is_another_feed_s_looks_like_what_does_not_exist(dock, served, partner):
    admin = caller(served, dock.key("--admin"))
    upload = uploaded(admin, "ID\n1\n", feed="secretfeed")
    preview = admin("POST", f"/uploads/{upload}/confirm", json={"preview": True}).json()["id"]
    own = dock.load("ID\n1\n", "--feed", "acme")["id"]
    undoing = admin("POST", f"/deliveries/{own}/undo", json={"preview": True}).json()["id"]
    for method, path, real in [
        *(("GET", "/deliveries" + tail, "1") for tail in ("/{}", "/{}/issues", "/{}/workbook", "?before={}")),
        *(("GET", path + "?feed={}", "secretfeed") for path in ("/deliveries", "/report")),
        *(("GET", "/previews/{}", one) for one in (preview, undoing)),
        *(("POST", "/uploads?file=a.csv&feed={}", one) for one in ("secretfeed", "manual")),
        ("POST", "/uploads/{}/confirm", upload),
        ("GET", "/uploads/{}/workbook", upload),
    ]:
        there, absent = (partner(method, path.format(name)) for name in (real, "777"))
        assert there.status_code in (403, 404), path
        assert (there.status_code, there.text.replace(real, "777")) == (absent.status_code, absent.text), path
    assert partner("POST", "/uploads", json={"file": "a.csv", "id": "Code"}).status_code == 403
    guess = partner("POST", f"/uploads/{uploaded(partner, 'ID')}/confirm", json={"based_on": "0" * 20})
    assert guess.status_code == 403


@pytest.mark.parametrize(
    ("content", "status", "told"),
    [
        ("ID,Code\n1,mine\n", "loaded", '"updated":1'),
        ("ID,Year\n1,1900\n", "loaded", "would fail the check"),
        ("ID,Sekret Colour\n1,red\n", "loaded", "may be misspelt"),
        ("ID,Code,A,B\n" + "".join(f"{n},c{n},x,y\n" for n in range(12)), "held", "approval"),
        ("Name,Year\nx,1\n", "failed", "Row 1 has Name, Year"),
    ],
)
def test_it_is_shown_nothing_of_the_stored_records(dock, partner, content, status, told):
    receipt, seen = all_that_it_sees(partner, content)
    assert (receipt["status"], told in seen) == (status, True)
    assert [word for word in ("secret", "is 1987", "digest") if word in seen.lower()] == []
    operator = str(dock.json("deliveries", receipt["id"])).lower()
    assert status == "failed" or "secret" in operator or "is 1987" in operator


@pytest.mark.parametrize("file", ["a.csv", "MongoDB refused a record"])
def test_a_unique_index_does_not_quote_the_record(dock, partner, file):
    dock.services.database["metadata"].create_index([("A", 1), ("Since", 1), ("Code", 1)], unique=True)
    dock.load("ID,Code\n2,taken\n", "--feed", "acme")
    receipt, seen = all_that_it_sees(partner, "ID,Code\n1,taken\n", file)
    assert ("unique" in receipt["error"], "secret" in seen) == (True, False)
    assert "secret" in dock.json("deliveries", receipt["id"])["error"]


def test_the_operator_s_settings_stay_hidden(dock, partner):
    dock.configure('[feeds.acme]\npgp_key = "file:secret.asc"\n[feeds.secretfeed]')
    receipt, seen = all_that_it_sees(partner, "-----BEGIN PGP MESSAGE-----\n\nabcd\n")
    assert ("PGP" in receipt["error"], "secret" in seen) == (True, False)
    for feeds in ("[feeds.acme-secret]", '[feeds.acme]\n[feeds.secretfeed]\nmode = "x"'):
        dock.configure(feeds)
        refused = partner("POST", "/uploads", json={"file": "a.csv"})
        assert (refused.ok, "secret" in refused.text) == (False, False)


@pytest.mark.parametrize("options", [["acme", "--admin"], ["acme", "--collection", "c"], ["manual"], ["acne"], [""]])
def test_it_is_for_one_real_feed_and_nothing_more(dock, options):
    dock.configure(FEEDS)
    assert dock.run("keys", "add", "k", "--feed", *options).exit_code != 0
    assert dock.json("keys", "list") == []
