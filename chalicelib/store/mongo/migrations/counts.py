"""The counts of a catalog that format 1 lacks. Each delivery's are its own, so that an undo takes away just those."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from chalicelib.core.catalog import Field, Fields, add_counts, walk
from chalicelib.core.config import Feed
from chalicelib.core.local_spellings import DATE_READINGS, NUMBER_READINGS
from chalicelib.core.model import Record
from chalicelib.core.values import GAP, count_texts
from chalicelib.store.mongo.migrations.format1 import OldDelivery


def count_texts_in(fields: Fields, rows: list[Record]) -> None:
    columns: dict[str, list[Any]] = defaultdict(list)
    alike: dict[tuple[str, ...], list[Iterable[Any]]] = defaultdict(list)
    for row in rows:
        alike[tuple(row)].append(row.values())
    for keys, some in alike.items():
        for key, column in zip(keys, zip(*some, strict=True), strict=True):
            columns[key] += column
    for key in columns.keys() & fields.keys():
        one, values = fields[key], columns[key]
        while list in (types := set(map(type, values))):
            values = [inner for value in values for inner in (value if type(value) is list else [value])]
        if any(issubclass(kind, str) for kind in types) and (
            texts := [value.replace(GAP, " ") for value in values if isinstance(value, str) and value]
        ):
            add_counts(one.texts, _readings(one, texts))
        if one.children:
            count_texts_in(one.children, [value for value in values if type(value) is dict])


def mark_verbatim(fields: Fields, old: OldDelivery) -> None:
    """XML's text is never typed, nor is that inside JSON's objects and arrays, nor an ID or a column declared text."""
    feed = old.delivery.settings or Feed(name=old.delivery.feed)
    read = [sheet for sheet in old.outcome.get("sheets", ()) if not sheet["ignored"] and sheet["header_row"] is None]
    is_xml = any("json" not in sheet.get("member", old.delivery.file).casefold().partition(".")[2] for sheet in read)
    declared = [(_field_named(feed, name, fields), kind) for name, kind in feed.types.items()]
    typed = {id(one) for one, kind in declared if kind != "text"}
    plain = {id(one) for one, _ in declared} | {id(_field_named(feed, name, fields)) for name in feed.id}
    for path, one in walk(fields):
        untyped = is_xml or len(path) > 1 or bool(one.elements) or id(one) in plain
        one.verbatim = int(untyped and id(one) not in typed and "text" in (*one.kinds, *one.elements))


def add_new_counts(catalog: Fields, sent: Fields) -> None:
    for key in sent.keys() & catalog.keys():
        add_counts(catalog[key].texts, sent[key].texts)
        catalog[key].verbatim += sent[key].verbatim
        add_new_counts(catalog[key].children, sent[key].children)


def _readings(one: Field, texts: list[str]) -> dict[str, int]:
    readings = count_texts(GAP.join(["", *texts, ""]), len(texts))
    if one.type in ("number", "date", "boolean"):
        for stray in readings.keys() & {"word", *NUMBER_READINGS, *DATE_READINGS}:
            readings["placeholder"] = readings.get("placeholder", 0) + readings.pop(stray)
    return readings


def _field_named(feed: Feed, name: str, fields: Fields) -> Field | None:
    one = None
    for key in feed.path_to(name, fields):
        one = fields[key]
        fields = one.children
    return one
