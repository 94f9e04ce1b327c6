"""The index of the words in a collection's `search` fields. MongoDB allows a collection one text index."""

from collections.abc import Sequence

from pymongo.errors import OperationFailure

from chalicelib.store.mongo.database import Database, Document, MongoCollection

_NAME = "feeddock_search"
_NO_FIELD = "%5Flanguage"
"""MongoDB would take a field named `language` for the record's, and refuse a value that it does not know."""
_COMMON = 2000
_NO_SUCH_INDEX = 27


def ensure_text_index(database: Database, collection: str, paths: Sequence[str]) -> None:
    """Ours is replaced when the paths change, and dropped when there are none. One of the user's own is left."""
    table = database[collection]
    found = _text_index(table)
    if found and (found["name"] != _NAME or found["weights"].keys() == set(paths)):
        return
    try:
        if found:
            table.drop_index(_NAME)
    except OperationFailure as error:
        if error.code != _NO_SUCH_INDEX:
            raise
    if paths:
        keys = [(path, "text") for path in paths]
        table.create_index(keys, name=_NAME, default_language="none", language_override=_NO_FIELD)


def rarest_word(
    database: Database, collection: str, paths: Sequence[str], words: Sequence[Sequence[str]]
) -> Document | None:
    """A filter for the records with any term of the word that fewest have. None unless the index has all the paths."""
    table = database[collection]
    found = _text_index(table) if words else None
    if not (found and found["name"] == _NAME and found["weights"].keys() >= set(paths)):
        return None
    longest_first = sorted(words, key=lambda terms: -len(terms[0]))
    filters = [{"$text": {"$search": " ".join(terms)}} for terms in longest_first]
    best, fewest = filters[0], _COMMON if len(filters) > 1 else 1
    try:
        for one in filters:
            if fewest and (count := table.count_documents(one, limit=fewest)) < fewest:
                best, fewest = one, count
    except OperationFailure as error:
        if error.code == _NO_SUCH_INDEX:  # It is listed while it is still being built.
            return None
        raise
    return best


def _text_index(table: MongoCollection) -> Document | None:
    return next((dict(index) for index in table.list_indexes() if "weights" in index), None)
