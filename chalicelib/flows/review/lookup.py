"""Lists of receipts, and a delivery's issues."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import get_args

from chalicelib.core.answers.receipts import ListedIssue, Status
from chalicelib.core.catalog import Field
from chalicelib.core.errors import BadRequest, did_you_mean
from chalicelib.core.model import Record
from chalicelib.flows.partners.disclosure import partner_error, partner_issue
from chalicelib.flows.services import Services
from chalicelib.output.formats import format_named
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.arrivals.issues import read_issues

STATUSES = get_args(Status)
ISSUE_COLUMNS = ("file", "sheet", "row", "column", "message", "id", "value", "kind")


def list_deliveries(
    services: Services,
    feed: str | None = None,
    status: str | None = None,
    collections: Sequence[str] = (),
    before: str | None = None,
    limit: int = 50,
) -> list[Delivery]:
    if status and status not in STATUSES:
        raise BadRequest(f'"{status}" is not a status.', did_you_mean(status, STATUSES))
    number = deliveries.get(services.database, before).number if before else None
    return deliveries.select(
        services.database, feed=feed, status=status, collections=collections, before=number, limit=limit
    )


def delivery_issues(services: Services, delivery: Delivery, for_partner: bool = False) -> Iterator[ListedIssue]:
    """For a failed delivery, its error is the one issue. Once they have expired, only the receipt's are left."""
    if delivery.status == "failed":
        error = delivery.error or ""
        return iter([ListedIssue(partner_error(error, delivery.file) if for_partner else error, kind="file")])
    kept = islice(read_issues(services.database, delivery.loaded_turn or 0), delivery.outcome.issue_count)
    first = next(kept, None)
    found = chain([first], kept) if first else iter(delivery.outcome.issues)
    return map(partner_issue, found) if for_partner else found


def all_issues(services: Services, delivery: Delivery, for_partner: bool = False) -> Iterator[Record]:
    for issue in delivery_issues(services, delivery, for_partner):
        file = issue.member if isinstance(issue.member, str) else delivery.file
        yield {"file": file, **{name: getattr(issue, name) for name in ISSUE_COLUMNS[1:]}}


def issues_csv(services: Services, delivery: Delivery, for_partner: bool = False) -> Iterator[bytes]:
    columns, issues = {name: Field(name) for name in ISSUE_COLUMNS}, all_issues(services, delivery, for_partner)
    return format_named("csv").write(columns, iter(lambda: list(islice(issues, 1000)), []))
