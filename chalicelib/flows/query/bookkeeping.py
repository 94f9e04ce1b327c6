"""Giving a query the columns `_updated` and `_feeds`, if it may name them."""

from dataclasses import replace

from chalicelib.flows.services import Services
from chalicelib.sql.inputs import QueryInputs
from chalicelib.sql.stages.bookkeeping import FEEDS, UPDATED
from chalicelib.store.mongo.answers.record_columns import feeds_column, updated_column

_COLUMNS = {UPDATED: updated_column, FEEDS: feeds_column}


def with_bookkeeping_columns(services: Services, inputs: QueryInputs, sql: str) -> QueryInputs:
    written = " ".join([sql, *inputs.views.values()]).lower()
    wanted = {name: column for name, column in _COLUMNS.items() if name in written}
    if not wanted:
        return inputs
    collections = {
        name: replace(stored, bookkeeping={key: column(services.database, name) for key, column in wanted.items()})
        for name, stored in inputs.collections.items()
        if stored.catalog.managed
    }
    return replace(inputs, collections={**inputs.collections, **collections})
