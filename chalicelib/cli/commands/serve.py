"""`feeddock serve` and `feeddock stop`."""

import logging
import os
import signal
import threading
from contextlib import suppress
from datetime import timedelta

import click

from chalicelib import wiring
from chalicelib.cli.terminal import harmless, say
from chalicelib.core.errors import FeeddockError
from chalicelib.local import mongod
from chalicelib.store.mongo.database import database_errors
from chalicelib.store.mongo.keys import add_key, revoke_key


@click.command()
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
def serve(port: int) -> None:
    """Run the API, the console and the schedules on this machine."""
    from chalicelib.handlers.local import running

    _log_to_terminal()
    settings = wiring.Settings.from_environment()
    services = wiring.services(settings)
    services.config()  # a broken feeds file is better told now
    name, stopped = f"serve-{os.urandom(4).hex()}", threading.Event()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: stopped.set())
    with running(settings, port) as address:
        key = add_key(services.database, name, admin=True, lasts=timedelta(days=1))
        try:
            # A browser does not send what follows "#" to any server.
            click.echo(f"API:     {address}\nConsole: {address}/#key={key}")
            say("The link signs you in as an admin for a day, while this runs. Ctrl-C stops it.", err=True)
            stopped.wait()
        finally:
            with suppress(FeeddockError), database_errors():
                revoke_key(services.database, name)


@click.command()
def stop() -> None:
    """Stop the embedded MongoDB. Its data stays."""
    stopped = mongod.stop(wiring.Settings.from_environment().home)
    say("Stopped the embedded MongoDB." if stopped else "The embedded MongoDB is not running.", err=True)


class _Harmless(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return harmless(super().format(record))


def _log_to_terminal() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Harmless("%(asctime)s %(message)s", "%H:%M:%S"))
    logging.getLogger("feeddock").addHandler(handler)
    logging.getLogger("feeddock").setLevel(logging.INFO)
