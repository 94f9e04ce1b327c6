"""What stands after FROM, and which of those tables a name belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass

from chalicelib.core.catalog import Fields
from chalicelib.core.errors import BadQuery, did_you_mean
from chalicelib.core.names import fold
from chalicelib.sql.names.paths import Path, find, nearest
from chalicelib.sql.plan import Relation
from chalicelib.sql.syntax.tree import Node
from chalicelib.sql.values.mql import SCRATCH

UNSTARRED = f"{SCRATCH}b"
"""What the keys of `_updated` and `_feeds` start with."""


@dataclass(frozen=True, slots=True)
class Table:
    rows: Relation
    name: str
    """What the query calls it; empty for a subquery without an alias."""
    root: str = ""
    """In a join, the working field that holds its row."""
    left: bool = False
    on: Node | None = None
    shared: frozenset[str] = frozenset()
    """The keys of the fields after USING. Unless this table is named with them, they mean an earlier one's."""

    def find(self, parts: Sequence[str | int]) -> Path | None:
        path = find(self.rows.fields, parts) if parts and isinstance(parts[0], str) else None
        return path and self._placed(path)

    def is_called(self, name: str | int) -> bool:
        return bool(self.name) and fold(self.name) == fold(str(name))

    def columns(self) -> list[Path]:
        return [self._placed(Path((key,), (one,))) for key, one in starred(self.rows.fields).items()]

    def _placed(self, path: Path) -> Path:
        if path.keys == (self.rows.id_key,) and not path.element:
            return Path(path.keys, path.steps, self.root, is_id=True)
        return path.under(self.root) if self.root else path


def starred(fields: Fields) -> Fields:
    """The fields that `*` stands for: all but bookkeeping, and an `_id` that no file named but MongoDB made up."""
    hidden = {key for key in fields if key.startswith(UNSTARRED) or (key == "_id" and not fields[key].files)}
    return {key: one for key, one in fields.items() if key not in hidden} if hidden else fields


def find_among(tables: Sequence[Table], parts: Sequence[str | int]) -> Path | None:
    """In a join, `a.b` is first the field of the table `a`. With one table, it is first a path."""
    named = [(table, table.find(parts[1:])) for table in tables if table.is_called(parts[0])]
    bare = [(table, path) for table in tables if (path := table.find(parts)) and path.top not in table.shared]
    for candidates in (named, bare) if len(tables) > 1 else (bare, named):
        found = [(table, path) for table, path in candidates if path]
        if len(found) > 1:
            ways = dict.fromkeys(f'{table.name}."{path.name}"' for table, path in found if table.name)
            hint = f"Write {' or '.join(ways)}." if len(ways) == len(found) else "Give each table an alias of its own."
            raise BadQuery(f'"{found[0][1].name}" is a field of more than one table.', hint)
        if found:
            return found[0][1]
    return None


def nearest_among(tables: Sequence[Table], parts: Sequence[str]) -> str | None:
    named = [table for table in tables if len(parts) > 1 and table.is_called(parts[0])]
    hints = (nearest(table.rows.fields, ".".join(parts[bool(named) :])) for table in named or tables)
    if len(tables) > 1 and len(parts) > 1 and not named:
        names = [table.name for table in tables if table.name]
        return did_you_mean(parts[0], names) or next(filter(None, hints), f"The tables are {', '.join(names)}.")
    return next(filter(None, hints), None)
