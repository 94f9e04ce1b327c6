"""Whatever is stored fits at the stated limits, or its file is refused cleanly."""

import random
import tracemalloc

import pytest

from chalicelib.core import limits
from chalicelib.flows.load import load, stage
from chalicelib.store.mongo.contents import record_sizes
from tests.support.deliver import zipped
from tests.support.dock import csv_bytes


def wide(seed, columns, word="x"):
    chance = random.Random(seed)
    return csv_bytes(["ID", *(chance.randbytes(250).hex() for _ in range(columns))], ["1", *[word] * columns])


def test_long_names_fill_the_catalog_up_to_a_limit_and_later_files_still_load(dock):
    receipts = [dock.load(wide(seed, 3000)) for seed in range(5)]
    assert [one["status"] for one in receipts] == ["loaded"] * 4 + ["failed"]
    assert f"past {limits.CATALOG_NAME_BYTES // limits.MB} MB" in receipts[-1]["error"]
    assert dock.load("ID,Title\n2,Two\n")["inserted"] == 1


def test_the_receipt_of_many_wide_members_fits(dock):
    receipt = dock.load(zipped(**{f"m{n}": wide(0, 1000, f"word {n}") for n in range(40)}))
    assert (receipt["status"], receipt["updated"], len(receipt["sheets"])) == ("loaded", 39, 40)
    assert len(dock.json("deliveries", receipt["id"])["changes"]) == 1000


def test_a_judged_file_that_outgrows_memory_is_staged_in_the_bucket(dock, monkeypatch):
    monkeypatch.setattr(stage, "MEMORY_BYTES", 1000)
    dock.configure('[feeds.a]\nmode = "snapshot"')
    for count in (5000, 4500):
        receipt = dock.load(csv_bytes(["ID", "N"], *([n, count] for n in range(count))), "--feed", "a")
    assert (receipt["updated"], receipt["removed"]) == (4500, 500)
    assert dock.query("SELECT COUNT(*) AS n, MAX(N) AS most") == [{"n": 4500, "most": 4500}]
    assert dock.services.bucket.list("staged/") == []


@pytest.mark.parametrize("command", ["withdraw acme", "undo 2", "pull", "retry 2"])
def test_work_on_large_stored_records_does_not_hold_them_all_in_memory(dock, monkeypatch, command):
    monkeypatch.setattr(load, "MEMORY_BYTES", limits.MB)
    monkeypatch.setattr(record_sizes, "_MOST_BYTES", limits.MB // 4)
    dock.configure("[feeds.acme]\n[feeds.lab]")
    dock.load(csv_bytes(["ID", "Text", "N"], *([n, "x" * 30_000, 1] for n in range(500))), "--feed", "acme")
    dock.load(csv_bytes(["ID", "N"], *([n, 2] for n in range(500))), "--feed", "lab")
    dock.configure("[feeds.acme]\npriority = 1\n[feeds.lab]")
    tracemalloc.start()
    try:
        assert dock.run(*command.split()).exit_code == 0
        assert tracemalloc.get_traced_memory()[1] < 14 * limits.MB
    finally:
        tracemalloc.stop()
    left = {"texts": 0, "total": 1000} if "withdraw" in command else {"texts": 500, "total": 500}
    assert dock.query("SELECT COUNT(Text) AS texts, SUM(N) AS total") == [left]
