"""A delivery of format 1, as format 2 saves it."""

from copy import copy
from typing import TypeVar

import msgspec

from chalicelib.core.answers.receipts import Outcome, UndoOutcome
from chalicelib.core.catalog import Fields
from chalicelib.core.values import moment, shown
from chalicelib.store.delivery import Delivery, Reading
from chalicelib.store.mongo.contents.journal import stamp_of
from chalicelib.store.mongo.database import Document
from chalicelib.store.mongo.migrations.format1 import OldDelivery

_Outcome = TypeVar("_Outcome", Outcome, UndoOutcome)


def upgraded(old: OldDelivery, fields: Fields, first_arrival: int | None, retried_as: str | None) -> Delivery:
    delivery = copy(old.delivery)
    sheets = [{**sheet, "columns": dict(sheet["columns"])} for sheet in old.outcome.get("sheets", ())]
    delivery.outcome = _converted({**old.outcome, "sheets": sheets}, Outcome)
    delivery.first_arrival, delivery.retried_as, turn = first_arrival, retried_as, delivery.loaded_turn or 0
    if delivery.status == "held":
        delivery.outcome.holds = [f"It would overwrite {delivery.outcome.overwritten:,} records, past hold_above."]
    if delivery.status in ("loaded", "undone"):
        stamps = (stamp_of(turn), stamp_of(turn, batch=old.batches)) if old.batches else (0, 0)
        names = [sheet.name for sheet in delivery.outcome.sheets if sheet.name and not sheet.ignored]
        number = delivery.number
        delivery.readings = [Reading(number, turn, delivery.feed, number, fields, None, names, stamps)]
        if delivery.settings and old.place and old.place["reading"]["summary"]["merged"]:
            # XML was merged too once its collection had had a table, and a rebuild must do the same.
            delivery.settings = msgspec.structs.replace(delivery.settings, mode="merge")
    if old.undone:
        undone = {**old.undone["outcome"], "refused": 0, "time": moment(old.undone["time"])}
        delivery.undone, delivery.rewrites = _converted(undone, UndoOutcome), [(turn, old.undone["turn"])]
    if old.is_unfinished:
        # What it had written is taken back, so the next loader begins it afresh.
        delivery.tries, delivery.interrupted = 0, delivery.interrupted or delivery.tries > 0
    return delivery


def _converted(outcome: Document, shape: type[_Outcome]) -> _Outcome:
    """An example of a change may hold one of the driver's own classes, such as its 64-bit int."""
    return msgspec.convert(msgspec.to_builtins(outcome, enc_hook=shown), shape)
