"""The changes feed."""

import json
from datetime import timedelta

import pytest

from chalicelib.flows.changes import pages
from chalicelib.flows.operate.retention import tend
from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.query.as_of import Gone
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.database import now, own
from tests.support.deliver import put
from tests.support.faults import under
from tests.support.readers import Mirror, Watching, by_id
from tests.support.state import backup


def test_over_http_and_on_the_command_line(dock, api):
    dock.configure("[feeds.acme]")
    assert api.get("/changes/metadata").json()["changes"] == []
    dock.load("ID,Title,Audio 5.1,Released\n1,Amélie,true,2001-04-25\n2,Heat,,\n")
    first = api.get("/changes/metadata", params={"page_size": 1}).json()
    rest = api.get("/changes/metadata", params={"after": first["next"]}).json()
    assert (first["more"], rest["more"]) == (True, False)
    records = api.get("/records/metadata").json()
    assert first["changes"] + rest["changes"] == [{"id": "1", "record": records[0]}, {"id": "2", "record": records[1]}]
    assert api.get("/changes/metadata", params={"after": rest["next"]}).json() == {**rest, "changes": []}
    dock.run("delete", "2")
    page = json.loads(dock.run("changes", "--after", rest["next"]).stdout)
    assert (page["changes"], page["more"]) == ([{"id": "2", "record": None}], False)
    assert page == api.get("/changes/metadata", params={"after": rest["next"]}).json()


def test_what_is_refused(dock, api):
    dock.configure('[collections.cars]\n[views.few]\nquery = "SELECT ID FROM metadata"')
    dock.services.database["cars"].insert_one({"Make": "Saab"})
    dock.load("ID,Budget\n1,5\n")
    dock.load("ID\n1\n", "--collection", "avails")
    cursor = api.get("/changes/metadata").json()["next"]
    for path in ("cars", f"avails?after={cursor}", "metadata?after=junk", f"metadata?after={cursor[:-9]}"):
        assert api.get(f"/changes/{path}").status_code == 400, path
    assert dock.run("changes", "--collection", "metadat").exit_code == 1
    api.headers["X-Api-Key"] = dock.key("--collection", "few")
    assert [api.get(f"/changes/{name}").status_code for name in ("few", "metadata")] == [404, 403]


def test_a_poll_reads_only_what_has_changed(dock, monkeypatch):
    titles = "ID,Title\n" + "".join(f"{number},Old\n" for number in range(5000))
    dock.load(titles)
    (mirror := Mirror(dock.services)).follow()
    dock.load(titles)
    dock.load(titles.replace("\n7,Old", "\n7,New"))
    read, decode = [], journal._entry
    monkeypatch.setattr(journal, "_entry", lambda *given: read.append(1) or decode(*given))
    database = dock.services.database
    database.command("profile", 2)
    assert [change["id"] for change in mirror.follow()] == ["7"]
    database.command("profile", 0)
    assert len(read) == 1
    assert sum(one.get("docsExamined", 0) for one in database["system.profile"].find()) < 50
    database["system.profile"].drop()


def test_nothing_shows_of_a_delivery_that_is_rolled_back(dock):
    dock.load("ID,Code\n1,a\n2,b\n")
    dock.services.database["metadata"].create_index("Code", unique=True)
    (mirror := Mirror(dock.services)).follow()
    put(dock.services, "bad.csv", "ID,Code\n1,x\n3,c\n4,c\n", "manual")
    stored = []

    def look():
        stored.append(dock.services.database["metadata"].count_documents({"Code": "x"}))
        assert mirror.follow() == []

    with under(Watching(look), dock.services) as watched:
        assert [one.status for one in sweep(watched)] == ["failed"]
    assert 1 in stored
    assert mirror.follow() == []


def test_unchanged_records_are_sent_again_when_answers_spell_them_anew(dock):
    dock.load("<r><t><ID>1</ID><Genre>Drama</Genre></t></r>", "--record", "t", name="1.xml")
    (mirror := Mirror(dock.services)).follow()
    dock.load("<r><t><ID>2</ID><Genre>War</Genre><Genre>Epic</Genre></t></r>", "--record", "t", name="2.xml")
    mirror.follow(1)
    assert mirror.records == by_id(dock.query())
    assert mirror.records["1"]["Genre"] == ["Drama"]


def test_documents_from_before_the_first_load_are_listed_too(dock):
    dock.services.database["metadata"].insert_many([{"_id": 5, "Title": "Five"}, {"Title": "Made up"}])
    dock.load("ID,Title\n1,One\n")
    assert [change["record"]["Title"] for change in Mirror(dock.services).follow(1)] == ["Five", "One", "Made up"]


def test_a_page_ends_before_it_is_too_large(dock, monkeypatch):
    monkeypatch.setattr(pages, "_PAGE_BYTES", 2500)
    dock.load("ID,Text\n" + "".join(f"{number},{'x' * 1000}\n" for number in range(5)))
    mirror = Mirror(dock.services)
    assert (mirror.page(), len(mirror.sent), len(mirror.follow())) == (True, 2, 3)


def test_a_cursor_expires_only_with_changes_that_it_has_not_seen(dock, api):
    dock.load("ID\n1\n")
    (behind := Mirror(dock.services)).follow()
    dock.load("ID\n2\n")
    own(dock.services.database, "journal").update_many({}, {"$set": {"time": now() - timedelta(days=91)}})
    (current := Mirror(dock.services)).follow()
    tend(dock.services)
    assert not own(dock.services.database, "journal").count_documents({})
    expired = api.get("/changes/metadata", params={"after": behind.cursor})
    assert (expired.status_code, "has expired" in expired.text) == (410, True)
    dock.load("ID\n3\n")
    assert [change["id"] for change in current.follow()] == ["3"]


def test_a_cursor_from_before_a_restore_is_gone(dock):
    dock.load("ID\n1\n")
    restore, bucket = backup(dock.services.database), set(dock.services.bucket.list(""))
    dock.load("ID\n2\n")
    (mirror := Mirror(dock.services)).follow()
    restore()
    with pytest.raises(Gone, match="restored"):
        mirror.page()
    for stored in set(dock.services.bucket.list("")) - bucket:
        dock.services.bucket.delete(stored)
    assert dock.load("ID\n3\n")["id"] == "2"
    with pytest.raises(Gone, match="restored"):
        mirror.page()
