"""A file's rows under the rules for their values. This comes before rows with one ID are folded, so each is judged."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress, count
from typing import Any

from chalicelib.core.catalog import TEXT_KEY, Field, Fields, KeyPath, field_at, path_to, value_at
from chalicelib.core.config import Feed
from chalicelib.core.model import Issue, LeftOut, Marker, Record
from chalicelib.core.names import fold
from chalicelib.core.values import cell_text, kind_of, reads_as
from chalicelib.readers.assemble.chunks import Chunk, FirstPass
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.assemble.rejected_groups import loose_group
from chalicelib.readers.assemble.seen_ids import SeenIds
from chalicelib.readers.nested.from_columns import NestedField
from chalicelib.rules.amend import Amended, amend
from chalicelib.rules.declared_types import declare_types
from chalicelib.rules.fields import OUTCOMES, FieldRule, field_rules

_REMEMBERED = 50_000


@dataclass(eq=False)
class _RuledField:
    rule: FieldRule
    path: KeyPath
    column: str
    is_id: bool
    action: str
    untyped: bool
    known: dict[Any, Amended] = field(default_factory=dict)
    passed: set[Any] = field(default_factory=set)
    """These two remember what became of single values."""

    def amended(self, value: Any) -> Amended:
        if len(self.known) > _REMEMBERED:
            self.known.clear()
        if type(value) is not str:
            return amend(self.rule, value, self.path[1:], self.untyped)
        if value not in self.known:
            self.known[value] = amend(self.rule, value, self.path[1:], self.untyped)
        return self.known[value]

    def suspects(self, values: list[Any]) -> Iterable[int]:
        """The places of the values that the rule may change or find fault with."""
        classes = set(map(type, values))
        # In a set, true and 1 are one value.
        if self.path[1:] or dict in classes or list in classes or (bool in classes and int in classes):
            return [at for at, value in enumerate(values) if value != ""]
        if len(self.passed) > _REMEMBERED:
            self.passed.clear()
        new = set(values) - (self.passed if classes == {str} else set())
        new.discard("")
        found = new
        if not self.rule.declared.split:
            found = self.rule.suspects(new) if self.rule.kind else set()
        if classes == {str}:
            self.passed |= new - found
        return compress(count(), map(found.__contains__, values)) if found else ()


@dataclass
class _Amendments:
    """What the rules do to one chunk, by the places of its rows. The new values are worked out again when needed."""

    changed: dict[_RuledField, list[int]] = field(default_factory=dict)
    rejected: set[int] = field(default_factory=set)


def under_rules(first: FirstPass, feed: Feed, fields: Fields, notes: ReadNotes) -> tuple[FirstPass, LeftOut]:
    """Notes each invalid value and rejected row, and adds to `fields` what the rules make of the values."""
    rules = field_rules(feed.rules, {fold(feed.renamed(name)): kind for name, kind in feed.types.items()})
    ruled = list(_ruled_fields(rules, feed, fields, first))
    survey = _Survey(ruled, fields, notes, [feed.path_to(name, fields) for name in feed.replace_by])
    amendments = [survey.add(chunk) for chunk in first.chunks()] if ruled else []
    # Innermost first, since a field may go with the one above it.
    for path in sorted((one.path for one in ruled if one.rule.kind and one.action != "warn"), key=len, reverse=True):
        _forget_objects(field_at(fields, path))
    if rules:
        declare_types(fields, rules, map(feed.renamed, feed.id))
    if not ruled:
        return first, {}

    def chunks() -> Iterator[Chunk]:
        return (one for one in map(_amended, first.chunks(), amendments) if one.ids)

    seen_ids = first.seen_ids
    if any(one.rejected for one in amendments):
        seen_ids = SeenIds()
        for chunk, one in zip(first.chunks(), amendments, strict=True):
            seen_ids.add([record_id for at, record_id in enumerate(chunk.ids) if at not in one.rejected])
    return replace(first, seen_ids=seen_ids, chunks=chunks, marked=first.marked or survey.omits), survey.left_out


def _ruled_fields(rules: list[FieldRule], feed: Feed, fields: Fields, first: FirstPass) -> Iterator[_RuledField]:
    ids, groups = ({feed.path_to(name, fields) for name in names} for names in (feed.id, feed.replace_by))
    from_json_cells = {column.key for column in first.columns if isinstance(column, NestedField)}
    for rule in rules:
        if (path := path_to(rule.name, fields)) and (rule.kind or _may_have_lone_elements(field_at(fields, path))):
            # Without its ID or its group, a row would stand for something else.
            action = "reject" if path in ids | groups and rule.declared.on_invalid == "omit" else None
            column = ".".join(field_at(fields, path[:length]).name for length in range(1, len(path) + 1))
            untyped = path in ids or (path[0] in from_json_cells and bool(path[1:] or rule.declared.list))
            yield _RuledField(rule, path, column, path in ids, action or rule.declared.on_invalid, untyped)


def _forget_objects(one: Field) -> None:
    """Where a single value is asked for, no object is stored, unless it is an XML element with a text."""
    if one.children and TEXT_KEY not in one.children:
        one.children = {}
        one.kinds.pop("object", None)
        one.elements.pop("object", None)


def _may_have_lone_elements(one: Field) -> bool:
    """XML makes an array only of an element that repeats."""
    return "array" in one.kinds and not one.repeats


class _Survey:
    def __init__(self, ruled: list[_RuledField], fields: Fields, notes: ReadNotes, group: list[KeyPath]) -> None:
        self._ruled, self._fields, self._notes, self._group = ruled, fields, notes, group
        self.omits = False
        self.left_out: LeftOut = {}

    def add(self, chunk: Chunk) -> _Amendments:
        amendments, issues = _Amendments(), defaultdict[int, list[Issue]](list)
        records = None if chunk.nested is None else chunk.records()
        for ruled in self._ruled:
            values = _values_of(chunk, records, ruled.path[0])
            places = list(ruled.suspects(values))
            results = [ruled.amended(values[at]) for at in places]
            for at, result in compress(zip(places, results, strict=True), (one.faults for one in results)):
                issues[at] += _issues(ruled, result, chunk, at)
                if ruled.action == "reject":
                    amendments.rejected.add(at)
                self.omits |= result.value is Marker.KEEP
                for below in result.left_out:
                    self.left_out.setdefault((chunk.sheet, chunk.rows[at]), []).append((ruled.path[0], *below))
            if places and not ruled.is_id:
                amendments.changed[ruled] = places
                self._count(ruled, results)
        for at in sorted(issues):
            for issue in issues[at]:
                self._notes.issues.append(issue)
        self._notes.rejected += len(amendments.rejected)
        self._notes.rejected_ids += [chunk.ids[at] for at in amendments.rejected]
        if self._group and amendments.rejected:
            self._note_groups(chunk, chunk.records(), {at: issues[at] for at in amendments.rejected})
        return amendments

    def _note_groups(self, chunk: Chunk, records: list[Record], rejected: dict[int, list[Issue]]) -> None:
        paths = {ruled.column: ruled.path for ruled in self._ruled}
        for at, issues in rejected.items():
            invalid = {(), *(paths[issue.column or ""] for issue in issues)}
            values = (None if path in invalid else value_at(records[at], path) for path in self._group)
            self._notes.rejected_groups.append((chunk.ids[at], loose_group(values)))

    def _count(self, ruled: _RuledField, results: list[Amended]) -> None:
        """The catalog must know of each kind that is stored. It may count too many, since the type is declared."""
        key = ruled.path[0]
        for value in {id(one): one.value for one in results}.values():
            _count_along(self._fields[key], value, ruled.path[1:], in_array=False)


def _count_along(one: Field, value: Any, below: KeyPath, in_array: bool) -> None:
    if value is None or isinstance(value, Marker):
        return
    counts, kind = one.elements if in_array else one.kinds, kind_of(value)
    counts.setdefault(kind, 1)
    if kind == "text" and (reading := reads_as(value)) not in one.texts:
        one.texts[reading] = 1
    for element in value if kind == "array" else ():
        _count_along(one, element, below, in_array=True)
    if kind == "object" and (key := below[0] if below else TEXT_KEY) in value:
        _count_along(one.children[key], value[key], below[1:], in_array=False)


def _values_of(chunk: Chunk, records: list[Record] | None, key: str) -> list[Any]:
    """A top-level field's value in each row, with "" for a blank."""
    if records is not None:
        return [record.get(key, "") for record in records]
    columns = [(cells.rows, column.convert(cells)) for column, cells in chunk.columns.items() if column.key == key]
    if len(columns) == 1 and len(columns[0][0]) == len(chunk.rows):
        return columns[0][1]
    by_row = {row: value for rows, values in columns for row, value in zip(rows, values, strict=True) if value != ""}
    return [by_row.get(row, "") for row in chunk.rows] if by_row else []


def _issues(ruled: _RuledField, result: Amended, chunk: Chunk, at: int) -> Iterator[Issue]:
    for value, fault in result.faults:
        text = cell_text(value)
        message = f'"{text[:60]}" {fault.reason}. {OUTCOMES[ruled.action]}'
        yield Issue(message, chunk.sheet, chunk.rows[at], ruled.column, kind=fault.kind, id=chunk.ids[at], value=text)


def _amended(chunk: Chunk, amendments: _Amendments) -> Chunk:
    if not (amendments.changed or amendments.rejected):
        return chunk
    # A nested chunk keeps its records for the next pass.
    records = chunk.records() if chunk.nested is None else [dict(record) for record in chunk.records()]
    for ruled, places in amendments.changed.items():
        key = ruled.path[0]
        for record in map(records.__getitem__, places):
            if key in record and (value := ruled.amended(record[key]).value) is not None:
                record[key] = value
            else:
                record.pop(key, None)
    keep = [at not in amendments.rejected for at in range(len(records))]
    rows, ids = list(compress(chunk.rows, keep)), list(compress(chunk.ids, keep))
    return Chunk(chunk.sheet, rows, ids, chunk.size, {}, list(compress(records, keep)))
