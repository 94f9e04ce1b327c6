"""The search for columns that tell apart the rows which share an ID."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from chalicelib.core.config import Feed
from chalicelib.core.model import Issue, Marker, Record
from chalicelib.core.names import name_of
from chalicelib.core.values import as_text
from chalicelib.readers.assemble.chunks import Chunk, FirstPass

_Group = list[Mapping[str, str]]

_MOST_COLUMNS = 8
_MOST_TRIED = 32
_SAMPLE_IDS = 500
_SAMPLE_CELLS = 200_000
_LONGEST_VALUE = 100
_IS_WHOLE = re.compile(r"-?\d+").fullmatch
_IS_AMOUNT = re.compile(r"\W{0,2}\d*[.,]\d+\W{0,2}").fullmatch


def telling_columns(rows: Sequence[Mapping[str, str]], ids: Sequence[str] | None = None) -> list[str] | None:
    """A few columns which, added to `ids` or alone, tell apart any two rows that would overwrite each other.

    A row is its texts by column name, without blanks. The answer is in the order of the columns, or None if no few do.
    """
    by_id: dict[str, _Group] = {}
    for record_id, row in zip(ids or [""] * len(rows), rows, strict=True):
        by_id.setdefault(record_id, []).append(row)
    groups = list(filter(_conflict, by_id.values()))
    names = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    ranks = {name: _rank([row.get(name, "") for row in rows]) for name in names}
    for worst in range(4):
        if (chosen := _choose(groups, [name for name in names if ranks[name] <= worst])) is not None:
            return chosen
    return None


def _rank(values: list[str]) -> int:
    """From 0, the best for a key: codes and dates that repeat, then other text, counts, prices, and long text."""
    filled = set(values) - {""}
    if max(map(len, filled), default=0) > _LONGEST_VALUE:
        return 4
    if any(map(_IS_AMOUNT, filled)):
        return 3
    if all(map(_IS_WHOLE, filled)):
        return 2
    is_code = "" not in values and not any(" " in value for value in filled)
    return 0 if is_code and len(filled) * 2 <= len(values) else 1


def _choose(groups: list[_Group], names: list[str]) -> list[str] | None:
    """People put a table's key on its left. So columns are added from the left, then the needless ones are dropped."""
    chosen: list[str] = []
    left = groups
    for name in names:
        if len(chosen) < _MOST_TRIED and any(len({row.get(name) for row in group}) > 1 for group in left):
            chosen.append(name)
            left = _still_in_conflict(left, [name])
    if left:
        return None
    for name in list(chosen):
        if not _still_in_conflict(groups, [other for other in chosen if other != name]):
            chosen.remove(name)
    return chosen if len(chosen) <= _MOST_COLUMNS else None


def _still_in_conflict(groups: list[_Group], names: list[str]) -> list[_Group]:
    """The groups of rows that overwrite each other even with these columns in their ID."""
    split: dict[tuple[int | str | None, ...], _Group] = {}
    for at, group in enumerate(groups):
        for row in group:
            split.setdefault((at, *map(row.get, names)), []).append(row)
    return [group for group in split.values() if len(group) > 1 and _conflict(group)]


def id_advice(first: FirstPass, skipped: int, feed: Feed) -> Iterator[Issue]:
    """An issue if most rows overwrite each other. With `newer_by` they are versions, which are meant to."""
    count = first.seen_ids.count
    if feed.newer_by or skipped < 2 or skipped * 4 <= count:
        return
    groups = _sample(first.chunks())
    if sum(len(rows) for rows in groups.values() if _conflict(rows)) * 2 <= sum(map(len, groups.values())):
        return
    keys = [repr(key) for key, rows in groups.items() for _ in rows]
    more = telling_columns([row for rows in groups.values() for row in rows], keys)
    message = f"Most rows share an ID with another: {skipped:,} of {count:,} are folded into later ones."
    if more:
        whole = [*feed.id, *more]
        setting, options = ", ".join(f'"{name}"' for name in whole), " ".join(f'--id "{name}"' for name in whole)
        message += f" To tell them apart by {', '.join(more)}, set id = [{setting}] for the feed, or pass {options}."
    else:
        message += " No few columns tell them apart. Set id to the columns that identify a record."
    yield Issue(message, kind="duplicate")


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
    """By path. An array cannot be in an ID."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _texts(value, f"{above}{name_of(key)}.")
        elif not isinstance(value, list | Marker):
            yield above + name_of(key), as_text(value)[: _LONGEST_VALUE + 1]


def _conflict(rows: Sequence[Mapping[str, str]]) -> bool:
    """Whether two rows have different values in one column. A blank overwrites nothing."""
    values = Counter(name for name, _ in {pair for row in rows for pair in row.items()})
    return values.total() > len(values)
