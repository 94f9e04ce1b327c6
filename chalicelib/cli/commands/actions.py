"""`feeddock undo`, `approve`, `reject` and `retry`."""

import click

from chalicelib.cli.finish import finish
from chalicelib.cli.receipts import label, print_digest, print_problems, print_receipt, print_undo
from chalicelib.cli.terminal import based_on_option, dry_run_option, json_option, print_json, say, services
from chalicelib.core.answers.receipts import Receipt
from chalicelib.flows.review import actions
from chalicelib.flows.review.actions import Action
from chalicelib.flows.review.receipts import receipt
from chalicelib.store.mongo.arrivals.deliveries import get


def _command(action: Action, summary: str) -> click.Command:
    @click.command(action, help=summary)
    @click.argument("delivery_id", metavar="ID")
    @dry_run_option
    @based_on_option
    @json_option
    def run(delivery_id: str, dry_run: bool, based_on: str | None, as_json: bool) -> None:
        dock = services()
        delivery = get(dock.database, delivery_id)
        actions.check(dock, action, delivery)
        if dry_run:
            result = actions.preview(dock, action, delivery)
        else:
            result = receipt(finish(dock, [actions.start(dock, action, delivery, based_on)])[0])
        if as_json:
            print_json(result)
        else:
            _describe(action, result, dry_run)
        failed = action != "reject" and result.error
        if failed or action in ("approve", "retry"):
            print_problems(result, dry_run)
        if failed:
            raise click.exceptions.Exit(1)

    return run


def _describe(action: Action, result: Receipt, dry_run: bool) -> None:
    if action == "reject":
        say(f"{label(result)} {'would be' if dry_run else 'is'} rejected: archived under failed/, changing no record.")
    elif action == "undo" and result.undone:
        say(f"{label(result)} {'would be' if dry_run else 'is'} undone.")
        print_undo(result.undone, dry_run)
        print_digest(result)
    elif action == "undo":
        say(f"{label(result)} is not undone.")
    else:
        print_receipt(result, dry_run)
    if isinstance(result.newer_values, int):
        say(f"  It would overwrite {result.newer_values:,} values that later deliveries sent.")


undo = _command("undo", "Leave the records as if a delivery had never arrived.")
approve = _command("approve", "Apply a held delivery, as a new arrival.")
reject = _command("reject", "Archive a held delivery without applying it.")
retry = _command("retry", "Deliver an archived file again, under today's settings.")
