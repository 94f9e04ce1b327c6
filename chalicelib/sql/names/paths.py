"""Finding fields by name, and what unwinding does to a catalog."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from chalicelib.core.catalog import TEXT_KEY, Field, Fields, add_counts, walk
from chalicelib.core.errors import BadQuery, did_you_mean
from chalicelib.core.names import fold
from chalicelib.core.values import Kind


@dataclass(frozen=True, slots=True)
class Path:
    keys: tuple[str, ...]
    steps: tuple[Field, ...] = field(compare=False)
    root: str = ""
    """In a join, the working field that holds the record."""
    element: "tuple[Path, int] | None" = None
    """For `cars[1].name`, the array and the place in it. The first step is then that element."""
    is_id: bool = field(default=False, compare=False)

    def under(self, root: str) -> "Path":
        return replace(self, root=root, element=self.element and (self.element[0].under(root), self.element[1]))

    def down(self, keys: tuple[str, ...], steps: tuple[Field, ...]) -> "Path":
        return replace(self, keys=(*self.keys, *keys), steps=(*self.steps, *steps))

    @property
    def top(self) -> str:
        """The key of the record that it starts from."""
        return self.element[0].top if self.element else self.keys[0]

    @property
    def name(self) -> str:
        return ".".join(step.name for step in self.steps)

    @property
    def leaf(self) -> Field:
        return self.steps[-1]

    @property
    def dotted(self) -> str:
        """The path in MongoDB's notation; empty for an element, and for the odd keys of other programs."""
        if self.element or not all(map(is_plain_key, self.keys)):
            return ""
        return ".".join((self.root, *self.keys) if self.root else self.keys)

    @property
    def many(self) -> bool:
        """Whether it may lead to several values of one record."""
        return any(map(is_listed, self.steps))

    @property
    def text(self) -> "Path | None":
        """The text of an XML element that has attributes too."""
        child = self.leaf.children.get(TEXT_KEY)
        return self.down((TEXT_KEY,), (child,)) if child else None

    @property
    def places(self) -> list["Path"]:
        """Where its single values are stored."""
        if self.text is None:
            return [self]
        return [self, self.text] if {*self.leaf.kinds, *self.leaf.elements} - {"object", "array"} else [self.text]

    @property
    def compared(self) -> Field:
        """The kinds of the single values that a comparison meets here."""
        kinds: dict[Kind, int] = {}
        texts: dict[str, int] = {}
        for place in self.places:
            add_counts(texts, place.leaf.texts)
            add_counts(kinds, place.leaf.kinds)
            add_counts(kinds, place.leaf.elements)
        kinds.pop("array", None)
        if self.text:
            kinds["object"] = 0
        return Field(self.name, kinds, texts=texts, declared=self.places[-1].leaf.declared)


def is_plain_key(key: str) -> bool:
    return bool(key) and key[0] != "$" and "." not in key


def is_listed(one: Field) -> bool:
    return "array" in one.kinds or one.repeats > 0


def find(fields: Fields, parts: Sequence[str | int]) -> Path | None:
    """A dot may separate two names or belong to one: `Audio 5.1`, and `cars.name` as CSV heads it."""
    names = list(takewhile(lambda part: isinstance(part, str), reversed(parts)))[::-1]
    if len(names) == len(parts):
        return _named(fields, list(map(str, names)))
    *above, place = parts[: len(parts) - len(names)]
    array = find(fields, above)
    if array is None:
        return None
    element = _element(array, int(place))
    rest = _named(element.leaf.children, list(map(str, names)))
    if rest:
        return element.down(rest.keys, rest.steps)
    return None if names else element


def _named(fields: Fields, names: list[str]) -> Path | None:
    return (_descend(fields, names, 1) or _descend(fields, ".".join(names).split("."), 8)) if names else None


def _element(array: Path, place: int) -> Path:
    if _holds_plain_values(array):
        raise BadQuery(f'"{array.name}" is not an array.', "For a part of a text, use SUBSTR().")
    return Path(
        ("element",), (replace(_one_of(array.leaf), name=f"{array.name}[{place}]"),), array.root, (array, place)
    )


def nearest(fields: Fields, name: str) -> str | None:
    paths = [path for path, _ in walk(fields)]
    for path in paths:
        if len(path) > 1 and fold(path[-1]) == fold(name):
            return 'Did you mean "{}"?'.format('"."'.join(path))
    return did_you_mean(name[:200], map(".".join, paths))


def unwound(fields: Fields, names: Sequence[str]) -> tuple[Fields, list[str]]:
    """The fields after unwinding these paths, and MongoDB's paths to unwind in turn. Arrays on the way come first."""
    turns, stored = [], fields
    for name in names:
        path = find(fields, [name])
        if path is None or not path.dotted:
            raise BadQuery(f'There is no field "{name}" to unwind.', nearest(fields, name))
        _expect_array(find(stored, [name]) or path)
        for length, step in enumerate(path.steps, 1):
            if is_listed(step):
                times = 1 + ("array" in step.elements and length < len(path.steps))
                turns += [".".join(path.keys[:length])] * times
                fields = _opened(fields, path.keys[:length])
    return fields, turns


def _holds_plain_values(path: Path) -> bool:
    """A single object does not count, since an XML element is stored as one until some record repeats it."""
    return not path.many and bool(path.leaf.kinds) and "object" not in path.leaf.kinds


def _expect_array(path: Path) -> None:
    if _holds_plain_values(path):
        hint = f"""Leave it out. To look for a part of a text, use "{path.name}" LIKE '%part%'."""
        raise BadQuery(f'"{path.name}" is not an array, so it cannot be unwound. It holds single values.', hint)


def _opened(fields: Fields, keys: tuple[str, ...]) -> Fields:
    one = fields[keys[0]]
    if len(keys) > 1:
        return {**fields, keys[0]: replace(one, children=_opened(one.children, keys[1:]))}
    return {**fields, keys[0]: _one_of(one)}


def _one_of(array: Field) -> Field:
    kinds: dict[Kind, int] = {kind: count for kind, count in array.kinds.items() if kind != "array"}
    for kind, count in array.elements.items():
        kinds[kind] = kinds.get(kind, 0) + count
    return replace(array, kinds=kinds, elements=array.elements if "array" in kinds else {}, repeats=0)


def _descend(fields: Fields, parts: Sequence[str], widest: int) -> Path | None:
    for width in range(min(widest, len(parts)), 0, -1):
        key = _key(fields, ".".join(parts[:width]))
        if key is None:
            continue
        if width == len(parts):
            return Path((key,), (fields[key],))
        if rest := _descend(fields[key].children, parts[width:], widest):
            return Path((key, *rest.keys), (fields[key], *rest.steps))
    return None


def _key(fields: Fields, name: str) -> str | None:
    if name in fields and fields[name].name == name:
        return name
    folded = fold(name)
    keys = [key for key, one in fields.items() if fold(one.name) == folded]
    if len(keys) > 1:
        spellings = " and ".join(f'"{fields[key].name}"' for key in keys)
        raise BadQuery(f'"{name}" could mean {spellings}.', "Spell it exactly as one of them.")
    return keys[0] if keys else None
