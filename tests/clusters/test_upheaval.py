"""The model's story on thousands of records, while primaries step down and chunks move under its loads and undos."""

import random
from concurrent.futures import ThreadPoolExecutor

from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.rebuild.rebuild import rebuild
from chalicelib.store.mongo.database import database_errors
from tests.support.faults import Fault, let_leases_run_out, under
from tests.support.story import Story

IDS, STEPS = 4000, 12


def tell_story(dock, seed, disturb):
    """In each step `disturb` runs beside the loader, from its first write of records on."""
    services, chance, disturbed = dock.services, random.Random(seed), set()

    def disturbed_and_again(work):
        """An outage may end a run, as it may end a Lambda's. The next must finish the work."""
        with ThreadPoolExecutor() as pool:
            started = []
            with under(AtAWrite(lambda: started.append(pool.submit(disturb))), services) as faulty, database_errors():
                work(faulty)
            for one in started:
                one.result()
                disturbed.add(story.done[-1])
        let_leases_run_out(services)

    def rebuild_disturbed(replace_database):
        replace_database()
        disturbed_and_again(rebuild)
        return rebuild(services)

    story = Story(services, dock.folder / "feeds.toml", chance, IDS, rows=IDS, rebuild=rebuild_disturbed)
    for _ in range(STEPS):
        story.begin()
        disturbed_and_again(sweep)
        sweep(services)
        story.check()
    story.check_histories(f"r{number}" for number in chance.sample(range(IDS), 20))
    assert disturbed >= {"_file", "_undo"}


class AtAWrite(Fault):
    """Strikes at the first write of records."""

    def __init__(self, kind):
        super().__init__(kind=kind)

    def run(self, name, error, call):
        if name in ("metadata.insert_many", "metadata.bulk_write", "metadata.delete_many"):
            self.at = name
        return super().run(name, error, call)


def test_the_records_agree_with_the_model_while_primaries_step_down(dock, cluster):
    tell_story(dock, 1, cluster.change_primary)


def test_the_records_agree_with_the_model_while_chunks_move(dock, sharded):
    database, chance = dock.services.database, random.Random(0)

    def move_chunks():
        for namespace in (database["metadata"].full_name, chance.choice(sharded.namespaces(database))):
            sharded.move(namespace, chance.choice(sharded.chunks(namespace)))

    tell_story(dock, 2, move_chunks)
