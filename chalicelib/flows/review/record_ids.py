"""A record's ID as a person gives it."""

import unicodedata

from chalicelib.core.errors import NotFound


def as_stored(record_id: str) -> str:
    return unicodedata.normalize("NFC", record_id.strip())


def no_record(collection: str, record_id: str, deleted: bool = False) -> NotFound:
    hint = (
        "Give the ID as the partner wrote it, after any id_prefix, but a date as 2024-05-14; "
        "join the parts of a composite one with |."
    )
    if deleted:
        hint = "A correction has deleted it. `feeddock unset` brings it back."
    return NotFound(f'There is no record "{record_id}" in {collection}.', hint)
