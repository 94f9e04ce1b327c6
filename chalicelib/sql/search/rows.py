"""The rows that have all the words of a search."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from chalicelib.core.catalog import Fields, path_to
from chalicelib.core.values import Kind
from chalicelib.sql.names.paths import Path
from chalicelib.sql.names.tables import starred
from chalicelib.sql.plan import Relation
from chalicelib.sql.search.words import Word
from chalicelib.sql.syntax.tree import Node
from chalicelib.sql.values.columns import Computed, read
from chalicelib.sql.values.conversions import cast_to_text
from chalicelib.sql.values.mql import BARRIER, NOTHING, Filter, Mql, combined, each, matches, or_else


@dataclass(frozen=True, slots=True)
class Search:
    collection: str
    """Of the tables after FROM it looks in this one, or else in the first."""
    words: Sequence[Word]
    fields: Callable[[str], Sequence[str]]
    """A collection's `search` setting."""
    narrow: Callable[[str, list[str], list[Sequence[str]]], Filter | None]
    """Given a collection, paths and each word's terms: a filter by which its index finds the rarest, if it can."""


def searched(rows: Relation, search: Search, is_view: bool) -> Relation:
    declared = () if is_view else search.fields(rows.collection)
    paths = searched_paths(rows.fields, declared)
    if not paths:
        return rows.then([{"$match": NOTHING}])
    filters = [combined("$or", [_has(path, word) for path in paths]) for word in search.words]
    if declared:
        listed = [word.terms for word in search.words if word.terms and all(_in_text(one, word) for one in paths)]
        if first := search.narrow(rows.collection, [path.dotted for path in paths], list(listed)):
            # Only a pipeline's first stage can use the index. Earlier versions of records come in behind it.
            rows = replace(rows, stages=[{"$match": first}, *rows.stages])
    # After a view's own barrier, another keeps the query's conditions behind it.
    stages = [{"$match": combined("$and", filters)}, *[BARRIER] * is_view]
    return replace(rows.then(stages), streams=False, indexed=frozenset())


def searched_paths(fields: Fields, declared: Sequence[str]) -> list[Path]:
    """The declared fields that have arrived, or else all. An object stands for the text fields inside it."""
    named = {path_to(name, fields) for name in declared}
    return [
        path
        for path in _paths(starred(fields), Path((), ()))
        if (path.keys in named and _holds_values(path))
        or (_is_text(path) and (not declared or any(keys and path.keys[: len(keys)] == keys for keys in named)))
    ]


def _paths(fields: Fields, above: Path) -> Iterator[Path]:
    for key, one in fields.items():
        yield (path := above.down((key,), (one,)))
        yield from _paths(one.children, path)


def _kinds(path: Path) -> set[Kind]:
    return {*path.leaf.kinds, *path.leaf.elements} - {"object", "array"}


def _holds_values(path: Path) -> bool:
    return bool(_kinds(path)) or not path.leaf.children


def _is_text(path: Path) -> bool:
    if isinstance(path.leaf, Computed):
        return path.leaf.value.type in ("text", "mixed")
    return "text" in _kinds(path) and path.leaf.type in ("text", "object")


def _in_text(path: Path, word: Word) -> bool:
    """Whether the word can only be in stored text: the title 1917 may be stored as a number."""
    return not word.may_be_value or _kinds(path) <= {"text"}


def _has(path: Path, word: Word) -> Filter:
    if path.dotted and _in_text(path, word) and not any("array" in step.elements for step in path.steps):
        return {path.dotted: {"$regex": word.pattern}}
    value = read(Node("column", path))

    def test(one: Mql) -> Mql:
        return matches(cast_to_text(replace(value, mql=one, many=False)).mql, word.pattern)

    return {"$expr": {"$anyElementTrue": [each(or_else(value.mql, []), test)]} if value.many else test(value.mql)}
