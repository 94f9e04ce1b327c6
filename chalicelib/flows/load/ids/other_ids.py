"""A file that is keyed otherwise than earlier ones would store their records a second time."""

from chalicelib.core.catalog import Fields, path_to, value_at
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Rows
from chalicelib.core.names import fold
from chalicelib.core.values import as_text
from chalicelib.flows.load.draft import Draft
from chalicelib.readers.assemble.record_ids import join_ids


def check_not_doubling(draft: Draft, fields: Fields, rows: Rows) -> None:
    for names in _other_ids(draft):
        paths = [path_to(name, fields) for name in names]
        if not all(paths):
            continue
        values = [[value_at(record, path) for record in rows.records] for path in paths]
        earlier = join_ids(list(names), [["" if one is None else as_text(one) for one in part] for part in values], {})
        prefix = "" if fold(names[0]) == fold(draft.id_names[0]) else draft.feed.id_prefix
        renamed = {prefix + old: new for old, new in zip(earlier, rows.ids, strict=True) if prefix + old != new}
        for old, current in draft.records.fetch(list(renamed)).items() if renamed else ():
            if current.record and all(path[0] in current.record for path in paths):
                raise _doubling(draft, names, old, renamed[old])


def is_whole_snapshot(draft: Draft) -> bool:
    return draft.feed.mode == "snapshot" and not (draft.feed.replace_by or draft.summary.excerpt)


def _other_ids(draft: Draft) -> set[tuple[str, ...]]:
    """A snapshot or a replay takes its own feed's records away from their earlier IDs."""
    feed, own = draft.feed, list(map(fold, draft.id_names))
    ids = {name: names for name, names in draft.before.feeds.items() if names}
    if draft.intent.request or list(map(fold, ids.get(feed.name, ()))) == own:
        return set()
    if is_whole_snapshot(draft):
        ids.pop(feed.name, None)
    return {tuple(names) for names in ids.values() if list(map(fold, names)) != own}


def _doubling(draft: Draft, names: tuple[str, ...], old: str, new: str) -> BadFile:
    message = (
        f"{draft.name} is keyed by {' + '.join(draft.id_names)}, but the records of {draft.feed.collection} are keyed "
        f'by {" + ".join(names)}, which it also holds: "{old}" would be stored again as "{new}".'
    )
    hint = (
        f"Load it by {' + '.join(names)}. To change a feed's key, run `feeddock replay {draft.feed.name}`; "
        "if the two only look alike, set id_prefix."
    )
    return BadFile(message, hint)
