"""The second stage: a part under its feed's settings, refused where loading it would do harm."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from chalicelib.core import limits
from chalicelib.core.catalog import TEXT_KEY, Field, Fields, KeyPath, add_counts, add_fields, field_at, path_to, walk
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Part, Record, Rows
from chalicelib.core.names import fold, key_of, tidy
from chalicelib.core.values import as_text, count_texts, kind_of
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.ids.other_ids import check_not_doubling
from chalicelib.flows.load.ids.other_spellings import OtherSpellings
from chalicelib.merge.recency import check_orderable
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.choose_key_dates import are_compact_dates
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
    if feed.id_prefix and id_path:
        (sent := field_at(part.fields, id_path)).add_prefix(feed.id_prefix, part.read)
        add_counts(field_at(draft.known, id_path).behind_prefixes, sent.behind_prefixes)

    def checked() -> Iterator[Rows]:
        newer_by = feed.path_to(feed.newer_by, draft.known)
        for rows in part.rows:
            if feed.id_prefix:
                _count_behind_prefix(draft, id_path, rows)
                rows = _prefixed(rows, feed, id_path)
            for record in rows.records if constants else ():
                record.update(constants)
            if feed.newer_by and newer_by:
                check_orderable(feed.newer_by, records_with(rows, newer_by[0]), newer_by)
            check_not_doubling(draft, part.fields, rows)
            other_spellings.check(rows)
            _note_id_key(draft, id_path, rows)
            yield rows

    prefixed = partial(_with_prefix, feed.id_prefix)
    issues = (replace(one, id=prefixed(one.id)) if feed.id_prefix and one.id else one for one in part.issues)
    return replace(part, rows=checked(), issues=issues, rejected_ids=list(map(prefixed, part.rejected_ids)))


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


def _prefixed(rows: Rows, feed: Feed, id_path: KeyPath) -> Rows:
    """The prefix goes before the ID, and before the value of its first part."""
    prefix = feed.id_prefix
    for record in rows.records:
        holder, (*above, key) = record, id_path
        for step in above:
            holder = holder.setdefault(step, {})
        if isinstance(holder.get(key), dict):
            holder, key = holder[key], TEXT_KEY
        holder[key] = _with_prefix(prefix, as_text(holder.get(key, "")))
    ids = [_with_prefix(prefix, one) for one in rows.ids]
    if len(set(ids)) < len(ids):
        raise BadFile(f'The file has one ID both with and without the id_prefix "{prefix}".', "Choose another prefix.")
    return replace(
        rows,
        ids=ids,
        earlier={_with_prefix(prefix, one): earlier for one, earlier in rows.earlier.items()},
        restarted=frozenset(_with_prefix(prefix, one) for one in rows.restarted),
    )


def _count_behind_prefix(draft: Draft, id_path: KeyPath, rows: Rows) -> None:
    """IDs that come with the prefix, as an export's do, were read as words. What follows it may be a date."""
    prefix = draft.feed.id_prefix
    texts = [draft.id_components(one)[0] for one in rows.ids if _with_prefix(prefix, one) == one]
    if id_path and texts:
        cells = Cells(texts, list(range(len(texts))))
        sent = Field("", texts=count_texts(cells.text, cells.texts), compact_dates=int(are_compact_dates(cells)))
        sent.texts["word"] = sent.texts.get("word", 0) - len(texts)
        sent.add_prefix(prefix, len(texts))
        for fields in (draft.summary.fields, draft.known):
            add_counts(field_at(fields, id_path).behind_prefixes, sent.behind_prefixes)


def _with_prefix(prefix: str, text: str) -> str:
    """An export has it already. A prefix that ends in a letter or digit may also be how a partner's own IDs begin."""
    return text if text.startswith(prefix) and not prefix[-1:].isalnum() else prefix + text


def _note_id_key(draft: Draft, id_path: KeyPath, rows: Rows) -> None:
    """Where one field always holds the whole ID, a query can find a record by its `_id`."""
    plain = len(draft.feed.id) == len(id_path) == 1
    plain = plain and [one.get(id_path[0]) for one in records_with(rows, id_path[0])] == rows.ids
    if rows.ids and (key := id_path[0] if plain else None) not in draft.summary.id_keys:
        draft.summary.id_keys.append(key)
