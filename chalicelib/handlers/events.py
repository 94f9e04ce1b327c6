"""The Lambdas that run on a schedule or on an S3 event. Each calls a flow, and logs and counts what it did."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from chalicelib import wiring
from chalicelib.core.answers.receipts import Counts
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import FeeddockError
from chalicelib.flows.services import Services
from chalicelib.handlers.telemetry import count, logger
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.database import database_errors

MARGIN_SECONDS = 60


def pull(context: Any) -> None:
    from chalicelib.flows.pull.schedule import pull as fetch

    with _invocation() as services:
        pulled = fetch(services, deadline=Deadline.of(context, MARGIN_SECONDS))
    for feed in pulled:
        facts = {"feed": feed.feed, "files": [delivery.file for delivery in feed.deliveries], "error": feed.error}
        (logger().warning if feed.error else logger().info)("Pulled", extra=facts)
    count(FilesLanded=sum(len(feed.deliveries) for feed in pulled), FeedErrors=sum(bool(feed.error) for feed in pulled))


def load(key: str, context: Any) -> None:
    from chalicelib.flows.operate.sweep import answer_event

    with _invocation() as services:
        _report(answer_event(services, key, Deadline.of(context, MARGIN_SECONDS)))


def prepare(key: str) -> None:
    from chalicelib.flows.prepare import preparer
    from chalicelib.flows.prepare.crew import take_request

    bucket = wiring.open_bucket(wiring.Settings.from_environment())
    if request := take_request(bucket, key):
        logger().info("Prepared", extra={"parts": preparer.prepare(bucket, request)})


def sweep(context: Any) -> None:
    from chalicelib.flows.operate.sweep import backlog
    from chalicelib.flows.operate.sweep import sweep as finish

    with _invocation() as services:
        waiting, oldest = backlog(services)
        count(Sweeps=1, Waiting=waiting, OldestWaitingSeconds=oldest)
        _report(finish(services, Deadline.of(context, MARGIN_SECONDS)))


def export(context: Any) -> None:
    from chalicelib.flows.query.export_runs import run_exports

    with _invocation() as services:
        run_exports(services, Deadline.of(context, MARGIN_SECONDS))


@contextmanager
def _invocation() -> Iterator[Services]:
    logger()
    try:
        with database_errors():
            yield wiring.services()
    except FeeddockError as error:
        logger().error(str(error), extra={"code": error.code})
        # Lambda would print the cause, and a driver's own message can name hosts and users.
        raise error from None


def _report(finished: list[Delivery]) -> None:
    for delivery in finished:
        counts = {name: getattr(delivery.outcome, name) for name in Counts.__struct_fields__}
        facts = {"delivery": delivery.id, "feed": delivery.feed, "file": delivery.file, "status": delivery.status}
        logger().info("Delivery finished", extra={**facts, **counts, "error": delivery.error})
    if finished:
        loaded = [delivery.outcome for delivery in finished if delivery.status == "loaded"]
        count(
            FilesLoaded=len(loaded),
            FilesFailed=sum(delivery.status == "failed" for delivery in finished),
            FilesHeld=sum(delivery.status == "held" for delivery in finished),
            RowsRead=sum(outcome.read for outcome in loaded),
            RowsRejected=sum(outcome.rejected for outcome in loaded),
        )
