"""Routes for fields, history, feeds, deliveries, uploads and the report.

Each view imports its flow when it is called, so that a query's cold start pays for none of them.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec
from chalice.app import Response

from chalicelib.core.answers.feed_status import FeedStatus
from chalicelib.core.answers.provenance import FieldChange
from chalicelib.core.answers.receipts import BriefReceipt, Preview, Receipt
from chalicelib.core.answers.report import FeedReport
from chalicelib.core.errors import Forbidden, NotFound, did_you_mean
from chalicelib.core.names import MANUAL
from chalicelib.handlers.bodies import CatalogField, Json, UploadLink
from chalicelib.handlers.routes.upload_settings import SETTINGS, given_settings
from chalicelib.handlers.routing import Call, Sends, route
from chalicelib.handlers.sizes import any_size, json_of_any_size, redirect
from chalicelib.output.formats import format_named

if TYPE_CHECKING:
    from chalicelib.core.config import Feed
    from chalicelib.flows.review.actions import Action
    from chalicelib.store.delivery import Delivery
    from chalicelib.store.mongo.arrivals.uploads import Upload

_Found = TypeVar("_Found")
_Shape = TypeVar("_Shape", bound=BriefReceipt)
_Workbook = Annotated[Response, Sends(media_types=[format_named("xlsx").content_type], redirects=True)]

DEFAULT_LISTED, MOST_LISTED = 50, 200


@route("/fields/{collection}")
def fields(call: Call, collection: str) -> list[CatalogField]:
    """The collection's catalog."""
    from chalicelib.flows.query.fields import list_fields

    return msgspec.convert(list_fields(call.services, collection, call.deadline), list[CatalogField])


@route("/record/{collection}", needs="id", takes="link")
def record(call: Call, collection: str) -> Annotated[Response, Sends(Json, redirects=True)]:
    """The values that one record has."""
    from chalicelib.flows.review.history import read_record

    found = read_record(call.services, collection, call.text("id", required=True))
    return json_of_any_size(call, "record.json", found)


@route("/history/{collection}", needs="id", takes="link")
def history(call: Call, collection: str) -> Annotated[Response, Sends(list[FieldChange], redirects=True)]:
    """The changes to one record, newest first."""
    from chalicelib.flows.review.history import record_history

    changes = record_history(call.services, collection, call.text("id", required=True), call.deadline)
    return json_of_any_size(call, "history.json", changes)


@route("/feeds", admin=True)
def feeds(call: Call) -> list[FeedStatus]:
    """Each feed's state, last check, last delivery and rows a day."""
    from chalicelib.flows.operate.feed_health import feed_statuses

    return feed_statuses(call.services, call.key.collections)


@route("/deliveries", takes="feed status collection before limit", admin=True, partner=True)
def deliveries(call: Call) -> list[BriefReceipt]:
    """Receipts, newest first, without their lists of issues, changes and sheets."""
    from chalicelib.flows.review.lookup import list_deliveries
    from chalicelib.flows.review.receipts import brief

    limit = call.whole_number("limit", MOST_LISTED) or DEFAULT_LISTED
    if (collection := call.text("collection")) and not call.key.feed:
        call.allow(collection)
    collections = [collection] if collection else call.key.collections
    before = call.text("before") and _delivery(call, call.text("before")).id
    found = list_deliveries(call.services, _feed_name(call), call.text("status"), collections, before, limit)
    return [_shown(call, brief(one)) for one in found]


@route("/deliveries/{id}", admin=True, partner=True)
def delivery(call: Call, id: str) -> Annotated[Response, Sends(Receipt, redirects=True)]:
    """One receipt."""
    from chalicelib.flows.review.receipts import receipt

    return json_of_any_size(call, "receipt.json", _shown(call, receipt(_delivery(call, id))))


@route("/deliveries/{id}/issues", takes="link", admin=True, partner=True)
def issues(call: Call, id: str) -> Annotated[Response, Sends(media_types=["text/csv"], redirects=True)]:
    """All of a delivery's issues, as CSV."""
    from chalicelib.flows.review.lookup import issues_csv

    chunks = issues_csv(call.services, _delivery(call, id), bool(call.key.feed))
    return any_size(call, f"delivery-{id}-issues.csv", format_named("csv"), chunks)


@route("/deliveries/{id}/workbook", takes="link", admin=True, partner=True)
def issues_workbook(call: Call, id: str) -> _Workbook:
    """The rows with issues as a workbook, each bad cell marked and explained. Once mended, it loads again."""
    from chalicelib.flows.partners.workbook import delivery_workbook

    chunks = delivery_workbook(call.services, _delivery(call, id), bool(call.key.feed))
    return any_size(call, f"delivery-{id}-issues.xlsx", format_named("xlsx"), chunks)


@route("/uploads/{id}/workbook", takes="link", admin=True, partner=True)
def upload_issues_workbook(call: Call, id: str) -> _Workbook:
    """The workbook of the issues that an upload would have if it were confirmed now."""
    from chalicelib.flows.partners.workbook import upload_workbook

    upload = _upload(call, id)
    _feed(call, upload.feed, {})
    chunks = upload_workbook(call.services, upload, bool(call.key.feed))
    return any_size(call, "upload-issues.xlsx", format_named("xlsx"), chunks)


@route("/report", takes="since feed", admin=True, partner=True)
def report(call: Call) -> Annotated[Response, Sends(list[FeedReport], redirects=True)]:
    """For each feed: files, lateness, rows, rejects, commonest issues, how well each field is filled, and each day."""
    from chalicelib.flows.partners.report import DEFAULT_PERIOD, feed_reports, start_of

    start, key = start_of(call.text("since") or DEFAULT_PERIOD), call.key
    found = feed_reports(call.services, start, _feed_name(call), key.collections, bool(key.feed), call.deadline)
    return json_of_any_size(call, "report.json", found)


@route("/deliveries/{id}/file", takes="link", admin=True)
def file(call: Call, id: str) -> Annotated[Response, Sends(media_types=[], redirects=True)]:
    """A link to the file as it arrived."""
    from chalicelib.flows.intake.landing import bytes_of

    found = _delivery(call, id)
    return redirect(call, call.services.bucket.link(bytes_of(call.services, found).key, found.file.rpartition("/")[2]))


@route("/deliveries/{id}/undo", ["POST"], takes="preview based_on", status=202, admin=True)
def undo(call: Call, id: str) -> Receipt | Preview:
    """Leave the records as if this delivery had never arrived."""
    return _act(call, "undo", id)


@route("/deliveries/{id}/approve", ["POST"], takes="preview based_on", status=202, admin=True)
def approve(call: Call, id: str) -> Receipt | Preview:
    """Apply a held delivery, as a new arrival."""
    return _act(call, "approve", id)


@route("/deliveries/{id}/reject", ["POST"], takes="preview", status=202, admin=True)
def reject(call: Call, id: str) -> Receipt | Preview:
    """Archive a held delivery without applying it."""
    return _act(call, "reject", id)


@route("/deliveries/{id}/retry", ["POST"], takes="preview based_on", status=202, admin=True)
def retry(call: Call, id: str) -> Receipt | Preview:
    """Deliver an archived file again, under today's settings."""
    return _act(call, "retry", id)


@route("/deliveries/{id}/dismiss", ["POST"], admin=True)
def dismiss(call: Call, id: str) -> BriefReceipt:
    """Stop showing a delivery as a problem of its feed."""
    from chalicelib.flows.operate import feed_health
    from chalicelib.flows.review.receipts import brief

    found = _delivery(call, id)
    feed_health.dismiss(call.services.database, [found])
    return brief(found)


@route("/previews/{id}", admin=True, partner=True)
def preview(call: Call, id: str) -> Annotated[Response, Sends(Preview, redirects=True)]:
    """The state of a preview and, once it is done, its result."""
    return json_of_any_size(call, "preview.json", _preview(call, id))


@route("/uploads", ["POST"], needs="file", takes=f"feed {SETTINGS}", status=201, admin=True, partner=True)
def start_upload(call: Call) -> UploadLink:
    """A link to PUT a file to. The file waits until it is confirmed."""
    from chalicelib.flows.intake import uploads

    feed = _feed(call, _feed_name(call) or MANUAL, {})
    upload = uploads.start(call.services, feed, call.text("file", required=True), given_settings(call))
    return UploadLink(upload.id, upload.feed, upload.file, call.services.bucket.upload_link(upload.key))


@route("/uploads/{id}/confirm", ["POST"], takes=f"preview based_on {SETTINGS}", status=202, admin=True, partner=True)
def confirm_upload(call: Call, id: str) -> Receipt | Preview:
    """Deliver an uploaded file. The settings that are given replace those that the upload had."""
    from chalicelib.flows.intake import uploads
    from chalicelib.flows.review.previews import request_preview
    from chalicelib.flows.review.receipts import receipt

    upload = _upload(call, id)
    _feed(call, upload.feed, {})
    upload = uploads.choose(call.services, upload, given_settings(call))
    if call.flag("preview"):
        uploads.bytes_of(call.services, upload)
        return request_preview(call.services, "upload", upload.id, upload.collection)
    return _shown(call, receipt(uploads.confirm(call.services, upload, _digest(call, "upload", upload.id))))


def _act(call: Call, action: "Action", delivery_id: str) -> Receipt | Preview:
    from chalicelib.flows.intake.landing import wake
    from chalicelib.flows.review import actions
    from chalicelib.flows.review.previews import request_preview
    from chalicelib.flows.review.receipts import receipt

    found = _delivery(call, delivery_id)
    if action in ("approve", "retry") and not found.request:
        _feed(call, found.feed, found.options)
    based_on = _digest(call, action, found.id)
    if not call.flag("preview") and actions.is_repeat(action, found, based_on):
        return receipt(found)
    call.allow(actions.check(call.services, action, found))
    if call.flag("preview"):
        return request_preview(call.services, action, found.id, found.collection)
    queued = actions.start(call.services, action, found, based_on, call.once(call.text("based_on")))
    wake(call.services)
    return receipt(queued)


def _preview(call: Call, preview_id: str) -> Preview:
    from chalicelib.flows.partners.disclosure import partner_preview
    from chalicelib.flows.review.previews import previewed_upload, read_preview

    missing = NotFound(f'There is no preview "{preview_id}".', "A preview is kept for an hour.")

    def place_of(found: Preview) -> tuple[str | None, str]:
        """A partner sees only previews of uploads. A retry's result is about the collection that its feed fills now."""
        upload = previewed_upload(call.services, preview_id) if call.key.feed else None
        return upload.feed if upload else None, (found.result or found).collection

    found = _own(call, lambda: read_preview(call.services, preview_id), place_of, missing)
    return partner_preview(found) if call.key.feed else found


def _digest(call: Call, action: str, subject: str) -> str | None:
    """What the preview that `based_on` names came to. It may also give that digest itself."""
    from chalicelib.flows.review.previews import digest_of
    from chalicelib.merge.digest import DIGEST_LENGTH

    if call.key.feed and len(call.based_on or "") == DIGEST_LENGTH:
        # A digest is made of stored values, so a guess at it would be a guess at those.
        raise Forbidden("A partner's key names a preview by its id.")
    return call.based_on and digest_of(call.services, call.based_on, action, subject)


def _shown(call: Call, whole: _Shape) -> _Shape:
    from chalicelib.flows.partners.disclosure import partner_receipt

    return partner_receipt(whole) if call.key.feed else whole


def _delivery(call: Call, delivery_id: str) -> "Delivery":
    from chalicelib.store.mongo.arrivals.deliveries import get

    missing = NotFound(f'There is no delivery "{delivery_id}".')
    return _own(call, lambda: get(call.services.database, delivery_id), _place, missing)


def _upload(call: Call, upload_id: str) -> "Upload":
    from chalicelib.flows.intake.uploads import find

    missing = NotFound(f'There is no upload "{upload_id}".', "An upload waits for a day.")
    return _own(call, lambda: find(call.services, upload_id), _place, missing)


def _place(found: "Delivery | Upload") -> tuple[str, str]:
    return found.feed, found.collection


def _feed_name(call: Call) -> str:
    """The feed that is asked for, if any. A partner's key always asks for its own."""
    name = call.text("feed")
    if call.key.feed and name not in ("", call.key.feed):
        raise Forbidden(f'This key is not for the feed "{name}".')
    return call.key.feed or name


def _feed(call: Call, name: str, options: Json) -> "Feed":
    """Today's settings of a feed, if the key is for it or for the collection that they fill."""
    from chalicelib.flows.intake.landing import settings_for

    config = call.services.config()
    if not (call.key.collections or call.key.feed):
        return settings_for(config, name, options)
    names = [feed.name for feed in config.feeds.values() if call.key.covers(feed.collection)]
    refusal = Forbidden(f'This key is not for the feed "{name}".', did_you_mean(name, names))
    return _own(call, lambda: settings_for(config, name, options), lambda one: (one.name, one.collection), refusal)


def _own(
    call: Call,
    find: Callable[[], _Found | None],
    place_of: Callable[[_Found], tuple[str | None, str]],
    refusal: Exception,
) -> _Found:
    """What does not exist and what the key may not see get the same refusal, so that it cannot tell them apart.

    `place_of` gives the feed and the collection of what is found.
    """
    with suppress(NotFound):
        if (found := find()) is not None:
            feed, collection = place_of(found)
            if feed == call.key.feed if call.key.feed else call.key.covers(collection):
                return found
    raise refusal
