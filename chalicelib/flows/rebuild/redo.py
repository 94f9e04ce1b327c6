"""Taking one turn of the ledger again, through the ordinary loader."""

from contextlib import suppress
from datetime import datetime

from msgspec.structs import asdict, replace

from chalicelib.core.answers.receipts import Counts
from chalicelib.core.config import Config
from chalicelib.core.deadline import NEVER
from chalicelib.core.errors import BadFile, NotFound
from chalicelib.flows.intake.archive import discard_spent_batches
from chalicelib.flows.intake.landing import bytes_of
from chalicelib.flows.load.job import Job
from chalicelib.flows.load.load import draft_of, dry_run
from chalicelib.flows.load.settings import ranking_for
from chalicelib.flows.queue.tasks import do_tasks
from chalicelib.flows.rewrite.timeline import timeline
from chalicelib.flows.services import Services
from chalicelib.store.bucket.ledger import Turn
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.answers import rewind
from chalicelib.store.mongo.arrivals import deliveries, delivery_rebuild
from chalicelib.store.mongo.arrivals.issues import drop_issues_from
from chalicelib.store.mongo.contents import catalogs, journal
from chalicelib.store.mongo.contents.catalogs import CollectionState
from chalicelib.store.mongo.contents.journal import stamp_of
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.leases import Lease

_LOAD_COUNTS = [name for name in Counts.__struct_fields__ if name != "issue_count"]
_UNDO_COUNTS = ["restored", "removed", "refused"]


def redo(services: Services, lease: Lease, turn: Turn) -> None:
    database, then = services.database, turn.delivery
    known = deliveries.whole(database, [then.number]).get(then.number)
    if known and known.turn == then.turn and known.task == "archive":
        done = known
    else:
        if known and known.turn == then.turn:
            _erase(Job(services, lease, known, NEVER))
        done = _run(services, lease, turn, known)
    if done.task:
        rewind.date_turn(database, then.turn, _ended(then))
        discard_spent_batches(services, done)
    delivery_rebuild.put_back(database, lease, _settled(then, done), turn.landed)


def _run(services: Services, lease: Lease, turn: Turn, known: Delivery | None) -> Delivery:
    """Only a load or an undo that succeeded has left anything in the records, so no other is run."""
    then = turn.delivery
    if then.loaded_turn == then.turn and then.status == "loaded":
        start = replace(then, task="load", status="waiting", approved=True, error=None, rewrites=[])
    elif then.status == "undone" and known and known.status == "loaded":
        start = replace(known, task="undo", turn=then.turn, archive=then.archive, ranking=then.ranking)
    elif then.status in ("loaded", "undone"):
        return known or replace(then, status="failed", error="The ledger lacks the turn that loaded it.")
    else:
        if then.status == "held" and then.outcome.issue_count and then.ranking:
            _list_issues(Job(services, lease, then, NEVER))
        return then
    start.redo, start.queued, start.based_on, start.tries, start.resumable = turn.redo, now(), None, 0, False
    if start.ranking is None:  # database format 1 kept none
        state = catalogs.read_state(services.database, then.collection) or CollectionState()
        start.ranking = ranking_for(Config({then.feed: then.settings} if then.settings else {}), then.collection, state)
    delivery_rebuild.put_back(services.database, lease, start, turn.landed)
    return do_tasks(Job(services, lease, start, NEVER))


def _erase(job: Job) -> None:
    """Leave no trace of a turn that was under way. It cannot go on, since its saved batches are gone by now."""
    database, collection, span = job.database, job.collection, (stamp_of(job.turn), stamp_of(job.turn + 1))
    changed = ([one.id for one in entry.merged.all_changes()] for entry in journal.entries(database, collection, *span))
    with timeline(job.services, job.records, job.before.first_feed or "", changed) as opened:
        opened.read(*span)
        for batch in opened.rewound(lambda record_id, current: current.stamp < span[0]):
            job.lease.check()
            rewind.put_records_back(database, collection, {one: past for one, (_, past) in batch.items()})
    job.lease.check()
    rewind.forget_turn(database, job.turn)
    drop_issues_from(database, job.turn, 0)
    if job.has_written_state:
        job.write_state(job.before)


def _list_issues(job: Job) -> None:
    """A receipt has only the first of a held file's issues."""
    with suppress(BadFile, NotFound), job.services.bucket.fetch(bytes_of(job.services, job.delivery)) as path:
        dry_run(draft_of(job), path)


def _settled(then: Delivery, done: Delivery) -> Delivery:
    """The receipt is the one that it had, unless that is no longer true."""
    settled = replace(then, readings=done.readings, rewrites=done.rewrites, difference=done.difference)
    if difference := _difference(then, done):
        settled.status, settled.outcome, settled.undone = done.status, done.outcome, done.undone
        settled.error, settled.difference = done.error, done.difference or difference
    return settled


def _difference(then: Delivery, done: Delivery) -> str | None:
    if done.status != then.status:
        return f"It was {then.status}, and is now {done.status}. {done.error or ''}".strip()
    if then.undone and done.undone:
        was, is_now, names = asdict(then.undone), asdict(done.undone), _UNDO_COUNTS
    else:
        was, is_now, names = asdict(then.outcome), asdict(done.outcome), _LOAD_COUNTS
    changed = [f"{name} was {was[name]:,} and is {is_now[name]:,}" for name in names if was[name] != is_now[name]]
    return f"Its counts differ: {', '.join(changed)}." if changed else None


def _ended(delivery: Delivery) -> datetime:
    if delivery.undone and delivery.undone.time:
        return datetime.fromisoformat(delivery.undone.time).replace(tzinfo=None)
    return delivery.finished or delivery.received
