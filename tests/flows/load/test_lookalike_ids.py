"""A new ID that is a stored one in another spelling."""

import pytest

from tests.support.deliver import zipped
from tests.support.dock import csv_bytes


@pytest.mark.parametrize("prefix", ["", "acme:"])
def test_ids_that_have_lost_their_zeros_are_pointed_out(dock, prefix):
    dock.configure(f'[feeds.acme]\nid_prefix = "{prefix}"' if prefix else "[feeds.acme]")
    dock.load("ID,Title\n0042,Up\n0107,Alien\n1234,Heat\n", "--feed", "acme")
    assert dock.load("ID,Title\n1234,Heat\n99,Jaws\n", "--feed", "acme")["issues"] == []
    resaved = "ID,Title\n1234,Heat\n42,Up\n107,Alien\n"
    [issue] = dock.load(resaved, "--feed", "acme")["issues"]
    assert issue["row"] == 3 and f'"{prefix}42" makes a new record beside "{prefix}0042"' in issue["message"]
    assert dock.load(resaved, "--feed", "acme")["issues"] == []


@pytest.mark.parametrize(
    ("stored", "sent", "cause"),
    [
        ("tt42", "TT42", "letter case"),
        ("TRUE", "true", "letter case"),
        ("Up", "UP", "letter case"),
        ("0000000042", "42", "zeros"),
        ("42", "0042", "zeros"),
        ("9.90", "9.9", "zeros"),
        ("9.9", "9.900", "zeros"),
        ("09:05:00", "9:05", "one time"),
        ("9:05:07", "09:05:07", "one time"),
        ("9:05", "9:05:00", "one time"),
    ],
)
def test_another_spelling_is_pointed_out_by_the_dry_run_and_by_the_load(dock, stored, sent, cause):
    dock.load(f"ID,Title\n{stored},Up\n")
    for options in (["--dry-run"], []):
        [issue] = dock.load(f"ID,Title\nother,Heat\n{sent},Up\n", *options)["issues"]
        assert f'"{sent}" makes a new record beside "{stored}"' in issue["message"] and cause in issue["message"]
        assert (issue["row"], issue["column"], issue["id"]) == (3, "ID", sent)


@pytest.mark.parametrize(
    ("sent", "column"), [("Up,us,007", "Territory"), ("Up,US,7", "Episode"), ("UP,US,007", "Title")]
)
def test_the_part_of_a_composite_id_is_named(dock, sent, column):
    dock.configure('[feeds.acme]\nid = ["Title", "Territory", "Episode"]')
    dock.load("Title,Territory,Episode,Price\nUp,US,007,5\n", "--feed", "acme")
    [issue] = dock.load(f"Title,Territory,Episode,Price\n{sent},5\n", "--feed", "acme")["issues"]
    assert issue["column"] == column and 'beside "Up|US|007"' in issue["message"]


def test_a_snapshot_that_swaps_a_record_for_its_lookalike_says_so(dock):
    dock.configure('[feeds.acme]\nmode = "snapshot"')
    dock.load("ID,Title\n0042,Up\n1234,Heat\n", "--feed", "acme")
    receipt = dock.load("ID,Title\n42,Up\n1234,Heat\n", "--feed", "acme")
    assert receipt["removed"] == 1 and 'beside "0042"' in receipt["issues"][0]["message"]


def test_one_stray_is_found_in_a_large_file(dock):
    rows = [f"tt{number},Title {number}" for number in range(5000)]
    dock.load("\n".join(["ID,Title", *rows]))
    rows[4321] = rows[4321].upper()
    [issue] = dock.load("\n".join(["ID,Title", *rows]))["issues"]
    assert (issue["id"], issue["row"]) == ("TT4321", 4323)


def test_other_ids_and_two_spellings_in_one_file_raise_nothing(dock):
    dock.load("ID,Title\n420,Up\n9.09,Heat\n9:05:07,Jaws\n")
    assert dock.load("ID,Title\n42,Up\n9.9,Heat\n9:05,Jaws\nab,Big\nAB,Elf\n")["issues"] == []


def test_two_spellings_far_apart_in_one_file_raise_nothing(dock):
    dock.load("ID,Title\n0001,Up\n")
    rows = ["0007,Heat", *(f"x{number},Big" for number in range(5000)), "7,Jaws"]
    assert dock.load("\n".join(["ID,Title", *rows]))["issues"] == []


def test_it_is_pointed_out_again_after_an_undo(dock):
    dock.load("ID,Title\n0042,Up\n")
    dock.run("undo", dock.load("ID,Title\n42,Up\n")["id"])
    assert 'beside "0042"' in dock.load("ID,Title\n42,Up\n")["issues"][0]["message"]


def test_long_ids_with_more_spellings_than_one_command_holds(dock):
    names, part = [f"Part {number}" for number in range(6)], "Тихий Дон " * 15
    dock.configure(f"[feeds.acme]\nid = {names}")
    dock.load(csv_bytes(names, ["a"] * 6), "--feed", "acme")
    members = {f"m{at}": csv_bytes(names, *([f"{part}{at}-{row}"] * 6 for row in range(99))) for at in range(30)}
    receipt = dock.load(zipped(**members), "--feed", "acme", name="long.zip")
    assert (receipt["inserted"], receipt["issues"]) == (2970, [])
