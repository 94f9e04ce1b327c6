"""`load --correct`: of an export that was edited, the cells that differ from the records."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from chalicelib.core.catalog import path_to
from chalicelib.core.errors import did_you_mean
from chalicelib.core.model import Issue, IssueKind, Marker, Part, Record, Rows
from chalicelib.core.names import name_of
from chalicelib.core.values import as_text
from chalicelib.flows.correct.single import misfit
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.review.history import walk_back
from chalicelib.merge.claims import Claim, plain_values
from chalicelib.merge.diff import by_path, reads_the_same
from chalicelib.merge.stored import NOTHING, Current
from chalicelib.store.delivery import redo_of


def differing_cells(draft: Draft, part: Part) -> Part:
    """Rows with no such cell are unchanged, and those of no stored record are rejected."""
    own_ids = {path[0] for name in draft.id_names if len(path := path_to(name, part.fields)) == 1}
    strange = [one.name for key, one in part.fields.items() if key not in {*draft.before.fields, *own_ids}]
    issues = [*(_no_field(draft, name) for name in strange), *part.issues]
    edited, stamps, unchanged = _edited(draft, part, own_ids)
    pins, unknown, stale_path = [], 0, _stale_test(draft, edited, stamps)
    for rows in edited:
        stored = draft.records.fetch(rows.ids)
        for record_id, number, some in zip(rows.ids, rows.numbers, rows.records, strict=True):
            record = stored.get(record_id, NOTHING).record or {}
            for key, value in list(some.items()):
                stale = stale_path(record_id, key, record.get(key), value)
                if reason := _stale(stale, record_id) if stale else misfit(draft, record, key, value):
                    place = rows.sheet, number, stale or name_of(key)
                    kind: IssueKind = "stale" if stale else "type"
                    issues.append(
                        Issue(f"{reason} It was not pinned.", *place, kind=kind, id=record_id, value=as_text(value))
                    )
                    del some[key]
            if not record:
                issues.append(
                    Issue(f'There is no record "{record_id}" to correct.', rows.sheet, number, kind="id", id=record_id)
                )
            unknown += not record
            unchanged += bool(record) and not some
        pins.append(rows.only([at for at, some in enumerate(rows.records) if some]))
    pinned = {key for rows in pins for row in rows.records for key in row}
    fields = {key: one for key, one in part.fields.items() if key in pinned}
    return replace(part, fields=fields, rows=pins, issues=issues, rejected=part.rejected + unknown, unchanged=unchanged)


def _edited(draft: Draft, part: Part, own_ids: set[str]) -> tuple[list[Rows], dict[str, int], int]:
    """The rows that differ, with only those cells, or that have no record; their records' stamps; how many are left."""
    stamps: dict[str, int] = {}
    edited, left = [], 0
    for rows in part.rows:
        stored = draft.records.fetch(rows.ids)
        records = [stored.get(one, NOTHING).record or {} for one in rows.ids]
        cells = [_differing(draft, *pair, own_ids) for pair in zip(rows.records, records, strict=True)]
        stamps |= {one: stored[one].stamp for one, some in zip(rows.ids, cells, strict=True) if some}
        edited.append(replace(rows, records=cells).only([at for at, one in enumerate(records) if cells[at] or not one]))
        left += len(rows.ids) - len(edited[-1].ids)
    return edited, stamps, left


def _differing(draft: Draft, row: Record, record: Record, own_ids: set[str]) -> Record:
    values = plain_values(row, [Claim("", record)]) if record else {}
    known = (key for key in values if key in draft.before.fields and key not in own_ids)
    whole = {key: _with_blanks_filled(values[key], record.get(key)) for key in known}
    differing = {key: value for key, value in whole.items() if not reads_the_same(value, record.get(key))}
    return {key: Marker.CLEAR if value is None else value for key, value in differing.items()}


def _with_blanks_filled(edited: Any, stored: Any) -> Any:
    """A blank pins nothing, inside an object too."""
    if not (isinstance(edited, dict) and isinstance(stored, dict)):
        return edited
    return stored | {key: _with_blanks_filled(value, stored.get(key)) for key, value in edited.items()}


def _stale_test(draft: Draft, edited: list[Rows], stamps: dict[str, int]) -> Callable[[str, str, Any, Any], str | None]:
    """Given a record's ID, a key, its value and the edited one, it finds a path that goes back to an earlier value."""
    if redo := redo_of(draft.intent):  # A rebuild may have more history than there was, so it goes by what was pinned.
        return lambda record_id, key, *_: None if key in redo.pinned.get(record_id, ()) else name_of(key)
    rows = (pair for some in edited for pair in zip(some.ids, some.records, strict=True))
    earlier: dict[tuple[str, str], list[Any]] = {(record_id, key): [] for record_id, row in rows for key in row}
    stored = {record_id: Current(stamp) for record_id, stamp in stamps.items()}
    for entry, change, _ in walk_back(draft.services.database, draft.feed.collection, stored):
        # A retry is meant to bring back what the undo of its first try took away.
        for key, old in (change.old or {}).items() if str(entry.delivery) != draft.intent.retry_of else ():
            if (change.id, key) in earlier:
                earlier[change.id, key].append(old)

    def stale_path(record_id: str, key: str, value: Any, edited: Any) -> str | None:
        went = [(path, old) for one in earlier[record_id, key] for path, old, _ in by_path(name_of(key), one, value)]
        edits = by_path(name_of(key), edited, value)
        return next(
            (path for path, new, _ in edits for at, old in went if at == path and reads_the_same(new, old)), None
        )

    return stale_path


def _stale(path: str, record_id: str) -> str:
    return (
        f"{path} goes back to an earlier value, so the export may be stale; if not, use `feeddock set` on {record_id}."
    )


def _no_field(draft: Draft, name: str) -> Issue:
    hint = did_you_mean(name, (one.name for one in draft.before.fields.values())) or "Export whole fields."
    return Issue(
        f'{draft.feed.collection} has no top-level field "{name}", so it was not pinned. {hint}',
        column=name,
        kind="field",
    )
