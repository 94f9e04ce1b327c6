"""A search, with the settings and the indexes of the collections that it may look in."""

from chalicelib.flows.services import Services
from chalicelib.sql.search.rows import Search
from chalicelib.sql.search.words import words_of
from chalicelib.store.mongo.answers.text_index import rarest_word


def search_for(services: Services, queried: str, text: str) -> Search | None:
    """None if the text is blank."""
    if not text.strip():
        return None
    return Search(
        queried,
        words_of(text),
        lambda collection: services.config().collection(collection).search,
        lambda collection, paths, words: rarest_word(services.database, collection, paths, words),
    )
