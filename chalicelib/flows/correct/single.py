"""`set`, `unset` and `delete`, each as the one part of a delivery. What does not fit the records is refused."""

import re
from dataclasses import replace
from typing import Any

import msgspec

from chalicelib.core.catalog import Field, Fields, add_fields, path_to, sum_fields, value_at
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadRequest, did_you_mean
from chalicelib.core.model import RULE_KINDS, Doubtful, Marker, Part, Record, Rows
from chalicelib.core.names import CORRECTIONS
from chalicelib.core.requests import Delete, Pin, Unpin
from chalicelib.core.values import kind_of, shown
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.review.record_ids import no_record
from chalicelib.merge.claims import DELETED, is_deleted
from chalicelib.merge.diff import reads_the_same
from chalicelib.merge.stored import NOTHING, claims_of
from chalicelib.readers.files import read_file
from chalicelib.rules.fields import OUTCOMES, field_rules
from chalicelib.store.bucket.objects import scratch_file

_STAND_IN_ID = "_id"
_STRICT_TYPES = {"number": "1234.5", "date": "2024-01-31", "boolean": "true"}
_WHOLE_NUMBER = re.compile(r"-?[1-9][0-9]{0,17}")


def correction_part(draft: Draft, request: Pin | Unpin | Delete) -> Part:
    ids = request.ids if isinstance(request, Delete) else [request.id]
    stored = draft.records.fetch(ids)
    for record_id in ids:
        current = stored.get(record_id, NOTHING)
        claims = claims_of(current, draft.first_feed)
        waits = bool(claims) if isinstance(request, Unpin) else isinstance(request, Delete) and is_deleted(claims)
        if current.record is None and not waits:
            raise no_record(draft.feed.collection, record_id, deleted=is_deleted(claims))
    fields: Fields = {}
    if isinstance(request, Pin):
        row, fields = _pinned(draft, stored[request.id].record or {}, msgspec.json.decode(request.values))
    elif isinstance(request, Unpin):
        row = dict.fromkeys((_key(draft, name) for name in request.fields), True)
    else:
        row = {DELETED: True}
    add_fields(draft.known, fields)
    return Part(fields=fields, rows=[Rows(ids, [0] * len(ids), [row] * len(ids), marked=True)], read=len(ids))


def misfit(draft: Draft, record: Record, key: str, value: Any) -> str | None:
    """Why a value cannot be pinned on a record, if it cannot."""
    fields = draft.before.fields
    field, paths = fields[key], {path_to(name, fields) for names in draft.before.feeds.values() for name in names}
    for path in (path for path in paths if path[:1] == (key,)):
        if not reads_the_same(value_at({key: value}, path), value_at(record, path)):
            return f'"{field.name}" holds part of the ID, which cannot be corrected.'
    is_single = not isinstance(value, dict | list | Marker)
    if is_single and field.type in _STRICT_TYPES and kind_of(value) != field.type:
        return _does_not_fit(field, value)
    return None


def _pinned(draft: Draft, record: Record, values: dict[str, Any]) -> tuple[Record, Fields]:
    row: Record = {}
    fields: Fields = {}
    for name, given in values.items():
        key = _key(draft, name)
        if key in row:
            raise BadRequest(f'"{name}" is given twice.')
        field = draft.before.fields[key]
        is_empty = given is None or (isinstance(given, str) and not given.strip())
        row[key], fields[key] = (Marker.CLEAR, Field(field.name)) if is_empty else _typed(draft, key, given)
        if reason := misfit(draft, record, key, row[key]):
            raise BadRequest(reason)
    if not row:
        raise BadRequest("There is nothing to set.", "Give FIELD=VALUE.")
    return row, fields


def _typed(draft: Draft, key: str, given: Any) -> tuple[Any, Field]:
    """The value as a file's cell is read, when its column has the field's type and rules."""
    field, rules = draft.before.fields[key], draft.feed.rules
    is_ruled = any(rule.kind and path_to(rule.name, {key: field}) == (key,) for rule in field_rules(rules))
    nested = bool(field.children or field.elements or "array" in field.kinds)
    if nested and isinstance(given, str) and given.lstrip().startswith(("[", "{")):
        try:
            given = msgspec.json.decode(given)
        except msgspec.DecodeError:
            raise BadRequest(f'The value for "{field.name}" starts like JSON, but is not.') from None
    elif field.type == "number" and isinstance(given, str) and _WHOLE_NUMBER.fullmatch(given):
        given = int(given)  # as text, so many digits would be taken for a code
    typed = not is_ruled and (
        field.type in ("text", *_STRICT_TYPES)
        and any(field.votes.values())
        and not (nested and isinstance(given, dict | list))
    )
    feed = Feed(
        name=CORRECTIONS, id=(_STAND_IN_ID,), decimal=".", types={field.name: field.type} if typed else {}, rules=rules
    )
    with scratch_file() as path:
        path.write_bytes(msgspec.json.encode([{_STAND_IN_ID: "1", field.name: given}]))
        for part in read_file(path, f'The value for "{field.name}"', feed, sum_fields({key: field})):
            issues = list(part.issues)
            value = next((record.get(key) for rows in part.rows for record in rows.records), None)
    broken = [issue for issue in issues if issue.kind in RULE_KINDS]
    if refused := [issue for issue in broken if not issue.message.endswith(OUTCOMES["warn"])]:
        reason = refused[0].message.removesuffix(OUTCOMES["omit"]).removesuffix(OUTCOMES["reject"])
        raise BadRequest(f"{refused[0].column}: {reason.strip()}")
    for issue in broken:
        draft.note_issue(replace(issue, row=None, id=None), None)
    if value is None or isinstance(value, Marker | Doubtful) or (typed and kind_of(value) != field.type):
        raise BadRequest(_does_not_fit(field, given))
    return value, part.fields[key]


def _does_not_fit(field: Field, value: Any) -> str:
    given = msgspec.json.encode(shown(value)).decode()[:100]
    example = f", such as {_STRICT_TYPES[field.type]}" if field.type in _STRICT_TYPES else ""
    return f'{given} does not fit "{field.name}", which takes a {field.type} value{example}.'


def _key(draft: Draft, name: str) -> str:
    fields = draft.before.fields
    path = path_to(name, fields) or draft.feed.path_to(name, fields)
    if not path:
        hint = did_you_mean(name, (one.name for one in fields.values()))
        raise BadRequest(f'{draft.feed.collection} has no field "{name}".', hint)
    if len(path) > 1:
        raise BadRequest(
            "A correction is of a whole top-level field.", f'Give all of "{fields[path[0]].name}", as JSON.'
        )
    return path[0]
