"""`feeddock deliveries`, `feeds`, `fields` and `history`."""

import sys
from collections.abc import Sequence

import click
import msgspec
from msgspec.structs import replace

from chalicelib.cli.receipts import COUNTS, print_problems, print_receipt
from chalicelib.cli.terminal import collection_option, json_option, print_json, print_table, say, services
from chalicelib.core.config import check_name
from chalicelib.core.provenance import PartChange
from chalicelib.flows.review.lookup import STATUSES, all_issues, issues_csv, list_deliveries
from chalicelib.flows.review.receipts import receipt
from chalicelib.store.mongo.deliveries import get


@click.command()
@click.argument("delivery_id", metavar="[ID]", required=False)
@click.option("--feed", help="Only this feed's deliveries.")
@click.option("--status", type=click.Choice(STATUSES), help="Only deliveries with this status.")
@click.option("--limit", type=click.IntRange(1), help="How many to list.  [default: 50; with --json, all]")
@click.option("--issues", is_flag=True, help="Print all of one delivery's issues, as CSV.")
@json_option
def deliveries(
    delivery_id: str | None, feed: str | None, status: str | None, limit: int | None, issues: bool, as_json: bool
) -> None:
    """List deliveries, newest first, or show one receipt."""
    if issues and not delivery_id:
        raise click.UsageError("--issues needs a delivery's ID.")
    dock = services()
    if delivery_id is None:
        limit = limit or (0 if as_json else 50)
        found = list(map(receipt, list_deliveries(dock, feed, status, limit=limit)))
        nothing = "No delivery matches." if feed or status else "No deliveries yet."
        _show(found, as_json, ("id", "received", "feed", "file", "status", *COUNTS), nothing)
        if found and len(found) == limit:
            say(f"These are the newest {limit}; --limit shows more.", err=True)
        return
    delivery = get(dock.database, delivery_id)
    if as_json:
        print_json(list(all_issues(dock, delivery)) if issues else receipt(delivery))
    elif issues:
        sys.stdout.buffer.writelines(issues_csv(dock, delivery))
    else:
        print_receipt(receipt(delivery), full=True)
        print_problems(receipt(delivery), full=True, err=False)


@click.command()
@json_option
def feeds(as_json: bool) -> None:
    """Show each feed's state, last check and last delivery."""
    from chalicelib.flows.operate.feed_health import feed_statuses

    found = msgspec.to_builtins(feed_statuses(services()))
    if not as_json:
        for feed in found:
            last = feed["last_delivery"]
            feed["last_delivery"] = last and f"{last['received']} {last['file']} ({last['status']})"
    columns = ("name", "collection", "state", "last_check", "last_delivery", "error")
    _show(found, as_json, columns, "No feeds yet: add them to feeds.toml.")


@click.command()
@click.argument("name", metavar="[COLLECTION]", required=False)
@collection_option
@json_option
def fields(name: str | None, collection: str, as_json: bool) -> None:
    """List a collection's fields and their types."""
    from chalicelib.flows.query.fields import list_fields

    _show(list_fields(services(), name or collection), as_json, ("name", "type", "array", "records"), "No fields yet.")


@click.command()
@click.argument("record_id")
@collection_option
@json_option
def history(record_id: str, collection: str, as_json: bool) -> None:
    """Show each change to one record, newest first."""
    from chalicelib.flows.review.history import record_history

    check_name(collection, "collection")
    columns = ("time", "action", "field", "old", "new", "feed", "delivery", "file", "sheet", "row")
    changes = record_history(services(), collection, record_id)
    if not as_json:
        parts = ((one, part) for one in changes for part in one.parts or [PartChange(one.field, one.old, one.new)])
        changes = [replace(one, field=part.path, old=part.old, new=part.new) for one, part in parts]
    noted = ("author", "note") if any(change.author or change.note for change in changes) else ()
    _show(changes, as_json, (*columns, *noted), "The record has no changes on file.")


def _show(rows: Sequence[object], as_json: bool, columns: tuple[str, ...], nothing: str) -> None:
    if as_json:
        print_json(rows)
    elif rows:
        print_table(
            [name.replace("_", " ").capitalize() for name in columns],
            ([row[c] for c in columns] for row in msgspec.to_builtins(rows)),
        )
    else:
        say(nothing, err=True)
