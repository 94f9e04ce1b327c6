"""Settings for an uploaded file, with all that a person needs to confirm or change them."""

from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from chalicelib.core.answers.receipts import Receipt
from chalicelib.core.answers.suggestions import UPLOAD_SETTINGS, SampleColumn, UploadSuggestion
from chalicelib.core.config import Feed, Rules, feed_with
from chalicelib.core.config.presets import preset_names
from chalicelib.core.names import fold
from chalicelib.core.requests import Intent
from chalicelib.flows.intake import uploads
from chalicelib.flows.load.job import present_state
from chalicelib.flows.review.dry_runs import preview_delivery
from chalicelib.flows.services import Services
from chalicelib.flows.suggest.suggest import doubts_in, find_settings, known_fields
from chalicelib.flows.suggest.toml_lines import toml_lines
from chalicelib.readers.choices import choices_in, names_in
from chalicelib.readers.samples import SampleRow, sample_tables
from chalicelib.store.mongo.arrivals.suggestions import save_suggestion
from chalicelib.store.mongo.arrivals.uploads import Upload

_EXAMPLES = 3
_SAMPLE_ROWS = 5000


def suggest_for_upload(services: Services, upload: Upload, preview_id: str) -> Receipt:
    """The upload's own settings stand. Saves the suggestion, and gives its dry run."""
    config = services.config()
    with services.bucket.fetch(uploads.bytes_of(services, upload)) as path:
        found, doubts = find_settings(services, path, upload.feed, upload.options)
        settings = {key: found[key] for key in UPLOAD_SETTINGS if found.get(key)}
        if upload.feed in config.feeds:
            settings.pop("collection", None)
        intent, feed = Intent(options=settings), feed_with(config, upload.feed, settings)
        receipt = preview_delivery(services, feed.name, upload.collection, upload.file, intent, path)
        rows = _rows_as_sent(path, feed)
        choices = choices_in(path, feed, rows)
    known = known_fields(present_state(services, upload.collection).fields, feed)
    suggestion = UploadSuggestion(
        settings=settings,
        lines=list(toml_lines(settings)),
        id=[feed.renamed(name) for name in feed.id],
        columns=[_column(name, rows, feed) for name in choices.columns],
        fields=[one.name for one in known.values()],
        presets=preset_names(),
        choices=choices,
        doubts=doubts + doubts_in(receipt),
        receipt=receipt,
    )
    save_suggestion(services.database, preview_id, suggestion)
    return receipt


def _rows_as_sent(path: Path, feed: Feed) -> list[SampleRow]:
    """Of the tables that have the ID's first part, which leaves out notes and legends; of all, if none has."""
    sent_as = {new: old for old, new in feed.rename.items()}
    id_names = tuple(sent_as.get(name, name) for name in feed.id)
    tables = sample_tables(path, replace(feed, id=id_names, rename={}, rules=Rules()))
    key = fold(feed.renamed(feed.id[0]))
    keyed = [rows for rows in tables if any(fold(feed.renamed(name)) == key for name in names_in(rows))]
    return [row for rows in keyed or tables for row in rows[:_SAMPLE_ROWS]]


def _column(name: str, rows: list[SampleRow], feed: Feed) -> SampleColumn:
    values = dict.fromkeys(row[name] for row in rows if name in row)
    return SampleColumn(name, feed.renamed(name), list(islice(values, _EXAMPLES)))
