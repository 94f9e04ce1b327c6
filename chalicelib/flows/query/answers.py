"""Answering a query: from a collection's catalog to batches of rows."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime

from chalicelib.core.catalog import Catalog
from chalicelib.core.errors import BadQuery, NotFound, did_you_mean
from chalicelib.core.model import NEVER, Deadline, Record
from chalicelib.core.names import DEFAULT_COLLECTION, fold
from chalicelib.flows.services import Services
from chalicelib.output.shapes import Shaper, shaper
from chalicelib.sql.compiler import compile_query
from chalicelib.sql.plan import QueryPlan
from chalicelib.sql.values.text_size import explained
from chalicelib.store.mongo import pipelines
from chalicelib.store.mongo.catalogs import loaded_collections, read_catalog, was_loaded
from chalicelib.store.mongo.database import Document, Table, now

_BATCH_CELLS = 100_000

_kept: dict[str, tuple[Catalog, Table, Shaper]] = {}


@dataclass(frozen=True)
class Query:
    collection: str
    sql: str = ""
    unwind: tuple[str, ...] = ()
    now: datetime = field(default_factory=now)
    """What 'now' means in it. All pages of an answer, and all runs of an export, share one."""


@dataclass(frozen=True)
class Answer:
    """A query that is ready to run."""

    catalog: Catalog
    plan: QueryPlan
    table: Table
    shape: Shaper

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
                raise explained(error) from error.__cause__

    def explain(self) -> Document:
        pipeline = self.plan.pipeline()
        return {"collection": self.table.name, **pipelines.explain(self.table, pipeline), "pipeline": pipeline}


def prepare(services: Services, query: Query, catalog: Catalog) -> Answer:
    plan = compile_query(query.sql, catalog, query.unwind, query.now)
    table, shape_records = _shared(services, catalog)
    shape = shape_records if plan.fields is catalog.fields else shaper(plan.fields, catalog.managed)
    return Answer(catalog, plan, table, shape)


def _shared(services: Services, catalog: Catalog) -> tuple[Table, Shaper]:
    """The table and the shaper of whole records, kept until the catalog changes."""
    known = _kept.get(catalog.collection)
    if known is None or known[0] is not catalog:
        table = pipelines.records(services.database, catalog.collection, catalog.managed)
        known = _kept[catalog.collection] = (catalog, table, shaper(catalog.fields, catalog.managed))
    return known[1:]


def catalog_of(services: Services, collection: str, deadline: Deadline = NEVER) -> Catalog:
    """The stored catalog, or for a collection that feeddock did not load, that of a full scan."""
    catalog = read_catalog(services.database, collection)
    if catalog is not None:
        return catalog
    from chalicelib.store.mongo.scan import scan_catalog

    known = _collections(services)
    if collection not in known:
        hint = did_you_mean(collection, known) or f"The collections are {', '.join(known)}."
        raise NotFound(f'There is no collection "{collection}".', hint)
    scanned = scan_catalog(services.database, collection, deadline)
    # The first delivery may have begun meanwhile.
    return read_catalog(services.database, collection) or scanned


def spelled_collection(services: Services, name: str) -> str:
    return name if was_loaded(services.database, name) else spelled_among(name, _collections(services))


def spelled_among(name: str, collections: list[str]) -> str:
    """The collection that `name` means in SQL, where letter case does not count."""
    alike = [known for known in collections if fold(known) == fold(name)]
    return alike[0] if len(alike) == 1 else name


def counted(services: Services, task: str, batches: Iterator[list[Record]]) -> Iterator[list[Record]]:
    """The same batches, told to the progress bar."""
    rows = 0
    for batch in batches:
        rows += len(batch)
        services.progress.update(task, rows)
        yield batch
    services.progress.finish(task)


def _collections(services: Services) -> list[str]:
    named, stored = services.config().collection_names, services.database.list_collection_names()
    names = {DEFAULT_COLLECTION, *named, *stored, *loaded_collections(services.database)}
    return sorted(name for name in names if not name.startswith(("_feeddock.", "system.")))
