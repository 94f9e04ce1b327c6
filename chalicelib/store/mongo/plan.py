"""The diff of read, diff, write: from a batch and the stored records that it names to a journal entry's contents."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from chalicelib.core.catalog import Fields
from chalicelib.core.model import Batch, Record
from chalicelib.merge.changes import Rules, difference, has_markers, settle_markers
from chalicelib.merge.recency import is_older
from chalicelib.store.mongo.journal import INSERTED, VERBATIM, Body, Change, Origin, spell_out
from chalicelib.store.mongo.sameness import Held
from chalicelib.store.mongo.tally import Tally


class Piece(NamedTuple):
    """A reader's batch, with what it needs to know of its part."""

    batch: Batch
    member: str | None
    rules: Rules
    fields: Fields


@dataclass(frozen=True)
class Plan:
    body: Body
    tally: Tally
    records: list[Record]
    """For each of the body's IDs, the record as it would be inserted."""
    overwritten: set[str]
    """The IDs of the records that lose a value."""


def sent_by_id(pieces: list[Piece]) -> dict[str, Record]:
    return dict(chain.from_iterable(zip(piece.batch.ids, piece.batch.records, strict=True) for piece in pieces))


def plan(pieces: list[Piece], held: Held) -> Plan:
    """No ID may be in `pieces` twice."""
    result = Plan(Body(), Tally(), [], set())
    patterns: dict[tuple[str, ...], int] = {}
    for piece in pieces:
        _add(result, piece, held, patterns)
    result.body.patterns = [list(pattern) for pattern in patterns]
    return result


def _add(result: Plan, piece: Piece, held: Held, patterns: dict[tuple[str, ...], int]) -> None:
    body, tally, (batch, member, rules, fields) = result.body, result.tally, piece
    start = len(body.ids)
    body.origins.append(Origin(start, member, batch.sheet, rules.replaces, list(rules.newer_by)))
    body.ids += batch.ids
    body.rows += batch.rows
    body.earlier |= {str(start + at): batch.earlier[i] for at, i in enumerate(batch.ids) if i in batch.earlier}
    inserts, unchanged = [], 0
    for at, (record_id, sent) in enumerate(zip(batch.ids, batch.records, strict=True), start):
        marked = batch.marked and has_markers(sent)
        result.records.append(settle_markers({}, sent)[0] if marked else sent)
        if record_id not in held:
            body.sent.append(INSERTED)
            inserts.append(result.records[-1])
            continue
        stamp, stored = held[record_id]
        older = bool(rules.newer_by) and is_older(sent, stored, rules.newer_by)
        if marked or older:
            body.sent.append(VERBATIM)
            body.verbatim[str(at)] = spell_out(sent)
        else:
            body.sent.append(patterns.setdefault(tuple(sent), len(patterns)))
        if older:
            tally.records["older"] += 1
            continue
        values, cleared = settle_markers(stored, sent) if marked else (sent, [])
        if stored is not sent and (found := difference(stored, values, rules, cleared)):
            body.changes.append(Change(at, stamp, *found))
            if tally.count_change(record_id, *found):
                result.overwritten.add(record_id)
        else:
            unchanged += 1
    tally.records["unchanged"] += unchanged
    tally.count_inserts(inserts, fields)
