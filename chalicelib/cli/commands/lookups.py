"""`feeddock deliveries`, `feeds`, `dismiss`, `fields` and `history`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from chalicelib.cli.receipts import COUNTS, print_problems, print_receipt
from chalicelib.cli.saving import save
from chalicelib.cli.terminal import collection_option, json_option, print_json, print_table, say, services
from chalicelib.core.answers.provenance import PartChange
from chalicelib.core.config import check_name
from chalicelib.flows.review.lookup import STATUSES, all_issues, issues_csv, list_deliveries
from chalicelib.flows.review.receipts import receipt
from chalicelib.store.mongo.arrivals.deliveries import get


@click.command()
@click.argument("delivery_id", metavar="[ID]", required=False)
@click.option("--feed", help="Only this feed's deliveries.")
@click.option("--status", type=click.Choice(STATUSES), help="Only deliveries with this status.")
@click.option("--limit", type=click.IntRange(1), help="How many to list.  [default: 50; with --json, all]")
@click.option("--issues", is_flag=True, help="Print all of one delivery's issues, as CSV.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="With --issues, save them: as .csv, or as an .xlsx to mend and send again.",
)
@json_option
def deliveries(
    delivery_id: str | None,
    feed: str | None,
    status: str | None,
    limit: int | None,
    issues: bool,
    output: Path | None,
    as_json: bool,
) -> None:
    """List deliveries, newest first, or show one receipt."""
    if issues and not delivery_id:
        raise click.UsageError("--issues needs a delivery's ID.")
    if output and (as_json or not issues or output.suffix.lower() not in (".xlsx", ".csv")):
        raise click.UsageError("-o goes with --issues and without --json, and takes a name that ends in .xlsx or .csv.")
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
    elif output:
        from chalicelib.flows.partners.workbook import delivery_workbook

        save(output, (issues_csv if output.suffix.lower() == ".csv" else delivery_workbook)(dock, delivery))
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
            feed["state"], feed["error"] = ", ".join(feed["states"]), feed["check_error"]
            last = feed["last_delivery"]
            feed["last_delivery"] = last and f"{last['received']} {last['file']} ({last['status']})"
    columns = ("name", "collection", "state", "last_check", "last_delivery", "error")
    _show(found, as_json, columns, "No feeds yet: add them to feeds.toml.")
    if not as_json and any(feed["problems"] for feed in found):
        say("\nProblems stay until `feeddock retry ID` mends them, or `feeddock dismiss ID` drops them.")
        problems = [{"feed": feed["name"], **problem} for feed in found for problem in feed["problems"]]
        _show(problems, False, ("feed", "delivery", "received", "file", "reason"), "")
        if earlier := sum(feed["problem_count"] for feed in found) - len(problems):
            say(f"And {earlier:,} earlier.")


@click.command()
@click.argument("delivery_ids", metavar="[ID]...", nargs=-1)
@click.option("--feed", help="Dismiss all of this feed's problems.")
@json_option
def dismiss(delivery_ids: tuple[str, ...], feed: str | None, as_json: bool) -> None:
    """Stop showing deliveries as problems of their feeds."""
    from chalicelib.flows.operate import feed_health

    if bool(delivery_ids) == bool(feed):
        raise click.UsageError("Give either deliveries' IDs or --feed.")
    dock = services()
    chosen = [get(dock.database, delivery_id) for delivery_id in delivery_ids]
    if feed:
        chosen = feed_health.open_problems(dock.database, [dock.config().feed(feed)])
    feed_health.dismiss(dock.database, chosen)
    _show(list(map(receipt, chosen)), as_json, ("id", "feed", "file", "status"), "The feed has no problems.")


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
