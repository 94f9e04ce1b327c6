"""Answering a query: from what it reads to batches of rows."""

import math
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from chalicelib.core.catalog import Catalog
from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.errors import BadQuery, TooSlow
from chalicelib.core.model import Record
from chalicelib.flows.query.access import Query, access_of, expect_known
from chalicelib.flows.query.as_of import Then, then_of
from chalicelib.flows.query.bookkeeping import with_bookkeeping_columns
from chalicelib.flows.query.moments import Moment, moment_at, moment_now, whole_moment
from chalicelib.flows.query.past import catalog_then, look_back, with_later_fields
from chalicelib.flows.query.search import search_for
from chalicelib.flows.services import Services
from chalicelib.output.shapes import Shaper, shaper
from chalicelib.sql.compiler import compile_query
from chalicelib.sql.inputs import QueriedCollection, QueryInputs
from chalicelib.sql.names.resolve import FIELDS_HINT
from chalicelib.sql.plan import QueryPlan
from chalicelib.sql.search.rows import Search
from chalicelib.sql.stages import matching
from chalicelib.sql.stages.record_ids import with_record_ids
from chalicelib.sql.values import text_size
from chalicelib.sql.values.mql import SCRATCH
from chalicelib.store.mongo.answers import pipelines, snapshots
from chalicelib.store.mongo.answers.pasts import cut_early
from chalicelib.store.mongo.contents.catalogs import read_catalog, was_loaded
from chalicelib.store.mongo.database import Document, MongoCollection

NOT_WHOLE = "This answer may hold part of a delivery: one was under way, and no snapshot could serve."

_WHAT_A_FIELD_HOLDS = re.compile(r'".*" holds ', re.DOTALL)
_BATCH_CELLS = 100_000
_COUNT = f"{SCRATCH}count"

_kept: dict[str, tuple[Catalog, MongoCollection, Shaper]] = {}


@dataclass(frozen=True, kw_only=True)
class InputsAt(QueryInputs):
    moment: Moment
    then: Then | None
    """What `as_of` names."""


@dataclass(frozen=True)
class Answer:
    """A query that is ready to run."""

    inputs: QueryInputs
    plan: QueryPlan
    table: MongoCollection
    shape: Shaper
    hides: bool = False
    """Whether it is for a key, and reads a view: the key must then learn nothing but its rows."""
    moment: Moment | None = None
    then: Then | None = None

    def batches(
        self, deadline: Deadline = NEVER, pipeline: list[Document] | None = None
    ) -> Generator[list[Record], None, None]:
        """The shaped rows of the whole answer, or of one of the plan's resumable pipelines."""
        most = _BATCH_CELLS // (len(self.plan.fields) + 1)
        with closing(self._documents(pipeline or self.plan.pipeline(), deadline, most)) as found:
            try:
                for rows in found:
                    self.shape(rows)
                    yield rows
            except BadQuery as error:
                raise self._told(error) from error.__cause__
            except TooSlow as error:
                if not self.plan.streams:  # Each page would do all the work again.
                    error.hint = "Send it to POST /exports, which runs in the background. A join is quickest on `=`."
                raise

    def count(self, deadline: Deadline = NEVER) -> int:
        return sum(row[_COUNT] for rows in self.batches(deadline, self.plan.counting(_COUNT)) for row in rows)

    def warning(self) -> str | None:
        """For when its rows have been read."""
        moment = self.moment
        return None if moment is None or (self.then and moment.time) or moment.was_undisturbed() else NOT_WHOLE

    def _documents(
        self, pipeline: list[Document], deadline: Deadline, most: int
    ) -> Generator[list[Document], None, None]:
        if self.then and (first := self.inputs.collections.get(self.plan.collection)):
            pipeline = cut_early(pipeline, first.start)
        if self.moment is None or self.moment.time is None:
            return pipelines.batches(self.table, pipeline, deadline, most)
        return pipelines.batches_at(self.table, self.moment.time, pipeline, deadline, most, self.moment.lose_snapshot)

    def _told(self, error: BadQuery) -> BadQuery:
        """MongoDB's own words, which come with no hint, may quote a value that a view leaves out."""
        error = matching.explained(text_size.explained(error))
        return BadQuery("MongoDB could not work out the answer.") if self.hides and not error.hint else error

    def explain(self) -> Document:
        pipeline = self.plan.pipeline()
        return {"collection": self.table.name, **pipelines.explain(self.table, pipeline), "pipeline": pipeline}


def inputs_of(
    services: Services,
    query: Query,
    deadline: Deadline = NEVER,
    scan: Callable[[str], Catalog] | None = None,
    most_changed: float = math.inf,
) -> InputsAt:
    """`scan` gives the catalog of a collection that feeddock did not load, where the caller keeps some."""
    access = access_of(services, query)
    names, joins = list(dict.fromkeys(access.collections)), len(access.collections) > 1
    then = then_of(services, query, names) if query.as_of else None
    moment = _moment_for(services, names, then)
    collections = {}
    for name in names:
        found = _catalog_at(services, moment, name, deadline, scan)
        if then:
            earlier = catalog_then(moment, found, then.stops[name])
            found = with_later_fields(earlier, found, [query.sql, *access.views.values()], query.unwind)
        collections[name] = QueriedCollection(
            found, pipelines.indexed_paths(services.database, name) if joins else frozenset()
        )
    inputs = QueryInputs(collections, access.views, access.spellings)
    return _placed(services, inputs, moment, then, deadline, most_changed)


def inputs_again(
    services: Services, query: Query, inputs: QueryInputs, time: snapshots.ClusterTime | None, deadline: Deadline
) -> InputsAt:
    """For an answer that goes on, by the catalogs that it began with, and at the same `time` if MongoDB still can."""
    names = list(inputs.collections)
    then = then_of(services, query, names) if query.as_of else None
    same = moment_at(services.database, names, time) if time and not then else None
    moment = same if same and same.between_deliveries else _moment_for(services, names, then)
    return _placed(services, inputs, moment, then, deadline, math.inf)


def _moment_for(services: Services, names: list[str], then: Then | None) -> Moment:
    # Before one collection's delivery under way, another may not yet have had the one that `as_of` names.
    return (moment_now if then and len(names) > 1 else whole_moment)(services.database, names)


def _placed(
    services: Services, inputs: QueryInputs, moment: Moment, then: Then | None, deadline: Deadline, most_changed: float
) -> InputsAt:
    collections = inputs.collections
    if then:
        moment, starts = look_back(services, moment, then.stops, deadline, most_changed)
        collections = {name: replace(stored, start=starts[name]) for name, stored in collections.items()}
    return InputsAt(collections, inputs.views, inputs.names, moment=moment, then=then)


def catalog_of(services: Services, collection: str, deadline: Deadline = NEVER) -> Catalog:
    """That of whole deliveries, or for a collection that feeddock did not load, that of a full scan."""
    return _catalog_at(services, whole_moment(services.database, [collection]), collection, deadline)


def _catalog_at(
    services: Services, moment: Moment, name: str, deadline: Deadline, scan: Callable[[str], Catalog] | None = None
) -> Catalog:
    if catalog := moment.catalog(name):
        return catalog
    from chalicelib.store.mongo.contents.scan import scan_catalog

    expect_known(services, name)
    if not was_loaded(services.database, name):
        scanned = scan(name) if scan else scan_catalog(services.database, name, deadline)
        if not was_loaded(services.database, name):
            return scanned
    # Its first delivery has begun since that moment.
    with snapshots.unless_gone():
        if moment.time is not None:
            return scan_catalog(moment.snapshot, name, deadline)
    moment.lose_snapshot()
    return read_catalog(services.database, name) or Catalog(name, {})


def prepare(services: Services, query: Query, inputs: QueryInputs) -> Answer:
    moment, then = (inputs.moment, inputs.then) if isinstance(inputs, InputsAt) else (None, None)
    inputs = with_bookkeeping_columns(services, inputs, query.sql)
    search = _search_at(services, moment, query)
    try:
        plan = compile_query(query.statement, inputs, query.unwind, then.time if then else query.now, search)
    except BadQuery as error:
        raise _for_caller(error, query, inputs) from None
    plan = with_record_ids(plan, query.collection) if query.record_ids else plan
    first = inputs.collections.get(plan.collection)
    managed = all(stored.catalog.managed for stored in inputs.collections.values())
    if first and plan.fields is first.catalog.fields and managed == first.catalog.managed:
        table, shape = _shared(services, first.catalog)
    else:
        table, shape = pipelines.records(services.database, plan.collection, managed), shaper(plan.fields, managed)
    return Answer(inputs, plan, table, shape, bool(query.key and inputs.views), moment, then)


def _for_caller(error: BadQuery, query: Query, inputs: QueryInputs) -> BadQuery:
    """What a field holds is known of its whole collection, and so also of the rows that a view leaves out."""
    if query.key is None:
        return error
    listing = f"/fields/{query.collection} lists the fields and their types."
    if _WHAT_A_FIELD_HOLDS.match(error.message) and not all(map(query.key.covers, inputs.collections)):
        hint = f"{listing} To read one as text, use CAST(x AS TEXT)."
        return BadQuery(f"This field cannot be used in this way (position {error.position}).", hint, error.position)
    return BadQuery(error.message, listing, error.position) if error.hint == FIELDS_HINT else error


def _search_at(services: Services, moment: Moment | None, query: Query) -> Search | None:
    """An index that is newer than the moment cannot serve it, so it is tried at that moment."""
    if not query.search:
        return None
    return search_for(
        replace(services, database=moment.snapshot) if moment else services, query.collection, query.search
    )


def _shared(services: Services, catalog: Catalog) -> tuple[MongoCollection, Shaper]:
    """The table and the shaper of whole records, kept until the catalog changes."""
    known = _kept.get(catalog.collection)
    if known is None or known[0] is not catalog:
        table = pipelines.records(services.database, catalog.collection, catalog.managed)
        known = _kept[catalog.collection] = (catalog, table, shaper(catalog.fields, catalog.managed))
    return known[1:]


def counted(services: Services, task: str, batches: Iterator[list[Record]]) -> Iterator[list[Record]]:
    """The same batches, told to the progress bar."""
    rows = 0
    for batch in batches:
        rows += len(batch)
        services.progress.update(task, rows)
        yield batch
    services.progress.finish(task)
