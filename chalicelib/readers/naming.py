"""The names that a partner uses, as the feed's settings and the catalog know them."""

import re
from collections.abc import Container, Iterator
from functools import cached_property, lru_cache
from itertools import count

from chalicelib.core import limits
from chalicelib.core.catalog import Fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Issue
from chalicelib.core.names import fold, key_of, tidy
from chalicelib.readers.inference.cells import INVISIBLE, byte_size

_VISIBLE = str.maketrans("", "", INVISIBLE)
_COMPARISONS = 50_000
_UNNAMED = re.compile(r"Column [A-Z]{1,3}")


@lru_cache(maxsize=1 << 12)
def clean_name(name: str) -> str:
    return tidy(name.translate(_VISIBLE))


def numbered(name: str, *taken: Container[str]) -> str:
    """The name of a repeat: `Genre (2)`, unless that is among the folded names taken."""
    others = (f"{name} ({number})" for number in count(2))
    return next(other for other in others if not any(fold(other) in names for names in taken))


class FieldSettings:
    """The feed's settings that name fields. They may use a name from before `rename` or after it."""

    def __init__(self, feed: Feed) -> None:
        self._renames = {fold(old): tidy(new) for old, new in feed.rename.items()}
        self.rename_targets = set(map(fold, self._renames.values()))
        self.clear = feed.clear
        self.id_names = [self.renamed(name) for name in feed.id]
        optional = {fold(self.renamed(name)) for name in feed.optional}
        self.needed_id_names = [name for name in self.id_names if fold(name) not in optional] or self.id_names
        """The parts of the ID that every file must have."""
        self.ids = [fold(name) for name in self.needed_id_names]
        self.types = {fold(self.renamed(name)): kind for name, kind in feed.types.items()}
        self.id_spellings = {*self.ids, *(old for old, new in self._renames.items() if fold(new) in self.ids)}

    def renamed(self, name: str) -> str:
        name = clean_name(name)
        return self._renames.get(name.casefold(), name)


class Spellings:
    """The first spelling of each name at one level of the records."""

    def __init__(self, known: Fields) -> None:
        self.known = known

    @cached_property
    def _first(self) -> dict[str, str]:
        return {fold(one.name): one.name for one in self.known.values()}

    def spell(self, name: str) -> str:
        if key_of(name) in self.known:
            return name
        if byte_size(name) > limits.NAME_BYTES:
            raise BadFile(f'the name "{name[:60]}…" is longer than {limits.NAME_BYTES:,} bytes.')
        return self._first.setdefault(fold(name), name)


def too_many_fields() -> BadFile:
    message = f"it would take the collection past {limits.CATALOG_FIELDS:,} fields."
    return BadFile(message, "Check that values, such as dates or IDs, are not being used as names.")


def resemblances(fields: Fields, known: Fields) -> Iterator[Issue]:
    for name, other in likely_renames([one.name for one in fields.values()], known).items():
        hint = f'If they are one field, set rename = {{ "{name}" = "{other}" }}.'
        yield Issue(f'The new field "{name}" resembles "{other}". {hint}', column=name)


def likely_renames(names: list[str], known: Fields) -> dict[str, str]:
    """For each new name, the known field that it looks like and that the file lacks."""
    sent, have = set(map(fold, names)), {fold(one.name) for one in known.values()}
    new = [name for name in names if fold(name) not in have and not _UNNAMED.fullmatch(name)]
    absent = {_letters(one.name): one.name for one in known.values() if fold(one.name) not in sent} if new else {}
    loosely = len(new) * len(absent) <= _COMPARISONS
    return {name: other for name in new if absent and (other := _alike(name, absent, loosely))}


def _alike(name: str, names: dict[str, str], loosely: bool) -> str | None:
    from difflib import get_close_matches

    letters = _letters(name)
    near = [letters] if letters in names else get_close_matches(letters, names, 1, 0.85) if loosely else []
    # "Genre 1" and "Genre 2" are meant to differ.
    if near and letters and re.sub(r"\D", "", near[0]) == re.sub(r"\D", "", letters):
        return names[near[0]]
    return None


def _letters(name: str) -> str:
    """A name without its punctuation, and without a unit in brackets."""
    return re.sub(r"\s[(\[]\D+[)\]]\Z|[\W_]", "", name.casefold())
