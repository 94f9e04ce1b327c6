"""A reading's rows, in runs that apply in one way."""

from collections.abc import Iterator

from chalicelib.core.model import Record
from chalicelib.merge.batches import Batch, Merged, Sent
from chalicelib.merge.claims import Sender, said_by
from chalicelib.merge.stored import Current, claims_of
from chalicelib.store.delivery import Reading

SentRows = Iterator[tuple[str, Sent]]


def journaled_runs(reading: Reading, merged: Merged) -> Iterator[tuple[Sender, SentRows]]:
    for origin, places in merged.runs():
        if origin.role not in ("omit", "wait"):
            rows = zip(merged.ids[places.start : places.stop], merged.sent[places.start : places.stop], strict=True)
            yield Sender(reading.feed, reading.delivery, origin.role, origin.newer_by), rows


def staged_runs(reading: Reading, batch: Batch) -> Iterator[tuple[Sender, SentRows]]:
    for rows, role, _, newer_by, _ in batch:
        if role not in ("omit", "wait"):
            yield Sender(reading.feed, reading.delivery, role, newer_by), zip(rows.ids, rows.records, strict=True)


def row_of(feed: str, sent: Sent, after: Current, first_feed: str) -> Record:
    """`after` is the record as the row's journal entry left it."""
    if isinstance(sent, dict):
        return sent
    said = said_by(claims_of(after, first_feed), feed)
    return said if sent is None else {key: said[key] for key in sent if key in said}
