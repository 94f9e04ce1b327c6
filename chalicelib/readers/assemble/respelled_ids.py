"""Only the whole file shows what its dates mean, so the IDs that hold them are made again after the first pass."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from chalicelib.core.catalog import Fields, value_at
from chalicelib.core.config import Feed
from chalicelib.core.model import Issue, IssueKind, Marker
from chalicelib.readers.assemble.chunks import Chunk, FirstPass
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.assemble.seen_ids import SeenIds
from chalicelib.readers.inference.date_keys import possible_ids, with_components_changed


def with_respelled_ids(first: FirstPass, feed: Feed, fields: Fields, notes: ReadNotes) -> FirstPass:
    """Rejects each row whose date cannot be matched with the stored ones."""
    composite, group = len(feed.id) > 1, [feed.path_to(name, fields) for name in feed.replace_by]
    dated = next(column for column in first.columns if column.respells_ids)
    sent, notes.rejected_ids = notes.rejected_ids, []
    for one in sent:
        respelled = with_components_changed(one, composite, lambda text: _text_or(dated.convert_text(text), text))
        notes.rejected_ids += sorted({respelled, *possible_ids(respelled, composite)})
    seen_ids = SeenIds()
    for chunk in first.chunks():
        kept, faults = _respelled(chunk, composite)
        seen_ids.add(kept.ids)
        records = dict(zip(chunk.rows, chunk.records(), strict=True)) if faults and group else {}
        for issue in faults:
            notes.reject(issue, [value_at(records[issue.row or 0], path) if path else None for path in group])
            # A snapshot must not remove the record that the row may stand for.
            notes.rejected_ids += sorted(possible_ids(issue.id or "", composite) - {issue.id})

    def chunks() -> Iterator[Chunk]:
        return (kept for chunk in first.chunks() if (kept := _respelled(chunk, composite)[0]).ids)

    return replace(first, seen_ids=seen_ids, chunks=chunks)


def _respelled(chunk: Chunk, composite: bool) -> tuple[Chunk, list[Issue]]:
    """The chunk without its rejected rows, and an issue for each of those."""
    spellings: dict[str, str] = {}
    faults: dict[int, Issue] = {}
    for column, cells in chunk.columns.items():
        if column.respells_ids:
            name = column.field.name
            kind: IssueKind = "type" if column.ruled else "id"
            for row, sent, value in zip(cells.rows, cells.values, column.convert(cells), strict=True):
                if value is Marker.KEEP:
                    faults[row] = Issue(
                        f"{name} {sent} {column.rejection}", chunk.sheet, row, name, kind=kind, value=sent
                    )
                elif value != sent:
                    spellings[sent] = value
    ids = [with_components_changed(one, composite, lambda text: spellings.get(text, text)) for one in chunk.ids]
    chunk = replace(chunk, ids=ids)
    if not faults:
        return chunk, []
    issues = [replace(faults[row], id=one) for row, one in zip(chunk.rows, ids, strict=True) if row in faults]
    return chunk.only([at for at, row in enumerate(chunk.rows) if row not in faults]), issues


def _text_or(value: Any, otherwise: str) -> str:
    return value if isinstance(value, str) else otherwise
