"""Files that a person uploads. They wait outside landing/ until they are confirmed."""

import os

from chalicelib.core.answers.receipts import Receipt
from chalicelib.core.config import Feed
from chalicelib.core.errors import Conflict
from chalicelib.core.requests import Intent
from chalicelib.flows.intake.landing import check_size, find_landed, land, settings_for
from chalicelib.flows.intake.upload_settings import with_settings
from chalicelib.flows.review.dry_runs import preview_delivery
from chalicelib.flows.services import Services
from chalicelib.store.bucket.objects import Stored
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals.uploads import PREFIX, Upload, find_upload, save_upload
from chalicelib.store.mongo.database import Document


def start(services: Services, feed: Feed, file: str, options: Document) -> Upload:
    upload = Upload(os.urandom(16).hex(), feed.name, feed.collection, file[-500:])
    return choose(services, upload, options)


def find(services: Services, upload_id: str) -> Upload | None:
    return find_upload(services.database, upload_id)


def choose(services: Services, upload: Upload, options: Document) -> Upload:
    """Change how the file is read, without sending it again."""
    return save_upload(services.database, with_settings(services.config(), upload, options))


def bytes_of(services: Services, upload: Upload) -> Stored:
    versions = services.bucket.versions(upload.key)
    if not versions:
        raise Conflict(f"{upload.file} has not been uploaded.", "PUT it to the upload's url first.")
    check_size(upload.file, versions[-1].size)
    return versions[-1]


def preview(services: Services, upload: Upload) -> Receipt:
    feed, intent = feed_of(services, upload), Intent(options=upload.options)
    with services.bucket.fetch(bytes_of(services, upload)) as path:
        return preview_delivery(services, feed.name, upload.collection, upload.file, intent, path)


def confirm(services: Services, upload: Upload, based_on: str | None = None) -> Delivery:
    """Confirming twice gives one delivery."""
    feed = feed_of(services, upload)
    if earlier := find_landed(services, feed, upload.key):
        return earlier
    stored = bytes_of(services, upload)
    intent = Intent(options=upload.options, based_on=based_on)
    delivery = land(services, feed.name, feed.collection, upload.file, stored, upload.key, intent)
    services.bucket.delete(stored)
    return delivery


def remove_abandoned(services: Services) -> None:
    for stored in services.bucket.list(PREFIX):
        if find(services, stored.key.removeprefix(PREFIX)) is None:
            services.bucket.delete(stored)


def feed_of(services: Services, upload: Upload) -> Feed:
    feed = settings_for(services.config(), upload.feed, upload.options)
    if feed.collection != upload.collection:
        raise Conflict(f"The feed {feed.name} now fills another collection.", "Upload the file again.")
    return feed
