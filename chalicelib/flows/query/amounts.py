"""Finding the text fields that hold amounts, as in mixed currencies. A catalog counts those as words."""

from dataclasses import replace

from chalicelib.core.catalog import TEXT_KEY, Catalog, Fields, KeyPath
from chalicelib.core.model import Deadline
from chalicelib.core.names import fold
from chalicelib.core.values import reads_as
from chalicelib.flows.services import Services
from chalicelib.readers.inference.amounts import split_amount
from chalicelib.sql.names.paths import is_plain_key
from chalicelib.store.mongo.pipelines import some_texts

_MOST_KNOWN = 1000

_known: dict[tuple[str, str, KeyPath], tuple[Catalog, bool]] = {}


def with_amounts(services: Services, catalog: Catalog, sql: str, deadline: Deadline) -> Catalog:
    """The catalog with the reading "amount" for such fields, as far as the query may name them."""
    written = fold(sql)

    def holds_amounts(keys: KeyPath) -> bool:
        slot = (services.database.name, catalog.collection, keys)
        if slot not in _known or _known[slot][0] is not catalog:
            if len(_known) > _MOST_KNOWN:
                _known.clear()
            texts = some_texts(services.database, catalog.collection, ".".join(keys), deadline)
            words = [text for text in texts if reads_as(text) == "word"]
            _known[slot] = (catalog, 2 * sum(split_amount(word.strip()) is not None for word in words) > len(words))
        return _known[slot][1]

    def marked(fields: Fields, above: KeyPath) -> Fields:
        changed = {}
        for key, one in fields.items():
            if not (is_plain_key(key) and (fold(one.name) in written or key == TEXT_KEY)):
                continue
            if (children := marked(one.children, (*above, key))) is not one.children:
                one = changed[key] = replace(one, children=children)
            if one.type == "text" and "word" in one.texts and holds_amounts((*above, key)):
                texts = {"amount" if reading == "word" else reading: count for reading, count in one.texts.items()}
                changed[key] = replace(one, texts=texts)
        return fields | changed if changed else fields

    fields = marked(catalog.fields, ())
    return catalog if fields is catalog.fields else replace(catalog, fields=fields)
