"""From a sample file to the settings of a feed that loads it."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from chalicelib.core.answers.receipts import Receipt
from chalicelib.core.answers.suggestions import Doubt
from chalicelib.core.catalog import Field, Fields
from chalicelib.core.config import Config, Feed, feed_with
from chalicelib.core.config.presets import preset_names
from chalicelib.core.config.shapes import TomlTable
from chalicelib.core.config.tables import layered
from chalicelib.core.errors import BadFile
from chalicelib.core.names import fold, key_of
from chalicelib.core.requests import Intent
from chalicelib.flows.load.job import present_state
from chalicelib.flows.review.dry_runs import preview_delivery
from chalicelib.flows.services import Services
from chalicelib.flows.suggest.choose_id import choose_id, is_key_name
from chalicelib.flows.suggest.doubts import doubt_in
from chalicelib.readers.choices import likely_encoding, names_in
from chalicelib.readers.files import read_file
from chalicelib.readers.naming import is_respelling, likely_renames
from chalicelib.readers.samples import SampleRow, likely_records, sample_rows

_TRIED_MEMBERS = 10
_TRIED_RECORDS = 8
_DOUBTS = 20


class Suggestion(Struct, frozen=True):
    feed: str
    settings: TomlTable
    """The feed's whole section, with what it has already."""
    doubts: list[Doubt]
    receipt: Receipt
    """A dry run of the file under these settings. It has failed if none were found that load it."""


def suggest(services: Services, path: Path, file_name: str, name: str, collection: str | None = None) -> Suggestion:
    """A feed that exists keeps the settings that it has."""
    config = services.config()
    settings, doubts = find_settings(services, path, name, {"collection": collection} if collection else {})
    receipt = _dry_run(services, config, feed_with(config, name, settings), path, file_name)
    return Suggestion(name, settings, doubts + doubts_in(receipt), receipt)


def find_settings(services: Services, path: Path, name: str, chosen: TomlTable) -> tuple[TomlTable, list[Doubt]]:
    """The feed's whole section. What a person has `chosen` stands, and with the ID the columns' names do too."""
    config = services.config()
    own = config.written.feeds.get(name, {}) | chosen
    found: TomlTable = {}

    def feed(**trial: object) -> Feed:
        return feed_with(config, name, layered(found, trial, own))

    state, doubts = present_state(services, feed().collection), []
    if not feed().encoding and (guess := likely_encoding(path, feed())):
        found["encoding"], words = guess
        doubts.append(Doubt(f'The file does not state its encoding. Check that "{words}" reads right.'))
    if not (feed().preset or "id" in own):
        found |= next(({"preset": one} for one in preset_names() if _fits(path, feed(preset=one))), {})
    if not (feed().preset or feed().record):
        found |= _record(path, feed, doubts)
    if not (feed().preset or "id" in chosen):
        rows = sample_rows(path, feed())
        if renames := _sure_renames(names_in(rows), known_fields(state.fields, feed())):
            found["rename"] = renames
            rows = [{renames.get(column, column): text for column, text in row.items()} for row in rows]
        if rows:
            found["id"], unsure = choose_id(rows, [*filter(None, state.feeds.values()), feed().id])
            doubts += [] if "id" in own else unsure
    return layered(found, own), doubts


def _fits(path: Path, feed: Feed) -> bool:
    """Whether the file has records under a preset, with each field that the preset goes by."""
    needed = [*feed.delete_when, *filter(None, [feed.newer_by])]
    with suppress(BadFile):
        for part in islice(read_file(path, path.name, feed, {}), _TRIED_MEMBERS):
            if part.read > part.rejected:
                return all(feed.path_to(name, part.fields) for name in needed)
    return False


def _record(path: Path, feed: Callable[..., Feed], doubts: list[Doubt]) -> TomlTable:
    """The likeliest that repeats or has a key. If it has none and its wrapper has, the file is one record."""
    likely, wrappers = (names[:_TRIED_RECORDS] for names in likely_records(path, feed()))

    @cache
    def rows(name: str | None) -> list[SampleRow]:
        return sample_rows(path, feed(record=name))[:2]

    def has_key(name: str | None) -> bool:
        return any(is_key_name(column) and "." not in column for row in rows(name) for column in row)

    inner = next((name for name in likely if len(rows(name)) > 1 or has_key(name)), next(iter(likely), None))
    keyed = list(filter(has_key, [inner, *wrappers])) if inner else []
    if len(keyed) > 1:
        doubts.append(Doubt(f'Each "{inner}" is taken for a record, though what holds them has an ID too.'))
    chosen = next(iter(keyed), inner)
    return {"record": chosen} if chosen else {}


def _sure_renames(columns: list[str], known: Fields) -> dict[str, str]:
    """The dry run raises the less likely ones as doubts. Two columns that look like one field cannot both be it."""
    alike = likely_renames(columns, known)
    return {old: new for old, new in alike.items() if is_respelling(old, new) and [*alike.values()].count(new) == 1}


def known_fields(stored: Fields, feed: Feed) -> Fields:
    have = {fold(one.name) for one in stored.values()}
    return stored | {key_of(name): Field(name) for name in feed.rules.fields if fold(name) not in have}


def _dry_run(services: Services, config: Config, feed: Feed, path: Path, file_name: str) -> Receipt:
    with_feed = replace(config, feeds=config.feeds | {feed.name: feed})
    trial = dataclasses.replace(services, config=lambda: with_feed)
    return preview_delivery(trial, feed.name, feed.collection, file_name, Intent(), path)


def doubts_in(receipt: Receipt) -> list[Doubt]:
    """Each that a setting settles, and the first of each column's other issues."""
    doubts: dict[object, Doubt] = {}
    for issue in receipt.issues:
        doubt = doubt_in(issue.message, issue.column)
        doubts.setdefault(repr(doubt.choices) if doubt.choices else issue.column, doubt)
    return sorted(doubts.values(), key=lambda doubt: not doubt.choices)[:_DOUBTS]
