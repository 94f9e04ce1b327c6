"""Finding fields by name, and what unwinding does to a catalog."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from chalicelib.core.catalog import TEXT_KEY, Field, Fields, add_counts, walk
from chalicelib.core.errors import BadQuery, did_you_mean
from chalicelib.core.names import fold
from chalicelib.core.values import Kind


@dataclass(frozen=True, slots=True)
class Path:
    keys: tuple[str, ...]
    steps: tuple[Field, ...] = field(compare=False)

    @property
    def name(self) -> str:
        return ".".join(step.name for step in self.steps)

    @property
    def leaf(self) -> Field:
        return self.steps[-1]

    @property
    def dotted(self) -> str:
        """The path in MongoDB's notation; empty for the odd keys of other programs, which that cannot reach."""
        plain = all(key and key[0] != "$" and "." not in key for key in self.keys)
        return ".".join(self.keys) if plain else ""

    @property
    def many(self) -> bool:
        """Whether it may lead to several values of one record."""
        return any(map(is_listed, self.steps))

    @property
    def text(self) -> "Path | None":
        """The text of an XML element that has attributes too."""
        child = self.leaf.children.get(TEXT_KEY)
        return Path((*self.keys, TEXT_KEY), (*self.steps, child)) if child else None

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
        return Field(self.name, kinds, texts=texts)


def is_listed(one: Field) -> bool:
    return "array" in one.kinds or one.repeats > 0


def find(fields: Fields, parts: Sequence[str]) -> Path | None:
    """A dot may separate two names or belong to one: `Audio 5.1`, and `cars.name` as CSV heads it."""
    return _descend(fields, parts, 1) or _descend(fields, ".".join(parts).split("."), 8)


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


def _expect_array(path: Path) -> None:
    """A single object passes, since an XML element is stored as one until some record repeats it."""
    if not path.many and path.leaf.kinds and "object" not in path.leaf.kinds:
        hint = f"""Leave it out. To look for a part of a text, use "{path.name}" LIKE '%part%'."""
        raise BadQuery(f'"{path.name}" is not an array, so it cannot be unwound. It holds single values.', hint)


def _opened(fields: Fields, keys: tuple[str, ...]) -> Fields:
    one = fields[keys[0]]
    if len(keys) > 1:
        return {**fields, keys[0]: replace(one, children=_opened(one.children, keys[1:]))}
    kinds: dict[Kind, int] = {kind: count for kind, count in one.kinds.items() if kind != "array"}
    add_counts(kinds, one.elements)
    return {**fields, keys[0]: replace(one, kinds=kinds, elements=one.elements if "array" in kinds else {}, repeats=0)}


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
