"""What a query reads, and whether its key may."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from chalicelib.core.catalog import Catalog
from chalicelib.core.errors import BadConfig, Forbidden, NotFound, did_you_mean
from chalicelib.core.model import NEVER, Deadline
from chalicelib.core.names import DEFAULT_COLLECTION, fold
from chalicelib.flows.query.amounts import with_amounts
from chalicelib.flows.services import Services
from chalicelib.sql.compiler import statement_of, view_statement
from chalicelib.sql.sources import Sources, Stored
from chalicelib.sql.syntax.parameters import Parameters
from chalicelib.sql.syntax.tree import Statement
from chalicelib.store.mongo.catalogs import loaded_collections, read_catalog, was_loaded
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.keys import Key
from chalicelib.store.mongo.pipelines import indexed_paths


@dataclass(frozen=True)
class Query:
    collection: str
    """What it reads if it has no FROM."""
    sql: str = ""
    unwind: tuple[str, ...] = ()
    parameters: Parameters = field(default_factory=dict)
    key: Key | None = None
    """Who asks. The command line has no key, and reads any collection."""
    now: datetime = field(default_factory=now)
    """What 'now' means in it. All pages of an answer, and all runs of an export, share one."""

    @cached_property
    def statement(self) -> Statement:
        return statement_of(self.sql, self.collection, self.parameters)


@dataclass
class Reading:
    named: list[str] = field(default_factory=list)
    """The collections and views that the query itself names. A key needs the right to each."""
    collections: list[str] = field(default_factory=list)
    """Every collection that it reads, also through views, once for each mention."""
    views: dict[str, str] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    ranks: bool = False
    """Whether it or a view may sort by a field, or take its MIN or MAX."""


def reading_of(services: Services, query: Query) -> Reading:
    """Nothing of a collection is looked at before the key's right to all that the query names is known."""
    statement = query.statement
    reading = Reading(ranks=statement.ranks)
    for written in (str(source.rows) for source in statement.named):
        name = reading.spellings[written] = spelled_collection(services, written)
        if query.key:
            require(services, query.key, name)
        reading.named.append(name)
    for name in reading.named:
        _follow(services, name, reading, ())
    return reading


def sources_of(
    services: Services, query: Query, deadline: Deadline = NEVER, catalog: Callable[[str], Catalog] | None = None
) -> Sources:
    """`catalog` gives a collection's catalog, where the caller keeps some."""
    reading = reading_of(services, query)
    collections, joins = {}, len(reading.collections) > 1
    for name in dict.fromkeys(reading.collections):
        found = catalog(name) if catalog else catalog_of(services, name, deadline)
        if reading.ranks:
            found = with_amounts(services, found, " ".join([query.sql, *reading.views.values()]), deadline)
        collections[name] = Stored(found, indexed_paths(services.database, name) if joins else frozenset())
    return Sources(collections, reading.views, reading.spellings)


def allow(key: Key, name: str) -> None:
    if not key.covers(name):
        raise Forbidden("This key is not for that collection.", f"It is for {', '.join(key.collections)}.")


def require(services: Services, key: Key, name: str, views: bool = True) -> None:
    """Check that the key may read a collection or a view, and that the API serves it."""
    allow(key, name)
    if was_loaded(services.database, name) or name in services.config().collection_names:
        return
    if name not in services.config().views:
        hint = f"A collection is served once a feed has loaded it, or the feeds file has [collections.{name}]."
        raise NotFound(f'There is no collection "{name}".', hint)
    if not views:
        raise NotFound(f'"{name}" is a view, which has no records of its own.', f"Query it at /records/{name}.")


def view_query(services: Services, name: str) -> str | None:
    """None for a collection. One that was loaded needs no look at the feeds file."""
    view = None if was_loaded(services.database, name) else services.config().views.get(name)
    return view.query if view else None


def catalog_of(services: Services, collection: str, deadline: Deadline = NEVER) -> Catalog:
    """The stored catalog, or for a collection that feeddock did not load, that of a full scan."""
    catalog = read_catalog(services.database, collection)
    if catalog is not None:
        return catalog
    from chalicelib.store.mongo.scan import scan_catalog

    _expect_known(services, collection)
    scanned = scan_catalog(services.database, collection, deadline)
    # The first delivery may have begun meanwhile.
    return read_catalog(services.database, collection) or scanned


def spelled_collection(services: Services, name: str) -> str:
    """The collection or view that `name` means in SQL, where letter case does not count."""
    if was_loaded(services.database, name):
        return name
    alike = [known for known in _names(services) if fold(known) == fold(name)]
    return alike[0] if len(alike) == 1 else name


def _follow(services: Services, name: str, reading: Reading, within: tuple[str, ...]) -> None:
    if name in within:
        raise BadConfig(f"[views.{name}] reads itself: {' reads '.join([*within, name])}.")
    sql = view_query(services, name)
    if sql is None:
        if within and not was_loaded(services.database, name):
            try:
                _expect_known(services, name)
            except NotFound as error:
                raise BadConfig(f"[views.{within[-1]}] query: {error.message}", error.hint) from None
        reading.collections.append(name)
    elif name not in reading.views:
        statement = view_statement(name, sql)
        for written in (str(source.rows) for source in statement.named):
            spelled = reading.spellings.setdefault(written, spelled_collection(services, written))
            _follow(services, spelled, reading, (*within, name))
        reading.views[name] = sql
        reading.ranks |= statement.ranks


def _expect_known(services: Services, collection: str) -> None:
    known = _names(services)
    if collection not in known:
        hint = did_you_mean(collection, known) or f"The collections are {', '.join(known)}."
        raise NotFound(f'There is no collection "{collection}".', hint)


def _names(services: Services) -> list[str]:
    config, stored = services.config(), services.database.list_collection_names()
    names = {DEFAULT_COLLECTION, *config.collection_names, *config.views, *stored}
    names.update(loaded_collections(services.database))
    return sorted(name for name in names if not name.startswith(("_feeddock.", "system.")))
