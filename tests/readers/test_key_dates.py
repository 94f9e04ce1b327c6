"""A date in an ID meets the stored one in any spelling, or its row is rejected."""

import pytest

from chalicelib.readers.inference.date_keys import respell_id
from tests.readers.files import as_csv, as_json, as_xlsx, read


def keyed(starts, known, write=as_csv):
    return read(
        write([["A", "S"], *(["x", one] for one in starts)]),
        known,
        id=["A", "S"],
        **{"record": "c"} if write is as_xml else {},
    )


def as_xml(rows):
    return "<r>" + "".join(f"<c><A>{a}</A><S>{s}</S><N><M>1</M></N></c>" for a, s in rows[1:]) + "</r>"


@pytest.fixture
def dated():
    known = {}
    keyed(["2024-05-14"], known)
    return known


@pytest.mark.parametrize("write", [as_csv, as_xlsx, as_json])
@pytest.mark.parametrize(
    "start", ["2024-05-14T00:00:00Z", "2024-05-14T02:00:00+02:00", "20240514", 20240514, "2024.5.14"]
)
def test_one_reading_meets_the_stored_dates(dated, write, start):
    assert keyed([start], dated, write).records == {"x|2024-05-14": {"A": "x", "S": "2024-05-14"}}
    assert dated["S"].texts == {"date": 2}


@pytest.mark.parametrize("write", [as_csv, as_xml])
@pytest.mark.parametrize(
    ("start", "setting", "spared"),
    [
        ("03/04/2025", "date:%d/%m/%Y", {"x|2025-04-03", "x|2025-03-04"}),
        ("14-May-24", "date:%d-%b-%y", {"x|2024-05-14"}),
        ("5/14/24", "date:%m/%d/%y", {"x|2024-05-14"}),
        ("45426", "date:FORMAT", set()),
    ],
)
def test_two_readings_are_rejected_among_stored_dates(dated, write, start, setting, spared):
    found = keyed([start, "2024-05-15"], dated, write)
    assert (list(found.records), found.counts) == (["x|2024-05-15"], (2, 0, 1))
    assert start in found.said and setting in found.said
    assert spared <= set(found.part.rejected_ids)


def test_a_file_of_nothing_but_such_dates_doubles_nothing(dock):
    dock.load("A,S\nx,03/04/2025\nx,25/04/2025\n", "--id", "A", "--id", "S")
    receipt = dock.load("A,S\nx,03/04/2025\n", "--id", "A", "--id", "S")
    assert (receipt["rejected"], receipt["inserted"]) == (1, 0)
    assert [row["S"] for row in dock.query()] == ["2025-04-03", "2025-04-25"]


def test_such_a_row_protects_its_group(dated):
    found = read("A,S\nx,03/04/2025\n", dated, id=["A", "S"], replace_by=["A"])
    assert found.part.rejected_groups == [("x|03/04/2025", ("x",))]


@pytest.mark.parametrize(
    "starts", [["20240514", "20240515"], ["2024.1.5", "2024.1.6"], ["03/04/2025", "2024-05-14", "2024-05-15"]]
)
def test_what_was_stored_as_typed_is_found_again(starts):
    known = {}
    for _ in range(2):
        assert keyed(starts, known).column("S") == starts


def test_dates_with_points_have_the_day_first():
    assert keyed(["03.04.2025", "04.04.2025"], {}).column("S") == ["2025-04-03", "2025-04-04"]
    assert keyed(["03.04.2025", "04.25.2025"], {}).column("S") == ["2025-03-04", "2025-04-25"]
    assert read("ID,V\n1,03.04.2025\n").column("V")[0].month == 4


@pytest.mark.parametrize("start", ["03.04.2025", "2024-05-14T00:00:00Z", "2024-05-14T00:00:00.0001Z", "20240514"])
def test_the_upgrade_spells_an_id_as_a_first_load_does(start):
    assert [respell_id(f"x|{start}", True)[0]] == list(keyed([start], {}).records)


def deliver(dock, *dates):
    rows = (["x", start, end, "1"] for start, end in zip(dates, dates[::-1], strict=True))
    return dock.load(as_csv([["A", "S", "E", "V"], *rows]), "--feed", "acme")


@pytest.mark.parametrize(
    ("typed", "form"),
    [("03042025", "%d%m%Y"), ("03/04/2025", "%d/%m/%Y"), ("4/3/25", "%m/%d/%y"), ("3-Apr-25", "%d-%b-%y")],
)
def test_a_date_that_is_stored_as_typed_is_not_stored_again_and_the_hint_mends_it(dock, typed, form):
    feed = '[feeds.acme]\nid = ["A", "S", "E"]\n'
    dock.configure(feed)
    deliver(dock, typed)
    refused = deliver(dock, "2025-04-03")
    assert f'"x|{typed}|{typed}" would be stored again as "x|2025-04-03|2025-04-03"' in refused["error"]
    dock.configure(f'{feed}types = {{ S = "date:{form}", E = "date:{form}" }}')
    assert deliver(dock, typed)["status"] == "failed"
    dock.run("replay", "acme")
    assert deliver(dock, "2025-04-03")["unchanged"] == len(dock.query()) == 1


@pytest.mark.parametrize(
    "files",
    [
        [["45750"], ["3 April 2025"]],
        [["20250403"], ["45750"]],
        [["2025.4.3"], ["2025-04-03"]],
        [["01/04/2025"], ["01/04/2025", "25/04/2025", "01/04/2025"]],
        [["45000", "45001"], ["2025-04-03"], ["45750"]],
    ],
)
def test_only_a_file_that_would_double_a_record_is_refused(dock, files):
    dock.configure('[feeds.acme]\nid = ["A", "S"]')
    assert [deliver(dock, *dates)["status"] for dates in files] == [*["loaded"] * len(files[1:]), "failed"]


@pytest.mark.parametrize(("setting", "records"), [('types = { S = "text" }', 2), ('mode = "snapshot"', 3)])
def test_stated_text_and_a_snapshot_may_spell_it_anew(dock, setting, records):
    dock.configure(f'[feeds.acme]\nid = ["A", "S"]\n{setting}')
    deliver(dock, "45750", *["a", "b"] * (records == 3))
    assert deliver(dock, "2025-04-03", *["a", "b"] * (records == 3))["status"] == "loaded"
    assert len(dock.query()) == records


@pytest.mark.parametrize("write", [as_csv, as_xlsx, as_json, as_xml])
@pytest.mark.parametrize("start", ["2024-05-14", "14 May 2024", "5/14/2024", "2024.5.14", "2024-05-14T00:00:00Z"])
def test_a_date_meets_the_one_that_is_stored_in_digits(write, start):
    known = {}
    keyed(["20240514", "20240515", "99991231"], known, write)
    for _ in range(2):
        assert list(keyed([start], known, write).records) == ["x|20240514"]
    assert list(keyed(["9999-12-31"], known, write).records) == ["x|99991231"]
    assert known["S"].texts == {"number": 6}


def test_only_ids_that_are_dates_in_digits_give_their_spelling_to_later_files(dock):
    dock.load("ID,V\n20240514,1\n")
    assert dock.load("ID,V\n2024-05-14,2\n2024-05-15,3\n")["updated"] == 1
    assert dock.query() == [{"ID": "20240514", "V": 2}, {"ID": "20240515", "V": 3}]
    known = {}
    keyed(["10000001"], known)
    assert keyed(["2024-05-14"], known).column("S") == ["2024-05-14"]


def test_digits_meet_the_dates_of_their_own_first_file():
    assert keyed(["20240514", "2024-05-14", "20240515"], {}).column("S") == ["2024-05-14", "2024-05-15"]
    assert keyed(["20240514", "2024-05-14", "7"], {}).column("S") == ["20240514", "2024-05-14", "7"]


@pytest.mark.parametrize(
    ("files", "stored"),
    [
        ([["20240501", "20240502"], ["20240501", "2024-05-03"]], ["20240501", "20240502", "20240503"]),
        ([["20240501", "2024-05-03"]] * 2, ["2024-05-01", "2024-05-03"]),
        ([["20240501"], ["2024-06-01"], ["2024-05-01"]], ["20240501", "20240601"]),
        ([["2024-05-01"], ["20240501"]], ["2024-05-01"]),
        ([["03/04/2025"], ["2025-04-03"]], ["03/04/2025"]),
        ([["45750"], ["3 April 2025"]], ["45750"]),
    ],
)
def test_behind_a_prefix_no_date_is_stored_twice(dock, files, stored):
    dock.configure('[feeds.acme]\nid = ["S", "A"]\nid_prefix = "acme:"')
    for dates in files:
        deliver(dock, *dates)
    assert [one["S"] for one in dock.query("SELECT S ORDER BY S")] == [f"acme:{one}" for one in stored]
    dock.run("replay", "acme")
    assert len(dock.query()) == len(stored)


def test_ids_with_another_prefix_have_no_say(dock):
    dock.configure('[feeds.plain]\n[feeds.a]\nid_prefix = "a:"\n[feeds.b]\nid_prefix = "b:"')
    for feed, sent in [("plain", "20240501"), ("a", "2024-05-01"), ("b", "45750"), ("a", "20240502")]:
        dock.load(f"ID,V\n{sent},1\n", "--feed", feed)
    assert {one["ID"] for one in dock.query()} == {"20240501", "a:2024-05-01", "a:2024-05-02", "b:45750"}


@pytest.mark.parametrize("sent", ["20240504", "04/05/2024"])
@pytest.mark.parametrize("options", [["--feed", "acme"], []])
def test_a_date_that_came_with_its_prefix_is_not_stored_twice(dock, options, sent):
    dock.configure('[feeds.acme]\nid_prefix = "a:"')
    dock.load("ID,V\na:2024-05-04,1\n", *options)
    dock.load(f"ID,V\n{sent},2\n", "--feed", "acme")
    assert dock.query("SELECT ID") == [{"ID": "a:2024-05-04"}]


@pytest.mark.parametrize("order", [1, -1], ids=["export first", "feed first"])
@pytest.mark.parametrize(
    ("exported", "earlier", "sent"),
    [
        ("2024-05-04", "20240601", "20240504"),
        ("20240504", "2024-06-01", "2024-05-04"),
        ("2024-05-04", "x", "45416"),
    ],
)
def test_nor_is_it_by_a_later_file_of_the_feed(dock, order, exported, earlier, sent):
    dock.configure('[feeds.acme]\nid_prefix = "a:"')
    for one, options in [(f"a:{exported}", []), (earlier, ["--feed", "acme"])][::order]:
        dock.load(f"ID,V\n{one},1\n", *options)
    assert "spells the date in ID in another way" in dock.load(f"ID,V\n{sent},2\n", "--feed", "acme")["error"]
    assert {one["ID"] for one in dock.query()} == {f"a:{exported}", f"a:{earlier}"}


def test_numbers_behind_a_prefix_are_no_dates_for_the_words_of_another_feed(dock):
    dock.configure('[feeds.plain]\n[feeds.acme]\nid_prefix = "a:"')
    dock.load("ID,V\nred,1\n", "--feed", "plain")
    dock.load("ID,V\n7,1\n20240504,1\n240504,1\n", "--feed", "acme")
    dock.load("ID,V\n45416,1\n040524,1\n", "--feed", "acme")
    assert len(dock.query()) == 6


TYPED_DATES = ["14.05.2024", "14 May 2024", "2024/05/14", "14/05/2024", "2024-05-14 00:00:00", "2024-05-14T00:00:00Z"]


@pytest.mark.parametrize("typed", TYPED_DATES)
@pytest.mark.parametrize("key", ['"ID"', '["ID", "V"]'])
def test_a_date_is_spelled_behind_the_prefix_that_came_with_it(dock, key, typed):
    dock.configure(f'[feeds.acme]\nid = {key}\nid_prefix = "a:"')
    assert dock.load(f"ID,V\na:{typed},x\n", "--feed", "acme")["inserted"] == 1
    assert dock.load(f"ID,V\n{typed},x\n", "--feed", "acme")["unchanged"] == 1
    assert dock.query("SELECT ID") == [{"ID": "a:2024-05-14"}]


def test_an_id_of_type_text_stays_as_typed_behind_its_prefix(dock):
    dock.configure('[feeds.acme]\nid_prefix = "a:"\ntypes = { ID = "text" }')
    dock.load("ID,V\na:14.05.2024,1\n", "--feed", "acme")
    assert dock.query("SELECT ID") == [{"ID": "a:14.05.2024"}]


@pytest.mark.parametrize(
    ("feed", "stored", "later_feed", "sent"),
    [
        *(("manual", f"a:{typed}", "acme", "2024-05-14") for typed in [*TYPED_DATES, "2024.5.14"]),
        ("manual", "a:14.05.2024", "acme", "a:14.05.2024"),
        ("manual", "a:20240514", "acme", "45426"),
        ("acme", "a:03/04/2025", "acme", "2025-04-03"),
        ("acme", "a:03.04.2025", "acme", "03.04.2025"),
        ("acme", "a:03.04.2025", "acme", "2025-03-04"),
        ("acme", "a:2024-05-14", "manual", "a:20240514"),
        ("acme", "a:2024-05-14", "plain", "a:14.05.2024"),
        ("acme", "a:20240514", "plain", "a:2024-05-14"),
    ],
)
def test_a_prefixed_date_is_one_record_whichever_feed_sends_it(dock, feed, stored, later_feed, sent):
    dock.configure('[feeds.plain]\n[feeds.acme]\nid_prefix = "a:"')
    dock.load(f"ID,V\n{stored},1\n", "--feed", feed)
    assert "spells the date in ID in another way" in dock.load(f"ID,V\n{sent},2\n", "--feed", later_feed)["error"]
    assert dock.query("SELECT ID") == [{"ID": stored}]


def test_serial_numbers_are_no_dates_after_an_export_of_them(dock):
    dock.configure('[feeds.acme]\nid_prefix = "a:"')
    dock.load("ID,V\na:1,1\na:43835,1\n")
    assert dock.load("ID,V\n200105,1\n", "--feed", "acme")["inserted"] == 1


@pytest.mark.parametrize(
    ("name", "start", "row", "end"),
    [
        ("a.csv", "ID,V\n", "{},1\n", ""),
        ("a.jsonl", "", '{{"ID": "{}", "V": 1}}\n', ""),
        ("a.xml", "<all>", "<one><ID>{}</ID><V>1</V></one>", "</all>"),
    ],
    ids=["csv", "json", "xml"],
)
@pytest.mark.parametrize(
    "ids",
    [
        ["14.05.2024", "03.04.2024"],
        ["05.14.2024", "03.04.2024"],
        ["14.05.2024", "05.15.2024", "03.04.2024"],
        ["red", "green", "blue", "14 May 2024", "03/04/2025", "14-May-23"],
        ["1.2.3", "1.10.2024", "2024.1.5", "2024.10.15"],
        ["20240514", "20240515", "2024-05-16T10:00:00+02:00"],
    ],
)
def test_a_prefixed_feed_finds_its_records_in_its_own_export(dock, ids, name, start, row, end):
    dock.configure('[feeds.acme]\nid_prefix = "a:"\n' + ('record = "one"' if "xml" in name else ""))
    assert dock.load(start + "".join(map(row.format, ids)) + end, "--feed", "acme", name=name)["inserted"] == len(ids)
    stored = dock.query("SELECT ID ORDER BY ID")
    assert dock.load(dock.run("query", "--format", "csv", "SELECT *").stdout, "--feed", "acme")["status"] == "loaded"
    assert dock.query("SELECT ID ORDER BY ID") == stored
