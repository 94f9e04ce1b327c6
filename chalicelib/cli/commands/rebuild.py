"""`feeddock rebuild`."""

import click

from chalicelib.cli.terminal import dry_run_option, json_option, print_json, say, services
from chalicelib.flows.rebuild.rebuild import Report, preview_rebuild, rebuild

_SHOWN_GAPS = 20


@click.command("rebuild")
@dry_run_option
@json_option
def rebuild_command(dry_run: bool, as_json: bool) -> None:
    """Apply what the bucket has and the database lacks."""
    report = (preview_rebuild if dry_run else rebuild)(services())
    if as_json:
        print_json(report)
    else:
        _describe(report)
    if report.different or report.missing:
        raise click.exceptions.Exit(1)


def _describe(report: Report) -> None:
    if report.turns:
        verb = "Would apply" if report.dry_run else "Applied"
        say(f"{verb} what the database lacked. Deliveries: {report.deliveries:,}. Turns: {report.turns:,}.")
    else:
        say("The database lacks nothing that the bucket's ledger has.")
    for title, findings in (("Missing", report.missing), ("Different", report.different)):
        for one in findings:
            say(f"{title}: delivery {one.id}, {one.feed}: {one.file}. {one.message}", err=True)
    if report.gaps:
        shown = ", ".join(map(str, report.gaps[:_SHOWN_GAPS])) + (", …" if report.gaps[_SHOWN_GAPS:] else "")
        say(f"The ledger has no turn {shown}. A correction or action that was still waiting must be sent again.")
    if report.waiting:
        say(f"Files that wait in landing/: {report.waiting:,}. The next pull or sweep loads them.")
