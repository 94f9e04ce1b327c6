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
from collections import Counter
from contextlib import suppress
from pathlib import Path

from pymongo.errors import OperationFailure

from chalicelib import wiring
from chalicelib.core.errors import Unavailable
from chalicelib.flows.operate.retention import tend
from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.queue import queue, tries
from chalicelib.flows.rebuild.rebuild import rebuild
from chalicelib.local import mongod
from chalicelib.store.mongo import leases
from chalicelib.store.mongo.arrivals import deliveries
from tests.support.state import receipts
from tests.support.story import Story

LOADERS = 8
IDS = 6000
DATABASE_EVERY = 4
"""After each so many kills of a loader, the database is killed while a loader is at work."""


def loader(settings, holder):
    # A short lease saves waiting, and on a busy machine also has live loaders taken over.
    leases.LEASE_SECONDS = 0.5
    tries.MAX_TRIES = 1000  # these deaths are not the files' fault
    do_tasks = queue.do_tasks

    def announced(job):
        holder.value = os.getpid()
        try:
            return do_tasks(job)
        finally:
            holder.value = 0

    queue.do_tasks = announced
    services = wiring.services(settings)
    while True:
        with suppress(Unavailable):
            sweep(services)
        time.sleep(0.2)


def rebuilder(settings):
    leases.LEASE_SECONDS = 0.5
    rebuild(wiring.services(settings))


def crash_database(home):
    os.kill(int((home / "mongodb/mongod.lock").read_text()), signal.SIGKILL)
    while mongod._owner(home) is not None:
        time.sleep(0.01)
    mongod.start(home)


def back_up(services, story):
    # MongoDB has no snapshot of a collection that has only just been made or indexed.
    with suppress(OperationFailure), services.database.client.start_session(snapshot=True) as session:
        story.back_up(session)


def soak(settings, kills, chance):
    services, context = wiring.services(settings), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["chalicelib.flows.operate.sweep", "chalicelib.wiring"])
    holder = context.RawValue("i", 0)

    def start():
        process = context.Process(target=loader, args=(settings, holder), daemon=True)
        process.start()
        return process

    def rebuild_among_loaders(replace_database):
        """The first rebuild is killed."""
        for process in loaders.values():
            process.kill()
            process.join()
        replace_database()
        loaders.clear()
        loaders.update({process.pid: process for process in (start() for _ in range(LOADERS))})
        first = context.Process(target=rebuilder, args=(settings,), daemon=True)
        first.start()
        first.join(chance.uniform(0, 3))
        first.kill()
        first.join()
        return rebuild(services)

    loaders = {process.pid: process for process in (start() for _ in range(LOADERS))}
    story = Story(services, Path(settings.config), chance, IDS, rows=5000, rebuild=rebuild_among_loaders)
    killed = crashes = 0
    try:
        while True:
            if not services.bucket.list("landing/") and not deliveries.queued(services.database):
                story.check()
                if killed >= kills:
                    break
                story.begin()
            time.sleep(chance.uniform(0, 0.7))
            assert all(process.is_alive() for process in loaders.values()), "a loader crashed"
            if holder.value and crashes < killed // DATABASE_EVERY:
                crash_database(settings.home)  # the loader lives, and goes on
                crashes += 1
            elif killed < kills and (victim := loaders.pop(holder.value, None)):
                victim.kill()
                victim.join()
                if chance.random() < 0.2:
                    back_up(services, story)
                successor = start()
                loaders[successor.pid] = successor
                killed += 1
                print(f"\r{killed} kills, {len(story.done)} steps", end="", file=sys.stderr)
    finally:
        for process in loaders.values():
            process.kill()
    tend(services)
    compare(services, story, chance)
    print(f"{killed} kills (SIGKILL) of the loader at work among {LOADERS}, and {crashes} of MongoDB: no difference.")


def compare(services, story, chance):
    """The records and the catalog have been compared after each step."""
    files = [one["file"] for one in receipts(services) if one["kind"] == "file"]
    assert sorted(files) == sorted(story.files), "each file is one delivery"
    story.check_histories(sample := [f"r{number}" for number in chance.sample(range(IDS), 50)])
    archived = {
        one.key.rpartition("/")[2]: b"".join(services.bucket.read(one.key))
        for folder in ("processed/", "held/", "failed/")
        for one in services.bucket.list(folder)
    }
    assert archived == {name: file.csv for name, file in story.files.items()}
    steps = ", ".join(f"{count} {step[1:]}" for step, count in Counter(story.done).most_common())
    print(f"\nCompared with the model after each step ({steps}), then {len(sample)} histories and the archive.")


def main(kills=200, seed=1):
    with tempfile.TemporaryDirectory() as folder:
        (feeds := Path(folder, "feeds.toml")).touch()
        try:
            soak(wiring.Settings(str(feeds), None, None, Path(folder)), kills, random.Random(seed))
        finally:
            mongod.stop(Path(folder))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
