"""What a query reads: collections and views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from chalicelib.core.catalog import Catalog
from chalicelib.core.names import document_id
from chalicelib.sql.plan import Relation, SortKey
from chalicelib.sql.values.mql import Mql, Stage


@dataclass(frozen=True, slots=True)
class QueriedCollection:
    """A collection. Wherever a query reads it, the pipeline begins with `rows`."""

    catalog: Catalog
    indexed: frozenset[str] = frozenset()
    """The paths that lead an index. Only a join or a subquery needs to know them."""
    start: Sequence[Stage] = ()
    """Stages that turn its records into those to be read. Behind any, pages use no index; nor do joins, unless they
    only leave records out."""
    bookkeeping: Mapping[str, Mql] = field(default_factory=dict)
    """How `_updated` and `_feeds` are worked out, as far as the query may name them."""

    def rows(self) -> Relation:
        catalog = self.catalog
        return Relation(
            catalog.collection,
            list(self.start),
            catalog.fields,
            [SortKey("_id", False, "text", catalog.managed, catalog.collection if catalog.managed else None)],
            streams=not self.start,
            id_key=catalog.id_key,
            id_prefix=document_id(catalog.collection, ""),
            indexed=self.indexed | {"_id"} if all("$match" in stage for stage in self.start) else frozenset(),
        )


@dataclass(frozen=True, slots=True)
class QueryInputs:
    collections: Mapping[str, QueriedCollection]
    """Every collection that the query reads, itself or through a view."""
    views: Mapping[str, str] = field(default_factory=dict)
    """The query of each view that it reads."""
    names: Mapping[str, str] = field(default_factory=dict)
    """The collection or view that a name means, where the query or a view spells it otherwise."""
