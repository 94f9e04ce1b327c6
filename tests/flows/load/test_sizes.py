"""Whatever is stored fits at the stated limits, or its file is refused cleanly."""

import random
import tracemalloc

from chalicelib.core import limits
from chalicelib.flows.load import load, stage, withdrawals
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


def test_a_withdrawal_does_not_hold_all_its_records_in_memory(dock, monkeypatch):
    monkeypatch.setattr(load, "MEMORY_BYTES", limits.MB)
    monkeypatch.setattr(withdrawals, "BATCH_RECORDS", 10)
    dock.load(csv_bytes(["ID", "Text"], *([n, "x" * 30_000] for n in range(500))))
    tracemalloc.start()
    try:
        assert dock.json("withdraw", "manual")["removed"] == 500
        assert tracemalloc.get_traced_memory()[1] < 12 * limits.MB
    finally:
        tracemalloc.stop()
