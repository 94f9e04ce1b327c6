"""What a query reads, and whether its key may."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from chalicelib.core.errors import BadConfig, Forbidden, NotFound, did_you_mean
from chalicelib.core.names import DEFAULT_COLLECTION, fold
from chalicelib.flows.services import Services
from chalicelib.sql.compiler import statement_of, view_statement
from chalicelib.sql.syntax.parameters import Parameters
from chalicelib.sql.syntax.tree import Statement
from chalicelib.store.mongo.contents.catalogs import loaded_collections, was_loaded
from chalicelib.store.mongo.database import collection_names, now
from chalicelib.store.mongo.keys import Key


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
    search: str = ""
    record_ids: bool = False
    """Whether the answer has a column that says which record of the collection each row comes from."""
    as_of: str = ""
    """A delivery's id or an ISO time."""

    @cached_property
    def statement(self) -> Statement:
        return statement_of(self.sql, self.collection, self.parameters)


@dataclass
class Access:
    named: list[str] = field(default_factory=list)
    """The collections and views that the query itself names. A key needs the right to each."""
    collections: list[str] = field(default_factory=list)
    """Every collection that it reads, also through views, once for each mention."""
    views: dict[str, str] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)


def access_of(services: Services, query: Query) -> Access:
    """Nothing of a collection is looked at before the key's right to all that the query names is known."""
    statement = query.statement
    access = Access()
    for written in (str(source.rows) for source in statement.named):
        name = access.spellings[written] = spelled_collection(services, written)
        if query.key:
            require(services, query.key, name)
        access.named.append(name)
    for name in access.named:
        _follow(services, name, access, ())
    return access


def allow(key: Key, name: str) -> None:
    if not key.covers(name):
        hints = [did_you_mean(name[:200], key.collections), f"It is for {', '.join(key.collections)}."]
        raise Forbidden("This key is not for that collection.", " ".join(filter(None, hints)))


def require(services: Services, key: Key, name: str, views: bool = True) -> None:
    """Check that the key may read a collection or a view, and that the API serves it."""
    allow(key, name)
    if was_loaded(services.database, name) or name in services.config().collection_names:
        return
    if name not in services.config().views:
        hint = f"A collection is served once a feed has loaded it, or the feeds file has [collections.{name}]."
        hint = did_you_mean(name[:200], served_to(services, key)) or hint
        raise NotFound(f'There is no collection "{name}".', hint)
    if not views:
        raise NotFound(f'"{name}" is a view, which has no records of its own.', f"Query it at /records/{name}.")


def served_to(services: Services, key: Key) -> list[str]:
    """The collections and views that the API serves and the key may read."""
    config = services.config()
    return sorted(filter(key.covers, {*loaded_collections(services.database), *config.collection_names, *config.views}))


def view_query(services: Services, name: str) -> str | None:
    """None for a collection. One that was loaded needs no look at the feeds file."""
    view = None if was_loaded(services.database, name) else services.config().views.get(name)
    return view.query if view else None


def spelled_collection(services: Services, name: str) -> str:
    """The collection or view that `name` means in SQL, where letter case does not count."""
    if was_loaded(services.database, name):
        return name
    alike = {known for known in (*_collections(services), *services.config().views) if fold(known) == fold(name)}
    return alike.pop() if len(alike) == 1 else name


def _follow(services: Services, name: str, access: Access, within: tuple[str, ...]) -> None:
    if name in within:
        raise BadConfig(f"[views.{name}] reads itself: {' reads '.join([*within, name])}.")
    sql = view_query(services, name)
    if sql is None:
        if within and not was_loaded(services.database, name):
            try:
                expect_known(services, name)
            except NotFound as error:
                raise BadConfig(f"[views.{within[-1]}] query: {error.message}", error.hint) from None
        access.collections.append(name)
    elif name not in access.views:
        statement = view_statement(name, sql)
        for written in (str(source.rows) for source in statement.named):
            spelled = access.spellings.setdefault(written, spelled_collection(services, written))
            _follow(services, spelled, access, (*within, name))
        access.views[name] = sql


def expect_known(services: Services, collection: str) -> None:
    known = _collections(services)
    if collection not in known:
        hint = did_you_mean(collection, known) or f"The collections are {', '.join(known)}."
        raise NotFound(f'There is no collection "{collection}".', hint)


def _collections(services: Services) -> list[str]:
    named, stored = services.config().collection_names, collection_names(services.database)
    names = {DEFAULT_COLLECTION, *named, *stored, *loaded_collections(services.database)}
    return sorted(name for name in names if not name.startswith(("_feeddock.", "system.")))
