"""Repeated column names, told apart by the names of their groups in the rows above: `Rent SD` and `Buy SD`."""

from collections import Counter
from dataclasses import replace

from chalicelib.core.names import fold
from chalicelib.readers.naming import FieldSettings
from chalicelib.readers.tabular.header import GROUP_ROWS, NameRow
from chalicelib.readers.tabular.sheet import Row


def with_group_names(header: NameRow, top_rows: list[Row], settings: FieldSettings) -> NameRow:
    """Numbering them would swap their values on the day that the partner moves a group."""
    places: dict[str, list[int]] = {}
    for at, name in header.folded.items():
        places.setdefault(name, []).append(at)
    repeated = [one for name, one in places.items() if len(one) > 1 and not _is_settled(name, settings)]
    levels = _levels(header, top_rows, settings) if repeated else []
    names = dict(header.names)
    for same in repeated:
        telling: list[dict[int, str]] = []
        for level in levels:
            if _count_groups(same, [level, *telling]) > _count_groups(same, telling):
                telling.insert(0, level)
        for at in same if telling else ():
            groups = [level[at] for level in telling if level.get(at) and fold(level[at]) != fold(names[at])]
            names[at] = settings.renamed(" ".join([*groups, names[at]]))
    return replace(header, names=names)


def _is_settled(name: str, settings: FieldSettings) -> bool:
    """The ID keeps its name, and so does a repeat that the feed renames by its number."""
    return name in settings.ids or settings.renamed(f"{name} (2)") != f"{name} (2)"


def _count_groups(places: list[int], levels: list[dict[int, str]]) -> int:
    return len({tuple(fold(level.get(at, "")) for level in levels) for at in places})


def _levels(header: NameRow, top_rows: list[Row], settings: FieldSettings) -> list[dict[int, str]]:
    """For each row of groups, from the lowest up: the group of each column."""
    levels = []
    for number in range(header.number - 1, max(header.number - 1 - GROUP_ROWS, 0), -1):
        name_row = NameRow.of(number, top_rows[number - 1], settings)
        groups = _spread(name_row, header)
        # In details such as `Partner | Acme`, only the last cell seems to span columns.
        spanning = [name for name, width in Counter(groups.values()).items() if width > 1]
        if not spanning or any(name.endswith(":") for name in name_row.names.values()):
            break
        if (
            min(name_row.names) == min(header.names)
            and len(name_row.names) > 1
            and spanning == [name_row.names[max(name_row.names)]]
        ):
            break
        levels.append(groups)
    return levels


def _spread(name_row: NameRow, header: NameRow) -> dict[int, str]:
    """A group that is merged stands over each of its columns. In CSV it stands over the first, and reaches the next."""
    if any(name_row.names.get(at + 1) == name for at, name in name_row.names.items()):
        return name_row.names
    groups, current = {}, ""
    for at in range(header.width):
        if current := name_row.names.get(at, current):
            groups[at] = current
    return groups
