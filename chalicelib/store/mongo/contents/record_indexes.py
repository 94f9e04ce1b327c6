"""The indexes of a collection of records."""

from chalicelib.store.mongo.database import Database


def index_keys(database: Database, collection: str) -> set[tuple[str, ...]]:
    return {tuple(index["key"]) for index in database[collection].list_indexes()}


def create_index(database: Database, collection: str, keys: tuple[str, ...]) -> None:
    database[collection].create_index(list(keys))


def estimated_size(database: Database, collection: str) -> int:
    return database[collection].estimated_document_count()
