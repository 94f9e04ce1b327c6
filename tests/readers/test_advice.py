"""What a receipt says of IDs that repeat, and of the rows that an issue only counts."""

import csv
import io
import itertools

import pytest

from chalicelib.readers.assemble.composite_id import telling_columns
from tests.readers.files import as_csv, as_jsonl, as_xlsx, read


def windows(titles):
    keys = itertools.product(["US", "DE", "FR"], ["SD", "HD"], range(titles))
    rows = [[f"T{title}", f"Film {title}", land, form, at + 0.99] for at, (land, form, title) in enumerate(keys)]
    return [["ID", "Title", "Territory", "Format", "Price"], *rows]


@pytest.mark.parametrize(("write", "titles"), [(as_csv, 1), (as_csv, 2100), (as_xlsx, 3), (as_jsonl, 3)])
def test_mostly_repeated_ids_come_first_with_the_columns_that_tell_them_apart(write, titles):
    content = write([*windows(titles), ["", "No ID", "US", "SD", 1]])
    assert 'set id = ["ID", "Territory", "Format"]' in read(content).issues[0].message
    assert read(content, id=["ID", "Territory", "Format"]).counts == (6 * titles + 1, 0, 0)


def test_the_advice_names_the_key_on_the_left_and_no_column_that_only_happens_to_differ():
    keys = list(itertools.product("AB", ["EST", "VOD"], ["SD", "HD"], [("2024-01-01", "May"), ("2024-06-01", "Open")]))
    rows = [[one, kind, form, start, f"{kind} {end}", "Acme"] for one, kind, form, (start, end) in keys]
    again_with_a_blank = [*rows[0][:-1], ""]
    found = read(as_csv([["ID", "License", "Format", "Start", "Ends", "Credit"], *rows, again_with_a_blank]))
    assert 'set id = ["ID", "License", "Format", "Start"]' in found.issues[0].message


def test_the_advice_names_paths_in_xml():
    films = (f"<F ID='1'><Sale land='{land}'/><G>a</G><G>{land}</G></F>" for land in ("US", "DE", "FR"))
    assert '"ID", "Sale.land"' in read(f"<All>{''.join(films)}</All>", record="F").issues[0].message


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (as_xlsx(A=[["ID", "V"], [1, 1], [2, 2]], B=[["ID", "V"], [1, 3], [2, 4]]), {}),
        ("ID,V\n1,a\n1,a\n1,a\n", {}),
        ("ID,V\n1,1\n1,2\n1,3\n", {"newer_by": "V"}),
    ],
    ids=["sheets", "copies", "versions"],
)
def test_repeats_that_are_meant_get_no_advice(content, settings):
    assert "Most rows" not in read(content, **settings).said


def test_the_search_for_a_key_also_starts_from_nothing():
    names, *rows = windows(4)
    table = [dict(zip(names, map(str, row), strict=True)) for row in rows]
    assert telling_columns(table) == ["ID", "Territory", "Format"]
    assert telling_columns([{"Plot": "a" * 200}, {"Plot": "b" * 200}]) is None


def test_the_avails_sample_by_its_alid_alone(samples):
    found = read((samples / "movielabs-avails/All_v1.8.xlsx").read_bytes(), id="ALID")
    assert not [one for one in found.records if "REQ" in one]
    assert found.issues[0].message.startswith("Most rows share an ID")
    assert 'id = ["ALID", "AssetLanguage", "LicenseType", "FormatProfile", "Start"]' in found.issues[0].message


def test_the_full_list_of_issues_names_every_row_that_one_issue_counts(dock):
    receipt = dock.load("ID,Year\n1,1995\n2,TBD\n3,2009\n4,Open\n5,1975\n6,TBD\n7,2001\n")
    assert "and 2 more" in receipt["issues"][0]["message"]
    listed = csv.DictReader(io.StringIO(dock.run("deliveries", receipt["id"], "--issues").stdout))
    assert [(one["row"], one["message"].split()[0]) for one in listed] == [
        ("3", '"TBD"'),
        ("5", '"Open"'),
        ("7", '"TBD"'),
    ]
