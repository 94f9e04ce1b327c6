"""The reasons for which a file waits for approval."""

import re
from collections.abc import Callable, Iterator

from chalicelib.core.model import Record
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.ids.overlap import HANDFUL, Overlap, may_collide
from chalicelib.flows.review.later_values import count_sent_later
from chalicelib.merge.batches import Batch, Merged
from chalicelib.merge.claims import said_by
from chalicelib.merge.diff import respelled
from chalicelib.merge.stored import NOTHING, Current, claims_of
from chalicelib.merge.tally import Tally
from chalicelib.store.mongo.arrivals import deliveries


class Holds:
    """Is shown each rehearsed batch. Records are counted by ID, since several members may name one."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._named: set[str] = set()
        self._overwritten: set[str] = set()
        self._withdrawn: dict[str, set[str] | None] = {}
        self._overlap = Overlap(draft) if may_collide(draft) else None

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


def _missing(had: list[str], has: list[str], essence: Callable[[str], str]) -> list[str]:
    present = set(map(essence, has))
    return [f'"{name}"' for name in had if essence(name) not in present]


def _without_numbers(name: str) -> str:
    """A member's name often has the day or a count in it."""
    return re.sub(r"\d+", "", name.casefold())


def _loses_a_value(old: Record, new: Record) -> bool:
    return any(not respelled(value, new.get(key)) for key, value in old.items())
