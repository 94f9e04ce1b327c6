"""Waiting for the deliveries that a command has queued."""

from contextlib import suppress

import click

from chalicelib.core.errors import FeeddockError
from chalicelib.flows.queue.queue import see_through
from chalicelib.flows.services import Services
from chalicelib.flows.webhooks.send import send_events
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.database import database_errors

_PATIENCE_SECONDS = 1


def finish(dock: Services, waiting: list[Delivery]) -> list[Delivery]:
    """Webhooks get one short try, once the receipts are printed. What it leaves is sent by a pull or a sweep."""

    @click.get_current_context().call_on_close
    def tell_webhooks() -> None:
        with suppress(FeeddockError), database_errors():
            send_events(dock, retry=False, patience=_PATIENCE_SECONDS)

    return see_through(dock, waiting)
