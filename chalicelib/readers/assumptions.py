"""What the reading of a part assumed of the catalog, and whether that holds in a later one.

Where it does, reading the part again would give the same.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import msgspec
from xxhash import xxh3_128_digest

from chalicelib.core.catalog import Field, Fields, KeyPath, walk
from chalicelib.core.model import Part
from chalicelib.core.names import fold
from chalicelib.readers.assemble.parts import are_too_many
from chalicelib.readers.inference.choose_key_dates import decide_key_dates, holds_dates
from chalicelib.readers.inference.choose_type import choose_type
from chalicelib.readers.inference.consulting import listening
from chalicelib.readers.inference.evidence import Decision, Evidence
from chalicelib.readers.inference.survey import Survey
from chalicelib.readers.inference.unknowns import Unknowns, choose_blanks
from chalicelib.readers.nested.xml_names import prefixed_names

_DECIDERS: dict[str, tuple[Callable[[Any], Any], type]] = {
    "choose_type": (choose_type, Evidence),
    "decide_key_dates": (decide_key_dates, Evidence),
    "choose_blanks": (choose_blanks, Unknowns),
}


class _Answered(msgspec.Struct, frozen=True):
    path: KeyPath
    outline: str
    decider: str
    question: bytes
    answer: str


class _Assumptions(msgspec.Struct, frozen=True):
    whole: bytes
    """A digest of what counts anywhere in the catalog."""
    spellings: list[list[str]]
    """For each of the part's fields, the catalog's keys that differ from its own at most in spelling."""
    answered: list[_Answered]


class _NeedsCells(Exception):
    """The answer depends on more than the survey of the column."""


def read_noting(read: Callable[[], Part], known: Fields) -> tuple[Part, bytes | None]:
    """The part, and what `read` assumed of `known`. None if that cannot be told."""
    heard: list[tuple[Field, Field, tuple[str, bytes, str]]] = []

    def listen(field: Field, decide: Callable[[Any], Any], question: Any, answer: Any) -> None:
        saved = msgspec.msgpack.encode(replace(question, known=Field("")), enc_hook=_saved)
        heard.append((field, question.known, (decide.__name__, saved, _described(answer))))

    with listening(listen):
        part = read()
    paths, answered = {id(field): path for path, field in _with_paths(part.fields)}, []
    for field, counterpart, facts in heard:
        if (path := paths.get(id(field))) is None or counterpart != _known_at(known, path, field):
            return part, None
        answered.append(_Answered(path, _outline(counterpart), *facts))
    spellings = [keys for _, keys in _spellings(part.fields, known)]
    return part, msgspec.msgpack.encode(_Assumptions(_whole(part, known), spellings, answered))


def still_hold(assumptions: bytes, part: Part, known: Fields) -> bool:
    assumed = msgspec.msgpack.decode(assumptions, type=_Assumptions)
    if assumed.whole != _whole(part, known) or are_too_many(part.fields, known):
        return False
    for then, (key, now) in zip(assumed.spellings, _spellings(part.fields, known), strict=True):
        if now != then and (then or now != [key]):
            return False
    own = dict(_with_paths(part.fields))
    return all(_is_answered_alike(one, _known_at(known, one.path, own[one.path])) for one in assumed.answered)


def _is_answered_alike(answered: _Answered, known: Field) -> bool:
    if _outline(known) != answered.outline:
        return False
    decide, shape = _DECIDERS[answered.decider]
    question: Any = msgspec.msgpack.decode(answered.question, type=shape, dec_hook=_restored)
    try:
        return _described(decide(replace(question, known=known))) == answered.answer
    except _NeedsCells:
        return False


def _whole(part: Part, known: Fields) -> bytes:
    """Any field may bear on a table or on JSON. On XML, only those that it has and those with a prefix do."""
    if part.typed_by_hand:
        return xxh3_128_digest(repr([(path, _outline(one)) for path, one in walk(known)]).encode())
    return xxh3_128_digest(repr(sorted(prefixed_names(known))).encode())


def _outline(one: Field) -> str:
    """All that a reader may know of a field without `consult`: which of its counts are above 0, and its type."""
    facts = (getattr(one, name) for name in Field.__slots__ if name != "children")
    signs = [sorted(fact) if type(fact) is dict else fact > 0 if type(fact) is int else fact for fact in facts]
    return repr((signs, one.type, one.currency, one.has_only_placeholders, holds_dates(one)))


def _spellings(fields: Fields, known: Fields) -> Iterator[tuple[str, list[str]]]:
    alike: dict[str, list[str]] = {}
    for key, one in known.items():
        alike.setdefault(fold(one.name), []).append(key)
    for key, one in fields.items():
        yield key, alike.get(fold(one.name), [])
        if one.children:
            yield from _spellings(one.children, known[key].children if key in known else {})


def _with_paths(fields: Fields, above: KeyPath = ()) -> Iterator[tuple[KeyPath, Field]]:
    for key, one in fields.items():
        yield (path := (*above, key)), one
        yield from _with_paths(one.children, path)


def _known_at(known: Fields, path: KeyPath, own: Field) -> Field:
    if path[0] not in known:
        return Field(own.name)
    return _known_at(known[path[0]].children, path[1:], own) if path[1:] else known[path[0]]


def _described(answer: Decision | set[str]) -> str:
    if isinstance(answer, set):
        return repr(sorted(answer))
    return repr((replace(answer, readers={}, units=frozenset()), sorted(answer.units), answer.reader_names))


def _saved(value: object) -> str:
    """An Evidence also has the way to its column's cells, which cannot be saved."""
    return value.saved() if isinstance(value, Survey) else ""


def _restored(shape: type, saved: str) -> object:
    if shape is not Survey:
        return _no_cells
    survey = Survey()
    survey.restore(saved)
    return survey


def _no_cells() -> None:
    raise _NeedsCells
