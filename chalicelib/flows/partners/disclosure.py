"""What a partner's key is shown of its own feed's deliveries.

A receipt is written for the operator, and quotes stored values, other feeds and the collection's fields. Only what is
listed here passes, so a new member of a receipt, hold or error stays hidden until it is added.
"""

import re
from typing import TypeVar

from msgspec.structs import replace

from chalicelib.core.answers.receipts import BriefReceipt, ListedIssue, Preview, Receipt
from chalicelib.merge.digest import CHANGED_SINCE_PREVIEW

_Shape = TypeVar("_Shape", bound=BriefReceipt)

_SHOWN = (
    *("id", "feed", "collection", "file", "status", "kind", "pending", "received", "finished", "approved"),
    *("retry_of", "retried_as", "read", "inserted", "updated", "unchanged", "skipped", "rejected", "withdrawn"),
    *("issue_count", "sheets", "would_hold"),
)
_ABOUT_THE_FILE = (
    *("type", "range", "values", "pattern", "format", "required", "id", "row", "duplicate", "older"),
    *("unreadable", "ambiguous", "blank", "mixed", "hidden", "header", "file"),
)
"""The kinds of issues that quote only what was sent, but for those in `_REWORDED`."""
_REWORDED = {
    r'(The record would fail the check ".*?")(?:: |\. The row is rejected\.\Z).*': r"\1. The row is rejected.",
    r'(The new field ".*?") resembles ".*': r"\1 may be misspelt.",
    r'(The columns of ".*?" are not loaded): without ".*': r"\1, since the sheet has only some of them.",
    r"(.*?, since it mixes) the units .*": r"\1 units. Send the unit in a column of its own.",
}
_OWN_HOLDS = ("It would withdraw ", "It lacks ", "It is a retry, ", "Most of its rows are older ")
_ASK = "The operator can see why."
_ENCRYPTED = "it is encrypted with PGP"


def partner_receipt(whole: _Shape) -> _Shape:
    shown = type(whole)(**{name: getattr(whole, name) for name in _SHOWN if name in whole.__struct_fields__})
    holds = (one if one.startswith(_OWN_HOLDS) else "It waits for the operator's approval." for one in whole.holds)
    shown.holds = list(dict.fromkeys(holds))
    if whole.error and whole.status == "failed":
        shown.error = partner_error(whole.error, whole.file)
    elif whole.error:
        shown.error = whole.error if whole.error == CHANGED_SINCE_PREVIEW else "Not all went well. See its issues."
    if isinstance(whole, Receipt) and isinstance(shown, Receipt):
        shown.issues = list(map(partner_issue, whole.issues))
    return shown


def partner_preview(whole: Preview) -> Preview:
    error = whole.error and f"The preview could not be made. {_ASK}"
    return replace(whole, error=error, result=whole.result and partner_receipt(whole.result))


def partner_issue(issue: ListedIssue) -> ListedIssue:
    """A check's `value` is the merged record's, which may be another feed's."""
    for pattern, words in _REWORDED.items():
        if found := re.fullmatch(pattern, issue.message, re.DOTALL):
            return replace(issue, message=found.expand(words), value=None if issue.kind == "check" else issue.value)
    if issue.kind in _ABOUT_THE_FILE:
        return replace(issue, message=_without_key(issue.message)) if issue.kind == "file" else issue
    message = "The record would fail a check." if issue.kind == "check" else "This is a note for the operator."
    return replace(issue, message=message, column=None, value=None)


def partner_error(error: str, file: str) -> str:
    """A reader's refusal starts with the file's name. The partner chose that name, so it may imitate another start."""
    if error.startswith("MongoDB "):
        return f"The database refused a record, as it does if a value must be unique and is not. {_ASK}"
    starts = (f"{file}: ", f'{file} has no "') if ": " not in file else ()
    if error.startswith((*starts, "newer_by needs a date or a number", "The file has one ID both ")):
        return _without_key(error)
    return f"{file} could not be loaded. {_ASK}"


def _without_key(message: str) -> str:
    """The rest says where the operator keeps the key."""
    before, encrypted, _ = message.partition(_ENCRYPTED)
    return f"{before}{encrypted}, and could not be opened. {_ASK}" if encrypted else message
