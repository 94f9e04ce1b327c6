"""A feed's `id_prefix`, which goes before the ID, and before the value of its first part."""

from collections.abc import Callable
from dataclasses import replace

from chalicelib.core.catalog import TEXT_KEY, Field, KeyPath, add_counts, field_at
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Rows
from chalicelib.core.names import fold
from chalicelib.core.values import as_text, count_texts
from chalicelib.flows.load.draft import Draft
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.choose_key_dates import are_compact_dates
from chalicelib.readers.inference.date_keys import key_spelling
from chalicelib.readers.naming import FieldSettings


def prefixer(draft: Draft, whole: bool = True) -> Callable[[str], str]:
    """For `whole` IDs, or first parts. No reader sees a date behind a prefix that was sent, so it is spelled here."""
    prefix = draft.feed.id_prefix
    as_typed = not prefix or FieldSettings(draft.feed).types.get(fold(draft.id_names[0])) == "text"

    def with_prefix(text: str) -> str:
        if not _brings(prefix, text):
            return prefix + text
        if as_typed:
            return text
        first, *rest = draft.id_components(text) if whole else [text.removeprefix(prefix)]
        date = key_spelling(first, "day first")
        return (
            prefix + "|".join([date, *rest]) if date != first and date == key_spelling(first, "month first") else text
        )

    return with_prefix


def prefixed(draft: Draft, id_path: KeyPath, rows: Rows) -> Rows:
    stored_id, stored_part = prefixer(draft), prefixer(draft, whole=False)
    for record in rows.records:
        holder, (*above, key) = record, id_path
        for step in above:
            holder = holder.setdefault(step, {})
        if isinstance(holder.get(key), dict):
            holder, key = holder[key], TEXT_KEY
        holder[key] = stored_part(as_text(holder.get(key, "")))
    ids = list(map(stored_id, rows.ids))
    if len(set(ids)) < len(ids):
        prefix = draft.feed.id_prefix
        message = f'The file has one ID both with and without the id_prefix "{prefix}", or in two spellings behind it.'
        raise BadFile(message, "Spell it in one way, or choose another prefix.")
    earlier = {stored_id(one): earlier for one, earlier in rows.earlier.items()}
    return replace(rows, ids=ids, earlier=earlier, restarted=frozenset(map(stored_id, rows.restarted)))


def count_behind_prefix(draft: Draft, id_path: KeyPath, rows: Rows) -> None:
    """IDs that come with the prefix, as an export's do, were read as words. What follows it may be a date."""
    prefix, stored_id = draft.feed.id_prefix, prefixer(draft)
    brought = [stored_id(one) for one in rows.ids if _brings(prefix, one)]
    if id_path and brought:
        sent = counted_first_parts(draft, brought)
        # A local date that is left has two readings, such as 03.04.2025.
        sent.texts["doubtful"] = sent.texts.get("doubtful", 0) + sent.texts.pop("local date", 0)
        sent.texts["word"] = sent.texts.get("word", 0) - len(brought)
        sent.add_prefix(prefix, len(brought))
        for fields in (draft.summary.fields, draft.known):
            add_counts(field_at(fields, id_path).behind_prefixes, sent.behind_prefixes)


def counted_first_parts(draft: Draft, ids: list[str]) -> Field:
    cells = Cells([draft.id_components(one)[0] for one in ids], list(range(len(ids))))
    return Field("", texts=count_texts(cells.text, cells.texts), compact_dates=int(are_compact_dates(cells)))


def _brings(prefix: str, text: str) -> bool:
    """An export has it already. A prefix that ends in a letter or digit may also be how a partner's own IDs begin."""
    return text.startswith(prefix) and not prefix[-1:].isalnum()
