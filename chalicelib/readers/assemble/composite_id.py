"""The search for columns that tell apart the rows which share an ID."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from chalicelib.core.config import Feed
from chalicelib.core.model import Issue, Marker, Part, Record
from chalicelib.core.names import name_of
from chalicelib.core.values import as_text
from chalicelib.readers.assemble.chunks import Chunk

_MOST_PARTS = 8
_SAMPLE_IDS = 500
_SAMPLE_CELLS = 200_000
_LONGEST_PART = 100
_IS_WHOLE = re.compile(r"-?\d+").fullmatch
_IS_AMOUNT = re.compile(r"\W{0,2}\d*[.,]\d+\W{0,2}").fullmatch


def telling_columns(rows: Sequence[Mapping[str, str]], ids: Sequence[str] | None = None) -> list[str] | None:
    """A few columns whose values, added to `ids` or alone, differ between any two rows that differ at all.

    A row is its texts by column name. The answer is in the order of the columns, and None if no few will do.
    """
    distinct = {(one, frozenset(row.items())): row for one, row in zip(ids or [""] * len(rows), rows, strict=True)}
    start = [one for one, _ in distinct]
    names = dict.fromkeys(name for row in distinct.values() for name in row)
    columns = {name: [row.get(name, "") for row in distinct.values()] for name in names}
    ranks = {name: _rank(values) for name, values in columns.items()}
    for worst in range(4):
        usable = {name: values for name, values in columns.items() if ranks[name] <= worst}
        if (chosen := _choose(start, usable)) is not None:
            return [name for name in columns if name in chosen]
    return None


def _rank(values: list[str]) -> int:
    """A territory or a date makes a better key than a count, and a price changes, so it is the last resort."""
    filled = set(values) - {""}
    if max(map(len, filled), default=0) > _LONGEST_PART:
        return 4
    if any(map(_IS_AMOUNT, filled)):
        return 3
    if all(map(_IS_WHOLE, filled)):
        return 2
    return 0 if len(filled) * 2 <= len(values) and values.count("") * 2 < len(values) else 1


def _choose(ids: list[str], columns: dict[str, list[str]]) -> list[str] | None:
    """Add the column that parts the most rows until all are apart, then drop those that later ones made needless."""

    def count_keys(names: Iterable[str]) -> int:
        return len(set(zip(ids, *(columns[name] for name in names), strict=True)))

    if count_keys(columns) < len(ids):
        return None
    chosen: list[str] = []
    while count_keys(chosen) < len(ids):
        if len(chosen) == _MOST_PARTS:
            return None
        chosen.append(max(columns, key=lambda name: (count_keys([*chosen, name]), -len(set(columns[name])))))
    for name in list(chosen):
        if count_keys(other for other in chosen if other != name) == len(ids):
            chosen.remove(name)
    return chosen


def id_advice(part: Part, feed: Feed, chunks: Callable[[], Iterator[Chunk]]) -> Iterator[Issue]:
    """An issue if most rows overwrite each other. With `newer_by` they are versions, which are meant to."""
    count = part.read - part.rejected
    if feed.newer_by or part.skipped < 2 or part.skipped * 4 <= count:
        return
    groups = _sample(chunks())
    if sum(len(rows) for rows in groups.values() if _conflict(rows)) * 2 <= sum(map(len, groups.values())):
        return
    keys = [repr(key) for key, rows in groups.items() for _ in rows]
    more = telling_columns([row for rows in groups.values() for row in rows], keys)
    message = f"Most rows share an ID with another: {part.skipped:,} of {count:,} are folded into later ones."
    if more:
        whole = [*feed.id, *more]
        setting, options = ", ".join(f'"{name}"' for name in whole), " ".join(f'--id "{name}"' for name in whole)
        message += f" To tell them apart by {', '.join(more)}, set id = [{setting}] for the feed, or pass {options}."
    else:
        message += " No few columns tell them apart. Set id to the columns that identify a record."
    yield Issue(message)


def _sample(chunks: Iterator[Chunk]) -> dict[tuple[str | None, str], list[dict[str, str]]]:
    """The rows of the first IDs, by sheet and ID. The same ID on another sheet adds to a record, as it should."""
    groups: dict[tuple[str | None, str], list[dict[str, str]]] = {}
    wanted: set[str] = set()
    cells = 0
    for chunk in chunks:
        if len(wanted) < _SAMPLE_IDS:
            wanted.update(list(dict.fromkeys(chunk.ids))[:_SAMPLE_IDS])
        if wanted.isdisjoint(chunk.ids):
            continue
        for record_id, record in zip(chunk.ids, chunk.records(), strict=True):
            if record_id in wanted:
                groups.setdefault((chunk.sheet, record_id), []).append(row := dict(_texts(record)))
                if (cells := cells + len(row)) > _SAMPLE_CELLS:
                    return groups
    return groups


def _texts(record: Record, above: str = "") -> Iterator[tuple[str, str]]:
    """By path. An array cannot be part of an ID."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _texts(value, f"{above}{name_of(key)}.")
        elif not isinstance(value, list | Marker):
            yield above + name_of(key), as_text(value)[: _LONGEST_PART + 1]


def _conflict(rows: list[dict[str, str]]) -> bool:
    values = Counter(name for name, _ in {pair for row in rows for pair in row.items()})
    return values.total() > len(values)
