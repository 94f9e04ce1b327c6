"""`feeddock changes`."""

import click
import msgspec

from chalicelib.cli.terminal import collection_option, services
from chalicelib.core.errors import NotFound
from chalicelib.flows.changes.pages import read_changes
from chalicelib.flows.query.access import expect_known, view_query
from chalicelib.flows.query.paging import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE


@click.command()
@collection_option
@click.option("--after", default="", metavar="CURSOR", help='The "next" of the page before. Without it, every record.')
@click.option("--page-size", type=click.IntRange(1, MAX_PAGE_SIZE), default=DEFAULT_PAGE_SIZE, show_default=True)
@click.option("--json", is_flag=True, expose_value=False, help="Print JSON, as it does anyway.")
def changes(collection: str, after: str, page_size: int) -> None:
    """Print a page of the records that have changed."""
    dock = services()
    if view_query(dock, collection):
        raise NotFound(f'"{collection}" is a view, which has no changes of its own.')
    expect_known(dock, collection)
    click.echo(msgspec.json.format(msgspec.json.encode(read_changes(dock, collection, after, page_size))))
