"""The rules that need the record which a row would leave: `required` and `checks`.

A row that fails is dropped before it is staged, so no journal has it, and no undo or withdrawal judges anything again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import compress, count, repeat
from operator import is_
from typing import TYPE_CHECKING, Any

from chalicelib.core.catalog import TEXT_KEY, Fields, KeyPath, field_at, path_to, sum_fields, value_at
from chalicelib.core.errors import BadFile, BadQuery, BadRequest
from chalicelib.core.model import Issue, LeftOut, Record, Rows
from chalicelib.core.requests import Delete, Pin, Unpin
from chalicelib.core.values import Kind, cell_text, kind_of
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.rules.claims_ahead import ClaimsAhead, scope_keys
from chalicelib.merge.batches import Section
from chalicelib.merge.claims import GIVING, Mode, Sender, claims_after, has_markers, said_by
from chalicelib.merge.ranking import winning_values
from chalicelib.readers.assemble.rejected_groups import loose_group
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.answers.pipelines import places_left
from chalicelib.store.mongo.database import now

if TYPE_CHECKING:
    from chalicelib.sql.checks import Check

_SINGLE_VALUES = {str, int, float, bool, datetime}
_COMPARABLE = {str, int, float, datetime, type(None)}
"""Not bool: in a set, true and 1 are one value."""
_DESCRIBING = {
    *("lang", "language", "locale", "script", "space", "encoding", "format", "type", "kind", "role", "default"),
    *("unit", "units", "uom", "unitcode", "currency", "currencyid", "currencycode", "scheme", "schemeid", "system"),
}
"""Attributes that say something of an element's text, and nothing without it."""


class RecordRules:
    """Is shown the sections of one file in their order."""

    def __init__(self, draft: Draft, ahead: ClaimsAhead, delivery: Delivery | None = None) -> None:
        """`delivery` brought the file. To a check, 'now' is when it came, so that reading it again gives the same."""
        self._draft, self._ahead, rules = draft, ahead, draft.feed.rules
        exempt = isinstance(draft.intent.request, Unpin | Delete)
        self._required = [] if exempt else [name for name, one in rules.fields.items() if one.required]
        self._texts = () if exempt else rules.checks
        delivery = delivery or (draft.intent if isinstance(draft.intent, Delivery) else None)
        self._now = delivery.received if delivery else now()
        self._checks: list[Check] = []
        self._parts: int | None = None
        self._unlisted: set[tuple[str, Kind]] = set()

    def passing(self, section: Section, left_out: LeftOut) -> Section:
        """The section without the rows that fail, each of which is counted and noted."""
        if section.role not in GIVING:
            return section
        if left_out:
            self._keep_earlier_values(section.rows, left_out)
        if not (self._required or self._texts):
            self.observe(section)
            return section
        rows, (records, said) = section.rows, self._merged(section)
        issues: dict[int, list[Issue]] = defaultdict(list)
        for at, issue in (*self._missing(rows, records), *self._failed(rows, records)):
            issues[at].append(issue)
        for at in sorted(issues):
            self._reject(section, at, issues[at])
        self._remember(section, said, failed=set(issues))
        return (
            section._replace(rows=rows.only([at for at in range(len(records)) if at not in issues]))
            if issues
            else section
        )

    def observe(self, section: Section) -> None:
        """One that needs no judging, or that passed in an earlier run."""
        counts = section.role in GIVING or (section.role == "withdraw" and self._ahead.turn)
        if counts and self._may_be_named_again(section) and self._keys(section):
            self._remember(section, self._merged(section)[1], failed=set())

    def _merged(self, section: Section) -> tuple[list[Record | None], list[Record]]:
        """For each row: the record that it would leave, or None if it is older; and its feed's claim then.

        Both are right only in the fields that the rules read.
        """
        draft, rows, keys = self._draft, section.rows, self._claimed_keys(section)
        merging, sender = draft.merging(), self._sender(section)
        records: list[Record | None] = list(rows.records)
        said, places = list(rows.records), self._needing_claims(section, keys)
        claims = self._ahead.claims(draft, [rows.ids[at] for at in places], keys)
        for at in places:
            row, before = rows.records[at], claims[rows.ids[at]]
            after = claims_after(before, _only(keys, row), sender)
            said[at] = said_by(before if after is None else after, merging.feed)
            records[at] = None if after is None else winning_values(after, merging.ranks)
        self._note_kinds(filter(None, map(records.__getitem__, places)))
        return records, said

    def _sender(self, section: Section) -> Sender:
        mode: Mode = "withdraw" if section.role == "withdraw" else "replace" if section.role == "replace" else "merge"
        return Sender(self._draft.feed.name, self._draft.number, mode, section.newer_by)

    def _claimed_keys(self, section: Section) -> set[str]:
        """With those that rank the claims."""
        newer_by = section.newer_by, *self._draft.merging().ranks.newer_by.values()
        return self._keys(section) | {path[0] for path in newer_by if path}

    def _needing_claims(self, section: Section, keys: set[str]) -> list[int]:
        """Where no other feed has a say, a row that gives all these fields is the record."""
        draft, rows = self._draft, section.rows
        if section.newer_by or draft.before.feeds.keys() - {draft.feed.name}:
            return list(range(len(rows.ids)))
        adds = section.role == "merge" and bool(draft.before.feeds or section.member or self._ahead.turn)
        places = {at for key in keys if adds for at in _lacking(rows.records, key)}
        if rows.marked:
            places.update(at for at, row in enumerate(rows.records) if has_markers({k: row.get(k) for k in keys}))
        return sorted(places)

    def _keys(self, section: Section) -> set[str]:
        known = self._draft.known
        keys = {path[0] for name in self._required if (path := path_to(name, known))}
        keys |= {path.top for check in self._compiled() for path in check.paths}
        if self._may_be_named_again(section):
            keys |= self._nested_keys()
        return keys | scope_keys(self._draft) if self._ahead.turn else keys

    def _nested_keys(self) -> set[str]:
        """The fields inside which a value may be left out."""
        known, rules = self._draft.known, self._draft.feed.rules.fields
        paths = (path_to(name, known) for name, one in rules.items() if one.may_omit)
        return {path[0] for path in paths if path and known[path[0]].children}

    def _may_be_named_again(self, section: Section) -> bool:
        """Only a later member or a later replayed file can name a record again."""
        return section.member is not None or bool(self._ahead.turn)

    def _note_kinds(self, records: Iterable[Record]) -> None:
        """The catalog does not list the kinds of values that are outranked, or were stored only earlier."""
        known = self._draft.known
        kinds = {(key, kind_of(value)) for record in records for key, value in record.items() if value is not None}
        unlisted = {(key, kind) for key, kind in kinds if key in known and kind not in known[key].kinds}
        if not unlisted <= self._unlisted:
            self._unlisted, self._parts = self._unlisted | unlisted, None

    def _judged_fields(self) -> Fields:
        fields, prefix = sum_fields(self._draft.known), self._draft.feed.id_prefix
        for key, kind in self._unlisted:
            fields[key].kinds.setdefault(kind, 1)
        if prefix and (path := path_to(self._draft.id_names[0], fields)):
            field_at(fields, path).add_prefix(prefix, 1)
        return fields

    def _compiled(self) -> "list[Check]":
        """Each part may bring new fields, or new kinds of values."""
        if self._parts != self._draft.summary.parts:
            self._parts, self._checks = self._draft.summary.parts, list(map(self._compile, self._texts))
        return self._checks

    def _compile(self, text: str) -> "Check":
        from chalicelib.sql.checks import compile_check

        try:
            return compile_check(text, self._judged_fields(), self._now)
        except BadQuery as error:
            raise BadFile(f'The check "{text}" does not fit {self._draft.name}: {error.message}', error.hint) from None

    def _missing(self, rows: Rows, records: list[Record | None]) -> Iterator[tuple[int, Issue]]:
        for name in self._required:
            path = path_to(name, self._draft.known)
            key = path[0] if len(path) == 1 else ""
            objects = bool(path) and not self._needs_text(name, path)
            for at, record in enumerate(records):
                if record is None or type(record.get(key)) in _SINGLE_VALUES:
                    continue
                if not (path and any(_is_value(one, objects) for one in _elements_at(record, path))):
                    message = f'"{name}" is required, and the record would not have it.'
                    if path and any(_elements_at(record, path)):
                        message += " Attributes are not its value. If one of them is, require that by its path."
                    yield at, Issue(message, rows.sheet, rows.numbers[at], name, kind="required")

    def _needs_text(self, name: str, path: KeyPath) -> bool:
        """Whether the field is known to hold single values, so that attributes alone are none."""
        one = field_at(self._draft.known, path)
        kinds = {*one.kinds, *one.elements} - {"object", "array"}
        return bool(kinds or TEXT_KEY in one.children or self._draft.feed.rules.fields[name].type)

    def _failed(self, rows: Rows, records: list[Record | None]) -> Iterator[tuple[int, Issue]]:
        for check in self._compiled():
            keys = list(dict.fromkeys(path.top for path in check.paths))
            for at in self._failing(check, keys, records):
                record = records[at] or {}
                values = {
                    path.name: ", ".join(map(_text_of, _elements_at(record, path.keys)))
                    for path in check.paths
                    if not path.element
                }
                sent = (path.name for path in check.paths if path.top in rows.records[at])
                column = next(sent, None)
                told = ", ".join(f"{name} is {text[:60] or 'empty'}" for name, text in values.items())
                message = f'The record would fail the check "{check.text}"{f": {told}" if told else ""}.'
                value = values.get(column or "")
                yield at, Issue(message, rows.sheet, rows.numbers[at], column, kind="check", value=value)

    def _failing(self, check: "Check", keys: list[str], records: list[Record | None]) -> list[int]:
        """Of the records that agree in all that the check reads, only one is sent to the database."""
        database, places = self._draft.services.database, [at for at, one in enumerate(records) if one is not None]
        columns = [[record.get(key) for record in records if record is not None] for key in keys]
        if not (keys and all(_COMPARABLE.issuperset(map(type, column)) for column in columns)):
            return sorted(set(places_left(database, records, keys, check.failing)))
        values = list(zip(*columns, strict=True))
        sent = dict(zip(values, places, strict=True))
        failed = places_left(database, [records[at] for at in sent.values()], keys, check.failing)
        failing = set(map(list(sent).__getitem__, failed))
        return list(compress(places, map(failing.__contains__, values)))

    def _reject(self, section: Section, at: int, issues: list[Issue]) -> None:
        draft, record_id = self._draft, section.rows.ids[at]
        if isinstance(draft.intent.request, Pin):
            raise BadRequest(" ".join(issue.message for issue in issues))
        draft.summary.rejected += 1
        draft.summary.rejected_ids.add(record_id)
        if paths := [draft.feed.path_to(name, draft.known) for name in draft.feed.replace_by]:
            values = (value_at(section.rows.records[at], path) if path else None for path in paths)
            draft.summary.rejected_groups.add((record_id, loose_group(values)))
        for issue in issues:
            draft.note_issue(
                replace(issue, message=f"{issue.message} The row is rejected.", id=record_id), section.member
            )

    def _remember(self, section: Section, said: list[Record], failed: set[int]) -> None:
        if self._may_be_named_again(section):
            keys, rows = self._claimed_keys(section), section.rows
            passed = (at for at in range(len(said)) if at not in failed)
            narrowed = ((rows.ids[at], _only(keys, rows.records[at]), _only(keys, said[at])) for at in passed)
            self._ahead.remember(self._sender(section), narrowed)

    def _keep_earlier_values(self, rows: Rows, left_out: LeftOut) -> None:
        """A claim is of a whole top-level field, so a value that is left out inside one is taken from the last."""
        places = [at for at, number in enumerate(rows.numbers) if (rows.sheet, number) in left_out]
        keys = {path[0] for at in places for path in left_out[rows.sheet, rows.numbers[at]]}
        claims = self._ahead.claims(self._draft, [rows.ids[at] for at in places], keys)
        for at in places:
            said = said_by(claims[rows.ids[at]], self._draft.feed.name)
            for path in left_out[rows.sheet, rows.numbers[at]]:
                rows.records[at] = _with_value_from(said, rows.records[at], path)


def _only(keys: set[str], record: Record) -> Record:
    return {key: record[key] for key in keys if key in record}


def _lacking(records: Sequence[Record], key: str) -> Iterator[int]:
    return compress(count(), map(is_, map(dict.get, records, repeat(key)), repeat(None)))


def _elements_at(value: Any, path: KeyPath) -> Iterator[Any]:
    """Through arrays, and without blanks."""
    if type(value) is list:
        for element in value:
            yield from _elements_at(element, path)
    elif path:
        yield from _elements_at(value.get(path[0]), path[1:]) if type(value) is dict else ()
    elif value not in (None, "", {}):
        yield value


def _is_value(element: Any, objects: bool) -> bool:
    """With `objects`, an XML element may be one by its children, or by attributes that do more than describe a text."""
    if type(element) is not dict or TEXT_KEY in element:
        return True
    return objects and not _DESCRIBING.issuperset(map(str.lower, element))


def _text_of(element: Any) -> str:
    return cell_text(element.get(TEXT_KEY, element) if type(element) is dict else element)


def _with_value_from(earlier: Any, value: Any, path: KeyPath) -> Any:
    if type(earlier) is not dict or type(value) is not dict or path[0] not in earlier:
        return value
    if path[1:] and path[0] not in value:
        return value
    inner = _with_value_from(earlier[path[0]], value[path[0]], path[1:]) if path[1:] else earlier[path[0]]
    return value | {path[0]: inner}
