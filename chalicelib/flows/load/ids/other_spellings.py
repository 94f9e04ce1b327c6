"""A date in an ID that is stored in another spelling, as one with two readings is, would store its record again."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice, product

from chalicelib.core.catalog import Field, Fields, field_at, path_to
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Rows
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.ids.other_ids import is_whole_snapshot
from chalicelib.flows.load.ids.prefixes import counted_first_parts
from chalicelib.readers.inference.typed_dates import UNREAD, other_spellings, rival_readings

_Speller = Callable[[str], dict[str, set[str]]]
_AT_ONCE = 10_000


class OtherSpellings:
    """Is made of a part's fields as they were read, and is shown its rows with their `id_prefix`."""

    def __init__(self, draft: Draft, fields: Fields) -> None:
        self._draft, self._spellers = draft, dict(_spellers(draft, fields))

    def check(self, rows: Rows) -> None:
        if rows.settled or not self._spellers:
            return
        draft, stored = self._draft, self._draft.records.present(rows.ids)
        new = (one for one in rows.ids if one not in stored)
        pairs = ((twin, one) for one in new for twin in self._twins(one) - {one})
        while twins := dict(islice(pairs, _AT_ONCE)):
            if twin := min(draft.records.present(list(twins)), default=None):
                raise _respelled(draft, twin, twins[twin])

    def _twins(self, record_id: str) -> set[str]:
        """The dates of one ID that were stored as typed were typed alike."""
        parts, spellers = self._draft.id_components(record_id), self._spellers
        spelled = [spellers[at](text) if at in spellers else {} for at, text in enumerate(parts)]
        forms = {form for spellings in spelled for form in spellings}
        choices = ([{text, *one.get(form, ())} for text, one in zip(parts, spelled, strict=True)] for form in forms)
        return {self._draft.feed.id_prefix + "|".join(twin) for choice in choices for twin in product(*choice)}


def _spellers(draft: Draft, fields: Fields) -> Iterator[tuple[int, _Speller]]:
    """By their place in the ID, for the parts that the catalog shows to be stored in another way than they are sent.

    A snapshot or a replay takes its own feed's records away from their earlier IDs.
    """
    feed, before = draft.feed, draft.before
    if draft.intent.request or (is_whole_snapshot(draft) and before.feeds.keys() == {feed.name}):
        return
    stored = draft.as_sent(before.fields) if feed.id_prefix else before.fields
    for at, name in enumerate(draft.id_names):
        if (path := path_to(name, before.fields)) and path == path_to(name, fields):
            every, known, sent = (field_at(one, path) for one in (before.fields, stored, fields))
            rivals = {"": rival_readings(known, sent)}
            if at == 0 and not feed.id_prefix:
                rivals |= _behind_other_prefixes(every, sent)
            elif at == 0 and (every.has_uncounted_prefixes or not known.texts):
                rivals[""] |= _from_elsewhere(draft, sent) - known.texts.keys()
            if any(rivals.values()) and not draft.keeps_as_typed(name):
                yield at, cache(partial(_spellings_behind, rivals))


def _from_elsewhere(draft: Draft, sent: Field) -> set[str]:
    """IDs with the feed's prefix that it did not send, as from an export loaded by hand, may have any spelling."""
    if not (some := draft.records.some_ids(draft.feed.id_prefix)):
        return set()
    stored = counted_first_parts(draft, some)
    stored.texts = dict.fromkeys(("date", "number", "doubtful", UNREAD), 1)
    return rival_readings(stored, sent)


def _behind_other_prefixes(stored: Field, sent: Field) -> dict[str, set[str]]:
    """The words that a feed without a prefix sends may begin with another feed's."""
    rivals = {}
    for prefix in stored.prefixes if "word" in sent.texts else ():
        (behind := stored.copy()).drop_prefix(prefix)
        rivals[prefix] = rival_readings(behind, Field("", texts={"word": 1}))
    return rivals


def _spellings_behind(rivals: dict[str, set[str]], text: str) -> dict[str, set[str]]:
    """`rivals` are by the prefix that comes before the date."""
    return {
        form: {prefix + one for one in spellings}
        for prefix, readings in rivals.items()
        if readings and text.startswith(prefix)
        for form, spellings in other_spellings(readings, text.removeprefix(prefix)).items()
    }


def _respelled(draft: Draft, old: str, new: str) -> BadFile:
    parts = zip(draft.id_names, draft.id_components(old), draft.id_components(new), strict=True)
    name = next(name for name, stored, sent in parts if stored != sent)
    message = f'{draft.name} spells the date in {name} in another way: "{old}" would be stored again as "{new}".'
    hint = (
        f'Set types = {{ "{name}" = "date:FORMAT" }} for the feed whose dates are not like 2024-05-14, and run '
        '`feeddock replay` on it if they are the stored ones. If the two only look alike, set that type to "text".'
    )
    return BadFile(message, hint)
