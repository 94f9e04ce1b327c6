"""Stored records that are, byte for byte, what a file sends again. Most of a daily file is, and needs no decoding.

Equal bytes prove equal values. Unequal bytes prove nothing: such a record is decoded and compared as any other.
"""

import os
import struct
from collections.abc import Iterator

import bson
from bson.codec_options import CodecOptions, TypeRegistry
from bson.raw_bson import RawBSONDocument

from chalicelib.core.model import Record
from chalicelib.core.names import BOOKKEEPING
from chalicelib.merge.stored import Current, Packed
from chalicelib.store.mongo.contents.bookkeeping import bookkeeping
from chalicelib.store.packed_rows import Sketch, size_at

_SAMPLE = 16
_ID_AT = len(b"size\x02_id\0size")  # MongoDB keeps `_id` first
# A Marker becomes a value that nothing stored can equal.
_OPTIONS: CodecOptions[Record] = CodecOptions(type_registry=TypeRegistry(fallback_encoder=lambda _: os.urandom(16)))


def split_off_same(
    stored: list[bytes], prefix: str, sent: dict[str, Record], claims: Packed
) -> tuple[dict[str, Current], list[bytes]]:
    """The documents with these claims that `sent` repeats, the sent row standing for each; and the others."""
    if len(stored) > _SAMPLE and not _split(stored[:: len(stored) // _SAMPLE], prefix, sent, claims)[0]:
        return {}, stored
    return _split(stored, prefix, sent, claims)


def _split(
    stored: list[bytes], prefix: str, sent: dict[str, Record], claims: Packed
) -> tuple[dict[str, Current], list[bytes]]:
    same, others = {}, []
    before_stamp, ending = _ending(claims)
    skip, stop = _ID_AT + len(prefix.encode()), -ending.size
    starts = [_ID_AT + size_at(document, _ID_AT - 4)[0] for document in stored]
    ids = [document[skip : start - 1].decode() for document, start in zip(stored, starts, strict=True)]
    encoded = _encoded_fields([sent.get(record_id, {}) for record_id in ids])
    for document, start, record_id, expected in zip(stored, starts, ids, encoded, strict=True):
        if document[start:stop] == expected and expected and document.startswith(before_stamp, stop):
            same[record_id] = Current(ending.unpack(document[stop:])[0], sent[record_id], claims)
        else:
            others.append(document)
    return same, others


def _ending(claims: Packed) -> tuple[bytes, struct.Struct]:
    """How a document with these claims ends: the bytes before its stamp, and a reader of that stamp."""
    before, _, after = bson.encode({BOOKKEEPING: bookkeeping(-1, claims)})[4:].rpartition(struct.pack("<q", -1))
    return before, struct.Struct(f"<{len(before)}xq{len(after)}x")


def _encoded_fields(records: list[Record]) -> Iterator[bytes]:
    """One call encodes them all as an array, in a third of the time that a call for each would take."""
    whole = [RawBSONDocument(one.encoded) if type(one) is Sketch else one for one in records]
    array = bson.encode({"": whole}, codec_options=_OPTIONS)
    end = len(b"size\x04\0size")
    for _ in records:
        start = array.index(0, end) + 1  # past the element's type and index
        end = start + size_at(array, start)[0]
        yield array[start + 4 : end - 1]
