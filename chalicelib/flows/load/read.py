"""The first stage: a delivery as parts, and the summary that they add up to."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import UNSET

from chalicelib.core import limits
from chalicelib.core.answers.receipts import ListedIssue, ListedSheet
from chalicelib.core.catalog import add_fields, sum_fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Part
from chalicelib.core.requests import Correct, Delete, Pin, Unpin
from chalicelib.flows.correct.edited_file import differing_cells
from chalicelib.flows.correct.single import correction_part
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.resent import Resent
from chalicelib.readers.files import Via, read_file

_SHOWN_SHEETS, _SHOWN_IGNORED = 50, 1000
_DEFAULT_ID = Feed(name="").id
_SHOWN_ERRORS = 20
_TRIED_MEMBERS = 3


def read(draft: Draft, path: Path | None, resent: Resent | None = None, via: Via | None = None) -> Iterator[Part]:
    """From the first part that the summary lacks. Each part's fields join those that the draft knows."""
    request = draft.intent.request
    if isinstance(request, Pin | Unpin | Delete) and not draft.summary.parts:
        yield correction_part(draft, request)
    elif path:
        settle_id(draft, path)
        if resent:
            parts = resent.parts(path, draft.feed, draft.known, via)
        else:
            parts = read_file(path, draft.name, draft.feed, draft.known, start=draft.summary.parts, via=via)
        yield from (differing_cells(draft, part) for part in parts) if isinstance(request, Correct) else parts
        if draft.summary.set_aside == draft.summary.parts > 0:
            raise BadFile(f"{draft.name}: {draft.error}")


def settle_id(draft: Draft, path: Path) -> None:
    if (usual := _usual_id(draft)) and not _has_its_own_id(draft, path):
        draft.take_id(usual)


def _usual_id(draft: Draft) -> tuple[str, ...]:
    """For a load that names no ID: the one that its feed was last loaded by, or else the collection's first."""
    feed, before = draft.feed, draft.before
    if feed.names_id or feed.id != _DEFAULT_ID:
        return ()
    known = (tuple(before.feeds.get(name or "", ())) for name in (feed.name, before.first_feed, *before.feeds))
    usual = next(filter(None, known), ())
    return () if usual == _DEFAULT_ID else usual


def _has_its_own_id(draft: Draft, path: Path) -> bool:
    """Only a reader can tell, since the header is the row that has the ID."""
    with suppress(BadFile):
        parts = read_file(path, draft.name, draft.feed, sum_fields(draft.known))
        return any(part.read for part in islice((one for one in parts if not one.passed_over), _TRIED_MEMBERS))
    return False


def sum_up(draft: Draft, part: Part) -> None:
    summary, member = draft.summary, part.member or UNSET
    summary.parts += 1
    summary.read += part.read
    summary.unchanged += part.unchanged
    summary.skipped += part.skipped
    summary.rejected += part.rejected
    summary.rejected_ids.update(part.rejected_ids)
    summary.rejected_groups.update(part.rejected_groups)
    summary.cut_off |= part.cut_off or _is_empty_member(part)
    if part.member and part.fields and len(summary.members) < limits.FILE_TABLES:
        summary.members.append(part.member)
    summary.excerpt |= part.excerpt
    add_fields(summary.fields, part.fields)
    draft.total = None if part.member else part.read - part.unchanged - part.skipped - part.rejected
    _list_sheets(draft, part)
    if part.error:
        summary.set_aside += 1
        named = part.error if (part.member or "") in part.error else f"{part.member}: {part.error}"
        summary.errors = [*summary.errors, named][:_SHOWN_ERRORS]
        draft.note(ListedIssue(part.error, member=member, kind="file"))
    for issue in part.issues:
        draft.note_issue(issue, part.member)


def _is_empty_member(part: Part) -> bool:
    """One with not even a header was probably not written."""
    return bool(part.member) and not (part.fields or part.read or part.error or part.passed_over)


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
