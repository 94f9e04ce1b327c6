"""What is known of a file in landing/ besides its bytes, for whoever registers it: an S3 event, or a new database."""

from collections.abc import Iterable

import msgspec

from chalicelib.core.errors import NotFound
from chalicelib.core.requests import Intent
from chalicelib.store.bucket.objects import Bucket, Stored, is_tagged
from chalicelib.store.mongo.pulls.remote_files import FileState

_NOTES = "landing-notes/"


class LandingNote(msgspec.Struct):
    intent: Intent = msgspec.field(default_factory=Intent)
    pulled: FileState | None = None


def write_note(bucket: Bucket, key: str, note: LandingNote) -> None:
    if note != LandingNote():
        bucket.put(_note_key(key), [msgspec.json.encode(note)])


def read_note(bucket: Bucket, key: str) -> LandingNote:
    try:
        if is_tagged(key):
            return msgspec.json.decode(b"".join(bucket.read(_note_key(key))), type=LandingNote)
    except NotFound:
        pass
    return LandingNote()


def drop_notes(bucket: Bucket, landed: Iterable[Stored]) -> None:
    for key in (_note_key(stored.key) for stored in landed if is_tagged(stored.key)):
        for note in bucket.versions(key):
            bucket.delete(note)


def _note_key(key: str) -> str:
    return _NOTES + key.split("/")[2]
