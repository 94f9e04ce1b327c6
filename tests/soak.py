"""`make soak`: loaders and a database that are killed at random must end where the plain model does.

Usage: python -m tests.soak [KILLS [SEED]]
"""

import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from chalicelib import wiring
from chalicelib.core.errors import Unavailable
from chalicelib.core.values import shown
from chalicelib.flows.load import queue, tries
from chalicelib.flows.operate.retention import tend
from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.query.fields import list_fields
from chalicelib.flows.review.lookup import list_receipts
from chalicelib.local import mongod
from chalicelib.store.mongo import deliveries, leases
from tests.support.deliver import act, put
from tests.support.model import FEEDS, expected_fields, expected_records, random_file, replayed
from tests.support.state import history, stored_records

LOADERS = 8
IDS = 6000
DATABASE_EVERY = 4
"""After each so many kills of a loader, the database is killed while a loader is at work."""


def loader(settings, holder):
    # A short lease saves waiting, and on a busy machine also has live loaders taken over.
    leases.LEASE_SECONDS = 0.5
    tries.MAX_TRIES = 1000  # these deaths are not the files' fault
    take_turn = queue._take_turn

    def announced(turn):
        holder.value = os.getpid()
        try:
            return take_turn(turn)
        finally:
            holder.value = 0

    queue._take_turn = announced
    services = wiring.services(settings)
    while True:
        with suppress(Unavailable):
            sweep(services)
        time.sleep(0.2)


def crash_database(home):
    os.kill(int((home / "mongodb/mongod.lock").read_text()), signal.SIGKILL)
    while mongod._owner(home) is not None:
        time.sleep(0.01)
    mongod.start(home)


def soak(settings, kills, chance):
    services, context = wiring.services(settings), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["chalicelib.flows.operate.sweep", "chalicelib.wiring"])
    holder = context.RawValue("i", 0)

    def start():
        process = context.Process(target=loader, args=(settings, holder), daemon=True)
        process.start()
        return process

    loaders = {process.pid: process for process in (start() for _ in range(LOADERS))}
    files, undone, killed, crashes = {}, set(), 0, 0
    try:
        while killed < kills or deliveries.queued(services.database) or services.bucket.list("landing/"):
            if killed < kills and len(deliveries.queued(services.database)) < 3:
                loaded = deliveries.select(services.database, {"status": "loaded", "task": None})
                if loaded and chance.random() < 0.25:
                    act(services, "undo", (chosen := chance.choice(loaded)).id)
                    undone.add(chosen.file)
                else:
                    sent = files[name := f"{len(files)}.csv"] = random_file(chance, IDS, rows=5000)
                    put(services, name, sent.csv, sent.feed)
            time.sleep(chance.uniform(0, 1))
            assert all(process.is_alive() for process in loaders.values()), "a loader crashed"
            if holder.value and crashes < killed // DATABASE_EVERY:
                crash_database(settings.home)  # the loader lives, and goes on
                crashes += 1
            elif killed < kills and (victim := loaders.pop(holder.value, None)):
                victim.kill()
                victim.join()
                successor = start()
                loaders[successor.pid] = successor
                killed += 1
                print(f"\r{killed} kills, {len(files)} files, {len(undone)} undos", end="", file=sys.stderr)
    finally:
        for process in loaders.values():
            process.kill()
    tend(services)
    compare(services, files, undone, chance)
    print(f"{killed} kills (SIGKILL) of the loader at work among {LOADERS}, and {crashes} of MongoDB: no difference.")


def compare(services, files, undone, chance):
    receipts = list_receipts(services, limit=0)[::-1]
    assert sorted(one["file"] for one in receipts) == sorted(files), "each file is one delivery"
    for one in receipts:
        assert one["status"] == ("undone" if one["file"] in undone else "loaded"), one
        assert (
            len(files[one["file"]].rows)
            == one["read"]
            == sum(one[n] for n in ("inserted", "updated", "unchanged", "skipped"))
        )
    standing = [files[one["file"]] for one in receipts if one["status"] == "loaded"]
    expected = expected_records(standing)
    assert {key: shown(record) for key, record in stored_records(services).items()} == expected
    assert {field["name"]: field["records"] for field in list_fields(services, "metadata")} == expected_fields(standing)
    sample = [f"r{number}" for number in chance.sample(range(IDS), 200)]
    for record_id in sample:
        assert replayed(history(services, record_id) or []) == expected.get(record_id, {})
    archived = {
        one.key.rpartition("/")[2]: b"".join(services.bucket.read(one.key))
        for one in services.bucket.list("processed/")
    }
    assert archived == {name: sent.csv for name, sent in files.items()}
    print(
        f"\nCompared with the model: {len(expected):,} records, the catalog's counts, {len(receipts)} receipts"
        f" ({len(undone)} undone), {len(sample)} histories and {len(archived)} archived files."
    )


def main(kills=200, seed=1):
    with tempfile.TemporaryDirectory() as folder:
        (feeds := Path(folder, "feeds.toml")).write_text(FEEDS)
        try:
            soak(wiring.Settings(str(feeds), None, None, Path(folder)), kills, random.Random(seed))
        finally:
            mongod.stop(Path(folder))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
