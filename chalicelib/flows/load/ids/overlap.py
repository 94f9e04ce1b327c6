"""Whether a file's IDs mean other things than those of other feeds do."""

from collections.abc import Iterable

from chalicelib.core.model import Marker, Record
from chalicelib.core.names import CORRECTIONS, MANUAL
from chalicelib.flows.load.draft import Draft
from chalicelib.merge.batches import Batch, rows_by_id
from chalicelib.merge.claims import GIVING
from chalicelib.merge.diff import reads_the_same
from chalicelib.merge.stored import Current, claims_of, sole_claim

HANDFUL = 10
"""Fewer records than this are never a share that holds a file."""
_SHARED_FIELDS = 3
_DIFFERING_SHARE = 2 / 3


def may_collide(draft: Draft) -> bool:
    feed, before = draft.feed, draft.before
    exempt = feed.name == MANUAL or feed.priority is not None or feed.name in before.settled
    return not exempt and bool(before.feeds.keys() - {feed.name, CORRECTIONS})


def collides(draft: Draft, batches: Iterable[Batch]) -> bool:
    """For a file that has been read to its end. It stops once so many values agree that the rest cannot tip it."""
    overlap, most = Overlap(draft), draft.summary.read * len(draft.summary.fields)
    for batch in batches:
        overlap.observe(batch, draft.records.fetch(list(rows_by_id(batch))))
        if overlap.agreeing > (1 - _DIFFERING_SHARE) * most:
            return False
    return overlap.reason() is not None


class Overlap:
    """How far a file agrees with other feeds, on the records and fields that both give."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._settled = {*draft.before.settled, *draft.ranking.priority}
        self._records: set[str] = set()
        self._fields: set[str] = set()
        self._feeds: set[str] = set()
        self._values = self._differing = 0

    def observe(self, batch: Batch, stored: dict[str, Current]) -> None:
        draft, feed = self._draft, self._draft.feed
        sole = sole_claim(feed.name, draft.first_feed)
        ignored = {key for name in (*feed.id, *feed.set) for key in feed.path_to(name, draft.known)[:1]}
        for section in batch:
            for record_id, row in zip(section.rows.ids, section.rows.records, strict=True):
                current = stored.get(record_id)
                if section.role in GIVING and current and current.claims != sole:
                    self._compare(record_id, {key: row[key] for key in row.keys() - ignored}, current)

    @property
    def agreeing(self) -> int:
        return self._values - self._differing

    def reason(self) -> str | None:
        enough = len(self._records) >= HANDFUL and len(self._fields) >= _SHARED_FIELDS
        if not enough or self._differing <= _DIFFERING_SHARE * self._values:
            return None
        name = self._draft.feed.name
        return (
            f"It shares {len(self._records):,} IDs with {', '.join(sorted(self._feeds))}, but {self._differing:,} "
            f"of the {self._values:,} values that both give differ. If those are other things under the same IDs, "
            f'set id_prefix = "{name}:" for {name}. If they are the same, approve it, or give the feed a priority.'
        )

    def _compare(self, record_id: str, row: Record, current: Current) -> None:
        """Once a record is shared with a feed that was approved or ranked, it is known to be one thing."""
        claims, feed = claims_of(current, self._draft.first_feed), self._draft.feed.name
        known = self._settled if any(claim.feed == feed for claim in claims) else set()
        rivals = [claim for claim in claims if claim.feed not in (feed, CORRECTIONS) and claim.feed not in known]
        if rivals:
            self._records.add(record_id)
            self._feeds.update(claim.feed for claim in rivals)
        for key, value in row.items() if rivals else ():
            theirs = [claim.values[key] for claim in rivals if claim.values.get(key) is not None]
            if theirs and not isinstance(value, Marker):
                self._fields.add(key)
                self._values += 1
                self._differing += not any(reads_the_same(value, other) for other in theirs)
