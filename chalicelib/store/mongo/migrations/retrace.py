"""One record's claims and history, from what format 1 journaled of it. Nothing is read or written here.

The record is taken back through its steps, which shows what each row said. Then the rows are merged into claims.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from chalicelib.core.model import Record
from chalicelib.core.names import EARLIER
from chalicelib.core.values import identical
from chalicelib.merge.batches import Sent
from chalicelib.merge.claims import Claim, Sender, claims_after, said_by
from chalicelib.merge.diff import Change, change_to
from chalicelib.merge.ranking import Ranks, record_of
from chalicelib.merge.stored import NOTHING, UNCLAIMED, Current, claims_of, pack_claims, sole_claim
from chalicelib.store.mongo.contents.journal import turn_of
from chalicelib.store.mongo.migrations.format1 import OldChange

LAST_SENT_WINS = Ranks()
"""How format 1 merged feeds."""


class Step(NamedTuple):
    """What one journal entry did with one record. An undo or a rollback has no `sender`."""

    stamp: int
    at: int
    delivery: int
    sender: Sender | None
    sent: Sent
    change: OldChange | None


class _Seen(NamedTuple):
    step: Step
    row: Record
    after: Record | None


@dataclass(frozen=True)
class Circumstances:
    """What all the records of a collection share."""

    first_feed: str
    earlier_feed: str
    """The feed of the values that were loaded before the oldest journal entry."""
    void_turns: set[int]
    """Those that failed or were cut short. Nothing of them remains."""
    undo_stamps: dict[int, int]
    """By undone delivery, the first stamp of its undo."""


@dataclass
class Retraced:
    start: Current
    """Before the oldest step."""
    end: Current
    rows: list[tuple[int, Record]] = field(default_factory=list)
    """What each delivery said."""
    sent: list[tuple[int, int, Sent]] = field(default_factory=list)
    """By stamp and place, for each row that the new journal holds otherwise than the old."""
    changes: list[tuple[int, Change]] = field(default_factory=list)


def retrace(
    record_id: str,
    sources: list[tuple[Current, list[Step]]],
    respell: Callable[[Record], Record] | None,
    circumstances: Circumstances,
) -> Retraced:
    """`sources` are the stored records that get this ID. Several become what their rows would have made of one."""
    starts, seen, ends = [], [], []
    for stored, steps in sources:
        start, some, end = _rewind(stored, steps, circumstances.void_turns)
        starts.append(start)
        seen += some
        ends.append(end)
    if respell:
        starts = [start._replace(record=start.record and respell(start.record)) for start in starts]
        seen = [_Seen(step, respell(row), after and respell(after)) for step, row, after in seen]
        ends = [end and respell(end) for end in ends]
    replay = _Replay(record_id, _start(starts, circumstances), circumstances, alone=len(sources) == 1)
    for stamp, together in groupby(_with_undos(seen, circumstances.undo_stamps), lambda one: one.step.stamp):
        replay.take(stamp, list(together))
    if len(sources) == 1:
        replay.end_as(ends[0])
    return replay.result


def _rewind(stored: Current, steps: list[Step], void_turns: set[int]) -> tuple[Current, list[_Seen], Record | None]:
    """The record before all steps; those that count, oldest first; and the record without those that do not."""
    stamp, record = stored.stamp, stored.record
    seen: list[_Seen] = []
    for step in reversed(steps):
        if turn_of(step.stamp) not in void_turns:
            later = seen[-1] if seen and seen[-1].after is record and seen[-1].step.sender else None
            if later and step.sender and later.step.sent is step.sent:  # daily files say the same again and again
                seen.append(_Seen(step, later.row, record))
            else:
                seen.append(_Seen(step, _row(step.sent, record or {}) if step.sender else {}, record))
        change = step.change
        if change and change.new is None:
            if record is None:
                stamp, record = change.previous, change.old
        elif stamp == step.stamp:  # otherwise MongoDB refused the change, or its loader died before making it
            if change and record is not None:
                kept = {key: value for key, value in record.items() if key not in (change.new or ())}
                stamp, record = change.previous, kept | change.old
            else:
                stamp, record = 0, None
    return Current(stamp, record), seen[::-1], seen[0].after if seen else record


def _row(sent: Sent, after: Record) -> Record:
    if isinstance(sent, dict):
        return sent
    return after if sent is None else {key: after[key] for key in sent if key in after}


def _start(starts: list[Current], circumstances: Circumstances) -> Current:
    present = sorted((one for one in starts if one.record is not None), key=lambda one: one.stamp)
    if not present:
        return NOTHING
    stamp, record = present[-1].stamp, {key: value for one in present for key, value in (one.record or {}).items()}
    claims = sole_claim(circumstances.earlier_feed, circumstances.first_feed) if stamp else UNCLAIMED
    return Current(stamp, record, claims)


def _with_undos(seen: list[_Seen], undo_stamps: dict[int, int]) -> list[_Seen]:
    """An undo that changed none of a record's values was not journaled for it, but ends a claim all the same."""
    unjournaled = {one.step.delivery for one in seen if one.step.sender} & undo_stamps.keys()
    if unjournaled:
        unjournaled -= {one.step.delivery for one in seen if not one.step.sender}
    undos = [_Seen(Step(undo_stamps[number], -1, number, None, None, None), {}, None) for number in unjournaled]
    return sorted([*seen, *undos], key=lambda one: one.step[:2])


class _Replay:
    """A record that is `alone` is after each step what format 1 made of it, whatever its rows would make today."""

    def __init__(self, record_id: str, start: Current, circumstances: Circumstances, alone: bool) -> None:
        self._id, self._alone, self._circumstances = record_id, alone, circumstances
        self._first_feed = circumstances.first_feed
        self._standing: list[tuple[Sender, Record]] = []
        self.result = Retraced(start, start)

    def take(self, stamp: int, together: list[_Seen]) -> None:
        """The steps of one entry."""
        result, (step, row, after) = self.result, together[-1]
        rows = [(one.step.sender, one.row) for one in together if one.step.sender]
        repeats = self._alone and step.change is None and bool(rows) and self._repeats(*rows[0])
        self._standing += rows
        result.rows += [(step.delivery, said) for _, said in rows]
        if repeats and step.sent is not None:
            return
        if self._alone and step.sender and step.sent is None and result.end is NOTHING and after is not None:
            result.end = Current(stamp, row, sole_claim(step.sender.feed, self._first_feed))
            return
        if rows:
            claims = _merged(claims_of(result.end, self._first_feed), rows)
        else:
            self._standing = [one for one in self._standing if one[0].delivery != step.delivery]
            claims = _merged(claims_of(result.start, self._first_feed), self._standing)
        if self._alone:
            claims = self._showing(claims, after if step.at >= 0 else result.end.record)
        if change := change_to(self._id, result.end, claims, LAST_SENT_WINS, self._first_feed):
            result.changes.append((stamp, change))
            result.end = change.after(result.end, stamp)
        for one in together if rows else ():
            told = self._alone and not isinstance(one.step.sent, dict) and _tell(claims, rows[0][0].feed, one.row)
            if (sent := tuple(one.row) if told else one.row) != one.step.sent:
                result.sent.append((stamp, one.step.at, sent))

    def end_as(self, record: Record | None) -> None:
        end = self.result.end
        if not identical(end.record, record):
            claims = self._showing(claims_of(end, self._first_feed), record)
            self.result.end = Current(end.stamp, record, pack_claims(claims, record, self._first_feed))

    def _repeats(self, sender: Sender, row: Record) -> bool:
        if not self._standing:
            return False
        last, said = self._standing[-1]
        return (last.feed, last.mode, last.newer_by, said) == (sender.feed, sender.mode, sender.newer_by, row)

    def _showing(self, claims: list[Claim], record: Record | None) -> list[Claim]:
        """These claims, made to give this record. They do already, unless another program has changed it."""
        if record is None:
            return []
        shown = record_of(claims, LAST_SENT_WINS)
        if shown is None:
            return [Claim(self._circumstances.earlier_feed, record)]
        if identical(shown, record):
            return claims
        wrong = {key for key in shown.keys() | record.keys() if not identical(shown.get(key), record.get(key))}
        rest = [one._replace(values={k: v for k, v in one.values.items() if k not in wrong}) for one in claims]
        unexplained = Claim(EARLIER, {key: record[key] for key in record if key in wrong})
        return [claim for claim in (unexplained, *rest) if claim.values]


def _merged(claims: list[Claim], rows: Iterable[tuple[Sender, Record]]) -> list[Claim]:
    for sender, row in rows:
        after = claims_after(claims, row, sender)
        claims = claims if after is None else after
    return claims


def _tell(claims: list[Claim], feed: str, row: Record) -> bool:
    """Whether the feed's claims hold all of the row's values."""
    said = said_by(claims, feed)
    return all(key in said and identical(said[key], value) for key, value in row.items())
