"""Readers beside the model's random story: they see only states that the model had."""

import random

import pytest

from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.query.as_of import Gone
from chalicelib.flows.rebuild.rebuild import rebuild
from chalicelib.store.mongo.answers import snapshots
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.database import now
from tests.support.faults import let_leases_run_out, recover, under
from tests.support.readers import Mirror, Watching, answered, by_id, filled
from tests.support.story import Story


@pytest.mark.parametrize(("seed", "has_snapshots"), [(1, True), (2, False)])
def test_answers_changes_and_as_of_agree_with_the_model(dock, seed, has_snapshots):
    services, chance = dock.services, random.Random(seed)
    if not has_snapshots:
        snapshots.do_without(services.database)
    quick, slow, seen, copies, past = Mirror(services), Mirror(services), [], [], {}

    def look():
        rows, columns, warning = answered(services)
        assert not (warning and has_snapshots)
        seen.extend([] if warning else [(by_id(rows), columns)])
        quick.follow(2)
        copies.append(dict(quick.records))

    def rebuild_and_start_again(replace_database):
        replace_database()
        let_leases_run_out(services)
        report = rebuild(services)
        for mirror in (quick, slow) if report.turns else ():
            with pytest.raises(Gone):
                mirror.page()
            mirror.__init__(services)
        return report

    def check_past(as_of):
        rows, _, warning = answered(services, as_of=as_of)
        assert (by_id(rows), warning) == (past[as_of], None), as_of

    story = Story(services, dock.folder / "feeds.toml", chance, ids=6, rows=4, rebuild=rebuild_and_start_again)
    for _ in range(20):
        before, sent = story.model, len(quick.sent)
        story.begin()
        for fault_at in (chance.randrange(50), None):
            with under(Watching(look, fault_at, chance.choice(["after", "kill"])), services) as faulty:
                sweep(faulty)
            let_leases_run_out(services)
        recover(services)
        story.check()
        look()
        slow.page(1)

        models = [before.records, story.model.records]
        assert all(one in [(model.records, set(model.fields)) for model in (before, story.model)] for one in seen)
        assert all(copy in models for copy in copies)
        assert (seen[-1][0], copies[-1]) == (story.model.records, story.model.records)
        for change in quick.sent[sent:]:
            assert (change["record"] and filled(change["record"])) in [model.get(change["id"]) for model in models]
            assert any(change["id"] in model for model in models)
        seen.clear()
        copies.clear()

        past[now().isoformat(timespec="milliseconds")] = story.model.records
        latest = deliveries.latest_in(services.database, "metadata")
        if latest and latest.status == "loaded":
            past.setdefault(latest.id, story.model.records)
        check_past(chance.choice(sorted(past)))
    for as_of in past:
        check_past(as_of)
    slow.follow(3)
    assert slow.records == story.model.records
