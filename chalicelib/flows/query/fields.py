"""A collection's catalog, as people see it."""

from chalicelib.core.catalog import Catalog, Field, walk
from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.names import fold
from chalicelib.flows.query.access import Query, view_query
from chalicelib.flows.query.answers import catalog_of, inputs_of, prepare
from chalicelib.flows.services import Services
from chalicelib.sql.values.columns import Computed
from chalicelib.store.mongo.database import Document


def list_fields(services: Services, collection: str, deadline: Deadline = NEVER) -> list[Document]:
    """`id_part` is a field's place in the records' IDs, from 1. A view has neither that nor counts."""
    is_view = view_query(services, collection) is not None
    if is_view:
        query = Query(collection)
        catalog = Catalog(collection, prepare(services, query, inputs_of(services, query, deadline)).plan.fields)
    else:
        catalog = catalog_of(services, collection, deadline)
    id_parts = {fold(name): place for place, name in enumerate(_id_names(services, catalog), 1)}
    listed = [
        {
            "name": ".".join(path),
            "path": list(path),
            "type": _type(one),
            "array": bool(one.repeats or one.elements or "array" in one.kinds),
            "records": sum(one.kinds.values()) if len(path) == 1 and not is_view else None,
            "id_part": id_parts.pop(fold(".".join(path)), None),
        }
        for path, one in walk(catalog.fields)
    ]
    # Some parts of an ID, without the others, would lead to the wrong record.
    return [{**one, "id_part": None} for one in listed] if id_parts else listed


def _type(one: Field) -> str:
    return one.value.type if isinstance(one, Computed) and one.value.type not in ("null", "mixed") else one.type


def _id_names(services: Services, catalog: Catalog) -> tuple[str, ...]:
    """The catalog knows a plain ID. A composite or nested one is known if the collection's feeds agree on it."""
    if catalog.id_key in catalog.fields:
        return (catalog.fields[catalog.id_key].name,)
    ids = {feed.id for feed in services.config().feeds.values() if feed.collection == catalog.collection}
    return ids.pop() if len(ids) == 1 else ()
