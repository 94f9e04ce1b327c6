"""What several feeds, snapshots, groups and delete rows make of the records."""

import json

import pytest
import xlsxwriter

from chalicelib.flows.operate.sweep import sweep
from tests.support.deliver import zipped
from tests.support.dock import csv_bytes


def send(dock, feed, content, *options, name="titles.csv"):
    return dock.load(content, "--feed", feed, *options, name=name)


def column(dock, name):
    return {record["ID"]: record.get(name) for record in dock.query()}


def titles(ids, word="Film"):
    return csv_bytes(["ID", "Title"], *([n, f"{word} {n}"] for n in ids))


def test_priority_and_prefer_decide_and_the_loser_shows_when_the_winner_withdraws(dock):
    dock.configure(
        '[feeds.studio]\npriority = 5\n[feeds.lab]\n[collections.metadata.fields]\nruntime = { prefer = "lab" }'
    )
    send(dock, "studio", "ID,Title,Runtime\n1,Right,90\n")
    receipt = send(dock, "lab", "ID,Title,Runtime,Codec\n1,Wrong,92,AV1\n")
    assert (receipt["updated"], receipt["outranked"]) == (1, 1)
    assert dock.query() == [{"ID": "1", "Title": "Right", "Runtime": 92, "Codec": "AV1"}]
    assert dock.json("withdraw", "studio")["withdrawn"] == 1
    assert column(dock, "Title") == {"1": "Wrong"}


def test_among_equals_the_last_to_send_wins_changed_or_not(dock):
    for feed, title in (("a", "One"), ("b", "Uno"), ("a", "One")):
        send(dock, feed, f"ID,Title\n1,{title}\n")
        assert column(dock, "Title") == {"1": title}


def test_a_clear_cell_competes_like_a_value(dock):
    dock.configure('[feeds.a]\nclear = "#CLEAR"\npriority = 1\n[feeds.b]')
    send(dock, "a", "ID,Title,Tagline\n1,One,#CLEAR\n")
    assert send(dock, "b", "ID,Tagline\n1,Loud\n")["outranked"] == 1
    assert column(dock, "Tagline") == {"1": None}


def test_a_new_ranking_reaches_the_records_with_a_receipt_but_absent_settings_change_nothing(dock):
    dock.configure("[feeds.a]\n[feeds.b]")
    send(dock, "a", "ID,Title\n1,One\n")
    send(dock, "b", "ID,Title\n1,Uno\n")
    dock.configure("[feeds.a]\npriority = 1\n[feeds.b]")
    [receipt] = dock.json("pull")
    assert (receipt["kind"], receipt["updated"], column(dock, "Title")) == ("ranking", 1, {"1": "One"})
    for settings in ("[feeds.a]\npriority = 1\n[feeds.b]", "[feeds.b]", ""):
        dock.configure(settings)
        assert (sweep(dock.services), column(dock, "Title")) == ([], {"1": "One"})


def test_a_table_loaded_into_an_xml_collection_leaves_xml_replacing(dock):
    dock.configure('[feeds.register]\nrecord = "C"')
    send(dock, "register", '<A><C ID="1" Head="Ann" Phone="5"/></A>', name="a.xml")
    dock.load("ID,Segment\n1,Gold\n")
    send(dock, "register", '<A><C ID="1" Head="Bob"/></A>', name="a.xml")
    assert dock.query() == [{"ID": "1", "Head": "Bob", "Phone": None, "Segment": "Gold"}]


def test_a_snapshot_removes_what_it_drops_unless_another_partner_has_it(dock):
    dock.configure('[feeds.a]\nmode = "snapshot"\n[feeds.b]')
    send(dock, "a", titles(range(5)))
    send(dock, "b", "ID,Year\n3,2003\n")
    dock.load("ID,Note\n4,By hand\n9,Mine\n")
    preview, receipt = (send(dock, "a", titles(range(3)), *options) for options in (["--dry-run"], []))
    for one in (preview, receipt):
        assert (one["unchanged"], one["withdrawn"], one["removed"], one["withdrawn_ids"]) == (3, 2, 1, ["3", "4"])
    assert column(dock, "Title") == {"0": "Film 0", "1": "Film 1", "2": "Film 2", "3": None, "9": None}
    assert {change["action"] for change in dock.json("history", 4)[:3]} == {"remove"}
    dock.run("undo", receipt["id"])
    assert dock.query("SELECT Title, Note WHERE ID = 4") == [{"Title": "Film 4", "Note": "By hand"}]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("ID,Title,Year\n0,A,1\n1,B,2\n2,C", "cut off"),
        (zipped(a="ID,Title,Year\n0,A,1\n", b="Title\nNo ID\n"), "set aside"),
    ],
)
def test_a_file_that_is_not_whole_withdraws_nothing(dock, content, said):
    dock.configure('[feeds.a]\nmode = "snapshot"')
    send(dock, "a", titles(range(5)))
    receipt = send(dock, "a", content)
    assert (receipt["withdrawn"], len(dock.query())) == (0, 5)
    assert any("Nothing was withdrawn" in one["message"] and said in one["message"] for one in receipt["issues"])


def test_a_rejected_row_keeps_its_claim(dock):
    dock.configure('[feeds.a]\nmode = "snapshot"\nid_prefix = "a:"')
    send(dock, "a", titles(range(3)))
    assert send(dock, "a", "ID,Title\n0,Film 0\n1,Film, with a comma\n")["rejected"] == 1
    assert column(dock, "Title") == {"a:0": "Film 0", "a:1": "Film 1"}


AVAILS = """[feeds.a]
id = ["ALID", "Territory", "Start"]
replace_by = ["ALID", "Territory"]
delete_when = { EntryType = "Full Delete" }
newer_by = "Sent"
"""


def test_groups_are_replaced_and_deleted_and_others_stay(dock):
    dock.configure(AVAILS)

    def avails(*rows):
        receipt = send(dock, "a", "ALID,Territory,Start,EntryType,Sent\n" + "".join(f"{row}\n" for row in rows))
        counts = {name: receipt[name] for name in ("inserted", "updated", "unchanged", "skipped", "withdrawn")}
        windows = sorted(f"{one['ALID']} {one['Territory']} {one['Start']}" for one in dock.query())
        return {name: count for name, count in counts.items() if count}, windows

    avails("x,US,jan,,5", "x,US,mar,,5", "x,CA,jan,,5", "y,US,jan,,5")
    assert avails("x,US,feb,,6") == ({"inserted": 1, "withdrawn": 2}, ["x CA jan", "x US feb", "y US jan"])
    assert avails("x,CA,,full delete,4") == ({"skipped": 1}, ["x CA jan", "x US feb", "y US jan"])
    assert avails("x,CA,,full delete,7", "z,US,,Full Delete,7") == (
        {"updated": 1, "unchanged": 1, "withdrawn": 1},
        ["x US feb", "y US jan"],
    )
    avails("k,US,jan,,1", "k,CA,jan,,1")
    in_order = avails("y,US,may,,8", "y,US,,Full Delete,8", "x,US,,Full Delete,8", "x,US,dec,,8")
    assert in_order[1] == ["k CA jan", "k US jan", "x US dec"]


def test_a_row_after_a_delete_row_starts_afresh(dock):
    dock.configure('[feeds.a]\ndelete_when = { Action = ["D", "Delete"] }')
    send(dock, "a", "ID,Title,Year\n1,One,1991\n2,Two,1992\n3,Three,1993\n")
    receipt = send(dock, "a", "ID,Action,Title\n1,D,\n1,,Again\n2,,Dos\n2,delete,\n7,D,\n")
    assert [receipt[name] for name in ("read", "updated", "unchanged", "skipped", "removed")] == [5, 2, 1, 2, 1]
    assert column(dock, "Year") == {"1": None, "3": 1993}


def test_replace_by_on_a_column_that_the_file_lacks_changes_nothing(dock):
    dock.configure('[feeds.a]\nreplace_by = "Territory"')
    receipt = send(dock, "a", titles(range(3)))
    assert (receipt["status"], 'no "Territory"' in receipt["error"], dock.query()) == ("failed", True, [])


def test_id_prefix_and_set_show_in_answers(dock):
    dock.configure('[feeds.a]\nid_prefix = "a:"\nset = { Partner = "Acme", Tier = 2 }\n[feeds.b]\nid_prefix = "b:"')
    for feed in "ab":
        send(dock, feed, "ID,Title\n1,One\n")
    assert dock.query("SELECT ID, Partner, Tier ORDER BY ID") == [
        {"ID": "a:1", "Partner": "Acme", "Tier": 2},
        {"ID": "b:1", "Partner": None, "Tier": None},
    ]
    assert len(dock.query("ID = 'b:1'")) == len(dock.json("history", "b:1")) - 1 == 1


@pytest.mark.parametrize(
    ("stored", "kept", "setting", "status"),
    [(3, 0, "", "held"), (40, 31, "", "loaded"), (40, 30, "", "held"), (50, 40, "", "loaded"), (40, 25, 0.5, "loaded")],
)
def test_withdrawing_much_is_held(dock, stored, kept, setting, status):
    dock.configure('[feeds.a]\nmode = "snapshot"\n' + (setting and f"hold_withdrawals_above = {setting}"))
    send(dock, "a", titles(range(stored)))
    receipt = send(dock, "a", titles(range(kept)))
    assert (receipt["status"], receipt["withdrawn"]) == (status, stored - kept)
    assert len(dock.query()) == (stored if status == "held" else kept)


def test_a_snapshot_that_lacks_a_sheet_is_held_and_a_later_one_rejects_it(dock):
    def workbook(**sheets):
        with xlsxwriter.Workbook(path := dock.folder / "book.xlsx") as book:
            for name, ids in sheets.items():
                book.add_worksheet(name).write_column(0, 0, ["ID", *ids])
        return send(dock, "a", path)

    dock.configure('[feeds.a]\nmode = "snapshot"')
    workbook(Films=range(30), Shows=[99])
    held = workbook(Films=range(30))
    assert (held["status"], held["holds"]) == ("held", ['It lacks sheets that the last file had: "Shows".'])
    assert workbook(Films=range(31), Shows=[99])["status"] == "loaded"
    assert dock.json("deliveries", held["id"])["status"] == "rejected"


def test_a_retry_that_would_withdraw_later_claims_is_held(dock):
    dock.configure('[feeds.a]\nmode = "snapshot"')
    first = send(dock, "a", titles(range(30)))
    send(dock, "a", titles(range(31)))
    retried = dock.json("retry", first["id"])
    assert (retried["status"], len(dock.query())) == ("held", 31)
    assert "would withdraw 1 claims that later files sent" in retried["holds"][0]


def catalogue(word):
    return csv_bytes(
        ["ID", "Title", "Cast", "Genre"], *([f"s{n}", *(f"{word} {c}{n}" for c in "tcg")] for n in range(12))
    )


@pytest.mark.parametrize("settled_by", ["approval", "priority", "id_prefix"])
def test_other_things_under_the_same_ids_are_held_until_that_is_settled(dock, settled_by):
    dock.configure("[feeds.a]\n[feeds.b]")
    send(dock, "a", catalogue("Red"))
    held = send(dock, "b", catalogue("Blue"))
    assert (held["status"], 'id_prefix = "b:"' in held["holds"][0]) == ("held", True)
    setting = {"approval": "", "priority": "priority = 0", "id_prefix": 'id_prefix = "b:"'}[settled_by]
    dock.configure(f"[feeds.a]\n[feeds.b]\n{setting}")
    dock.run("approve" if settled_by != "priority" else "reject", held["id"])
    assert [send(dock, feed, catalogue(word))["status"] for feed, word in (("b", "Teal"), ("a", "Pink"))] == [
        "loaded"
    ] * 2
    assert len(dock.query()) == (24 if settled_by == "id_prefix" else 12)
    assert dock.load(catalogue("By hand"))["status"] == "loaded"


@pytest.mark.parametrize(("agreeing", "status"), [(60, "loaded"), (21, "loaded"), (19, "held"), (0, "held")])
def test_a_file_of_many_batches_is_judged_by_all_its_values(dock, monkeypatch, agreeing, status):
    def table(same):
        rows = ([n, *(f"{'Red' if n < same else 'Blue'} {c}{n}" for c in "tcg")] for n in range(60))
        return csv_bytes(["ID", "Title", "Cast", "Genre"], *rows)

    for module in ("core.limits", "flows.load.load", "flows.load.stage"):
        monkeypatch.setattr(f"chalicelib.{module}.BATCH_RECORDS", 5)
    dock.configure("[feeds.a]\n[feeds.b]")
    send(dock, "a", table(60))
    receipt = send(dock, "b", table(agreeing))
    assert (receipt["status"], receipt["updated"]) == (status, 60 - agreeing)


@pytest.mark.parametrize("ids", [["SKU"], ["Region", "ID"], ["ID"]])
def test_a_file_keyed_otherwise_is_refused_where_it_would_double_records(dock, ids):
    content = "ID,Region,SKU\n1,US,a\n2,CA,b\n"
    dock.load(content, "--id", "ID", "--id", "Region")
    options = [word for name in ids for word in ("--id", name)]
    assert "are keyed by ID + Region" in dock.load(content, *options)["error"]
    assert dock.load("ID,Region,SKU\n8,DE,z\n", *options)["inserted"] == 1
    assert len(dock.query()) == 3


def test_later_values_go_by_when_files_arrived(dock):
    dock.configure("[feeds.a]\nhold_above = 0.3")
    first, monday, tuesday = (send(dock, "a", titles(range(10), word))["id"] for word in ("Old", "Mon", "Tue"))
    dock.run("approve", monday)
    assert dock.json("approve", tuesday, "--dry-run")["newer_values"] == 0
    dock.run("approve", tuesday)
    assert dock.json("approve", dock.json("retry", first)["id"], "--dry-run")["newer_values"] == 10


def test_changes_are_reported_by_path_with_the_part_that_differs_and_for_every_field(dock):
    def company(status, word):
        wide = {f"Field {n}": word for n in range(150)}
        details = {"Status": status, "City": "Oslo", "Codes": [{"n": 1}, {"n": len(word)}]}
        return json.dumps([{"ID": 1, "Details": details, "Story": f"{'long ' * 100}{word} end", **wide}])

    dock.load(company("active", "old"), name="a.json")
    changes = {
        one["field"]: one["examples"][0] for one in dock.load(company("liquidated", "newer"), name="a.json")["changes"]
    }
    assert changes["Details.Status"] == {"id": "1", "old": "active", "new": "liquidated"}
    assert (changes["Details.Codes.n"]["new"], len(changes)) == (5, 153)
    assert changes["Story"]["old"].endswith("long old end") and changes["Story"]["new"].endswith("long newer end")
    [details] = [one for one in dock.json("history", 1) if one["field"] == "Details" and one["action"] == "update"]
    assert details["parts"][0] == {"path": "Details.Status", "old": "active", "new": "liquidated"}


def test_a_field_that_starts_to_repeat_is_named_in_the_receipt(dock):
    dock.load("<a><c ID='1'><Head>Ann</Head></c></a>", "--record", "c", name="a.xml")
    receipt = dock.load("<a><c ID='2'><Head>B</Head><Head>C</Head></c></a>", "--record", "c", name="b.xml")
    assert [one["message"] for one in receipt["issues"]] == ['"Head" now repeats, so answers give it as an array.']


def test_a_record_that_one_feed_claims_is_stored_once(dock):
    dock.configure('[feeds.a]\nclear = "#CLEAR"\n[feeds.b]')
    send(dock, "a", "ID,Title\n1,Unmistakable\n")
    send(dock, "b", "ID,Title\n2,Unmistakable\n1,Unmistakable\n")
    send(dock, "a", "ID,Title,Year\n3,Unmistakable,#CLEAR\n")
    assert [repr(document).count("Unmistakable") for document in dock.services.database.metadata.find()] == [1, 1, 1]


@pytest.mark.parametrize(("members", "status"), [({"shows_2": ""}, "loaded"), ({}, "held")])
def test_a_snapshot_whose_member_is_empty_or_missing_removes_nothing(dock, members, status):
    dock.configure('[feeds.a]\nmode = "snapshot"')
    send(dock, "a", zipped(films_1=titles(range(50)), shows_1=titles([98, 99])))
    assert send(dock, "a", zipped(films_2=titles(range(50)), **members))["status"] == status
    assert len(dock.query()) == 52


def test_a_snapshot_of_mostly_older_rows_that_would_withdraw_is_held(dock):
    dock.configure('[feeds.a]\nmode = "snapshot"\nnewer_by = "V"')
    for count, version in ((21, 2), (20, 1)):
        receipt = send(dock, "a", csv_bytes(["ID", "V"], *([n, version] for n in range(count))))
    assert (receipt["status"], len(dock.query())) == ("held", 21)


def test_undoing_the_approval_puts_the_collision_hold_back(dock):
    send(dock, "a", catalogue("Red"))
    held = send(dock, "b", catalogue("Blue"))["id"]
    dock.run("approve", held)
    dock.run("undo", held)
    assert send(dock, "b", catalogue("Blue"))["status"] == "held"


def test_an_export_loads_back_through_a_feed_with_a_prefix(dock):
    dock.configure('[feeds.a]\nid_prefix = "a:"')
    send(dock, "a", titles(range(2)))
    dock.run("query", "-o", path := dock.folder / "export.csv")
    assert send(dock, "a", path)["unchanged"] == 2


def test_a_delete_row_with_a_blank_in_its_group_says_that_it_withdraws_nothing(dock):
    dock.configure(AVAILS)
    send(dock, "a", "ALID,Territory,Start,EntryType,Sent\nx,US,jan,,5\n")
    issues = send(dock, "a", "ALID,Territory,Start,EntryType,Sent\nx,,,Full Delete,6\n")["issues"]
    assert [issue["row"] for issue in issues if "withdraws nothing" in issue["message"]] == [2]
