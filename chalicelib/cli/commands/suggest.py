"""`feeddock suggest`."""

from collections.abc import Iterator
from pathlib import Path

import click

from chalicelib.cli.terminal import json_option, print_json, say, services
from chalicelib.core.config import check_name
from chalicelib.core.errors import BadConfig, BadFile
from chalicelib.flows.suggest.suggest import Suggestion
from chalicelib.flows.suggest.suggest import suggest as find_settings
from chalicelib.flows.suggest.toml_lines import toml_key, toml_lines


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--feed", default="partner", show_default=True, help="The feed's name. One that exists keeps its keys.")
@click.option("--collection", help="The collection that it loads into.  [default: metadata]")
@json_option
def suggest(file: Path, feed: str, collection: str | None, as_json: bool) -> None:
    """Print the section of a feed that loads this file."""
    try:
        check_name(feed, "feed")
        check_name(collection or feed, "collection")
    except BadConfig as error:
        raise click.UsageError(str(error)) from None
    found = find_settings(services(), file, file.name, feed, collection)
    if as_json:
        print_json(found)
    if found.receipt.status == "failed":
        raise BadFile(found.receipt.error or "")
    if not as_json:
        say("\n".join(_section(found)))


def _section(found: Suggestion) -> Iterator[str]:
    receipt = found.receipt
    counts = f"{receipt.read:,} read, {receipt.skipped:,} skipped, {receipt.rejected:,} rejected"
    yield _comment(f"A dry run of {receipt.file}: {counts}." + (" It would be held." if receipt.would_hold else ""))
    yield f"[feeds.{toml_key(found.feed)}]"
    yield from toml_lines(found.settings)
    for doubt in found.doubts:
        yield ""
        yield _comment(f"{doubt.column}: {doubt.message}" if doubt.column else doubt.message)
        for choice in doubt.choices:
            yield from (f"# {line}" for line in toml_lines(choice))


def _comment(text: str) -> str:
    return f"# {' '.join(text.split())}"
