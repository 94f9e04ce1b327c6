"""The reasons for which a file waits for approval."""

import re
from collections.abc import Callable, Iterator

from chalicelib.core.model import Marker, Record
from chalicelib.core.names import CORRECTIONS, MANUAL
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.review.later_values import count_sent_later
from chalicelib.merge.batches import Batch, Merged
from chalicelib.merge.claims import said_by
from chalicelib.merge.diff import reads_the_same, respelled
from chalicelib.merge.stored import NOTHING, Current, claims_of, sole_claim
from chalicelib.merge.tally import Tally
from chalicelib.store.mongo.arrivals import deliveries

HANDFUL = 10
"""Fewer records than this are never a share that holds a file."""
_SHARED_FIELDS = 3
_DIFFERING_SHARE = 2 / 3


def may_collide(draft: Draft) -> bool:
    """Whether the file's IDs may mean other things than those of other feeds do."""
    feed, before = draft.feed, draft.before
    exempt = feed.name == MANUAL or feed.priority is not None or feed.name in before.settled
    return not exempt and bool(before.feeds.keys() - {feed.name, CORRECTIONS})


class Holds:
    """Is shown each rehearsed batch. Records are counted by ID, since several members may name one."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._named: set[str] = set()
        self._overwritten: set[str] = set()
        self._withdrawn: dict[str, set[str] | None] = {}
        self._overlap = _Overlap(draft) if may_collide(draft) else None

    def observe(self, batch: Batch, stored: dict[str, Current], merged: Merged) -> None:
        withdrawing = batch[0].role in ("withdraw", "omit")
        for change in merged.changes if withdrawing else ():
            # Not those that the file's own rows have only just made.
            if said_by(claims_of(stored.get(change.id, NOTHING), self._draft.first_feed), self._draft.feed.name):
                self._withdrawn[change.id] = None
        if self._draft.feed.hold_above is not None and not withdrawing:
            self._named.update(one for one, current in stored.items() if current.record)
            self._named.update(one for section in batch if section.rows.settled for one in section.rows.ids)
            self._overwritten.update(
                change.id
                for change in merged.changes
                if change.id in self._named and _loses_a_value(change.old or {}, change.new or {})
            )
        if self._overlap:
            self._overlap.observe(batch, stored)

    @property
    def collides(self) -> bool:
        return bool(self._overlap and self._overlap.reason())

    def reasons(self, tally: Tally) -> list[str]:
        return [] if self._draft.intent.request else list(self._reasons(tally))

    def _reasons(self, tally: Tally) -> Iterator[str]:
        draft, feed, lost = self._draft, self._draft.feed, len(self._overwritten)
        if feed.hold_above is not None and lost >= HANDFUL and lost > feed.hold_above * len(self._named):
            yield f"It would overwrite {lost:,} of the {len(self._named):,} records that it names, past hold_above."
        if withdrawn := len(self._withdrawn):
            claims = draft.records.count_claimed(feed.name, draft.before.first_feed)
            if withdrawn >= claims:
                yield f"It would withdraw all {claims:,} of this feed's claims."
            elif withdrawn >= HANDFUL and withdrawn > feed.hold_withdrawals_above * claims:
                yield f"It would withdraw {withdrawn:,} of this feed's {claims:,} claims, past hold_withdrawals_above."
            elif tally.skipped >= HANDFUL and tally.skipped > tally.updated + tally.unchanged:
                yield f"Most of its rows are older than the stored ones, yet it would withdraw {withdrawn:,} claims."
        yield from self._lacking(tally)
        if later := count_sent_later(draft.services, feed.collection, draft.intent.first_arrival, self._withdrawn):
            yield f"It is a retry, and would withdraw {later:,} claims that later files sent."
        if self._overlap and (reason := self._overlap.reason()):
            yield reason

    def _lacking(self, tally: Tally) -> Iterator[str]:
        """What a snapshot lacks of the last. The name of a file's only sheet may change with each file."""
        draft, feed, summary = self._draft, self._draft.feed, self._draft.summary
        is_snapshot = feed.mode == "snapshot" and not feed.replace_by and draft.scope
        last = deliveries.latest_file(draft.services.database, feed.collection, feed.name) if is_snapshot else None
        for had in last.readings if last else ():
            if len(had.sheet_names) > 1 and (sheets := _missing(had.sheet_names, summary.sheet_names, str.casefold)):
                yield f"It lacks sheets that the last file had: {', '.join(sheets)}."
            members = _missing(had.members, summary.members, _without_numbers)
            if tally.withdrawn and 0 < len(members) < len(had.members) > len(summary.members):
                yield f"It lacks members that the last archive had: {', '.join(members)}."


class _Overlap:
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
                if section.role in ("merge", "replace") and current and current.claims != sole:
                    self._compare(record_id, {key: row[key] for key in row.keys() - ignored}, current)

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


def _missing(had: list[str], has: list[str], essence: Callable[[str], str]) -> list[str]:
    present = set(map(essence, has))
    return [f'"{name}"' for name in had if essence(name) not in present]


def _without_numbers(name: str) -> str:
    """A member's name often has the day or a count in it."""
    return re.sub(r"\d+", "", name.casefold())


def _loses_a_value(old: Record, new: Record) -> bool:
    return any(not respelled(value, new.get(key)) for key, value in old.items())
