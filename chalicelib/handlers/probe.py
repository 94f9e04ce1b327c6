"""The deploy's proof that the bucket triggers the load function: an object that no sweep would take away."""

from chalicelib import wiring
from chalicelib.store.bucket.objects import LANDING

PROBES = f"{LANDING}.probe/"


def take_probes(key: str) -> None:
    """Remove them all, if the event is about one."""
    if key.startswith(PROBES):
        bucket = wiring.services().bucket
        for stored in bucket.list(PROBES):
            bucket.delete(stored)
