"""The workbook of a file's issues, which loads again once it is mended."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from chalicelib.core.answers.receipts import ListedIssue
from chalicelib.core.errors import BadFile, NotFound
from chalicelib.core.requests import Intent
from chalicelib.flows.intake import uploads
from chalicelib.flows.intake.landing import bytes_of
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.job import present_state
from chalicelib.flows.load.load import dry_run
from chalicelib.flows.load.read import settle_id
from chalicelib.flows.partners.disclosure import partner_error, partner_issue
from chalicelib.flows.partners.workbook_requests import (
    WorkbookRequest,
    answer_request,
    ask_for_workbook,
    is_key_withheld,
)
from chalicelib.flows.review.dry_runs import new_draft
from chalicelib.flows.review.lookup import delivery_issues
from chalicelib.flows.services import Services
from chalicelib.output.marked_workbook import marked_workbook
from chalicelib.readers.excerpts.extract import Excerpt, too_many_issues
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.arrivals.uploads import Upload
from chalicelib.store.mongo.contents.records import Records

MOST_ISSUES = 200_000


def delivery_workbook(services: Services, delivery: Delivery, for_partner: bool = False) -> Iterator[bytes]:
    if delivery.settings and is_key_withheld(delivery.settings):
        return ask_for_workbook(services, WorkbookRequest("delivery", delivery.id, for_partner))
    return _of_delivery(services, delivery, for_partner)


def upload_workbook(services: Services, upload: Upload, for_partner: bool = False) -> Iterator[bytes]:
    if is_key_withheld(uploads.feed_of(services, upload)):
        return ask_for_workbook(services, WorkbookRequest("upload", upload.id, for_partner))
    return _of_upload(services, upload, for_partner)


def make_requested_workbook(services: Services, key: str) -> None:
    def make(request: WorkbookRequest) -> Iterator[bytes]:
        if request.of == "delivery":
            return _of_delivery(services, deliveries.get(services.database, request.id), request.for_partner)
        if upload := uploads.find(services, request.id):
            return _of_upload(services, upload, request.for_partner)
        raise NotFound("The upload has expired.")

    answer_request(services, key, make)


def _of_delivery(services: Services, delivery: Delivery, for_partner: bool) -> Iterator[bytes]:
    """The file is read again by the settings that it was loaded by."""
    issues = _limited(delivery_issues(services, delivery, for_partner))
    if not (delivery.settings and delivery.stored and any(issue.row for issue in issues)):
        return marked_workbook([], list(map(_line, issues)))
    records, before = Records(services.database, delivery.collection), present_state(services, delivery.collection)
    draft = Draft(services, records, delivery.settings, delivery, delivery.file, before, before.ranking)
    with services.bucket.fetch(bytes_of(services, delivery)) as path:
        settle_id(draft, path)
        return _workbook(draft, path, issues, for_partner)


def _of_upload(services: Services, upload: Upload, for_partner: bool) -> Iterator[bytes]:
    """Of the issues that the upload would have now."""
    feed, found = uploads.feed_of(services, upload), list[ListedIssue]()
    shown: Callable[[ListedIssue], ListedIssue] = partner_issue if for_partner else lambda issue: issue

    def keep(_: int, run: list[ListedIssue]) -> None:
        found.extend(map(shown, run))
        if len(found) > MOST_ISSUES:
            raise too_many_issues()

    with services.bucket.fetch(uploads.bytes_of(services, upload)) as path:
        try:
            draft = new_draft(services, feed.name, upload.collection, upload.file, Intent(options=upload.options))
            draft.keep_issues = keep
            dry_run(draft, path)
        except BadFile as refusal:
            return marked_workbook([], [partner_error(str(refusal), upload.file) if for_partner else str(refusal)])
        return _workbook(draft, path, found, for_partner)


def _workbook(draft: Draft, path: Path, issues: list[ListedIssue], for_partner: bool) -> Iterator[bytes]:
    excerpt = Excerpt(draft.feed, draft.before.fields, issues)
    try:
        if excerpt.has_rows:
            excerpt.read(path)
    except BadFile as refusal:
        reason = f"{draft.name}: {refusal}"
        raise BadFile(partner_error(reason, draft.name) if for_partner else reason) from None
    return marked_workbook(excerpt.sheets, [_line(issue) for issue in issues if not excerpt.shows(issue)])


def _limited(issues: Iterable[ListedIssue]) -> list[ListedIssue]:
    if len(some := list(islice(issues, MOST_ISSUES + 1))) > MOST_ISSUES:
        raise too_many_issues()
    return some


def _line(issue: ListedIssue) -> str:
    where = [issue.member or None, issue.sheet, f"row {issue.row}" if issue.row else None, issue.column]
    return ": ".join(filter(None, [", ".join(filter(None, where)), issue.message]))
