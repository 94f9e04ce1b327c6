"""The first stage: a delivery as parts, and the summary that they add up to."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import UNSET

from chalicelib.core import limits
from chalicelib.core.catalog import add_fields
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Part
from chalicelib.core.receipts import ListedIssue, ListedSheet
from chalicelib.core.requests import Correct, Delete, Pin, Unpin
from chalicelib.flows.correct.edited_file import differing_cells
from chalicelib.flows.correct.single import correction_part
from chalicelib.flows.load.draft import Draft
from chalicelib.readers.files import read_file

_SHOWN_SHEETS, _SHOWN_IGNORED = 50, 1000
_SHOWN_ERRORS = 20
_ISSUE_CHARACTERS = 2000


def read(draft: Draft, path: Path | None) -> Iterator[Part]:
    """From the first part that the summary lacks. Each part's fields join those that the draft knows."""
    request = draft.intent.request
    if isinstance(request, Pin | Unpin | Delete) and not draft.summary.parts:
        yield correction_part(draft, request)
    elif path:
        parts = read_file(path, draft.name, draft.feed, draft.known, start=draft.summary.parts)
        yield from (differing_cells(draft, part) for part in parts) if isinstance(request, Correct) else parts
        if draft.summary.set_aside == draft.summary.parts > 0:
            raise BadFile(draft.error or "")


def sum_up(draft: Draft, part: Part) -> None:
    summary, member = draft.summary, part.member or UNSET
    summary.parts += 1
    summary.read += part.read
    summary.unchanged += part.unchanged
    summary.skipped += part.skipped
    summary.rejected += part.rejected
    summary.rejected_ids.update(part.rejected_ids)
    summary.cut_off |= part.cut_off
    add_fields(summary.fields, part.fields)
    draft.total = None if part.member else part.read - part.unchanged - part.skipped - part.rejected
    _list_sheets(draft, part)
    if part.error:
        summary.set_aside += 1
        named = part.error if (part.member or "") in part.error else f"{part.member}: {part.error}"
        summary.errors = [*summary.errors, named][:_SHOWN_ERRORS]
        draft.note(ListedIssue(part.error, member=member))
    for issue in part.issues:
        listed = ListedIssue(issue.message[:_ISSUE_CHARACTERS], issue.sheet, issue.row, issue.column, member)
        draft.note(listed, shown=not issue.counted)


def _list_sheets(draft: Draft, part: Part) -> None:
    """A receipt lists no more columns, over all its sheets, than a collection can have."""
    summary, member = draft.summary, part.member or UNSET
    loaded = [sheet.name for sheet in part.sheets if sheet.name and not sheet.ignored]
    summary.sheet_names = list(dict.fromkeys([*summary.sheet_names, *loaded]))[: limits.FILE_TABLES]
    for sheet in part.sheets:
        if len(summary.sheets) >= (_SHOWN_IGNORED if sheet.ignored else _SHOWN_SHEETS):
            continue
        room = limits.CATALOG_FIELDS - sum(len(listed.columns) for listed in summary.sheets)
        columns = sheet.columns if len(sheet.columns) <= room else {}
        summary.sheets.append(ListedSheet(sheet.name, sheet.header_row, sheet.rows, sheet.ignored, columns, member))
