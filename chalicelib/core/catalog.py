"""A collection's catalog: every field that it holds, with counts from which the field's type follows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from chalicelib.core.amounts import first_currency
from chalicelib.core.names import fold
from chalicelib.core.values import Kind

KeyPath = tuple[str, ...]
"""The stored keys that lead to a field."""

TEXT_KEY = "#text"
"""Where an XML element with attributes keeps its text."""

_COMPACT = "compact"
_TIE_ORDER: tuple[Kind, ...] = ("number", "date", "boolean", "text", "object", "other")


@dataclass(slots=True)
class Field:
    """A kind that is absent from `kinds` and `elements` is certain not to be stored at this path.

    For a top-level field, `kinds` counts the values stored now. Every other count adds up what deliveries sent.
    """

    name: str
    kinds: dict[Kind, int] = field(default_factory=dict)
    elements: dict[Kind, int] = field(default_factory=dict)
    """The kinds inside arrays at this path, at any depth; "array" here means arrays inside arrays."""
    children: dict[str, "Field"] = field(default_factory=dict)
    """The fields of objects at this path, whether they stand alone or in arrays."""
    files: int = 1
    """How many files named the field, even as an empty column. It leaves the catalog when all are undone."""
    repeats: int = 0
    """How many XML files repeated this element. If any did, it is an array in every answer."""
    codes: int = 0
    """How many files held digits here that had to stay text, such as `007`."""
    texts: dict[str, int] = field(default_factory=dict)
    """The values that were sent here and stayed text, in arrays too, by what they read as (see `values.count_texts`).

    A word that stood among numbers or dates counts as a "placeholder", and a date with two readings as "doubtful".
    An amount in another currency is an "amount" there too.
    Compare these counts with their own sum, and not with `kinds`: a record that is sent twice is counted twice here.
    """
    currencies: dict[str, int] = field(default_factory=dict)
    """How many files gave its numbers with each currency sign."""
    verbatim: int = 0
    """How many files sent text here that is never given a type, as XML's is not."""
    empties: int = 0
    """How many files had an empty object here."""
    compact_dates: int = 0
    """How many files had IDs here that were mostly like 20240514."""
    percentages: int = 0
    """How many files gave its numbers with a % sign."""
    behind_prefixes: dict[str, int] = field(default_factory=dict)
    """By "<reading>:<id_prefix>", `texts` and `compact_dates` of IDs as they were sent. `texts` has them as words."""
    declared: Kind | None = None
    """The type that the collection's rules give it, whatever the counts say."""

    def copy(self) -> "Field":
        children = {key: one.copy() for key, one in self.children.items()} if self.children else {}
        return Field(self.name, dict(self.kinds), dict(self.elements), children, *self.counts(), self.declared)

    def counts(self) -> tuple[int, int, int, dict[str, int], dict[str, int], int, int, int, int, dict[str, int]]:
        """A copy of the counts that follow `children`."""
        texts, currencies = dict(self.texts), dict(self.currencies)
        rest = self.verbatim, self.empties, self.compact_dates, self.percentages, dict(self.behind_prefixes)
        return self.files, self.repeats, self.codes, texts, currencies, *rest

    def add_prefix(self, prefix: str, rows: int) -> None:
        """For a file's own ID field, whose values become words by it."""
        counts = self.texts | {_COMPACT: self.compact_dates}
        self.behind_prefixes = {f"{reading}:{prefix}": count for reading, count in counts.items() if count}
        self.texts, self.compact_dates = {"word": rows}, 0

    def drop_prefix(self, prefix: str) -> None:
        """Count only the IDs with this prefix, and as they were sent."""
        pairs = ((key.partition(":"), count) for key, count in self.behind_prefixes.items())
        self.texts = {reading: count for (reading, _, other), count in pairs if other == prefix}
        self.compact_dates = self.texts.pop(_COMPACT, 0)

    @property
    def prefixes(self) -> set[str]:
        return {key.partition(":")[2] for key in self.behind_prefixes}

    @property
    def has_uncounted_prefixes(self) -> bool:
        """Whether some of its words were loaded without an `id_prefix`, and so may have brought one along."""
        counted = (count for key, count in self.behind_prefixes.items() if key.partition(":")[0] != _COMPACT)
        return self.texts.get("word", 0) > sum(counted)

    @property
    def votes(self) -> dict[Kind, float]:
        """How many values speak for each type, looking through arrays.

        Placeholders such as `TBD` do not, nor do amounts in another currency beside numbers.
        """
        votes: dict[Kind, float] = {kind: self.kinds.get(kind, 0) + self.elements.get(kind, 0) for kind in _TIE_ORDER}
        if silent := self.texts.get("placeholder", 0) + self.texts.get("amount", 0) * bool(votes["number"]):
            votes["text"] *= 1 - silent / sum(self.texts.values())
        return votes

    @property
    def type(self) -> Kind:
        if self.declared:
            return self.declared
        votes = self.votes
        return max(votes, key=votes.__getitem__) if any(votes.values()) else "text"

    @property
    def has_only_placeholders(self) -> bool:
        """Whether it holds the likes of `NA` or `TBD` and nothing else, which says nothing of its type."""
        return "placeholder" in self.texts and not any(self.votes.values())

    @property
    def words(self) -> int:
        """How many of its texts stand for no number, date or blank. Amounts that stayed text are among them."""
        return self.texts.get("word", 0) + self.texts.get("amount", 0)

    @property
    def readings(self) -> Counter[str]:
        """`texts`, with its numbers and dates counted as texts that spell them would be."""
        typed = {kind: self.kinds.get(kind, 0) + self.elements.get(kind, 0) for kind in _TIE_ORDER[:3]}
        return Counter[str](self.texts) + Counter(typed)

    @property
    def currency(self) -> str | None:
        """The sign that its numbers first came with."""
        return first_currency(self.currencies)


Fields = dict[str, Field]
"""Fields by their stored key, in the order in which they first arrived."""


@dataclass(frozen=True, slots=True)
class Catalog:
    collection: str
    fields: Fields
    managed: bool = True
    """False for a collection that feeddock did not load: its fields come from a scan and its keys are not escaped."""
    version: int = 0
    """Grows with each change, so that what is derived from a catalog can be cached."""
    id_key: str | None = None
    """The top-level field, if there is one, whose text follows "<collection>_" in every record's `_id`."""


def add_counts(total: dict[Any, int], more: dict[Any, int], sign: int = 1) -> None:
    for kind, count in more.items():
        total[kind] = total.get(kind, 0) + sign * count
        if total[kind] <= 0:
            del total[kind]


def add_fields(total: Fields, more: Fields, sign: int = 1) -> None:
    """Add `more` to `total` in place, or with a sign of -1 take it away. Nothing of `more` is shared."""
    for key, extra in more.items():
        if key not in total and sign > 0:
            total[key] = extra.copy()
            continue
        known = total.get(key) or total.setdefault(key, Field(extra.name, files=0))
        add_counts(known.kinds, extra.kinds, sign)
        if extra.elements or extra.children:
            add_counts(known.elements, extra.elements, sign)
            add_fields(known.children, extra.children, sign)
        add_counts(known.texts, extra.texts, sign)
        add_counts(known.currencies, extra.currencies, sign)
        add_counts(known.behind_prefixes, extra.behind_prefixes, sign)
        known.files += sign * extra.files
        known.repeats += sign * extra.repeats
        known.codes += sign * extra.codes
        known.verbatim += sign * extra.verbatim
        known.empties += sign * extra.empties
        known.compact_dates += sign * extra.compact_dates
        known.percentages += sign * extra.percentages
        if sign > 0 and extra.declared:
            known.declared = extra.declared
        if known.files <= 0:
            del total[key]


def sum_fields(*parts: Fields) -> Fields:
    total: Fields = {}
    for part in parts:
        add_fields(total, part)
    return total


def covers(fields: Fields, others: Fields) -> bool:
    """Whether `fields` already has every field, kind and repeat that `others` has."""
    return all(
        (one := fields.get(key)) is not None
        and other.kinds.keys() <= one.kinds.keys()
        and other.elements.keys() <= one.elements.keys()
        and other.texts.keys() <= one.texts.keys()
        and bool(one.repeats or not other.repeats)
        and (not other.children or covers(one.children, other.children))
        for key, other in others.items()
    )


def walk(fields: Fields, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Field]]:
    """Every field at every depth, with its path of names, parents first."""
    for one in fields.values():
        path = (*above, one.name)
        yield path, one
        if one.children:
            yield from walk(one.children, path)


def meanings(name: str) -> tuple[str, ...]:
    """The paths that a setting may name, folded. `a/b` is the path `a.b`, and `@a` also finds a plain attribute."""
    dotted = fold(name).replace("/", ".")
    return fold(name), dotted, dotted.replace("@", "")


def path_to(name: str, fields: Fields) -> KeyPath:
    """The field that a setting names, if any."""
    return next(filter(None, (_keys_of(path, fields) for path in meanings(name))), ())


def field_at(fields: Fields, path: KeyPath) -> Field:
    one = fields[path[0]]
    return field_at(one.children, path[1:]) if path[1:] else one


def value_at(record: dict[str, Any], path: KeyPath) -> Any:
    """The value at a path; for an XML element with attributes, its text."""
    value: Any = record
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value.get(TEXT_KEY) if isinstance(value, dict) else value


def _keys_of(wanted: str, fields: Fields) -> KeyPath:
    for key, one in fields.items():
        spelled = one.name.casefold()
        if spelled == wanted:
            return (key,)
        if wanted.startswith(f"{spelled}.") and (rest := _keys_of(wanted[len(spelled) + 1 :], one.children)):
            return (key, *rest)
    return ()


def pack(fields: Fields) -> list[list[Any]]:
    """The stored form. It is flat, so that deep records cannot pass MongoDB's limit on nesting."""

    def rows(level: Fields, depth: int) -> Iterator[list[Any]]:
        for key, one in level.items():
            yield [depth, key, one.name, dict(one.kinds), dict(one.elements), *one.counts()]
            if one.children:
                yield from rows(one.children, depth + 1)

    return list(rows(fields, 0))


def unpack(rows: list[list[Any]]) -> Fields:
    """Rows of format 1 end after `codes`."""
    levels: list[Fields] = [{}]
    for depth, key, name, kinds, elements, *counts in rows:
        one = Field(name, dict(kinds), dict(elements), {}, *counts)
        one.texts, one.currencies = dict(one.texts), dict(one.currencies)
        levels[depth][key] = one
        levels[depth + 1 :] = [one.children]
    return levels[0]
