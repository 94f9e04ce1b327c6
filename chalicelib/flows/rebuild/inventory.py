"""What the bucket has and the database lacks. Looking changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from chalicelib.aws.secrets import read_secret
from chalicelib.core.errors import BadConfig, Conflict
from chalicelib.flows.intake.bucket_ahead import archived_files
from chalicelib.flows.intake.landing import landed_objects
from chalicelib.flows.services import Services
from chalicelib.store.bucket import ledger
from chalicelib.store.bucket.ledger import LedgerPage, Turn
from chalicelib.store.bucket.objects import Stored, is_tagged
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries, delivery_rebuild
from chalicelib.store.mongo.pulls.remote_files import FileState


@dataclass
class Inventory:
    pages: list[LedgerPage] = field(default_factory=list)
    turns: dict[int, int] = field(default_factory=dict)
    """Those to apply, each with the number of its delivery."""
    places: dict[int, str | None] = field(default_factory=dict)
    """By delivery, where the ledger last puts its file."""
    unmoved: dict[int, tuple[Delivery, Stored]] = field(default_factory=dict)
    """The files that had not yet got there, and where each still is."""
    lost: dict[int, Delivery] = field(default_factory=dict)
    """The deliveries whose file is nowhere."""
    unrecorded: dict[int, Stored] = field(default_factory=dict)
    """The archived files of which neither the ledger nor the database knows."""
    gaps: list[int] = field(default_factory=list)
    """The turns that neither has, though later ones ended."""
    waiting: list[Stored] = field(default_factory=list)
    pulled: dict[str, FileState] = field(default_factory=dict)


def take_inventory(services: Services) -> Inventory:
    database, bucket = services.database, services.bucket
    archived, landed, pages = archived_files(bucket), landed_objects(bucket), ledger.pages(bucket)
    reached = {name: deliveries.last_ended_turn(database, name) for name in {page.collection for page in pages}}
    found = Inventory([page for page in pages if page.last > reached[page.collection]])
    secrets: dict[str, str] = {}
    for turn in (turn for page in found.pages for turn in lacking(services, page)):
        delivery = turn.delivery
        found.turns[delivery.turn], found.places[delivery.number] = delivery.number, delivery.archive
        if delivery.status == "loaded" and (feed := delivery.settings):
            secrets |= dict.fromkeys(filter(None, [feed.pgp_key, feed.pgp_key_password]), delivery.id)
        if delivery.pulled:
            found.pulled[delivery.pulled.id] = delivery.pulled
        _find_file(services, found, turn, archived.get(delivery.number), landed)
    _check_same_past(services, found)
    _check_readable(secrets)
    known = delivery_rebuild.numbers(database) | found.places.keys()
    found.unrecorded = {number: stored for number, stored in sorted(archived.items()) if number not in known}
    later = range(deliveries.newest_turn(database) + 1, max(found.turns, default=0))
    found.gaps = [turn for turn in later if turn not in found.turns and turn not in found.unrecorded]
    unmoved = {stored for _, stored in found.unmoved.values()}
    found.waiting = [stored for stored in landed if stored not in unmoved]
    return found


def lacking(services: Services, page: LedgerPage) -> Iterator[Turn]:
    turns = ledger.turns_in(services.bucket, page)
    known = deliveries.whole(services.database, [turn.delivery.number for turn in turns])
    for turn in turns:
        then, now = turn.delivery, known.get(turn.delivery.number)
        if now and now.received != then.received:
            raise _another_past(now)
        if now is None or now.turn < then.turn or (now.turn == then.turn and now.task):
            yield turn


def _find_file(services: Services, found: Inventory, turn: Turn, archived: Stored | None, landed: list[Stored]) -> None:
    """The ledger is written before a file moves. A delivery's later turn overrules what was found for an earlier."""
    delivery, bucket, stored = turn.delivery, services.bucket, turn.delivery.stored
    found.lost.pop(delivery.number, None)
    if stored is None or delivery.archive is None:
        return
    arrived = archived is not None and archived.key == delivery.archive
    arrived = arrived or any(one.key == delivery.archive for one in bucket.list(delivery.archive))
    if turn.was_archived:
        left = bucket.list(turn.was_archived) if turn.was_archived != delivery.archive else []
    elif not arrived and bucket.has_copy(stored):
        left = [stored]
    elif arrived and stored.reusable and not is_tagged(stored.key):
        left = []  # the same bytes under the same name have been sent again
    else:
        left = [one for one in landed if one.key == stored.key and bucket.is_same(stored, one)]
    if left:
        found.unmoved[delivery.number] = delivery, left[0]
    elif not arrived and delivery.status != "failed":
        found.lost[delivery.number] = delivery


def _check_same_past(services: Services, found: Inventory) -> None:
    """A backup from before an earlier rebuild may have work in its queue that then ran under another number."""
    ended = {page.collection: page.last for page in found.pages}
    for one in deliveries.queued(services.database):
        overtaken = one.turn <= ended.get(one.collection, 0) or one.turn in found.turns
        if overtaken and found.turns.get(one.turn) != one.number:
            raise _another_past(one)


def _check_readable(secrets: dict[str, str]) -> None:
    """Without its key an encrypted file would fail, and later turns would be applied without it."""
    for reference, delivery_id in secrets.items():
        try:
            read_secret(reference)
        except BadConfig as error:
            message = f"Delivery {delivery_id} was loaded with the PGP secret {reference}, which cannot be read here."
            raise BadConfig(message, str(error)) from None


def _another_past(delivery: Delivery) -> Conflict:
    message = f"The database and the bucket's ledger disagree on delivery {delivery.id}, {delivery.file}."
    return Conflict(message, "Rebuild into an empty database, or restore another backup.")
