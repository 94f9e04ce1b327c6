"""Deliveries made through the flows, for tests that hand them services of their own."""

import io
import zipfile

from chalicelib.flows.operate.sweep import answer_event
from chalicelib.flows.review import actions
from chalicelib.store.mongo.arrivals import deliveries


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.csv", text)
    return content.getvalue()


def put(services, name, content, feed="acme"):
    services.bucket.put(f"landing/{feed}/{name}", [content.encode() if isinstance(content, str) else content])


def deliver(services, name, content, feed="acme"):
    put(services, name, content, feed)
    return answer_event(services, f"landing/{feed}/{name}")


def act(services, action, delivery_id):
    actions.start(services, action, deliveries.get(services.database, delivery_id))
