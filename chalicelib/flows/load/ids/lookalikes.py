"""An ID that is typed in another case, or that a spreadsheet has saved without its zeros, names another record."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice

from msgspec import UNSET

from chalicelib.core.answers.receipts import ListedIssue
from chalicelib.core.limits import BATCH_RECORDS
from chalicelib.flows.load.draft import Draft
from chalicelib.merge.stored import NOTHING
from chalicelib.merge.tally import NewRow, Tally
from chalicelib.readers.inference.dates import read_time
from chalicelib.store.mongo.contents import journal

_Respell = Callable[[str], str]
_FRACTION = re.compile(r"(-?\d+[.,]\d+?)0*")
_TIME = re.compile(r"(\d\d?):(\d\d)(:\d\d)?")
_MOST_ZEROS = 3
_CAUSES = {
    "case": "They differ only in letter case",
    "zeros": "A spreadsheet may have dropped or added zeros",
    "time": "They are one time in two spellings",
}


def lookalike_issues(draft: Draft, tally: Tally) -> Iterator[ListedIssue]:
    """For the first new ID that is a stored one in another spelling. Only the partner knows if they are one thing."""
    if not (draft.before.feeds and tally.new_rows):
        return
    zero = f"{draft.feed.id_prefix}0"
    padded = draft.records.some_ids(zero) + [one for one in tally.withdrawn_ids if one.startswith(zero)]
    ways = _ways_to_respell({len(draft.id_components(one)[0]) for one in padded})
    every = ((twin, row, cause) for row in tally.new_rows for twin, cause in _twins(draft, row.id, ways))
    possible = ((twin, (row, cause)) for twin, row, cause in every if padded or not twin.startswith(zero))
    while twins := dict(islice(possible, BATCH_RECORDS)):
        if twin := next(_stored_before(draft, tally, list(twins)), ""):
            yield _issue(draft, *twins[twin], twin)
            return


def _stored_before(draft: Draft, tally: Tally, ids: list[str]) -> Iterator[str]:
    """A file that brings both spellings means two things by them."""

    @cache
    def own_inserts(stamp: int) -> set[str]:
        entry = journal.entry_at(draft.services.database, draft.feed.collection, stamp)
        return {*entry.merged.inserted, *entry.merged.returned} if entry and entry.delivery == draft.number else set()

    stored, withdrawn = draft.records.fetch(ids, keys=()), set(tally.withdrawn_ids)
    for one in ids:
        current = stored.get(one, NOTHING)
        if one in withdrawn or (current.record is not None and one not in own_inserts(current.stamp)):
            yield one


def _ways_to_respell(widths: set[int]) -> list[tuple[_Respell, str]]:
    """`widths` are those of stored IDs that begin with a zero."""
    zeros: list[_Respell] = [partial(_with_width, width) for width in sorted({1, *widths})]
    zeros += [partial(_with_more_zeros, count) for count in range(_MOST_ZEROS + 1)]
    times: list[_Respell] = [partial(_as_time, width, zero) for width in (1, 2) for zero in ("", ":00")]
    cases: list[_Respell] = [str.lower, str.upper, str.title]
    ways = {"case": cases, "zeros": zeros, "time": times}
    return [(respell, cause) for cause, some in ways.items() for respell in some]


def _twins(draft: Draft, record_id: str, ways: list[tuple[_Respell, str]]) -> Iterator[tuple[str, str]]:
    """With one part of the ID spelled otherwise, or all."""
    prefix, sent = draft.feed.id_prefix, draft.id_components(record_id)
    for respell, cause in ways:
        if (others := list(map(respell, sent))) != sent:
            yield prefix + "|".join(others), cause
            for at, other in enumerate(others):
                if other != sent[at]:
                    yield prefix + "|".join([*sent[:at], other, *sent[at + 1 :]]), cause


def _with_width(width: int, text: str) -> str:
    return text.lstrip("0").zfill(width) if text.isdecimal() else text


def _with_more_zeros(count: int, text: str) -> str:
    """Before a whole number, and after the digits of a fraction that count."""
    if text.isdecimal():
        return "0" * count + text
    return found[1] + "0" * count if (found := _FRACTION.fullmatch(text)) else text


def _as_time(width: int, no_seconds: str, text: str) -> str:
    if ":" not in text or not (found := _TIME.fullmatch(read_time(text))):
        return text
    hours, minutes, seconds = found.groups(":00")
    return f"{_with_width(width, hours)}:{minutes}{no_seconds if seconds == ':00' else seconds}"


def _issue(draft: Draft, row: NewRow, cause: str, stored: str) -> ListedIssue:
    message = (
        f'The ID "{row.id}" makes a new record beside "{stored}", and others may too. {_CAUSES[cause]}. If they are '
        "one thing, undo this delivery, and ask for the IDs as they were, formatted as text."
    )
    parts = zip(draft.id_names, draft.id_components(row.id), draft.id_components(stored), strict=False)
    column = next((name for name, sent, other in parts if sent != other), None)
    return ListedIssue(message, row.sheet, row.number or None, column, row.member or UNSET, "ambiguous", row.id)
