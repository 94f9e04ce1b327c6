"""Previews asked for over HTTP. They can outlast the gateway's patience, so the load Lambda works them out."""

from datetime import timedelta
from typing import cast

from chalicelib.core.answers.receipts import Preview, Receipt
from chalicelib.core.errors import Conflict, FeeddockError, NotFound
from chalicelib.flows.intake import uploads
from chalicelib.flows.intake.landing import wake
from chalicelib.flows.review import actions
from chalicelib.flows.services import Services
from chalicelib.merge.digest import DIGEST_LENGTH
from chalicelib.store.mongo.arrivals import deliveries, previews
from chalicelib.store.mongo.arrivals.previews import SavedPreview
from chalicelib.store.mongo.arrivals.uploads import Upload
from chalicelib.store.mongo.database import database_errors, now
from chalicelib.store.mongo.leases import LEASE_SECONDS, hold

_STOPPED = "The preview stopped before it finished: feeddock was restarted, or the file is too large for one run."


def request_preview(services: Services, action: str, subject: str, collection: str) -> Preview:
    """`subject` is the id of a delivery, or of an upload if the action is "upload" or "suggest"."""
    saved = previews.add_preview(services.database, action, subject, collection)
    wake(services)
    return _shown(saved, None)


def read_preview(services: Services, preview_id: str) -> Preview | None:
    found = previews.find_preview(services.database, preview_id)
    if found and _is_overdue(found[0]):
        # Whoever works on a preview holds its lease, so one that can be taken is abandoned, or has just ended.
        with hold(services.database, "previews", preview_id) as lease:
            if lease and (found := previews.find_preview(services.database, preview_id)) and _is_overdue(found[0]):
                return Preview(preview_id, found[0].action, found[0].collection, "failed", _STOPPED)
    return None if found is None else _shown(*found)


def previewed_upload(services: Services, preview_id: str) -> Upload | None:
    found = previews.find_preview(services.database, preview_id)
    return uploads.find(services, found[0].subject) if found and found[0].action == "upload" else None


def digest_of(services: Services, based_on: str, action: str, subject: str) -> str:
    """`based_on` is the id of a preview of this very action, or the digest in its result."""
    if len(based_on) == DIGEST_LENGTH:
        return based_on
    saved, result = previews.find_preview(services.database, based_on) or (None, None)
    if not (saved and result and isinstance(result.digest, str) and (saved.action, saved.subject) == (action, subject)):
        raise Conflict(f'"{based_on[:100]}" is no finished preview of this action.', "A preview is kept for an hour.")
    return result.digest


def run_previews(services: Services) -> None:
    while saved := previews.claim_preview(services.database):
        result: Receipt | str = "feeddock failed unexpectedly."
        with hold(services.database, "previews", saved.id):
            try:
                with database_errors():
                    result = _work_out(services, saved)
            except FeeddockError as error:
                result = str(error)
            finally:
                previews.end_preview(services.database, saved, result)


def _work_out(services: Services, saved: SavedPreview) -> Receipt:
    if saved.action in ("upload", "suggest"):
        upload = uploads.find(services, saved.subject)
        if upload is None:
            raise NotFound("The upload has expired.")
        if saved.action == "suggest":
            from chalicelib.flows.suggest.for_upload import suggest_for_upload

            return suggest_for_upload(services, upload, saved.id)
        return uploads.preview(services, upload)
    delivery, action = deliveries.get(services.database, saved.subject), cast(actions.Action, saved.action)
    actions.check(services, action, delivery)
    return actions.preview(services, action, delivery)


def _is_overdue(saved: SavedPreview) -> bool:
    return saved.status == "running" and now() - (saved.started or now()) > timedelta(seconds=LEASE_SECONDS)


def _shown(saved: SavedPreview, result: Receipt | None) -> Preview:
    return Preview(saved.id, saved.action, saved.collection, saved.status, saved.error, result)
