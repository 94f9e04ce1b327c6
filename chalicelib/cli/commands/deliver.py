"""`feeddock load` and `feeddock pull`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Event

import click

from chalicelib import wiring
from chalicelib.aws.alerts import publish_alert
from chalicelib.cli.finish import finish
from chalicelib.cli.receipts import report
from chalicelib.cli.terminal import author, based_on_option, dry_run_option, json_option, say, services
from chalicelib.core.errors import BadConfig, NotFound
from chalicelib.core.names import CORRECTIONS, MANUAL
from chalicelib.core.requests import Correct, Intent
from chalicelib.flows.intake.landing import adopt, land, settings_for
from chalicelib.flows.queue.queue import load_waiting, see_through
from chalicelib.flows.review.dry_runs import preview_delivery
from chalicelib.flows.review.receipts import receipt
from chalicelib.flows.services import Services
from chalicelib.store.bucket.objects import chunks_of
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--feed", "feed_name", default=MANUAL, help="Read the files with this feed's settings.")
@click.option("--preset", metavar="NAME", help="Read the files with the settings that ship for a known format.")
@click.option("--collection", help="The collection to load into.  [default: metadata]")
@click.option("--id", "ids", multiple=True, metavar="COLUMN", help="The ID column; repeat it for a composite key.")
@click.option("--record", metavar="ELEMENT", help="The XML element that is one record.")
@click.option("--encoding", help="The encoding of text that is not UTF-8, such as windows-1252.")
@click.option("--correct", is_flag=True, help="Pin each cell that differs from its record, as a correction.")
@click.option("--note", help="A note for the receipt and the history.")
@dry_run_option
@based_on_option
@json_option
def load(
    files: tuple[Path, ...],
    feed_name: str,
    ids: tuple[str, ...],
    correct: bool,
    note: str | None,
    dry_run: bool,
    based_on: str | None,
    as_json: bool,
    **given: str,
) -> None:
    """Deliver local files."""
    options = {name: value for name, value in {**given, "id": list(ids)}.items() if value}
    dock = services()
    config = dock.config()
    try:
        collection = settings_for(config, feed_name, options).collection
    except (BadConfig, NotFound) as error:
        raise click.UsageError(str(error).removeprefix(f"[feeds.{feed_name}] ")) from None
    intent = Intent(options=options, note=note, based_on=based_on)
    if correct:
        feed_name, intent.request, intent.author = CORRECTIONS, Correct(), author()
        intent.options = {**options, "collection": collection}
    if dry_run:
        named = [(click.format_filename(path.name), path) for path in files]
        receipts = [preview_delivery(dock, feed_name, collection, name, intent, path) for name, path in named]
    else:
        adopt(dock)
        landed = []
        for path in files:
            with path.open("rb") as file:
                landed.append(land(dock, feed_name, collection, path.name, chunks_of(file), intent=intent))
        receipts = [receipt(delivery) for delivery in finish(dock, landed)]
    if not report(receipts, as_json, full=dry_run):
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("names", nargs=-1, metavar="[FEED]...")
@json_option
def pull(names: tuple[str, ...], as_json: bool) -> None:
    """Fetch new files now, then load all that waits."""
    from chalicelib.flows.correct.requests import send_rerankings
    from chalicelib.flows.pull.schedule import pull as fetch

    dock = services()
    adopt(dock)
    send_rerankings(dock)
    waiting = deliveries.queued(dock.database)
    arrived, fetched = Event(), Event()
    with ThreadPoolExecutor(1) as pool:
        loader = pool.submit(_load_while_fetching, dock, arrived, fetched)
        try:
            pulled = fetch(dock, names, force=True, landed=lambda _: arrived.set())
        finally:
            fetched.set()
            arrived.set()
    loader.result()
    landed: list[Delivery] = [delivery for feed in pulled for delivery in feed.deliveries]
    every = sorted({one.number: one for one in [*waiting, *landed]}.values(), key=lambda one: one.turn)
    finished = see_through(dock, every)
    fine = report([receipt(delivery) for delivery in finished], as_json)
    for feed in pulled:
        if feed.unsettled:
            say(f"{feed.feed}: still being uploaded: {', '.join(feed.unsettled)}", err=True, fg="yellow")
        if feed.error:
            say(f"{feed.feed}: {feed.error}", err=True, fg="red")
    errors = {feed.feed: feed.error for feed in pulled if feed.error}
    if not (every or errors):
        say("No new files.", err=True)
    _tend(dock, finished, errors)
    if errors or not fine:
        raise click.exceptions.Exit(1)


def _tend(dock: Services, reported: list[Delivery], errors: dict[str, str]) -> None:
    """The topic hears every alert; the terminal only those that a receipt or a feed's error has not just told."""
    from chalicelib.flows.operate.alerts import Alert, about_delivery, about_failing_feed
    from chalicelib.flows.operate.retention import tend

    shown = {*map(about_delivery, reported), *(about_failing_feed(name, error) for name, error in errors.items())}
    topic = wiring.Settings.from_environment().alert_topic

    def notify(subject: str, text: str) -> None:
        if Alert(subject, text) not in shown:
            say(f"Alert: {subject}. {text}", err=True, fg="yellow")
        publish_alert(topic, subject, text)

    tend(replace(dock, notify=notify))


def _load_while_fetching(dock: Services, arrived: Event, fetched: Event) -> None:
    while arrived.wait() and not fetched.is_set():
        arrived.clear()
        load_waiting(dock)
