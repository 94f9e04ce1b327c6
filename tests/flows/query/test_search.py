"""`search`, by a scan and from the index."""

import json
import re

import pytest

from chalicelib.core.deadline import Deadline
from chalicelib.flows.query import export_runs
from chalicelib.sql.functions.letter_case import plain_letters
from chalicelib.sql.search.words import BREAKS, MARKS, words_of
from chalicelib.store.mongo.answers.text_index import ensure_text_index

DECLARED = '[collections.metadata]\nsearch = ["Title", "Cast"]\n'
FILMS = [
    {"ID": "a", "Title": "Le Fabuleux Destin d'Amélie", "Cast": [{"name": "Audrey Tautou"}], "Note": "secret"},
    {"ID": "b", "Title": "ЁЛКИ-палки", "Cast": [{"name": "Audrey Hepburn"}, {"name": "Bjørn Łódź"}]},
    {"ID": "c", "Title": "Die Straße", "Year": 1999, "language": "Klingon"},
    {"ID": "d", "Title": "東京物語"},
    {"ID": "e", "Title": "Οδυσσέας (a.*) !!!"},
    {"ID": "f", "Title": 1917},
    {"ID": "g", "Title": "שָׁלוֹם İstanbul"},
]
FOUND = {
    "amelie": "a",
    "AMÉLIE tautou": "a",
    "Ame\u0301lie": "a",
    "amel": "",
    "audrey": "ab",
    "amelie hepburn": "",
    "-audrey": "ab",
    '"destin fabuleux"': "a",
    "елки": "b",
    "bjorn lodz": "b",
    "STRASSE die": "c",
    "東京": "d",
    "ΟΔΥΣΣΕΑΣ": "e",
    "!!!": "e",
    ".+": "",
    "$Title\0": "",
    "1917": "f",
    "1999": "",
    "שלום istanbul": "g",
    " ": "abcdefg",
}


def load(dock):
    dock.load(json.dumps(FILMS), name="films.json")


def ids(rows):
    return "".join(sorted(row["ID"] for row in rows))


def explain(dock, words):
    return json.loads(dock.run("query", "--search", words, "--explain").stdout)["indexes"]


@pytest.mark.parametrize("feeds", ["", DECLARED])
def test_records_that_have_all_the_words(dock, api, feeds):
    dock.configure(feeds)
    load(dock)
    assert {words: ids(api.get("/records/metadata", params={"search": words}).json()) for words in FOUND} == FOUND
    assert ids(dock.query("", "--search", "secret")) == ("" if feeds else "a")
    assert ids(dock.query("ID > 'a' OR Year = 1", "--search", "audrey")) == "b"
    assert explain(dock, "bjorn audrey") == (["feeddock_search"] if feeds else [])


def test_the_index_follows_the_setting(dock):
    dock.configure(DECLARED)
    load(dock)
    dock.configure('[collections.metadata]\nsearch = ["Note", "Later"]\n')
    assert (ids(dock.query("", "--search", "secret")), explain(dock, "secret")) == ("a", [])
    dock.load("ID,Later\nb,Secret\n")
    assert (ids(dock.query("", "--search", "secret")), explain(dock, "secret")) == ("ab", ["feeddock_search"])


def test_the_index_finds_whatever_the_pattern_does(dock):
    every = "".join(map(chr, range(1, 0xD800))) + "".join(map(chr, range(0xE000, 0x10000)))
    texts = {f"qq{one}zz": "qq" for one in re.findall(f"[{BREAKS}]", every)}
    texts |= {f"w{one}w": "ww" for one in re.findall(f"[{MARKS}]", every)}
    texts |= {f"x{one}": f"x{one}" for one in plain_letters() if one.isalpha() and not "\u1c80" <= one <= "\u1c8a"}
    table = dock.services.database["texts"]
    table.insert_many({"_id": text, "text": text} for text in texts)
    ensure_text_index(table.database, table.name, ["text"])
    wanted = {}
    for text, search in texts.items():
        wanted.setdefault(*words_of(search), set()).add(text)
    missed = set()
    for word, some in wanted.items():
        both = {"$text": {"$search": " ".join(word.terms)}, "text": {"$regex": word.pattern}}
        missed |= some - {one["_id"] for one in table.find(both)}
    assert missed == set()


@pytest.mark.parametrize("feeds", ["", DECLARED])
def test_with_joins_pages_and_exports(dock, api, feeds):
    dock.configure(feeds)
    load(dock)
    dock.load("ID,Film,Land\nx,a,FR\ny,a,US\nz,b,US\nw,c,Audrey\n", "--collection", "avails")
    for sql, expected in {
        "SELECT a.ID FROM metadata m JOIN avails a ON a.Film = m.ID": "xyz",
        "SELECT a.ID FROM avails a LEFT JOIN metadata m ON a.Film = m.ID": "xyz",
        "SELECT a.ID FROM avails a JOIN metadata m ON a.Film < m.ID": "xy",
        "SELECT m.ID FROM metadata m JOIN avails a ON a.ID > m.Note": "aaaa",
        "SELECT ID FROM metadata WHERE ID IN (SELECT Film FROM avails) ORDER BY Title": "ab",
        "SELECT ID FROM metadata WHERE (SELECT COUNT(*) FROM metadata) = 7": "ab",
        "WITH m AS (SELECT ID FROM metadata) SELECT ID FROM avails UNION SELECT ID FROM m": "abw",
        "": "ab",
    }.items():
        pages = api.pages("/records/metadata", query=sql, search="audrey", page_size=1)
        assert ids(row for page in pages for row in page.json()) == expected, sql
    assert ids(dock.query("SELECT a.ID FROM avails a JOIN metadata m ON a.Film = m.ID", "--search", "audrey")) == "w"
    cursor = api.get("/records/metadata", params={"search": "audrey", "page_size": 1}).headers["X-Next-Cursor"]
    assert api.get("/records/metadata", params={"search": "die", "cursor": cursor}).status_code == 400
    started = api.post("/exports", json={"search": "audrey"}).json()
    export_runs.run_exports(dock.services, Deadline.after(60))
    assert api.get(f"/exports/{started['id']}").json()["rows"] == 2


def test_a_view_is_searched_only_in_what_it_shows(dock):
    dock.configure(DECLARED + "[views.short]\nquery = \"SELECT ID, Note || ' word' AS Said FROM metadata\"")
    load(dock)
    found = [ids(dock.query("", "--collection", "short", "--search", words)) for words in ("amelie", "secret word")]
    assert found == ["", "a"]


def test_bookkeeping_and_values_that_lost_are_not_searched(dock):
    dock.configure("[feeds.acme]\n[feeds.zenith]\n")
    dock.load("ID,Title\n1,Loser\n", "--feed", "acme")
    dock.load("ID,Title\n1,Winner\n", "--feed", "zenith")
    found = [len(dock.query("", "--search", words)) for words in ("winner", "loser", "acme", "title", "metadata_1")]
    assert found == [1, 0, 0, 0, 0]


def test_a_long_search_is_refused(dock, api):
    load(dock)
    assert api.get("/records/metadata", params={"search": "s" * 100}).json() == []
    assert "up to 100 letters" in api.get("/records/metadata", params={"search": "s" * 101}).text
