"""The receipt that a delivery would get now."""

from collections.abc import Callable
from pathlib import Path

from chalicelib.core.answers.receipts import Receipt
from chalicelib.core.errors import BadFile
from chalicelib.core.requests import Intent, Replay
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.job import present_state
from chalicelib.flows.load.load import dry_run
from chalicelib.flows.load.settings import feed_for, ranking_for
from chalicelib.flows.review.receipts import with_outcome
from chalicelib.flows.rewrite.replay import preview_replay
from chalicelib.flows.services import Services
from chalicelib.merge.batches import Merged
from chalicelib.store.mongo.contents.records import Records


def preview_delivery(
    services: Services,
    feed: str,
    collection: str,
    name: str,
    intent: Intent,
    path: Path | None = None,
    watch: Callable[[Merged], None] | None = None,
) -> Receipt:
    request = intent.request
    shown = Receipt(None, feed, collection, name, "preview", request.kind if request else "file")
    shown.author, shown.note = intent.author, intent.note
    try:
        draft = new_draft(services, feed, collection, name, intent)
        outcome, digest = preview_replay(draft, request) if isinstance(request, Replay) else dry_run(draft, path, watch)
    except BadFile as refusal:
        shown.status, shown.error = "failed", str(refusal)
        return shown
    shown.error, shown.would_hold, shown.digest = draft.error, bool(outcome.holds), digest
    return with_outcome(shown, outcome)


def new_draft(services: Services, feed: str, collection: str, name: str, intent: Intent) -> Draft:
    config, before = services.config(), present_state(services, collection)
    settings, ranking = feed_for(config, feed, collection, intent, before), ranking_for(config, collection, before)
    return Draft(services, Records(services.database, collection), settings, intent, name, before, ranking)
