"""Answering a query: from what it reads to batches of rows."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass

from chalicelib.core.catalog import Catalog
from chalicelib.core.errors import BadQuery
from chalicelib.core.model import NEVER, Deadline, Record
from chalicelib.flows.query.bookkeeping import with_bookkeeping_columns
from chalicelib.flows.query.reading import Query, expect_known, reading_of
from chalicelib.flows.query.search import search_for
from chalicelib.flows.services import Services
from chalicelib.output.shapes import Shaper, shaper
from chalicelib.sql.compiler import compile_query
from chalicelib.sql.plan import QueryPlan
from chalicelib.sql.sources import Sources, Stored
from chalicelib.sql.stages import matching
from chalicelib.sql.stages.record_ids import with_record_ids
from chalicelib.sql.values import text_size
from chalicelib.sql.values.mql import SCRATCH
from chalicelib.store.mongo import pipelines
from chalicelib.store.mongo.catalogs import read_catalog
from chalicelib.store.mongo.database import Document, Table

_BATCH_CELLS = 100_000
_COUNT = f"{SCRATCH}count"

_kept: dict[str, tuple[Catalog, Table, Shaper]] = {}


@dataclass(frozen=True)
class Answer:
    """A query that is ready to run."""

    sources: Sources
    plan: QueryPlan
    table: Table
    shape: Shaper
    hides: bool = False
    """Whether it is for a key, and reads a view: the key must then learn nothing but its rows."""

    def batches(
        self, deadline: Deadline = NEVER, pipeline: list[Document] | None = None
    ) -> Generator[list[Record], None, None]:
        """The shaped rows of the whole answer, or of one of the plan's resumable pipelines."""
        most = _BATCH_CELLS // (len(self.plan.fields) + 1)
        with closing(pipelines.batches(self.table, pipeline or self.plan.pipeline(), deadline, most)) as found:
            try:
                for rows in found:
                    self.shape(rows)
                    yield rows
            except BadQuery as error:
                raise self._told(error) from error.__cause__

    def count(self, deadline: Deadline = NEVER) -> int:
        return sum(row[_COUNT] for rows in self.batches(deadline, self.plan.counting(_COUNT)) for row in rows)

    def _told(self, error: BadQuery) -> BadQuery:
        """MongoDB's own words, which come with no hint, may quote a value that a view leaves out."""
        error = matching.explained(text_size.explained(error))
        return BadQuery("MongoDB could not work out the answer.") if self.hides and not error.hint else error

    def explain(self) -> Document:
        pipeline = self.plan.pipeline()
        return {"collection": self.table.name, **pipelines.explain(self.table, pipeline), "pipeline": pipeline}


def sources_of(
    services: Services, query: Query, deadline: Deadline = NEVER, catalog: Callable[[str], Catalog] | None = None
) -> Sources:
    """`catalog` gives a collection's catalog, where the caller keeps some."""
    reading = reading_of(services, query)
    collections, joins = {}, len(reading.collections) > 1
    for name in dict.fromkeys(reading.collections):
        found = catalog(name) if catalog else catalog_of(services, name, deadline)
        collections[name] = Stored(found, pipelines.indexed_paths(services.database, name) if joins else frozenset())
    return Sources(collections, reading.views, reading.spellings)


def catalog_of(services: Services, collection: str, deadline: Deadline = NEVER) -> Catalog:
    """The stored catalog, or for a collection that feeddock did not load, that of a full scan."""
    catalog = read_catalog(services.database, collection)
    if catalog is not None:
        return catalog
    from chalicelib.store.mongo.scan import scan_catalog

    expect_known(services, collection)
    scanned = scan_catalog(services.database, collection, deadline)
    # The first delivery may have begun meanwhile.
    return read_catalog(services.database, collection) or scanned


def prepare(services: Services, query: Query, sources: Sources) -> Answer:
    sources = with_bookkeeping_columns(services, sources, query.sql)
    search = search_for(services, query.collection, query.search)
    plan = compile_query(query.statement, sources, query.unwind, query.now, search)
    plan = with_record_ids(plan, query.collection) if query.record_ids else plan
    first = sources.collections.get(plan.collection)
    managed = all(stored.catalog.managed for stored in sources.collections.values())
    if first and plan.fields is first.catalog.fields and managed == first.catalog.managed:
        table, shape = _shared(services, first.catalog)
    else:
        table, shape = pipelines.records(services.database, plan.collection, managed), shaper(plan.fields, managed)
    return Answer(sources, plan, table, shape, bool(query.key and sources.views))


def _shared(services: Services, catalog: Catalog) -> tuple[Table, Shaper]:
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
