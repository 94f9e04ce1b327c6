"""From a delivery to its receipt."""

from typing import TypeVar

from msgspec.structs import asdict

from chalicelib.core.answers.receipts import BriefReceipt, Outcome, Receipt
from chalicelib.core.values import moment
from chalicelib.store.delivery import Delivery

_Shape = TypeVar("_Shape", bound=BriefReceipt)


def receipt(delivery: Delivery) -> Receipt:
    return _filled(Receipt, delivery)


def brief(delivery: Delivery) -> BriefReceipt:
    return _filled(BriefReceipt, delivery)


def with_outcome(shown: _Shape, outcome: Outcome) -> _Shape:
    for name, value in asdict(outcome).items():
        if name in shown.__struct_fields__:
            setattr(shown, name, value)
    return shown


def _filled(shape: type[_Shape], delivery: Delivery) -> _Shape:
    assert delivery.status != "void", "a void delivery is never shown"
    head = shape(
        id=delivery.id,
        feed=delivery.feed,
        collection=delivery.collection,
        file=delivery.file,
        status=delivery.status,
        kind=delivery.kind,
        error=delivery.error,
        pending=delivery.task if delivery.task in ("undo", "reject") else None,
        received=moment(delivery.received),
        finished=moment(delivery.finished),
        approved=delivery.approved,
        retry_of=delivery.retry_of,
        retried_as=delivery.retried_as,
        author=delivery.author,
        note=delivery.note,
        undone=delivery.undone,
    )
    return with_outcome(head, delivery.outcome)
