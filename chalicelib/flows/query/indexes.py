"""Creating the indexes that the feeds file declares."""

from itertools import product

from chalicelib.core.catalog import Catalog
from chalicelib.core.errors import BadQuery
from chalicelib.flows.services import Services
from chalicelib.sql.names.paths import Path, find, is_listed
from chalicelib.store.mongo.answers.text_index import ensure_text_index
from chalicelib.store.mongo.cache import DatabaseCache
from chalicelib.store.mongo.contents.catalogs import read_catalog
from chalicelib.store.mongo.contents.record_indexes import create_index, estimated_size, index_keys
from chalicelib.store.mongo.contents.scan import scan_catalog

_settled: DatabaseCache[object] = DatabaseCache()
"""The settings and the version for which each collection has its indexes."""


def ensure_indexes(services: Services, collection: str) -> None:
    """An index waits until all of its fields have arrived. Only that of `search` is ever replaced."""
    settings = services.config().collection(collection)
    declared = settings.indexes
    if not (declared or settings.search):
        return
    database = services.database
    catalog = read_catalog(database, collection)
    state = (declared, settings.search, catalog.version if catalog else estimated_size(database, collection))
    if _settled.get(database, collection) == state:
        return
    existing = index_keys(database, collection)
    # Where the indexes are there under the declared spellings, no scan is needed to find out.
    if catalog or not all((*names, "_id") in existing for names in declared):
        catalog = catalog or scan_catalog(database, collection)
        for keys in {keys for names in declared for keys in _indexes(catalog, names)} - existing:
            create_index(database, collection, keys)
    if settings.search:
        from chalicelib.sql.search.rows import searched_paths  # which would add a twentieth to a small load

        paths = searched_paths((catalog or scan_catalog(database, collection)).fields, settings.search)
        ensure_text_index(database, collection, [path.dotted for path in paths if path.dotted])
    _settled.put(database, collection, state)


def _indexes(catalog: Catalog, names: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Each ends in `_id`, which breaks ties in every sort. An XML element may keep its text in two places."""
    try:
        paths = [path for name in names if (path := find(catalog.fields, [name])) and path.dotted]
    except BadQuery:
        return []
    if len(paths) < len(names):
        return []
    # MongoDB refuses to store a record with two separate arrays under one index, so each field then gets its own.
    groups = [paths] if len(set(filter(None, map(_array_of, paths)))) < 2 else [[path] for path in paths]
    choices = (product(*(path.places for path in group)) for group in groups)
    return [
        tuple(dict.fromkeys([*(place.dotted for place in places), "_id"])) for choice in choices for places in choice
    ]


def _array_of(path: Path) -> tuple[str, ...]:
    return path.keys[: max((depth for depth, step in enumerate(path.steps, 1) if is_listed(step)), default=0)]
