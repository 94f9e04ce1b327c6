"""Random deliveries, corrections, holds, undos, replays and faults, beside a plain model."""

import random

import pytest

from chalicelib.flows.operate.retention import tend
from chalicelib.flows.operate.sweep import sweep
from tests.support.faults import Fault, recover, under
from tests.support.story import Story


@pytest.mark.parametrize("seed", range(6))
def test_the_records_catalog_and_history_always_agree_with_the_model(dock, seed):
    services, chance = dock.services, random.Random(seed)
    story = Story(services, dock.folder / "feeds.toml", chance, ids=6, rows=4)
    for _ in range(50):
        story.begin()
        for _ in range(chance.randint(0, 2)):
            fault = Fault(chance.randrange(35), chance.choice(["before", "after", "kill", "outage"]))
            with under(fault, services) as faulty:
                sweep(faulty)
        recover(services)
        tend(services)
        story.check()
    story.check_histories(f"r{number}" for number in range(6))
