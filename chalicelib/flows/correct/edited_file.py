"""`load --correct`: of an export that was edited, the cells that differ from the records."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from chalicelib.core.catalog import path_to
from chalicelib.core.model import Issue, Marker, Part, Record, Rows
from chalicelib.core.names import name_of
from chalicelib.core.values import as_text
from chalicelib.flows.correct.single import id_keys
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.review.history import walk_back
from chalicelib.merge.claims import Claim, plain_values
from chalicelib.merge.diff import reads_the_same
from chalicelib.merge.stored import Current
from chalicelib.store.delivery import redo_of


def differing_cells(draft: Draft, part: Part) -> Part:
    """Rows with no such cell are unchanged, and those of no stored record are rejected."""
    issues, pins, unknown, unchanged = list(part.issues), [], 0, 0
    fixed = id_keys(draft) | {path[0] for name in draft.id_names if len(path := path_to(name, part.fields)) == 1}
    for rows in part.rows:
        stored = {one: current for one, current in draft.records.fetch(rows.ids).items() if current.record}
        cells = [_differing(row, stored.get(one), fixed) for one, row in zip(rows.ids, rows.records, strict=True)]
        is_stale = _stale_test(draft, {one: stored[one] for one, some in zip(rows.ids, cells, strict=True) if some})
        for record_id, number, some in zip(rows.ids, rows.numbers, cells, strict=True):
            for key in [key for key in some if is_stale(record_id, key, some[key])]:
                issues.append(_stale(rows, number, record_id, key, some.pop(key)))
            if record_id not in stored:
                issues.append(
                    Issue(f'There is no record "{record_id}" to correct.', rows.sheet, number, kind="id", id=record_id)
                )
            unknown += record_id not in stored
            unchanged += record_id in stored and not some
        pins.append(replace(rows, records=cells).only([at for at, some in enumerate(cells) if some]))
    pinned = {key for rows in pins for row in rows.records for key in row}
    fields = {key: one for key, one in part.fields.items() if key in pinned}
    return replace(part, fields=fields, rows=pins, issues=issues, rejected=part.rejected + unknown, unchanged=unchanged)


def _differing(row: Record, current: Current | None, fixed: set[str]) -> Record:
    if current is None or current.record is None:
        return {}
    values, record = plain_values(row, [Claim("", current.record)]), current.record
    differing = {
        key: one for key, one in values.items() if key not in fixed and not reads_the_same(one, record.get(key))
    }
    return {key: Marker.CLEAR if one is None else one for key, one in differing.items()}


def _stale_test(draft: Draft, stored: dict[str, Current]) -> Callable[[str, str, Any], bool]:
    """A rebuild may have more history than there was, so it goes by what was pinned."""
    if redo := redo_of(draft.intent):
        return lambda record_id, key, value: key not in redo.pinned.get(record_id, ())
    values = defaultdict(list)
    for _, change, _ in walk_back(draft.services.database, draft.feed.collection, stored):
        for key, old in (change.old or {}).items():
            values[change.id, key].append(old)
    return lambda record_id, key, value: any(reads_the_same(value, old) for old in values[record_id, key])


def _stale(rows: Rows, number: int, record_id: str, key: str, value: Any) -> Issue:
    message = (
        f'"{as_text(value)[:100]}" is an earlier value of this field, so the export may be stale. It was not pinned. '
        f"If it is right, use `feeddock set` on {record_id}."
    )
    return Issue(message, rows.sheet, number, name_of(key), kind="stale", id=record_id, value=as_text(value))
