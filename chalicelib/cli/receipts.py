"""Receipts in words. They lead with what was overwritten or removed, and stay short unless `full`."""

from chalicelib.cli.terminal import cell, print_json, say
from chalicelib.core.answers.receipts import ListedSheet, PathChange, Receipt, UndoOutcome
from chalicelib.core.wording import counted

COUNTS = ("read", "inserted", "updated", "unchanged", "skipped", "rejected")

_COLOURS = {"loaded": "green", "failed": "red", "held": "yellow"}
_BRIEF_ISSUES = 10
_BRIEF_ITEMS = 5
_BRIEF_NAMES = 12


def report(receipts: list[Receipt], as_json: bool, *, full: bool = False) -> bool:
    """Print receipts, with their issues and errors on standard error. False if one has failed, in whole or in part."""
    if as_json:
        print_json(receipts)
    for receipt in receipts:
        if not as_json:
            print_receipt(receipt, full)
        print_problems(receipt, full)
    return not any(receipt.error for receipt in receipts)


def label(receipt: Receipt) -> str:
    return f"{receipt.file} ({receipt.feed}" + (f", delivery {receipt.id})" if receipt.id else ")")


def print_receipt(receipt: Receipt, full: bool) -> None:
    counts = ", ".join(
        f"{getattr(receipt, name):,} {name}" for name in COUNTS if getattr(receipt, name) or name == "read"
    )
    status, held = receipt.status, receipt.status == "held"
    say(
        f"{label(receipt)}: {status}" + ("" if status in ("failed", "waiting") else f". {counts}."),
        fg=_COLOURS.get(status),
    )
    _print_losses(receipt, full)
    if full or held:
        print_changes(receipt.changes, full=True)
    for heading, names in (("New fields", receipt.new_fields), ("Fields that go", receipt.removed_fields)):
        if names:
            say(f"  {heading}: {_some(names, _BRIEF_NAMES, full)}")
    sheets = [sheet for sheet in receipt.sheets if full or sheet.ignored]
    for sheet in sheets if full else sheets[:_BRIEF_ITEMS]:
        _print_sheet(sheet)
    if not full and len(sheets) > _BRIEF_ITEMS:
        say(f"  and {len(sheets) - _BRIEF_ITEMS:,} more that were not loaded")
    if full and (receipt.author or receipt.note):
        say("  " + ": ".join(filter(None, [receipt.author and f"By {receipt.author}", receipt.note])))
    for reason in receipt.holds:
        say(f"  {'It would be held. ' if status == 'preview' else ''}{reason}", fg="yellow")
    if held:
        say(f"  Nothing was written. Run `feeddock approve {receipt.id}` or `feeddock reject {receipt.id}`.")
    if receipt.retried_as:
        say(f"  It was retried as delivery {receipt.retried_as}.")
    if receipt.undone:
        print_undo(receipt.undone, full)
    print_digest(receipt)


def print_digest(receipt: Receipt) -> None:
    if isinstance(receipt.digest, str):
        say(f"  To do exactly this or nothing, add --based-on {receipt.digest}", dim=True)


def print_undo(outcome: UndoOutcome, full: bool) -> None:
    refused = f", {outcome.refused:,} refused" if outcome.refused else ""
    say(f"  Undo: {outcome.restored:,} restored, {outcome.removed:,} removed, {outcome.kept:,} kept{refused}.")
    if outcome.removed_fields:
        say(f"  Fields that go: {_some(outcome.removed_fields, _BRIEF_NAMES, full)}")
    print_changes(outcome.changes, full)


def print_changes(changes: list[PathChange], full: bool) -> None:
    for change in changes if full else changes[:_BRIEF_ITEMS]:
        say(f"  {change.summary}")
        for example in change.examples:
            say(f"    {example.id}: {cell(example.old) or '(none)'} -> {cell(example.new) or '(none)'}")
    if not full and len(changes) > _BRIEF_ITEMS:
        say(f"  and {len(changes) - _BRIEF_ITEMS:,} more fields")


def print_problems(receipt: Receipt, full: bool, err: bool = True) -> None:
    issues = receipt.issues if full else receipt.issues[:_BRIEF_ISSUES]
    for issue in issues:
        member = issue.member if isinstance(issue.member, str) and not issue.message.startswith(issue.member) else None
        place = [member, issue.sheet and f'sheet "{issue.sheet}"', issue.row and f"row {issue.row}"]
        place.append(issue.column and f'column "{issue.column}"')
        where = ", ".join(str(one) for one in place if one)
        say(f"  {where or receipt.file}: {issue.message}", err=err, fg="yellow")
    if more := receipt.issue_count - len(issues):
        where = f": feeddock deliveries {receipt.id} --issues" if receipt.id else ""
        say(f"  and {more:,} more issues{where}", err=err, fg="yellow")
    if receipt.error:
        say(f"  {receipt.error}", err=err, fg="red")


def _print_losses(receipt: Receipt, full: bool) -> None:
    if receipt.overwritten:
        fields = _some([f"{change.field} ({change.records:,})" for change in receipt.changes], _BRIEF_ITEMS, False)
        say(f"  Overwritten: values of {counted(receipt.overwritten, 'record')}. Changed: {fields}")
    if receipt.withdrawn:
        ids = _some(receipt.withdrawn_ids, _BRIEF_ITEMS, full, receipt.withdrawn)
        say(f"  Withdrawn: {counted(receipt.withdrawn, 'claim')} ({ids})")
    if receipt.removed:
        say(f"  Removed: {counted(receipt.removed, 'record')}")
    if receipt.outranked:
        say(f"  Outranked: {counted(receipt.outranked, 'value')}, by corrections or other feeds")


def _some(names: list[str], most: int, full: bool, total: int = 0) -> str:
    shown = names if full else names[:most]
    more = max(total, len(names)) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def _print_sheet(sheet: ListedSheet) -> None:
    member = sheet.member if isinstance(sheet.member, str) else None
    name = ", ".join(filter(None, [member, sheet.name and f'Sheet "{sheet.name}"'])) or "Table"
    if sheet.ignored:
        say(f"  {name}: not loaded, {sheet.ignored}")
        return
    header = f"header in row {sheet.header_row}, " if sheet.header_row else ""
    say(f"  {name}: {header}{counted(sheet.rows, 'row')}")
    say("    " + ", ".join(f"{column} ({kind})" for column, kind in sheet.columns.items()))
