"""How a file in landing/ becomes a delivery.

feeddock lands files as landing/<feed>/@<tag>/<name>. The tag is a digest of the file's token and a random part, so
no landing overwrites another, and whoever registers the object first (the lander, an S3 event or the sweep) comes to
the same delivery. Any other object in landing/<feed>/ is known by its key and version.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from msgspec.structs import asdict, replace

from chalicelib.core import limits
from chalicelib.core.config import Config, Feed, feed_with, is_name
from chalicelib.core.errors import NotFound
from chalicelib.core.names import MANUAL
from chalicelib.core.requests import Intent
from chalicelib.flows.intake.bucket_ahead import check_not_ahead
from chalicelib.flows.services import Services
from chalicelib.store.bucket.landing_notes import LandingNote, drop_notes, read_note, write_note
from chalicelib.store.bucket.objects import LANDING, Bucket, Stored, is_tagged
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries, delivery_queue
from chalicelib.store.mongo.database import Database, Document, now
from chalicelib.store.mongo.pulls.pull_tokens import last_landings, next_token
from chalicelib.store.mongo.pulls.remote_files import FileState

WAKE = f"{LANDING}.wake/"

_NAME_BYTES = 240


def land(
    services: Services,
    feed: str,
    collection: str,
    name: str,
    chunks: Iterable[bytes] | Stored,
    token: str | None = None,
    intent: Intent | None = None,
) -> Delivery:
    """Put bytes, or a copy of an object, into landing/ and register them. One token gives one delivery, ever."""
    check_not_ahead(services.database, services.bucket)
    key, note = _new_key(feed, name, token), LandingNote(intent or Intent())
    if isinstance(chunks, Stored):
        write_note(services.bucket, key, note)
        return _register(services, services.bucket.copy(chunks, key), collection, note)
    return _register(services, _put(services.bucket, key, chunks, note), collection, note)


def land_pulled(
    services: Services, feed: Feed, name: str, chunks: Iterable[bytes], state: FileState
) -> Delivery | None:
    """Land a partner's file, with its state as that is after the last chunk. None if another pull has landed it.

    The caller has lately checked that the bucket is not ahead.
    """
    note = LandingNote(pulled=state)
    stored = _put(services.bucket, _new_key(feed.name, name, next_token(state)), chunks, note)
    delivery = _register(services, stored, feed.collection, note)
    return delivery if _arrived_as(delivery, stored) else None


def register_request(services: Services, feed: str, collection: str, name: str, intent: Intent) -> Delivery:
    """Queue a delivery that brings no file."""
    check_not_ahead(services.database, services.bucket)
    identity = _identity(feed, _digest(intent.token or os.urandom(16).hex()))
    return delivery_queue.register(services.database, identity, _waiting(feed, collection, name, intent))


def find_landed(services: Services, feed: Feed, token: str) -> Delivery | None:
    identity = _identity(feed.name, _digest(token))
    return deliveries.find_landed(services.database, [identity]).get(identity)


def uncounted_landings(database: Database, states: list[FileState]) -> list[tuple[FileState, Delivery]]:
    """Those whose next token has landed already, each with that delivery."""
    by_identity = {_identity(state.feed, _digest(next_token(state))): state for state in states}
    return [(by_identity[one], found) for one, found in deliveries.find_landed(database, list(by_identity)).items()]


def pulled_by_identity(database: Database) -> dict[str, FileState]:
    """What pulls know of each partner's file, under the identity of its latest delivery."""
    return {_identity(state.feed, _digest(token)): state for token, state in last_landings(database)}


def refuse(services: Services, feed: Feed, name: str, reason: str, token: str) -> Delivery:
    """Record a failed delivery for a file whose bytes could not be had."""
    failed = _waiting(feed.name, feed.collection, unquote(_key_name(name)), Intent())
    failed.status, failed.error, failed.finished, failed.untold = "failed", reason, now(), True
    failed.task = "archive"  # which writes it into the ledger
    return delivery_queue.register(services.database, _identity(feed.name, _digest(token)), failed)


def adopt(services: Services, feed: str | None = None) -> None:
    """Register whatever lies in landing/, or in one feed's part of it, and is not yet a delivery."""
    objects = landed_objects(services.bucket, feed)
    known = deliveries.find_landed(services.database, [_identity_of(one) for one in objects])
    new = [one for one in objects if (delivery := known.get(_identity_of(one))) is None or delivery.stored != one]
    if not new:
        return
    check_not_ahead(services.database, services.bucket)
    queued = deliveries.queued(services.database)
    waiting = {one.stored.key: one.stored for one in queued if one.stored and not one.archive}
    for stored in new:
        # In a folder that was copied, every file has a new version.
        is_waiting = stored.key in waiting and services.bucket.is_same(waiting[stored.key], stored)
        if not is_waiting and _is_whole(services, stored):
            config = services.config()
            settings = config.feeds.get(feed_of(stored.key)) or feed_with(config, MANUAL, {})
            _register(services, stored, settings.collection, read_note(services.bucket, stored.key))


def landed_objects(bucket: Bucket, feed: str | None = None) -> list[Stored]:
    listed = bucket.list(f"{LANDING}{feed}/" if feed else LANDING)
    # Names with a leading dot are wake-up calls, or the temporary files of rsync and the like.
    return [stored for stored in listed if is_tagged(stored.key) or "/." not in stored.key]


def wake(services: Services) -> None:
    """Start the load Lambda for work that brings no file, such as an undo."""
    services.bucket.put(f"{WAKE}{os.urandom(8).hex()}", [b""])


def feed_of(key: str) -> str:
    parts = key.split("/")
    return parts[1] if len(parts) > 2 and parts[1] else "(none)"


def settings_for(config: Config, name: str, options: Document) -> Feed:
    """Today's settings of a feed. With no feeds set up, any name will do; otherwise a strange one may be a typo."""
    if not is_name(name) or (config.feeds and name != MANUAL):
        config.feed(name)
    return feed_with(config, name, options)


def with_options(feed: Feed, options: Document) -> Feed:
    return replace(feed, **{key: tuple(v) if isinstance(v, list) else v for key, v in options.items()})


def bytes_of(services: Services, delivery: Delivery) -> Stored:
    """The object that holds a delivery's file now."""
    if delivery.stored is None:
        if delivery.request:
            raise NotFound(f"Delivery {delivery.id} is a {delivery.kind}, and has no file.")
        hint = f"`feeddock pull {delivery.feed}` takes it once the server gives it."
        raise NotFound(f"The file of delivery {delivery.id} was never fetched.", hint)
    if delivery.archive is None:
        return delivery.stored
    kept = services.bucket.versions(delivery.archive)
    if not kept:
        raise NotFound(f"The file of delivery {delivery.id} is not in the bucket.")
    return kept[-1]


def check_size(name: str, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise limits.oversized(name)


def archive_key(folder: str, delivery: Delivery) -> str:
    return f"{folder}/{delivery.feed}/{delivery.id}/{_key_name(delivery.file.rpartition('/')[2], escape=False)}"


def _waiting(feed: str, collection: str, name: str, intent: Intent) -> Delivery:
    return Delivery(
        number=0,
        turn=0,
        feed=feed,
        collection=collection,
        file=name,
        received=now(),
        queued=now(),
        task="load",
        **asdict(intent),
    )


def _new_key(feed: str, name: str, token: str | None) -> str:
    return f"{LANDING}{feed}/@{_digest(token or os.urandom(16).hex())}-{os.urandom(4).hex()}/{_key_name(name)}"


def _put(bucket: Bucket, key: str, chunks: Iterable[bytes], note: LandingNote) -> Stored:
    """The note is there before the object is, and only if all the bytes came."""

    def then_note() -> Iterator[bytes]:
        yield from chunks
        write_note(bucket, key, note)

    return bucket.put(key, then_note())


def _arrived_as(delivery: Delivery, stored: Stored) -> bool:
    return delivery.stored is not None and delivery.stored.key == stored.key


def _is_whole(services: Services, stored: Stored) -> bool:
    return is_tagged(stored.key) or services.bucket.is_complete(stored)


def _register(services: Services, stored: Stored, collection: str, note: LandingNote) -> Delivery:
    name = unquote(stored.key.rpartition("/")[2]) if is_tagged(stored.key) else stored.key.split("/", 2)[-1]
    waiting = _waiting(feed_of(stored.key), note.intent.options.get("collection", collection), name, note.intent)
    waiting.stored, waiting.pulled = stored, note.pulled
    delivery = delivery_queue.register(services.database, _identity_of(stored), waiting)
    if not _arrived_as(delivery, stored):
        services.bucket.delete(stored)  # its token had already landed
        drop_notes(services.bucket, [stored])
    return delivery


def _identity_of(stored: Stored) -> str:
    return _identity(feed_of(stored.key), _digest_in(stored.key) or f"{stored.key} {stored.version}")


def _identity(feed: str, mark: str) -> str:
    return f"{feed} {mark}"


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="backslashreplace")).hexdigest()[:32]


def _digest_in(key: str) -> str | None:
    return key.split("/")[2][1:33] if is_tagged(key) else None


def _key_name(name: str, escape: bool = True) -> str:
    """One segment of a key, whatever the name holds. A long name keeps its end."""
    unsafe = r"[%/\\\x00-\x1f\x7f]" if escape else r"[/\\\x00-\x1f\x7f]"
    segment = re.sub(unsafe, lambda found: quote(found[0], safe=""), name)
    segment = segment.encode(errors="replace")[-_NAME_BYTES:].decode(errors="ignore")
    return segment if segment.strip(".") else "file"
