"""Nested records: their keys spelled as they are stored, their text tidied, and their fields counted.

The work is done a path at a time over many records, which is several times faster than walking each record.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from chalicelib.core import limits
from chalicelib.core.catalog import TEXT_KEY, Field, add_counts, meanings
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Record
from chalicelib.core.names import fold, key_of, name_of
from chalicelib.core.values import Kind, as_text, count_texts, exact_date, kind_of
from chalicelib.readers.inference.cells import byte_size, trim, trim_all
from chalicelib.readers.inference.unknowns import unknowns_among_values
from chalicelib.readers.naming import FieldSettings, Spellings, clean_name, numbered, too_many_fields

_SCHEMA_HINTS = {
    f"{{http://www.w3.org/2001/XMLSchema-instance}}{name}"
    for name in ("nil", "schemaLocation", "noNamespaceSchemaLocation")
}
_FEW_KEYS = 40


@dataclass
class PathIndex:
    """What all the nodes of one file share."""

    settings: FieldSettings
    xml: bool
    paths: dict[str, "PathNode"] = field(default_factory=dict)
    """Each node by its folded path."""
    count: int = 0
    counting: bool = True
    """False once the first pass has ended."""
    unknowns: dict[str, Counter[str]] = field(default_factory=dict)
    """By path, the likes of `N/A` that were read as blanks."""


class PathNode:
    """One path of the records."""

    def __init__(self, one: Field, known: Field | None, keys: tuple[str, ...], index: PathIndex) -> None:
        self.field, self.known, self.keys = one, known, keys
        self.children: dict[str, PathNode] = {}
        self._index = index
        self._blank = index.settings.blank - {index.settings.clear}
        self._spellings = Spellings(known.children if known else {})
        self._stored: dict[str, str | None] = {}
        self._known_type = known.type if known and not index.xml else None
        self.path = ""

    def take_keys(self, objects: list[Record]) -> dict[str, "PathNode"]:
        """Respell the objects' keys in place, and give the node of each."""
        sent = dict.fromkeys(chain.from_iterable(objects))
        if [self._key(name) for name in sent] != list(sent):
            for one in objects:
                self._respell(one)
            sent = dict.fromkeys(chain.from_iterable(objects))
        return {key: self._child(key) for key in sent}

    def take_objects(self, objects: list[Record], nodes: dict[str, "PathNode"], depth: int = 1) -> None:
        """Tidy the objects' values in place, after `take_keys`."""
        for key, values in _by_key(objects, nodes):
            as_stored = nodes[key].without_added_arrays(values)
            tidied = nodes[key].take_values(as_stored, False, depth) or (None if as_stored is values else as_stored)
            if tidied is not None:
                for holder, value in zip([one for one in objects if key in one], tidied, strict=True):
                    if self._is_blank(value):
                        del holder[key]
                    else:
                        holder[key] = value

    def without_added_arrays(self, values: list[Any]) -> list[Any]:
        """Answers put a lone value of a repeating XML element in an array. Sent back like that, it is the same."""
        if self._index.xml or not (self.known and self.known.repeats):
            return values
        return [one[0] if type(one) is list and len(one) == 1 else one for one in values]

    def take_values(self, values: list[Any], in_array: bool, depth: int) -> list[Any] | None:
        """The values tidied, or None if none has changed and none is blank."""
        if depth > limits.NESTING:
            raise too_deep()
        counts = self.field.elements if in_array else self.field.kinds
        # An export spells nested dates as text. Those at the top level are read back by their column.
        is_dated = self._known_type == "date" and (in_array or len(self.keys) > 1)
        if is_dated and (dated := list(map(exact_date, values))) != values:
            return self._take_mixed(dated, counts, depth) or dated
        try:
            tidied, text = trim_all(values)
        except TypeError:
            return self._take_mixed(values, counts, depth)
        if self._blank and not self._blank.isdisjoint(tidied):
            tidied, text = trim_all(list(map(self._tidied, tidied)))
        if not self._index.xml:
            byte_size(text)
        blanks = 0 if all(tidied) else tidied.count("")
        readings = count_texts(text, len(tidied) - blanks) if self._index.counting or self._index.xml else {}
        if self._index.xml and not in_array and (unknowns := self._unknowns(text, readings)):
            if self._index.counting:
                self._index.unknowns.setdefault(self.path, Counter()).update(filter(unknowns.__contains__, tidied))
            tidied, text = trim_all(["" if one in unknowns else one for one in tidied])
            blanks = tidied.count("")
            readings = count_texts(text, len(tidied) - blanks)
        self._count(counts, "text", len(tidied) - (0 if in_array and not self._index.xml else blanks))
        if self._index.counting:
            self.field.verbatim = 1
            add_counts(self.field.texts, readings)
        return tidied if blanks or tidied != values else None

    def _unknowns(self, text: str, readings: dict[str, int]) -> set[str]:
        """An ID keeps them, and a field with a stated type is left to its column."""
        found = unknowns_among_values(text, readings, self.field, self.known)
        settings, path = self._index.settings, self.path.casefold().removesuffix(f".{TEXT_KEY}")
        if found and any(path in meanings(name) for name in (*settings.id_names, *settings.types)):
            return set()
        return found - {settings.clear}

    def _take_mixed(self, values: list[Any], counts: dict[Kind, int], depth: int) -> list[Any] | None:
        if self._blank:
            kept = [None if type(one) in (int, float) and as_text(one) in self._blank else one for one in values]
            if kept.count(None) > values.count(None):
                return self._take_mixed(kept, counts, depth)
        types = set(map(type, values))
        changed, texts = type(None) in types, None
        for one in sorted(types - {type(None)}, key=str):
            some: list[Any] = values if len(types) == 1 else [value for value in values if type(value) is one]
            if one is str:
                texts = self.take_values(some, counts is self.field.elements, depth)
                continue
            if one is dict:
                self.take_objects(some, self.take_keys(some), depth + 1)
                self.field.empties |= not (self._index.xml or all(some))
            elif one is list:
                self._take_arrays(some, depth + 1)
            blanks = some.count(one()) if self._index.xml and not all(some) else 0
            changed |= blanks > 0
            self._count(counts, kind_of(some[0]), len(some) - blanks)
        if texts is None:
            return list(values) if changed else None
        tidied = iter(texts)
        return [next(tidied) if type(value) is str else value for value in values]

    def _tidied(self, text: str) -> str:
        return "" if (text := trim(text)) in self._blank else text

    def _take_arrays(self, arrays: list[list[Any]], depth: int) -> None:
        """A blank stays in an array of JSON, where the places of the other elements may have a meaning."""
        xml = self._index.xml
        self.field.repeats |= xml
        tidied = self.take_values(list(chain.from_iterable(arrays)), True, depth)
        if tidied is not None:
            elements = iter(tidied)
            for array in arrays:
                array[:] = [one for one in islice(elements, len(array)) if one or not xml]

    def _count(self, counts: dict[Kind, int], kind: Kind, more: int) -> None:
        if self._index.counting:
            add_counts(counts, {kind: more})

    def _is_blank(self, value: Any) -> bool:
        return not value if self._index.xml else value is None or value == ""

    def _name(self, sent: str) -> str:
        return clean_name(sent.rpartition("}")[2] if self._index.xml else sent) or "(blank)"

    def _key(self, sent: str) -> str | None:
        """The stored key of a name as it was sent, or None if it is no data."""
        if sent not in self._stored:
            settings = self._index.settings
            name = self._name(sent)
            name = settings.renamed_inside(self.path, name) if self.keys else settings.renamed(name)
            is_data = sent not in _SCHEMA_HINTS and not settings.is_ignored(
                f"{self.path}.{name}" if self.keys else name
            )
            self._stored[sent] = key_of(self._spellings.spell(name)) if is_data else None
            if len(self._stored) > 2 * limits.CATALOG_FIELDS:
                raise too_many_fields()
        return self._stored[sent]

    def _respell(self, one: Record) -> None:
        pairs = [(key, sent) for sent in one if (key := self._stored[sent])]
        spelled = {key: one[sent] for key, sent in pairs}
        if len(spelled) < len(pairs):
            spelled = self._kept_apart(one, pairs)
        one.clear()
        one.update(spelled)

    def _kept_apart(self, one: Record, pairs: list[tuple[str, str]]) -> Record:
        """Names of one object that differ only in spelling are numbered. The catalog's own spelling stays plain."""
        spelled, taken = {}, {fold(name_of(key)) for key, _ in pairs}
        ranks = {sent: self._index.settings.alias_rank(self.path, self._name(sent)) for _, sent in pairs}
        for key, sent in sorted(pairs, key=lambda pair: (ranks[pair[1]], name_of(pair[0]) != pair[1])):
            if key in spelled:
                keeps_its_name = ranks[sent] and fold(self._name(sent)) not in taken
                name = self._name(sent) if keeps_its_name else numbered(name_of(key), taken)
                taken.add(fold(name))
                key = key_of(self._spellings.spell(name))
            spelled[key] = one[sent]
        return spelled

    def _child(self, key: str) -> "PathNode":
        if key not in self.children:
            index = self._index
            index.count += 1
            if index.count > limits.CATALOG_FIELDS:
                raise too_many_fields()
            one = self.field.children[key] = Field(name_of(key))
            child = self.children[key] = PathNode(one, self._spellings.known.get(key), (*self.keys, key), index)
            child.path = f"{self.path}.{one.name}" if self.keys else one.name
            index.paths.setdefault(child.path.casefold(), child)
        return self.children[key]


def _by_key(objects: list[Record], keys: Collection[str]) -> Iterator[tuple[str, list[Any]]]:
    if sum(map(len, objects)) == len(objects) * len(keys):
        yield from ((key, list(map(itemgetter(key), objects))) for key in keys)
        return
    if len(keys) <= _FEW_KEYS:
        yield from ((key, [one[key] for one in objects if key in one]) for key in keys)
        return
    values: dict[str, list[Any]] = {key: [] for key in keys}
    for one in objects:
        for key, value in one.items():
            values[key].append(value)
    yield from values.items()


def too_deep() -> BadFile:
    return BadFile(f"a record is nested more than {limits.NESTING} levels deep.")
