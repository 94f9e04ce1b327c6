"""Lists of receipts, and a delivery's issues."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import get_args

from chalicelib.core.catalog import Field
from chalicelib.core.errors import BadRequest, did_you_mean
from chalicelib.flows.review.receipts import receipt
from chalicelib.flows.services import Services
from chalicelib.output.formats import format_named
from chalicelib.store.mongo import deliveries
from chalicelib.store.mongo.database import Document
from chalicelib.store.mongo.deliveries import Delivery, Status
from chalicelib.store.mongo.issues import read_issues

STATUSES = [status for status in get_args(Status) if status != "void"]
ISSUE_COLUMNS = ("file", "sheet", "row", "column", "message")

_LONG_LISTS = ("issues", "changes", "sheets")


def list_receipts(
    services: Services,
    feed: str | None = None,
    status: str | None = None,
    collections: Sequence[str] = (),
    before: str | None = None,
    limit: int = 50,
    whole: bool = False,
) -> list[Document]:
    if status and status not in STATUSES:
        raise BadRequest(f'"{status}" is not a status.', did_you_mean(status, STATUSES))
    where: Document = {name: value for name, value in {"feed": feed, "status": status}.items() if value}
    if collections:
        where["collection"] = {"$in": list(collections)}
    if before:
        where["_id"] = {"$lt": deliveries.get(services.database, before).number}
    return list(map(receipt if whole else brief, deliveries.select(services.database, where, limit)))


def brief(delivery: Delivery) -> Document:
    return {name: value for name, value in receipt(delivery).items() if name not in _LONG_LISTS}


def all_issues(services: Services, delivery: Delivery) -> Iterator[Document]:
    """For a failed delivery, its error is the one issue."""
    if delivery.status == "failed":
        return iter([{**dict.fromkeys(ISSUE_COLUMNS), "file": delivery.file, "message": delivery.error}])
    found = islice(read_issues(services.database, delivery.loaded_turn or 0), delivery.outcome.get("issue_count", 0))
    return ({"file": issue.pop("member", delivery.file), **issue} for issue in found)


def issues_csv(services: Services, delivery: Delivery) -> Iterator[bytes]:
    columns, issues = {name: Field(name) for name in ISSUE_COLUMNS}, all_issues(services, delivery)
    return format_named("csv").write(columns, iter(lambda: list(islice(issues, 1000)), []))
