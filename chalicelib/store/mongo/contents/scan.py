"""The catalog of a collection that feeddock did not load, from every one of its documents."""

from collections import Counter
from itertools import chain
from math import isnan
from types import NoneType
from typing import Any

from bson import Decimal128, ObjectId

from chalicelib.core.catalog import Catalog, Field, Fields, add_counts
from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.errors import BadQuery
from chalicelib.core.limits import CATALOG_FIELDS
from chalicelib.core.values import GAP, Kind, count_texts, kind_of
from chalicelib.store.mongo.answers.pipelines import batches, records
from chalicelib.store.mongo.database import Database, Document


def scan_catalog(database: Database, collection: str, deadline: Deadline = NEVER) -> Catalog:
    scan = _Scan(collection)
    fields: Fields = {}
    made_up = True
    for documents in batches(records(database, collection, managed=False), [], deadline):
        scan.add(fields, documents)
        made_up = made_up and all(type(document.get("_id")) is ObjectId for document in documents)
    if made_up and "_id" in fields:
        fields["_id"].files = 0
    return Catalog(collection, fields, managed=False)


class _Scan:
    def __init__(self, collection: str) -> None:
        self._collection = collection
        self._paths = 0

    def add(self, fields: Fields, objects: list[Document]) -> None:
        for key in dict.fromkeys(chain.from_iterable(objects)):
            field = fields.get(key) or fields.setdefault(key, self._new_field(key))
            values = [one[key] for one in objects if key in one]
            counts, inner = field.kinds, []
            while values:
                kinds = _kinds(values)
                add_counts(counts, kinds)
                if "text" in kinds:
                    add_counts(field.texts, _readings([value for value in values if type(value) is str]))
                inner += [value for value in values if type(value) is dict] if "object" in kinds else []
                arrays = (value for value in values if type(value) is list) if "array" in kinds else ()
                counts, values = field.elements, list(chain.from_iterable(arrays))
            self.add(field.children, inner)

    def _new_field(self, key: str) -> Field:
        self._paths += 1
        if self._paths > CATALOG_FIELDS:
            raise BadQuery(f'"{self._collection}" has more than {CATALOG_FIELDS:,} fields, which is too many to query.')
        return Field(key)


def _kinds(values: list[Any]) -> dict[Kind, int]:
    kinds: Counter[Kind] = Counter()
    for cls, count in Counter(map(type, values)).items():
        if cls is not NoneType:
            kinds["number" if cls is Decimal128 else kind_of(next(one for one in values if type(one) is cls))] += count
        # A range passes over NaN though a sort does not, so its field must not look like one of plain numbers.
        if cls in (float, Decimal128) and any(_is_nan(one) for one in values if type(one) is cls):
            kinds["other"] += 1
    return kinds


def _readings(texts: list[str]) -> dict[str, int]:
    """Other programs store an empty text for a missing number or date, so that is a placeholder."""
    filled = [text.replace(GAP, " ") for text in texts if text]
    readings = Counter(count_texts(GAP.join(["", *filled, ""]), len(filled)) if filled else {})
    readings["placeholder"] += len(texts) - len(filled)
    return +readings


def _is_nan(number: float | Decimal128) -> bool:
    return isnan(number) if isinstance(number, float) else number.to_decimal().is_nan()
