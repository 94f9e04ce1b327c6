"""The field name of an XML element: its local name, with its prefix only where that tells two elements apart."""

import re
from collections.abc import Iterable
from functools import cached_property

from chalicelib.core import limits
from chalicelib.core.catalog import Field, Fields, walk
from chalicelib.core.config import Feed
from chalicelib.core.names import key_of


class NamesClash(Exception):
    """Records were given before it was known that these names need their prefix, so the file must be read again."""

    def __init__(self, names: Iterable[str]) -> None:
        self.fields: Fields = {key_of(name): Field(name) for name in names}


def prefixed_names(known: Fields) -> set[str]:
    """The names that a collection has with a prefix, at any depth."""
    return {one.name.casefold() for _, one in walk(known) if ":" in one.name}


def local(tag: str) -> str:
    return tag.rpartition("}")[2]


class ElementNames(dict[str, "ChildNames"]):
    """For each tag, the names of its children. A prefix stays where the feed or the collection already spells it."""

    def __init__(self, feed: Feed, known: Fields) -> None:
        self._feed, self._known = feed, known
        self._count = 0
        self.prefixes: dict[str, str] = {}
        self.clashes: set[str] = set()

    def __missing__(self, parent: str) -> "ChildNames":
        children = self[parent] = ChildNames(self, parent)
        return children

    def name(self, tag: str) -> str:
        self._count += 1
        if self._count > 4 * limits.CATALOG_FIELDS:
            self._count = 0
            self.clear()
        return self._prefixed(tag) if "}" in tag and self._prefixed(tag).casefold() in self._kept else local(tag)

    def tell_apart(self, parent: str, tags: list[str]) -> None:
        """Of children with one local name, the one in the parent's namespace, or without a prefix, stays plain."""
        own = [tag for tag in tags if _namespace(tag) in ("", _namespace(parent))]
        plain = min(own or [tag for tag in tags if not self.prefixes.get(_namespace(tag))], key=len, default=None)
        self.clashes.update(self._prefixed(tag) for tag in tags if tag != plain)

    def _prefixed(self, tag: str) -> str:
        """A namespace that has no prefix goes by its last word."""
        namespace = _namespace(tag)
        words = ["ns", *re.findall(r"[^\W\d][\w-]*", namespace)]
        return f"{self.prefixes.get(namespace) or words[-1]}:{local(tag)}"

    @cached_property
    def _kept(self) -> set[str]:
        feed = self._feed
        settings = " ".join([*feed.id, *feed.rename, *feed.types, *feed.rules.fields, feed.newer_by or ""])
        return prefixed_names(self._known) | set(re.findall(r"[\w-]+:[\w-]+", settings.casefold()))


class ChildNames(dict[str, str]):
    def __init__(self, names: ElementNames, parent: str) -> None:
        self._names, self._parent = names, parent
        self._first_tags: dict[str, str] = {}

    def __missing__(self, tag: str) -> str:
        name = self[tag] = self._names.name(tag)
        first = self._first_tags.setdefault(name.casefold(), tag)
        if ":" not in name and _namespace(first) != _namespace(tag):
            self._names.tell_apart(self._parent, [first, tag])
        return name


def _namespace(tag: str) -> str:
    return tag.rpartition("}")[0][1:]
