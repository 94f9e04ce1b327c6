"""The names that a partner uses, as the feed's settings and the catalog know them."""

import re
from collections.abc import Callable, Container, Iterator
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

from chalicelib.core import limits
from chalicelib.core.catalog import Fields, meanings
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Issue
from chalicelib.core.names import fold, key_of, tidy
from chalicelib.readers.inference.cells import INVISIBLE, byte_size, trim
from chalicelib.rules.fields import FieldRule, field_rules

_VISIBLE = str.maketrans("", "", INVISIBLE)
_COMPARISONS = 50_000
_SEPARATORS = r"[\s_\-–./,:;'’()\[\]]+"
_PUNCTUATION = re.compile(rf"(?<!\d){_SEPARATORS}|{_SEPARATORS}(?!\d)")
"""Not between digits: 5.1 is not 51."""
_UNNAMED = re.compile(r"Column [A-Z]{1,3}")


@lru_cache(maxsize=1 << 12)
def clean_name(name: str) -> str:
    return tidy(name.translate(_VISIBLE))


def numbered(name: str, *taken: Container[str]) -> str:
    """The name of a repeat: `Genre (2)`, unless that is among the folded names taken."""
    others = (f"{name} ({number})" for number in count(2))
    return next(other for other in others if not any(fold(other) in names for names in taken))


class FieldSettings:
    """The feed's settings and rules that name fields. They may use a name from before `rename` or after it."""

    def __init__(self, feed: Feed) -> None:
        self._renames = {fold(old): tidy(new) for old, new in feed.rename.items()}
        self._aliases = {alias: tidy(name) for alias, name in feed.rules.aliases.items()}
        self._aliases_inside = {_inside(name, alias): _last(name) for alias, name in self._aliases.items()}
        spellings = {old: fold(self.renamed(old)) for old in (*self._renames, *self._aliases)}
        self.rename_targets = set(spellings.values())
        self.clear, self.blank = feed.clear, frozenset(map(trim, feed.blank))
        self.id_names = [self.renamed(name) for name in feed.id]
        optional = {fold(self.renamed(name)) for name in feed.optional}
        self.needed_id_names = [name for name in self.id_names if fold(name) not in optional] or self.id_names
        """The parts of the ID that every file must have."""
        self.ids = [fold(name) for name in self.needed_id_names]
        self.id_spellings = {*self.ids, *(old for old, new in spellings.items() if new in self.ids)}
        self.types = {fold(self.renamed(name)): kind for name, kind in feed.types.items()}
        self.ruled: set[str] = set()
        """The fields whose rules report each value that is not of their type."""
        self.arrays: set[str] = set()
        self.standards: dict[str, Callable[[Any], Any]] = {}
        """For the fields that are stored as text: what gives a value its rule's spelling."""
        self.group_names = [self.renamed(name) for name in feed.replace_by]
        for rule in field_rules(feed.rules):
            self._add_rule(rule)
        self._ignores = _matcher(feed.ignore)
        self._ignored = {new for old, new in spellings.items() if self._ignores(old)}
        needed = (*feed.id, *feed.replace_by, *feed.delete_when, feed.newer_by or "")
        self._needed = [f"{path}." for name in needed for path in meanings(self.renamed(name))]

    def renamed(self, name: str) -> str:
        name = self._without_alias(name)
        return self._aliases.get(name.casefold(), name)

    def renamed_together(self, names: dict[int, str]) -> dict[int, str]:
        """The names of one header. An alias gives way to the field's own name, and to an alias listed before it."""
        own = {at: self._without_alias(name) for at, name in names.items()}
        present = set(map(str.casefold, own.values())) if self._aliases else set()
        chosen: dict[str, str] = {}
        for alias, name in self._aliases.items():
            if alias in present and name.casefold() not in present:
                chosen[alias] = name
                present.add(name.casefold())
        return {at: chosen.get(name.casefold(), name) for at, name in own.items()}

    def alias_rank(self, parent: str, name: str) -> int:
        """From 1, the place of a name among the aliases, or 0 if it is none. `parent` is empty at the top level."""
        aliases = list(self._aliases_inside if parent else self._aliases)
        path = (f"{parent}.{name}" if parent else self._without_alias(name)).casefold()
        return aliases.index(path) + 1 if path in aliases else 0

    def renamed_inside(self, parent: str, name: str) -> str:
        """The name of a nested field, which has only aliases."""
        return self._aliases_inside.get(f"{parent}.{name}".casefold(), name) if self._aliases else name

    def is_ignored(self, path: str) -> bool:
        """What tells the records apart, orders them or deletes them is always loaded."""
        folded = path.casefold()
        ignored = folded in self._ignored or self._ignores(folded)
        return ignored and not any(needed.startswith(f"{folded}.") for needed in self._needed)

    def _without_alias(self, name: str) -> str:
        name = clean_name(name)
        return self._renames.get(name.casefold(), name)

    def _add_rule(self, rule: FieldRule) -> None:
        """The collection's type wins over the feed's, which may still give the format of its dates."""
        name, declared = fold(rule.name), rule.declared
        is_id = name in map(fold, self.id_names)
        kind = "text" if declared.split else rule.type
        if is_id and not (declared.values and rule.kind == "text"):
            kind = declared.type
        if kind and not (kind.startswith("date") and self.types.get(name, "").startswith("date:")):
            self.types[name] = kind
            self.types |= dict.fromkeys(self.types.keys() & meanings(name), kind)
        if kind:
            self.ruled.add(name)
        if rule.respells and (rule.kind == "text" or is_id):
            self.standards[name] = rule.standard
        if declared.split or declared.list:
            self.arrays.add(name)


def _inside(path: str, alias: str) -> str:
    """The folded path of a nested field's alias, which is a name beside it, or that name's whole path."""
    parent, alias = meanings(path)[-1].rpartition(".")[0], meanings(alias)[-1]
    return alias if alias.startswith(f"{parent}.") else f"{parent}.{alias}"


def _last(path: str) -> str:
    return re.split(r"[./]@?", path)[-1]


def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Only * and ? have a meaning, since headers such as `Price [USD]` are common."""
    literal = [one.replace("[", "[[]") for pattern in patterns for one in dict.fromkeys(meanings(pattern))]
    return lambda name: any(fnmatchcase(name, pattern) for pattern in literal)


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
        yield Issue(f'The new field "{name}" resembles "{other}". {hint}', column=name, kind="field")


def likely_renames(names: list[str], known: Fields) -> dict[str, str]:
    """For each new name, the known field that it looks like and that the file lacks."""
    sent, have = set(map(fold, names)), {fold(one.name) for one in known.values()}
    new = [name for name in names if fold(name) not in have and not _UNNAMED.fullmatch(name)]
    absent = {_letters(one.name): one.name for one in known.values() if fold(one.name) not in sent} if new else {}
    loosely = len(new) * len(absent) <= _COMPARISONS
    return {name: other for name in new if absent and (other := _alike(name, absent, loosely))}


def is_respelling(name: str, other: str) -> bool:
    """Whether two names differ only in letter case, spacing and punctuation. A sign such as $ or % has a meaning."""
    return _PUNCTUATION.sub("", name.casefold()) == _PUNCTUATION.sub("", other.casefold())


def _alike(name: str, names: dict[str, str], loosely: bool) -> str | None:
    from difflib import get_close_matches

    letters = _letters(name)
    near = [letters] if letters in names else []
    if loosely and not near:
        near = get_close_matches(letters, names, 1, 0.85)
    # "Genre 1" and "Genre 2" are meant to differ, and so is a name that has a word more.
    if (
        near
        and letters
        and abs(len(near[0]) - len(letters)) < 5
        and re.sub(r"\D", "", near[0]) == re.sub(r"\D", "", letters)
    ):
        return names[near[0]]
    return None


def _letters(name: str) -> str:
    """A name without its punctuation, and without a unit in brackets."""
    return re.sub(r"\s[(\[]\D+[)\]]\Z|[\W_]", "", name.casefold())
