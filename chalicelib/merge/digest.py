"""A short text that stands for all that some work would change, so that an action can name its preview."""

from hashlib import sha256

import msgspec

from chalicelib.core.model import Record
from chalicelib.core.values import shown
from chalicelib.merge.batches import Merged

CHANGED_SINCE_PREVIEW = "Its outcome has changed since the preview that it rests on. Look at it again."
DIGEST_LENGTH = 20

# A number that has been through BSON may be the driver's 64-bit int, and must count as the one that a preview read.
_encode = msgspec.json.Encoder(enc_hook=shown, order="sorted").encode


class Digest:
    """The order of the changes, and how they fall into batches, do not count."""

    def __init__(self) -> None:
        self._sum = 0

    def add(self, merged: Merged, new_records: dict[str, Record]) -> None:
        changes = [(one, None, record) for one, record in new_records.items()]
        visible = [(one.id, one.old, one.new) for one in merged.changes if one.old or one.new]
        self._sum += merged.tally.withdrawn
        self._sum += sum(int.from_bytes(sha256(_encode(change)).digest()) for change in (*changes, *visible))

    def __str__(self) -> str:
        return sha256(str(self._sum).encode()).hexdigest()[:DIGEST_LENGTH]
