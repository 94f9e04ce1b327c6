"""Many documents as their BSON bytes. The driver would wrap each in an object, at several times the cost."""

import struct
from collections.abc import Iterator

import bson
from bson.codec_options import CodecOptions
from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS

from chalicelib.store.database import Database, Document

size_at = struct.Struct("<i").unpack_from


def find(database: Database, collection: str, **terms: object) -> Iterator[bytes]:
    """The documents that MongoDB's `find` command gives for these terms."""
    command: Document = {"find": collection, **terms}
    with database.client.start_session(causal_consistency=False) as session:
        while True:
            reply = database.command(command, session=session, codec_options=DEFAULT_RAW_BSON_OPTIONS)
            cursor = bytes(reply["cursor"].raw)
            batch = cursor.index(b"Batch\0") + len(b"Batch\0")
            yield from _elements(cursor, batch)
            (more,) = struct.unpack_from("<4xq", cursor, cursor.index(b"\x12id\0", batch + size_at(cursor, batch)[0]))
            if not more:
                return
            command = {"getMore": bson.Int64(more), "collection": collection}


def encode(documents: list[Document], options: CodecOptions[Document]) -> Iterator[bytes]:
    return _elements(bson.encode({"": documents}, codec_options=options), len(b"size\x04\0"))


def _elements(content: bytes, array: int) -> Iterator[bytes]:
    """The documents in the array that starts at an offset."""
    end, last = array + 4, array + size_at(content, array)[0] - 1
    while end < last:
        start = content.index(0, end) + 1  # past the element's type and index
        end = start + size_at(content, start)[0]
        yield content[start:end]
