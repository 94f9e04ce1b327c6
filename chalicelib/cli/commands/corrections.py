"""`feeddock set`, `unset`, `delete`, `sources`, `conflicts`, `withdraw` and `replay`."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from chalicelib.cli.finish import finish
from chalicelib.cli.receipts import print_problems, print_receipt
from chalicelib.cli.terminal import (
    author,
    based_on_option,
    collection_option,
    dry_run_option,
    json_option,
    print_json,
    print_table,
    say,
    services,
)
from chalicelib.core.answers.provenance import FieldSources
from chalicelib.core.config import check_name
from chalicelib.core.names import CORRECTIONS
from chalicelib.core.requests import Intent, Replay, Request, Withdraw
from chalicelib.flows.correct import requests
from chalicelib.flows.correct.sources import list_conflicts, sources_of
from chalicelib.flows.review.receipts import receipt

_SOURCE_COLUMNS = ("Field", "", "Feed", "Value", "Delivery", "Note")

_feeds_collection_option = click.option("--collection", help="Needed if the feed has delivered to several.")


def _writes(command: Callable[..., None]) -> Callable[..., None]:
    """The options of a command that makes a delivery. The command passes them on to `_send`."""
    note_option = click.option("--note", help="Why, for the receipt and the history.")
    return note_option(dry_run_option(based_on_option(json_option(command))))


@click.command("set")
@click.argument("record_id", metavar="ID")
@click.argument("pairs", nargs=-1, required=True, metavar="FIELD=VALUE...")
@collection_option
@_writes
def set_values(record_id: str, pairs: tuple[str, ...], collection: str, **options: Any) -> None:
    """Pin values of a record, whatever its feeds send. An empty value pins "no value"."""
    if odd := next((pair for pair in pairs if "=" not in pair), None):
        raise click.UsageError(f'Write FIELD=VALUE, and not "{odd}".')
    values = dict(pair.split("=", 1) for pair in pairs)
    if len(values) < len(pairs):
        raise click.UsageError("A field is given twice.")
    _send(CORRECTIONS, collection, requests.pin(record_id, values), **options)


@click.command()
@click.argument("record_id", metavar="ID")
@click.argument("fields", nargs=-1, metavar="[FIELD]...")
@collection_option
@_writes
def unset(record_id: str, fields: tuple[str, ...], collection: str, **options: Any) -> None:
    """Drop corrections of a record, or all of them, so that its feeds' values show again."""
    _send(CORRECTIONS, collection, requests.unpin(record_id, fields), **options)


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@collection_option
@_writes
def delete(ids: tuple[str, ...], collection: str, **options: Any) -> None:
    """Remove records, and keep them away when they are sent again."""
    _send(CORRECTIONS, collection, requests.delete(ids), **options)


@click.command()
@click.argument("feed")
@_feeds_collection_option
@_writes
def withdraw(feed: str, collection: str | None, **options: Any) -> None:
    """Withdraw all that a feed says, as when its contract ends."""
    _send(feed, requests.collection_of(services(), feed, collection), Withdraw(), **options)


@click.command()
@click.argument("feed")
@click.option("--since", type=click.DateTime(), metavar="DATE", help="Only the files that arrived since then, in UTC.")
@_feeds_collection_option
@_writes
def replay(feed: str, since: datetime | None, collection: str | None, **options: Any) -> None:
    """Read a feed's loaded files again under today's settings, each in its old place in the order."""
    _send(feed, requests.collection_of(services(), feed, collection), Replay(since), **options)


@click.command()
@click.argument("record_id", metavar="ID")
@collection_option
@json_option
def sources(record_id: str, collection: str, as_json: bool) -> None:
    """Show what each feed says of a record, and whose value wins."""
    check_name(collection, "collection")
    found = sources_of(services(), collection, record_id)
    if as_json:
        print_json(found)
        return
    if not found.present:
        say(
            "A correction has deleted this record." if found.deleted else "No feed claims this record now.", fg="yellow"
        )
    print_table(_SOURCE_COLUMNS, _source_rows(found.fields))


@click.command()
@collection_option
@click.option("--limit", type=click.IntRange(1), help="How many records to list.  [default: 50; with --json, all]")
@json_option
def conflicts(collection: str, limit: int | None, as_json: bool) -> None:
    """List the records and fields on which feeds disagree, and that no correction settles."""
    check_name(collection, "collection")
    found = list_conflicts(services(), collection, most=limit or (None if as_json else 50))
    if as_json:
        print_json(found.conflicts)
    elif found.conflicts:
        print_table(
            ("ID", *_SOURCE_COLUMNS), ([one.id, *row] for one in found.conflicts for row in _source_rows(one.fields))
        )
    else:
        say("No feeds disagree.", err=True)
    if found.next:
        say(f"These are the first {len(found.conflicts)} records; --limit shows more.", err=True)


def _send(
    feed: str, collection: str, request: Request, note: str | None, dry_run: bool, based_on: str | None, as_json: bool
) -> None:
    check_name(collection, "collection")
    dock, intent = services(), Intent(request=request, author=author(), note=note, based_on=based_on)
    if dry_run:
        result = requests.preview_request(dock, feed, collection, intent)
    else:
        result = receipt(finish(dock, [requests.send_request(dock, feed, collection, intent)])[0])
    if as_json:
        print_json(result)
    else:
        print_receipt(result, dry_run)
    print_problems(result, dry_run)
    if result.error:
        raise click.exceptions.Exit(1)


def _source_rows(fields: list[FieldSources]) -> list[list[object]]:
    return [
        [
            one.field,
            "*" if offer.wins else "",
            offer.feed,
            "(no value)" if offer.value is None else offer.value,
            offer.delivery,
            offer.note,
        ]
        for one in fields
        for offer in one.claims
    ]
