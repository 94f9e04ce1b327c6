"""Random deliveries, corrections, holds, undos, replays, rebuilds and faults, beside a plain model."""

import random

import pytest

from chalicelib.flows.load import resent
from chalicelib.flows.operate.retention import tend
from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.rebuild.rebuild import rebuild
from tests.support.faults import Fault, let_leases_run_out, recover, under
from tests.support.story import Story


@pytest.mark.parametrize("seed", range(4))
def test_the_records_catalog_and_history_always_agree_with_the_model(dock, monkeypatch, seed):
    monkeypatch.setattr(resent, "SMALLEST_BYTES", 0)
    services, chance = dock.services, random.Random(seed)

    def meet_a_fault(work, calls):
        fault = Fault(chance.randrange(calls), chance.choice(["before", "after", "kill", "outage"]))
        with under(fault, services) as faulty:
            work(faulty)

    def rebuild_with_a_fault(replace_database):
        replace_database()
        let_leases_run_out(services)
        meet_a_fault(rebuild, 200)
        let_leases_run_out(services)
        return rebuild(services)

    story = Story(services, dock.folder / "feeds.toml", chance, ids=6, rows=4, rebuild=rebuild_with_a_fault)
    for _ in range(50):
        story.begin()
        for _ in range(chance.randint(0, 2)):
            meet_a_fault(sweep, 40)
            if chance.random() < 0.2:
                story.back_up()
        recover(services)
        tend(services)
        story.check()
    story.check_histories(f"r{number}" for number in range(6))
