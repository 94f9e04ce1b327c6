"""Receipts: what a person is told about a delivery."""

from chalicelib.core.values import moment
from chalicelib.store.mongo.database import Document
from chalicelib.store.mongo.deliveries import Delivery

_NOTHING: Document = {
    **dict.fromkeys(("read", "inserted", "updated", "unchanged", "skipped", "rejected"), 0),
    "new_fields": [],
    "issues": [],
    "issue_count": 0,
    "overwritten": 0,
    "changes": [],
    "sheets": [],
}


def receipt(delivery: Delivery) -> Document:
    undone = delivery.undone
    return {
        "id": delivery.id,
        "feed": delivery.feed,
        "collection": delivery.collection,
        "file": delivery.file,
        "status": delivery.status,
        **present(delivery.outcome),
        "error": delivery.error,
        "pending": delivery.task if delivery.task in ("undo", "reject") else None,
        "received": moment(delivery.received),
        "finished": moment(delivery.finished),
        "approved": delivery.approved,
        "retry_of": delivery.retry_of,
        "undone": undone and {"time": moment(undone["time"]), **undone["outcome"]},
    }


def present(outcome: Document) -> Document:
    sheets = [{**sheet, "columns": dict(sheet["columns"])} for sheet in outcome.get("sheets", ())]
    return {**_NOTHING, **outcome, "sheets": sheets}
