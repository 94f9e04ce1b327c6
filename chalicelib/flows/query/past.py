"""Collections as they were, for `as_of`. The records that have changed since are taken back through the journal."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from chalicelib.core.catalog import Catalog, Fields, add_fields
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadRequest, TooSlow
from chalicelib.core.names import fold
from chalicelib.flows.query.moments import Moment, moment_now
from chalicelib.flows.rewrite.timeline import timeline
from chalicelib.flows.services import Services
from chalicelib.sql.syntax.tokens import names_in
from chalicelib.store.mongo.answers import snapshots
from chalicelib.store.mongo.answers.pasts import EarlierVersions
from chalicelib.store.mongo.answers.snapshots import ClusterTime
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.cache import DatabaseCache
from chalicelib.store.mongo.contents import catalogs, journal
from chalicelib.store.mongo.contents.journal import turn_of
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.mongo.database import Database, Document

MOST_CHANGED = 10_000
"""For one HTTP request."""

_REUSE_SECONDS = 600
_EXPORT_HINT = "Send the same request to POST /exports, or use `feeddock query --as-of`."


class _LookBack(NamedTuple):
    state: object
    """What was asked for, and of which version of the collection."""
    shows_from: ClusterTime
    """The first moment that has the earlier versions which were saved for it."""
    stages: list[Document]


_latest: DatabaseCache[_LookBack] = DatabaseCache()
"""Each collection's latest look back, which the pages of an answer share."""


class NeedsExport(BadRequest):
    code = "needs_export"


def catalog_before(database: Database, collection: str, stop: int) -> Catalog | None:
    """As it was before the first turn from this stamp on that has journaled anything. None if that is not known."""
    packed = journal.state_before(database, collection, stop)
    return catalogs.catalog_from(collection, packed) if packed else None


def catalog_then(moment: Moment, catalog: Catalog, stop: int) -> Catalog:
    if not catalog.managed and catalog.fields:
        raise BadRequest("as_of needs a history, which a collection that another program fills does not have.")
    packed = journal.state_before(moment.database, catalog.collection, stop)
    if packed is None:
        return catalog
    return (
        catalogs.catalog_from(catalog.collection, packed) if packed else _from_receipts(moment, catalog, turn_of(stop))
    )


def with_later_fields(then: Catalog, today: Catalog, queries: Iterable[str], unwind: Iterable[str]) -> Catalog:
    """A field that came later is NULL in a query that names it. Other such fields stay out of `*`."""
    written = {*unwind, *(name for sql in queries for name in names_in(sql))}
    names = {fold(part) for name in written for part in (name, *name.split("."))}
    return replace(then, fields=_with_named(then.fields, today.fields, names))


def _with_named(then: Fields, today: Fields, names: set[str]) -> Fields:
    fields, known = dict(then), {fold(one.name) for one in then.values()}
    for key, one in today.items():
        name = fold(one.name)
        if key in then:
            fields[key] = replace(then[key], children=_with_named(then[key].children, one.children, names))
        elif name not in known and (name in names or names.issuperset(name.split("."))):
            fields[key] = one
    return fields


def _from_receipts(moment: Moment, today: Catalog, turn: int) -> Catalog:
    """Format 1 kept no earlier catalogs, but each delivery has the fields that it sent."""
    fields: Fields = {}
    never_sent = dict(today.fields)
    for delivery in deliveries.once_loaded(moment.database, today.collection):
        for reading in delivery.readings:
            never_sent = {key: one for key, one in never_sent.items() if key not in reading.fields}
            if (delivery.loaded_turn or 0) < turn and (delivery.status == "loaded" or delivery.turn >= turn):
                add_fields(fields, reading.fields)
    return Catalog(today.collection, never_sent | fields, id_key=today.id_key)


def look_back(
    services: Services, moment: Moment, stops: dict[str, int], deadline: Deadline, most: float
) -> tuple[Moment, dict[str, list[Document]]]:
    """The stages that give each collection as it was before its stop, and the moment at which to run them.

    What had to be saved shows only at a later moment, by which more records may have changed.
    """
    pasts = {name: _Past(services, name, stop, deadline, most) for name, stop in stops.items()}
    while not all([past.catch_up(moment) for past in pasts.values()]):  # noqa: C419 (each must run)
        moment = moment_now(moment.database, stops)
    return moment, {name: past.stages for name, past in pasts.items()}


class _Past:
    def __init__(self, services: Services, collection: str, stop: int, deadline: Deadline, most: float):
        self._services, self._collection, self._stop = services, collection, stop
        self._deadline, self._most = deadline, most
        needed = deadline.left + 2 * _REUSE_SECONDS if math.isfinite(deadline.left) else 86400
        self._versions = EarlierVersions(services.database, collection, stop, timedelta(seconds=needed))
        self._reuse = Deadline.after(_REUSE_SECONDS)
        self._done: set[str] = set()
        self.stages: list[Document] = []

    def catch_up(self, moment: Moment) -> bool:
        """Whether `stages` now serve at this moment."""
        catalog = moment.catalog(self._collection)
        state = (self._stop, self._most, catalog.version) if catalog and moment.between_deliveries else None
        known = _latest.get(moment.database, self._collection)
        if known and known.state == state and (not moment.time or moment.time >= known.shows_from):
            self.stages = known.stages
            return True
        saved = self._versions.saved
        with snapshots.unless_gone():
            self._take_back(moment.snapshot)
            self.stages = self._versions.stages()
            if state:
                shows_from = snapshots.time_now(moment.database) if self._versions.saved else None
                found = _LookBack(state, shows_from or "", self.stages)
                _latest.put(moment.database, self._collection, found, self._reuse.left)
            return moment.time is None or self._versions.saved == saved
        return False

    def _take_back(self, database: Database) -> None:
        services, records = replace(self._services, database=database), Records(database, self._collection)
        with timeline(services, records, "", self._changed(database)) as opened:
            if len(opened):
                opened.read(self._stop, None)
            for batch in opened.rewound(lambda _, current: current.stamp < self._stop):
                self._check_time()
                self._versions.add({record_id: past for record_id, (_, past) in batch.items()})
                self._done.update(batch)

    def _changed(self, database: Database) -> Iterator[list[str]]:
        named: set[str] = set()
        for entry in journal.entries(database, self._collection, self._stop, changing=True):
            self._check_time()
            named.update(ids := [change.id for change in entry.merged.all_changes()])
            if len(named) > self._most:
                raise NeedsExport(f"More than {self._most:,} records have changed since as_of.", _EXPORT_HINT)
            yield [record_id for record_id in ids if record_id not in self._done]

    def _check_time(self) -> None:
        if self._deadline.passed:
            raise TooSlow("Too much has changed since as_of to look back within one request.", _EXPORT_HINT)
