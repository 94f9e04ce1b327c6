"""`feeddock query`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click

from chalicelib.cli.saving import save
from chalicelib.cli.terminal import print_table, say, services
from chalicelib.core.catalog import Fields
from chalicelib.core.errors import BadQuery
from chalicelib.core.interpreter import bulk_work
from chalicelib.core.model import Record
from chalicelib.core.names import DEFAULT_COLLECTION, fold
from chalicelib.flows.query.access import Query, spelled_collection
from chalicelib.flows.query.answers import counted, inputs_of, prepare
from chalicelib.flows.query.tables import keyed, save_tables
from chalicelib.flows.services import Services
from chalicelib.output.flat import columns, headers
from chalicelib.output.formats import FORMATS
from chalicelib.output.spelling import to_text

_TABLE_ROWS = 1000


@click.command()
@click.argument("sql", default="")
@click.option("--collection", help=f"The collection, if there is no FROM. By default {DEFAULT_COLLECTION}.")
@click.option("--search", default="", metavar="WORDS", help="Only records that have all of these words.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["table", *FORMATS], case_sensitive=False),
    help="By default that of the file's extension, a table on a terminal, or else JSON.",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("--unwind", multiple=True, metavar="PATH", help="One row for each element of this array.")
@click.option("--param", "params", multiple=True, metavar="NAME=VALUE", help="The value of :NAME in the SQL.")
@click.option("--as-of", default="", metavar="ID|TIME", help="The answer just after that delivery, or at that time.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@click.option(
    "--tables",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write one CSV file for the rows, and one for each repeating path.",
)
@click.option("--record-ids", is_flag=True, help="Add the column _record: the ID of the record that a row comes from.")
@click.option("--count", is_flag=True, help="Print only the number of rows.")
@click.option("--explain", is_flag=True, help="Show the pipeline and the indexes that it uses, and do not run it.")
def query(
    sql: str,
    collection: str | None,
    search: str,
    format_name: str | None,
    as_json: bool,
    unwind: tuple[str, ...],
    params: tuple[str, ...],
    as_of: str,
    output: Path | None,
    folder: Path | None,
    record_ids: bool,
    count: bool,
    explain: bool,
) -> None:
    """Answer a SELECT, or just a condition. With no SQL, give everything."""
    if folder and (output or count or as_json or format_name not in (None, "csv")):
        raise click.UsageError("--tables writes CSV files, so it takes no other format, -o or --count.")
    if count and output:
        raise click.UsageError("--count prints a number, so it takes no -o.")
    output = None if str(output) == "-" else output
    format_name = _choose_format("json" if as_json else format_name, output)
    clients = services()
    asked = Query(
        collection or DEFAULT_COLLECTION, sql, unwind, _bound(params), search=search, record_ids=record_ids, as_of=as_of
    )
    with _pointing_at_errors(sql):
        asked = (
            replace(asked, collection=_queried(clients, asked, collection)) if search or record_ids or folder else asked
        )
        answer = prepare(clients, asked, inputs_of(clients, asked))
    if explain:
        from bson import json_util

        click.echo(json_util.dumps(answer.explain(), indent=2))
        return
    click.get_current_context().with_resource(bulk_work())
    fields = answer.plan.fields
    if count:
        click.echo(answer.count())
    elif folder:
        answer, key = keyed(asked, answer)
        files = save_tables(folder, asked.collection, answer, key, counted(clients, folder.name, answer.batches()))
        say("\n".join(str(folder / file) for file in files))
    elif format_name == "table":
        _print_tables(fields, answer.batches())
    elif output:
        save(output, FORMATS[format_name].write(fields, counted(clients, output.name, answer.batches())))
    else:
        _print(FORMATS[format_name].write(fields, answer.batches()))
    if warning := answer.warning():
        say(f"Warning: {warning}", err=True, fg="yellow")


def _bound(params: tuple[str, ...]) -> dict[str, str | list[str]]:
    """A name that is given several times has a list, for IN."""
    values: dict[str, list[str]] = {}
    for given in params:
        name, equals, value = given.partition("=")
        if not equals:
            raise click.UsageError("--param takes NAME=VALUE.")
        values.setdefault(name.removeprefix(":"), []).append(value)
    return {name: some if len(some) > 1 else some[0] for name, some in values.items()}


def _choose_format(given: str | None, output: Path | None) -> str:
    if output is None:
        if given == "xlsx" and sys.stdout.isatty():
            raise click.UsageError("A workbook cannot be shown on a terminal. Give -o FILE.")
        return given or ("table" if sys.stdout.isatty() else "json")
    if given == "table":
        raise click.UsageError("A table is for the terminal. For a file, use csv or xlsx.")
    extension = output.suffix.lower().removeprefix(".").replace("ndjson", "jsonl")
    return given or (extension if extension in FORMATS else "json")


def _queried(clients: Services, asked: Query, given: str | None) -> str:
    """The collection that is searched, and whose records the rows come from."""
    select = asked.statement.select
    while select.sources and not isinstance(parts := select.sources[0].rows, str):
        select = parts[0]
    first = str(select.sources[0].rows) if select.sources else DEFAULT_COLLECTION
    named = {fold(str(source.rows)) for source in asked.statement.named}
    return spelled_collection(clients, given if given and fold(given) in named else first)


@contextmanager
def _pointing_at_errors(sql: str) -> Iterator[None]:
    try:
        yield
    except BadQuery as error:
        if error.position:
            start = max(error.position - 61, 0)
            before = sql[start : error.position - 1].rpartition("\n")[2].replace("\t", " ")
            after = sql[error.position - 1 : error.position + 40].partition("\n")[0]
            say(f"  {before}{after}\n  {' ' * len(before)}^".encode(errors="replace").decode(), err=True)
        raise


def _print(chunks: Iterable[bytes]) -> None:
    for chunk in chunks:
        if sys.stdout.isatty():
            say(chunk.decode().replace("\r\n", "\n"), nl=False)
        else:
            sys.stdout.buffer.write(chunk)
    sys.stdout.buffer.flush()


def _print_tables(fields: Fields, batches: Iterator[list[Record]]) -> None:
    """A long answer is several tables, each aligned by itself, so that it needs no more memory than a short one."""
    rows: list[tuple[str, ...]] = []
    total = 0
    for batch in batches:
        if len(rows) >= _TABLE_ROWS:
            print_table(headers(fields), rows)
            rows = []
        rows += zip(*(map(to_text, values) for values in columns(fields, batch)), strict=True)
        total += len(batch)
    if fields:
        print_table(headers(fields), rows)
    say(f"{total:,} row{'s' * (total != 1)}", err=True, dim=True)
