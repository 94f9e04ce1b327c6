"""The second stage: a part under its feed's settings, refused where loading it would do harm."""

from collections.abc import Iterator
from dataclasses import replace

from chalicelib.core import limits
from chalicelib.core.catalog import Field, Fields, KeyPath, add_counts, add_fields, field_at, path_to, walk
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Part, Record, Rows
from chalicelib.core.names import fold, key_of, tidy
from chalicelib.core.values import kind_of
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.ids.other_ids import check_not_doubling
from chalicelib.flows.load.ids.other_spellings import OtherSpellings
from chalicelib.flows.load.ids.prefixes import Prefix
from chalicelib.merge.recency import check_orderable
from chalicelib.rules.amend import amend
from chalicelib.rules.fields import field_rules
from chalicelib.store.packed_rows import records_with


def check(draft: Draft, part: Part) -> Part:
    if draft.intent.request and draft.intent.request.kind == "correction":
        return part
    feed = draft.feed
    constants = _constants(draft, part) if part.read else {}
    _check_names_fit(draft.known)
    id_path, other_spellings = path_to(draft.id_names[0], part.fields), OtherSpellings(draft, part.fields)
    prefix = Prefix(draft, id_path) if feed.id_prefix else None
    if prefix and id_path:
        (sent := field_at(part.fields, id_path)).add_prefix(feed.id_prefix, part.read)
        add_counts(field_at(draft.known, id_path).behind_prefixes, sent.behind_prefixes)

    def checked() -> Iterator[Rows]:
        newer_by = feed.path_to(feed.newer_by, draft.known)
        for rows in part.rows:
            if prefix:
                rows = prefix.on_rows(rows)
            for record in rows.records if constants else ():
                record.update(constants)
            if feed.newer_by and newer_by:
                check_orderable(feed.newer_by, records_with(rows, newer_by[0]), newer_by)
            check_not_doubling(draft, part.fields, rows)
            other_spellings.check(rows)
            _note_id_key(draft, id_path, rows)
            yield rows

    issues = (replace(one, id=prefix.on_id(one.id)) if prefix and one.id else one for one in part.issues)
    rejected_ids = [prefix.on_id(one) if prefix else one for one in part.rejected_ids]
    return replace(part, rows=checked(), issues=issues, rejected_ids=rejected_ids)


def _constants(draft: Draft, part: Part) -> Record:
    """The values of `set`, whose fields join the part's."""
    constants = {}
    rules = {fold(rule.name): rule for rule in field_rules(draft.feed.rules)} if draft.feed.set else {}
    for written, given in draft.feed.set.items():
        name = draft.feed.rules.aliases.get(fold(written), written)
        rule = rules.get(fold(name))
        value = amend(rule, given, untyped=True).value if rule else given
        key = (path_to(name, draft.known) or (key_of(tidy(name)),))[0]
        constants[key] = int(value) if isinstance(value, float) and value.is_integer() else value
        elements = dict.fromkeys(map(kind_of, value), part.read) if isinstance(value, list) else {}
        repeats = int(bool(rule and rule.declared.list))
        added = {key: Field(tidy(name), {kind_of(value): part.read}, elements, repeats=repeats)}
        add_fields(part.fields, added)
        add_fields(draft.known, added)
    return constants


def _check_names_fit(fields: Fields) -> None:
    if sum(len(key_of(one.name).encode()) for _, one in walk(fields)) > limits.CATALOG_NAME_BYTES:
        size = f"{limits.CATALOG_NAME_BYTES // limits.MB} MB"
        raise BadFile(f"It would take the names of the collection's fields past {size} in all.", "Shorten them.")


def _note_id_key(draft: Draft, id_path: KeyPath, rows: Rows) -> None:
    """Where one field always holds the whole ID, a query can find a record by its `_id`."""
    plain = len(draft.feed.id) == len(id_path) == 1
    plain = plain and [one.get(id_path[0]) for one in records_with(rows, id_path[0])] == rows.ids
    if rows.ids and (key := id_path[0] if plain else None) not in draft.summary.id_keys:
        draft.summary.id_keys.append(key)
