"""`feeddock report`."""

from datetime import timedelta

import click

from chalicelib.cli.terminal import json_option, print_json, print_table, say, services
from chalicelib.core.answers.report import FeedReport, Lateness
from chalicelib.core.errors import BadRequest
from chalicelib.flows.partners.report import DEFAULT_PERIOD, feed_reports, start_of


@click.command()
@click.option("--since", default=DEFAULT_PERIOD, show_default=True, help="A duration, or a date in UTC.")
@click.option("--feed", help="Only this feed.")
@json_option
def report(since: str, feed: str | None, as_json: bool) -> None:
    """Show how each feed has done: files, lateness, rejects, issues and filled fields."""
    try:
        start = start_of(since)
    except BadRequest as error:
        raise click.BadParameter(str(error), param_hint="--since") from None
    reports = feed_reports(services(), start, feed)
    if as_json:
        print_json(reports)
    elif not reports:
        say("No feeds yet: add them to feeds.toml.", err=True)
    else:
        print_table(
            ("Feed", "Files", "Failed", "Held", "Rows", "Rejected", "Issues", "Last file", "Lateness"),
            map(_summary, reports),
        )
        for one in reports:
            _print_details(one)


def _summary(one: FeedReport) -> tuple[object, ...]:
    counts = one.files, one.failed, one.held, one.rows, one.rejected, one.issue_count
    return one.feed, *counts, one.lateness.last_received, _lateness(one.lateness)


def _lateness(lateness: Lateness) -> str:
    if lateness.expect_every is None:
        return ""
    longest = timedelta(seconds=round(lateness.longest_gap or 0))
    signs = {"late now": lateness.late, f"{lateness.late_files:,} late, longest gap {longest}": lateness.late_files}
    return "; ".join(words for words, sign in signs.items() if sign) or "on time"


def _print_details(one: FeedReport) -> None:
    days = [(day.date, day.files, day.rows, day.rejected, day.issue_count) for day in one.days if day.files or day.rows]
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        ("Day", "Files", "Rows", "Rejected", "Issues"): [*days],
        ("Issues", "Kind", "Column", "Example"): [(i.count, i.kind, i.column, i.example) for i in one.issues],
        ("Field", "Records", "Filled"): [(f.name, f.records, f"{f.share:.1%}") for f in one.fields],
    }
    if any(tables.values()):
        say(f"\n{one.feed}, with {one.records:,} records", bold=True)
    for columns, rows in tables.items():
        if rows:
            say("")
            print_table(columns, rows)
