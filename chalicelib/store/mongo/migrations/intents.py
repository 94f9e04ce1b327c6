"""Format 1 kept in the database the options that a file was landed with. They now lie beside it in the bucket."""

from chalicelib.core.requests import Intent
from chalicelib.store.bucket.landing_notes import LandingNote, write_note
from chalicelib.store.bucket.objects import Bucket, Stored, is_tagged
from chalicelib.store.mongo.database import Database, own


def move_intents(database: Database, bucket: Bucket, landed: list[Stored]) -> None:
    table = own(database, "intents")
    for key in (stored.key for stored in landed if is_tagged(stored.key)):
        digest = key.split("/")[2].removeprefix("@").partition("-")[0]
        if found := table.find_one({"_id": digest}):
            write_note(bucket, key, LandingNote(Intent(options=found["options"], retry_of=found["retry_of"])))
    table.drop()
