"""Receipts in words."""

from chalicelib.cli.terminal import cell, print_json, say
from chalicelib.store.mongo.database import Document

COUNTS = ("read", "inserted", "updated", "unchanged", "skipped", "rejected")

_COLOURS = {"loaded": "green", "failed": "red", "held": "yellow"}
_BRIEF_ISSUES = 10


def report(receipts: list[Document], as_json: bool, *, full: bool = False) -> bool:
    """Print receipts, with their issues and errors on standard error. False if one has failed, in whole or in part."""
    if as_json:
        print_json(receipts)
    for receipt in receipts:
        if not as_json:
            print_receipt(receipt, full)
        print_problems(receipt, full)
    return not any(receipt["error"] for receipt in receipts)


def print_receipt(receipt: Document, full: bool) -> None:
    label = f"{receipt['file']} ({receipt['feed']}" + (f", delivery {receipt['id']})" if receipt["id"] else ")")
    counts = ", ".join(f"{receipt[name]:,} {name}" for name in COUNTS if receipt[name] or name == "read")
    status = receipt["status"]
    say(f"{label}: {status}" + ("" if status in ("failed", "waiting") else f". {counts}."), fg=_COLOURS.get(status))
    if receipt["new_fields"]:
        say(f"  New fields: {', '.join(receipt['new_fields'])}")
    for sheet in receipt["sheets"]:
        if full or sheet["ignored"]:
            _print_sheet(sheet)
    if full or status == "held":
        print_changes(receipt["changes"])
    if receipt.get("would_hold"):
        say("  It would be held: it overwrites more records than hold_above allows.", fg="yellow")
    if status == "held":
        say(f"  Nothing was written. Run `feeddock approve {receipt['id']}` or `feeddock reject {receipt['id']}`.")
    if receipt.get("undone"):
        print_undo(receipt["undone"])


def print_undo(outcome: Document) -> None:
    say("  Undo: " + ", ".join(f"{outcome[name]:,} {name}" for name in ("restored", "removed", "kept")) + ".")
    if outcome["removed_fields"]:
        say(f"  Fields that go: {', '.join(outcome['removed_fields'])}")
    print_changes(outcome["changes"])


def print_changes(changes: list[Document]) -> None:
    for change in changes:
        say(f"  {change['summary']}")
        for example in change["examples"]:
            say(f"    {example['id']}: {cell(example['old']) or '(none)'} -> {cell(example['new']) or '(none)'}")


def print_problems(receipt: Document, full: bool, err: bool = True) -> None:
    issues = receipt["issues"] if full else receipt["issues"][:_BRIEF_ISSUES]
    for issue in issues:
        place = [
            issue.get("member"),
            issue["sheet"] and f'sheet "{issue["sheet"]}"',
            issue["row"] and f"row {issue['row']}",
        ]
        place.append(issue["column"] and f'column "{issue["column"]}"')
        say(f"  {', '.join(filter(None, place)) or receipt['file']}: {issue['message']}", err=err, fg="yellow")
    if more := receipt["issue_count"] - len(issues):
        where = f": feeddock deliveries {receipt['id']} --issues" if receipt["id"] else ""
        say(f"  and {more:,} more issues{where}", err=err, fg="yellow")
    if receipt["error"]:
        say(f"  {receipt['error']}", err=err, fg="red")


def _print_sheet(sheet: Document) -> None:
    name = ", ".join(filter(None, [sheet.get("member"), sheet["name"] and f'Sheet "{sheet["name"]}"'])) or "Table"
    if sheet["ignored"]:
        say(f"  {name}: not loaded, {sheet['ignored']}")
        return
    header = f"header in row {sheet['header_row']}, " if sheet["header_row"] else ""
    say(f"  {name}: {header}{sheet['rows']:,} rows")
    say("    " + ", ".join(f"{column} ({kind})" for column, kind in sheet["columns"].items()))
