"""What `as_of` names: a time, and for each collection the first stamp that came after it."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from chalicelib.core.errors import BadRequest, Conflict, FeeddockError, NotFound
from chalicelib.flows.query.access import Query
from chalicelib.flows.rewrite.standing import has_expired
from chalicelib.flows.services import Services
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.journal import stamp_of


class Gone(FeeddockError):
    """The history that this needs is no longer there."""

    code = "gone"
    status = 410


@dataclass(frozen=True)
class Then:
    time: datetime
    stops: dict[str, int]


def then_of(services: Services, query: Query, collections: list[str]) -> Then:
    """No message names a collection, which may be one that a view hides."""
    delivery = _delivery(services, query, collections) if query.as_of.isdecimal() else None
    if delivery:
        assert delivery.finished
        time = latest = delivery.finished
    else:
        time, latest = (min(one, query.now) for one in _times(query.as_of))
    stops = {}
    for name in collections:
        own = delivery and delivery.collection == name and delivery.loaded_turn
        turn = own or deliveries.last_turn_by(services.database, name, latest)
        following = next(deliveries.once_loaded(services.database, name, turn, 1), None)
        stops[name] = stamp_of(turn + 1)
        if _is_forgotten(services, name, stops[name]) or (following and _has_expired(services, following)):
            raise Gone("The history does not go back as far as as_of.", "`history` in the feeds file sets how far.")
    return Then(time, stops)


def _has_expired(services: Services, delivery: Delivery) -> bool:
    """Its own entries, not the earlier ones that undoing it may need. Format 1 noted nothing of what it forgot."""
    return has_expired(services, replace(delivery, rewrites=[]))


def _is_forgotten(services: Services, collection: str, stamp: int) -> bool:
    return journal.last_forgotten(services.database, collection).stamp >= stamp


def _delivery(services: Services, query: Query, collections: list[str]) -> Delivery:
    missing = NotFound(f'There is no delivery "{query.as_of[:30]}".', "as_of takes a delivery's id or an ISO time.")
    if query.key and not all(map(query.key.covers, collections)):
        hint = "Give as_of an ISO time, such as 2027-01-31T09:00:00Z."
        missing = NotFound("This key needs a time for as_of: it does not see the deliveries behind a view.", hint)
    try:
        delivery = deliveries.get(services.database, query.as_of)
    except NotFound:
        raise missing from None
    if query.key and not query.key.covers(delivery.collection):
        raise missing
    if delivery.status in ("failed", "held", "rejected"):
        hint = "Give as_of a delivery that was loaded, or a time."
        raise Conflict(f"Delivery {delivery.id} was never applied: its status is {delivery.status}.", hint)
    if delivery.status in ("waiting", "loading") or not delivery.finished:
        raise Conflict(f"Delivery {delivery.id} has not ended yet.")
    return delivery


def _times(written: str) -> tuple[datetime, datetime]:
    """The time, and the last that a receipt would show as this one, since receipts have whole seconds."""
    try:
        # A "+" that is typed into a URL arrives as a space.
        time = datetime.fromisoformat(re.sub(r"(:[\d.]+) (\d\d(:?\d\d)?)$", r"\1+\2", written.strip().upper()))
        time = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
        return time, time if "." in written else time + timedelta(milliseconds=999)
    except (ValueError, OverflowError):
        raise BadRequest("as_of takes a delivery's id or an ISO time.", "An example: 2027-01-31T09:00:00Z.") from None
