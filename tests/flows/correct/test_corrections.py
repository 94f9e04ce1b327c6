"""`set`, `unset`, `delete`, `load --correct`, `sources` and `conflicts`."""

import time

import pytest
import requests

from chalicelib.flows.load import load
from tests.support.dock import csv_bytes
from tests.support.work import examined

FILMS = "ID,Title,Year,Released,UPC\n1,One,1991,2024-01-31,007\n2,Two,1992,2024-02-01,008\n"


@pytest.fixture
def films(dock):
    dock.configure('[feeds.acme]\nmode = "snapshot"\n[feeds.lab]')
    dock.load(FILMS, "--feed", "acme")
    return dock


def film(dock, record_id=1):
    return next(iter(dock.query(f"ID = '{record_id}'")), None)


def test_a_correction_is_read_in_its_fields_type_and_outlasts_a_resend(films):
    receipt = films.json("set", 1, "year=1,999.0", "Released=3 Feb 2024", "UPC=0042", "Title=", "--note", "Checked")
    assert (receipt["feed"], receipt["kind"], receipt["updated"], receipt["note"]) == (
        "_corrections",
        "correction",
        1,
        "Checked",
    )
    assert films.load(FILMS, "--feed", "acme")["outranked"] == 4
    assert film(films) == {"ID": "1", "Title": None, "Year": 1999, "Released": "2024-02-03", "UPC": "0042"}
    latest = films.json("history", 1)[0]
    assert (latest["action"], latest["note"], latest["author"]) == ("correct", "Checked", receipt["author"])

    films.run("unset", 1, "Year")
    assert (film(films)["Year"], film(films)["UPC"]) == (1991, "0042")
    films.run("undo", receipt["id"])
    assert (film(films)["Title"], film(films)["UPC"]) == ("One", "007")


def test_a_deleted_record_stays_away_until_it_is_unset(films):
    assert films.json("delete", 1)["removed"] == 1
    films.load(FILMS.replace("One", "Uno"), "--feed", "acme")
    assert (film(films), films.json("sources", 1)["deleted"]) == (None, True)
    assert "A correction has deleted it" in films.run("set", 1, "Year=1").stderr
    assert films.json("unset", 1)["inserted"] == 1
    assert film(films)["Title"] == "Uno"


def test_a_correction_waits_for_a_record_that_is_away(films):
    films.run("set", 2, "Year=2002")
    films.load(FILMS.rpartition("2,Two")[0], "--feed", "acme")
    assert film(films, 2) is None
    films.load(FILMS, "--feed", "acme")
    assert film(films, 2)["Year"] == 2002


def test_nested_values_are_given_as_json(dock):
    dock.load('[{"ID": 1, "Tags": ["a"], "Meta": {"n": 1}}]', name="a.json")
    dock.run("set", 1, 'Tags=["b", "c"]', 'Meta={"n": 2, "new": true}')
    assert dock.query("SELECT Tags, Meta.new AS new") == [{"Tags": ["b", "c"], "new": True}]
    assert "whole top-level field" in dock.run("set", 1, "Meta.n=3").stderr


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("set 1 Year=soon", '"soon" does not fit "Year"'),
        ("set 1 Released=03/04/2025", "2024-01-31"),
        ("set 1 Yaer=1", 'Did you mean "Year"?'),
        ("set 1 ID=9", "part of the ID"),
        ("set 9 Year=1", 'no record "9"'),
        ("set 1 Year=1 --collection films", 'no collection "films"'),
        ("unset 9", 'no record "9"'),
        ("delete 1 9", 'no record "9"'),
        ("withdraw acne", 'Did you mean "acme"?'),
        ("replay acme --since 2999-01-01", "has loaded no file"),
        ("sources 9", 'no record "9"'),
    ],
)
def test_bad_input_is_an_error_and_changes_nothing(films, command, said):
    before = films.query(), films.json("deliveries")
    result = films.run(*command.split())
    assert (result.exit_code, said in result.stderr) == (1, True), result.stderr
    assert (films.query(), films.json("deliveries")) == before


@pytest.mark.parametrize("command", ["set 1 Year=1", "unset 2", "delete 1", "withdraw acme", "replay acme"])
def test_a_dry_run_writes_nothing_and_gives_the_real_counts(films, command):
    films.run("set", 2, "Year=2")
    before = films.query(), films.json("deliveries"), films.services.bucket.list("")
    preview = films.json(*command.split(), "--dry-run")
    assert (films.query(), films.json("deliveries"), films.services.bucket.list("")) == before
    real = films.json(*command.split(), "--based-on", preview["digest"])
    shared = ("read", "updated", "unchanged", "withdrawn", "removed", "changes")
    assert (real["status"], [real[name] for name in shared]) == ("loaded", [preview[name] for name in shared])


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_an_export_that_is_not_edited_pins_nothing(films, format):
    films.run("query", "-o", path := films.folder / f"export.{format}")
    receipt = films.load(path, "--correct")
    assert (receipt["unchanged"], receipt["issues"]) == (2, [])
    assert {one["winner"] for one in films.json("sources", 1)["fields"]} == {"acme"}


def test_an_edited_export_pins_what_differs_but_no_stale_value(films):
    films.load(FILMS.replace("Two", "Dos"), "--feed", "acme")
    receipt = films.load("ID,Title,Year\n1,Uno,\n2,Two,1992\n7,Seven,1997\n", "--correct")
    assert [receipt[name] for name in ("feed", "updated", "unchanged", "rejected")] == ["_corrections", 1, 1, 1]
    assert [(one["row"], "stale" in one["message"]) for one in receipt["issues"]] == [(3, True), (4, False)]
    films.load(FILMS.replace("1991", "2001").replace("Two", "Zwei"), "--feed", "acme")
    assert films.query("SELECT Title, Year ORDER BY ID") == [
        {"Title": "Uno", "Year": 2001},
        {"Title": "Zwei", "Year": 1992},
    ]


def test_sources_and_conflicts_show_each_feeds_value(films):
    films.load(FILMS.replace("One", "Eins"), "--feed", "acme")
    films.load("ID,Title,Year\n1,Uno,1991\n2,Dos,1992\n", "--feed", "lab")
    fields = {one["field"]: one for one in films.json("sources", 1)["fields"]}
    offers = [(one["feed"], one["value"], one["delivery"], one["wins"]) for one in fields["Title"]["claims"]]
    assert offers == [("lab", "Uno", "3", True), ("acme", "Eins", "2", False)]
    assert [one["delivery"] for one in fields["UPC"]["claims"]] == ["1"]

    def conflicts():
        return [(one["id"], [field["field"] for field in one["fields"]]) for one in films.json("conflicts")]

    assert conflicts() == [("1", ["Title"]), ("2", ["Title"])]
    assert "Eins" in films.run("conflicts").stdout
    films.run("set", 1, "Title=One")
    assert conflicts() == [("2", ["Title"])]


def test_an_action_that_rests_on_a_stale_preview_is_refused(dock):
    def titles(word):
        return "ID,Title\n" + "".join(f"{n},{word} {n}\n" for n in range(10))

    dock.configure("[feeds.acme]\nhold_above = 0.3")
    first, held = (dock.load(titles(word), "--feed", "acme")["id"] for word in ("Old", "New"))
    stale = {
        action: dock.json(action, one, "--dry-run")["digest"] for action, one in (("approve", held), ("undo", first))
    }
    dock.load("ID,Title\n1,By hand\n")
    before = dock.query()
    for action, one, status in (("approve", held, "held"), ("undo", first, "loaded")):
        refused = dock.json(action, one, "--based-on", stale[action])
        assert (refused["status"], "changed since" in refused["error"], dock.query()) == (status, True, before)
    fresh = dock.json("approve", held, "--dry-run")["digest"]
    dock.load("ID,Title\n77,Unrelated\n")
    assert dock.json("approve", held, "--based-on", fresh)["status"] == "loaded"


def test_a_large_file_of_long_numbers_is_what_its_preview_showed(dock, monkeypatch):
    monkeypatch.setattr(load, "LARGE_BYTES", 0)
    barcodes = "ID,UPC\n1,1234567890123\n"
    digest = dock.load(barcodes, "--dry-run")["digest"]
    assert dock.load(barcodes, "--based-on", digest)["status"] == "loaded"


def test_over_http_an_action_that_is_sent_twice_is_done_once(films, served):
    with requests.Session() as session:
        session.headers["X-Api-Key"] = films.run("keys", "add", "editor", "--admin").stdout.strip()

        def done(method, path, **options):
            answer = session.request(method, served + path, **options)
            assert answer.status_code == 202, answer.text
            for _ in range(200):
                receipt = session.get(f"{served}/deliveries/{answer.json()['id']}").json()
                if receipt["status"] not in ("waiting", "loading"):
                    return receipt
                time.sleep(0.05)

        first, again = (done("PATCH", "/record/metadata?id=1", json={"set": {"Year": 2001}}) for _ in range(2))
        assert (first["id"], first["author"], film(films)["Year"]) == (again["id"], "editor", 2001)
        named = {"headers": {"Idempotency-Key": "k1"}}
        deleted = done("DELETE", "/record/metadata?id=2", **named)
        assert done("PATCH", "/record/metadata?id=1", json={"unset": []})["updated"] == 1
        assert done("DELETE", "/record/metadata?id=2", **named)["id"] == deleted["id"]
        assert len({done("POST", "/deliveries/1/retry")["id"] for _ in range(2)}) == 1

        assert session.patch(f"{served}/record/metadata?id=1", json={"set": {"Year": "x"}}).status_code == 400
        assert session.delete(f"{served}/record/metadata?id=9").status_code == 404
        assert session.get(f"{served}/sources/metadata?id=1").json() == films.json("sources", 1)
        assert session.get(f"{served}/conflicts/metadata").json() == {"conflicts": [], "next": None}


def test_an_edited_export_pins_no_stale_part_no_misfit_and_no_unknown_column(dock):
    dock.load('[{"ID": 1, "M": {"a": 1, "b": 2}, "N": 1.5}, {"ID": 2, "M": {"a": 1, "b": 2}, "N": 2.5}]', name="a.json")
    dock.load('[{"ID": 1, "M": {"a": 1, "b": 99}}]', name="a.json")
    receipt = dock.load("ID,M.a,M.b,N,Comment\n1,7,2,1.5,x\n2,8,,oops,y\n", "--correct")
    assert {"Comment", "M.b", "N"} == {one["column"] for one in receipt["issues"] if "not pinned" in one["message"]}
    assert dock.query("ORDER BY ID") == [
        {"ID": "1", "M": {"a": 1, "b": 99}, "N": 1.5},
        {"ID": "2", "M": {"a": 8, "b": 2}, "N": 2.5},
    ]
    dock.run("undo", receipt["id"])
    assert dock.json("retry", receipt["id"])["updated"] == 1


def test_a_nested_id_cannot_be_corrected_but_its_neighbours_can(dock):
    dock.load('[{"meta": {"id": "k", "v": 5}}]', "--id", "meta.id", name="a.json")
    for value in ('{"id": "zzz", "v": 1}', ""):
        assert "part of the ID" in dock.run("set", "k", f"meta={value}").stderr
    assert dock.json("set", "k", 'meta={"id": "k", "v": 6}')["updated"] == 1


@pytest.mark.parametrize("number", [3.125, 9007199254740993, -7])
def test_set_takes_any_plain_number(films, number):
    films.run("set", 1, f"Year={number}")
    assert film(films)["Year"] == number


def test_an_empty_based_on_is_refused(films):
    assert (films.run("delete", 1, "--based-on", "").exit_code, film(films)["ID"]) == (2, "1")


def test_the_history_of_an_edited_export_is_read_once_for_all_its_batches(dock):
    ids = range(0, 6000, 1500)
    dock.load(csv_bytes(["ID", "N"], *([number, 0] for number in range(6000))))
    for day in range(1, 11):
        dock.load(csv_bytes(["ID", "N"], *([number, day] for number in ids)))
    edits = {number: 10 if number in ids else 0 for number in range(6000)} | {0: 3, 1500: 99, 3000: 99, 4500: 5}
    with examined(dock.services.database) as read:
        receipt = dock.load(csv_bytes(["ID", "N"], *edits.items()), "--correct", "--dry-run")
    assert (receipt["updated"], receipt["unchanged"]) == (2, 5998)
    assert [(issue["id"], issue["kind"]) for issue in receipt["issues"]] == [("0", "stale"), ("4500", "stale")]
    assert read["_feeddock.journal"] < 20
