"""Sending each webhook its events, in order. One that fails keeps its place, and later ones wait behind it."""

import logging
import threading
from contextlib import suppress

from chalicelib.core.config import Webhook
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import FeeddockError
from chalicelib.flows.services import Services
from chalicelib.flows.webhooks.events import queue_outcomes
from chalicelib.store.mongo import outbox
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.database import Database, database_errors
from chalicelib.store.mongo.leases import Lease, LeaseLost

ANSWER_SECONDS = 10.0
"""How long a receiver has to answer."""
_SENDING_SECONDS = 15
"""No event is begun after this long. The next sweep goes on."""

_log = logging.getLogger("feeddock.webhooks")


def send_events(services: Services, retry: bool = True, patience: float | None = None) -> None:
    """Without `retry`, a webhook that is failing is left for the sweep.

    A caller that has less `patience` than a receiver is due learns nothing from a failure, so none is noted.
    """
    webhooks, database = services.config().webhooks, services.database
    if not webhooks:
        return
    queue_outcomes(services)
    left = {} if retry else outbox.failures(database)
    last_start = Deadline.after(patience or _SENDING_SECONDS)
    end = Deadline(last_start.at + (patience or ANSWER_SECONDS) + 1)
    # A receiver that trickles its answer outlasts any socket's timeout, so these threads may be left behind.
    threads = [
        threading.Thread(target=_serve, args=(database, name, webhook, last_start, patience), daemon=True)
        for name, webhook in webhooks.items()
        if name not in left
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(end.left, 0))


def _serve(database: Database, name: str, webhook: Webhook, last_start: Deadline, patience: float | None) -> None:
    try:
        with database_errors(), suppress(LeaseLost):
            # The outbox is looked at again after letting go: whoever added to it meanwhile found the lease taken.
            while not last_start.passed and outbox.first(database, name):
                with outbox.hold_webhook(database, name) as lease:
                    if lease is None or not _send_waiting(database, lease, webhook, last_start, patience):
                        return
    except FeeddockError as error:
        _log.error("%s", error)


def _send_waiting(
    database: Database, lease: Lease, webhook: Webhook, last_start: Deadline, patience: float | None
) -> bool:
    """False if one has failed."""
    from chalicelib.flows.webhooks.post import post, signing_key

    try:
        key, rebuilt = signing_key(webhook), deliveries.last_rebuilt(database)
        while not last_start.passed and (event := outbox.first(database, lease.name)):
            if not rebuilt or event.time > rebuilt:  # An older one came back with a backup.
                post(webhook.url, key, event, patience or ANSWER_SECONDS)
            outbox.note_failure(lease, None)
            outbox.remove(database, lease.name, event)
    except FeeddockError as error:
        if patience is None:
            outbox.note_failure(lease, str(error))
        return False
    return True
