"""A feed's `id_prefix`, which goes before the ID, and before the value of its first part."""

from dataclasses import replace

from chalicelib.core.catalog import TEXT_KEY, Field, KeyPath, add_counts, field_at
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Rows
from chalicelib.core.values import as_text, count_texts
from chalicelib.flows.load.draft import Draft
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.choose_key_dates import are_compact_dates
from chalicelib.readers.inference.date_keys import key_spelling


class Prefix:
    def __init__(self, draft: Draft, id_path: KeyPath) -> None:
        self._draft, self._id_path, self._prefix = draft, id_path, draft.feed.id_prefix

    def on_id(self, record_id: str) -> str:
        if not self._is_in(record_id):
            return self._prefix + record_id
        first, *rest = self._draft.id_components(record_id)
        spelled = self._spelled(first)
        return record_id if spelled == first else self._prefix + "|".join([spelled, *rest])

    def on_rows(self, rows: Rows) -> Rows:
        for record in rows.records:
            holder, (*above, key) = record, self._id_path
            for step in above:
                holder = holder.setdefault(step, {})
            if isinstance(holder.get(key), dict):
                holder, key = holder[key], TEXT_KEY
            holder[key] = self._on_first_part(as_text(holder.get(key, "")))
        ids = list(map(self.on_id, rows.ids))
        if len(set(ids)) < len(ids):
            raise BadFile(
                f'The file has one ID both with and without the id_prefix "{self._prefix}", or in two spellings '
                "behind it.",
                "Spell it in one way, or choose another prefix.",
            )
        self._count([one for sent, one in zip(rows.ids, ids, strict=True) if self._is_in(sent)])
        earlier = {self.on_id(one): earlier for one, earlier in rows.earlier.items()}
        return replace(rows, ids=ids, earlier=earlier, restarted=frozenset(map(self.on_id, rows.restarted)))

    def _on_first_part(self, text: str) -> str:
        return self._prefix + (self._spelled(text.removeprefix(self._prefix)) if self._is_in(text) else text)

    def _is_in(self, text: str) -> bool:
        """An export has it already. One that ends in a letter or digit may also be how a partner's own IDs begin."""
        return text.startswith(self._prefix) and not self._prefix[-1:].isalnum()

    def _spelled(self, text: str) -> str:
        """No reader sees a date behind a prefix that was sent, so one with a single reading is spelled here."""
        date = key_spelling(text, "day first")
        if date == text or date != key_spelling(text, "month first"):
            return text
        return text if self._draft.keeps_as_typed(self._draft.id_names[0]) else date

    def _count(self, ids: list[str]) -> None:
        """Those that came with the prefix were read as words. What follows it may be a date."""
        if self._id_path and ids:
            sent = counted_first_parts(self._draft, ids)
            # A local date that is left has two readings, such as 03.04.2025.
            sent.texts["doubtful"] = sent.texts.get("doubtful", 0) + sent.texts.pop("local date", 0)
            sent.texts["word"] = sent.texts.get("word", 0) - len(ids)
            sent.add_prefix(self._prefix, len(ids))
            for fields in (self._draft.summary.fields, self._draft.known):
                add_counts(field_at(fields, self._id_path).behind_prefixes, sent.behind_prefixes)


def counted_first_parts(draft: Draft, ids: list[str]) -> Field:
    cells = Cells([draft.id_components(one)[0] for one in ids], list(range(len(ids))))
    return Field("", texts=count_texts(cells.text, cells.texts), compact_dates=int(are_compact_dates(cells)))
