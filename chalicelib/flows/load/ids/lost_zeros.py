"""A spreadsheet that opens and saves a file drops the zeros before its IDs, which then name other records."""

from functools import cached_property

from chalicelib.core.model import Issue, Rows
from chalicelib.flows.load.draft import Draft


class LostZeros:
    """Is shown the rows of one part, and points out the first new ID that is a stored one without its zeros."""

    def __init__(self, draft: Draft, member: str | None) -> None:
        self._draft, self._member, self._prefix = draft, member, draft.feed.id_prefix
        self._is_looking = bool(draft.before.feeds) and len(draft.feed.id) == 1

    def observe(self, rows: Rows) -> None:
        if not self._is_looking or rows.settled or not any(map(self._digits, rows.ids)) or not self._width:
            return
        sent = enumerate(map(self._digits, rows.ids))
        padded = {at: self._prefix + one.zfill(self._width) for at, one in sent if 0 < len(one) < self._width}
        stored = self._draft.records.present([*padded.values(), *(rows.ids[at] for at in padded)])
        for at in [at for at, one in padded.items() if one in stored and rows.ids[at] not in stored][:1]:
            self._point_out(rows, at, padded[at])

    @cached_property
    def _width(self) -> int:
        """Of the stored IDs that begin with a zero, or 0."""
        return max(map(len, map(self._digits, self._draft.records.some_ids(f"{self._prefix}0"))), default=0)

    def _digits(self, record_id: str) -> str:
        own = record_id.removeprefix(self._prefix)
        return own if own.isdecimal() else ""

    def _point_out(self, rows: Rows, at: int, stored: str) -> None:
        self._is_looking, sent = False, rows.ids[at]
        message = (
            f'The ID "{sent}" makes a new record beside "{stored}", and others may too. A spreadsheet may have dropped '
            "the zeros: if so, undo this delivery, and ask for the column formatted as text."
        )
        issue = Issue(message, rows.sheet, rows.numbers[at], self._draft.id_names[0], kind="ambiguous", id=sent)
        self._draft.note_issue(issue, self._member)
