"""Random deliveries, undos and faults, beside a plain model."""

import random

import pytest

from chalicelib.core.values import shown
from chalicelib.flows.operate.retention import tend
from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.query.fields import list_fields
from chalicelib.flows.review.lookup import list_receipts
from tests.support.deliver import act, put
from tests.support.faults import Fault, recover, under
from tests.support.model import FEEDS, expected_fields, expected_records, random_file, replayed
from tests.support.state import history, stored_records


@pytest.mark.parametrize("seed", range(6))
def test_the_records_catalog_and_history_always_agree_with_the_model(dock, seed):
    dock.configure(FEEDS)
    services, chance, standing = dock.services, random.Random(seed), {}
    for step in range(45):
        if undoing := standing and chance.random() < 0.4:
            act(services, "undo", undone := chance.choice(list(standing)))
            del standing[undone]
        else:
            again = standing and chance.random() < 0.3
            sent = [*standing.values()][-1] if again else random_file(chance, ids=6, rows=4)
            put(services, f"{step}.csv", sent.csv, sent.feed)
        for _ in range(chance.randint(0, 2)):
            fault = Fault(chance.randrange(25), chance.choice(["before", "after", "kill", "outage"]))
            with under(fault, services) as faulty:
                sweep(faulty)
        recover(services)
        tend(services)

        if not undoing:
            [receipt] = list_receipts(services, limit=1)
            before = expected_records(list(standing.values()))
            standing[receipt["id"]] = sent
            after = expected_records(list(standing.values()))
            assert (receipt["file"], receipt["status"]) == (f"{step}.csv", "loaded")
            assert receipt["inserted"] == len(after) - len(before)
            assert receipt["updated"] == sum(before[key] != after[key] for key in before)
            assert (
                receipt["read"]
                == len(sent.rows)
                == sum(receipt[n] for n in ("inserted", "updated", "unchanged", "skipped"))
            )
        expected = expected_records(list(standing.values()))
        assert {key: shown(record) for key, record in stored_records(services).items()} == expected
        fields = {field["name"]: field["records"] for field in list_fields(services, "metadata")}
        assert fields == expected_fields(list(standing.values()))
    for number in range(6):
        assert replayed(history(services, f"r{number}") or []) == expected.get(f"r{number}", {})
