"""The records that an .xls stream is made of: two bytes of kind, two of size, and the data."""

import struct
from collections.abc import Iterator


class RecordType:
    """Plain numbers, which compare faster than the members of an enum."""

    FORMULA = 0x06
    EOF = 0x0A
    DATEMODE = 0x22
    FILEPASS = 0x2F
    CONTINUE = 0x3C
    CODEPAGE = 0x42
    BOUNDSHEET = 0x85
    MULRK = 0xBD
    MULBLANK = 0xBE
    RSTRING = 0xD6
    XF = 0xE0
    MERGECELLS = 0xE5
    SST = 0xFC
    LABELSST = 0xFD
    RECALCID = 0x1C1
    DIMENSIONS = 0x200
    BLANK = 0x201
    NUMBER = 0x203
    LABEL = 0x204
    BOOLERR = 0x205
    STRING = 0x207
    ROW = 0x208
    ARRAY = 0x221
    TABLE = 0x236
    RK = 0x27E
    FORMAT = 0x41E
    SHAREDFORMULA = 0x4BC
    BOF = 0x809


def records(stream: bytes, at: int) -> Iterator[tuple[int, bytes, int]]:
    """The kind and the data of each record, and where the next one starts. The end of the stream is an error."""
    while True:
        kind, size = struct.unpack_from("<HH", stream, at)
        at += 4 + size
        yield kind, stream[at - size : at], at


def record(kind: int, data: bytes = b"") -> bytes:
    return struct.pack("<HH", kind, len(data)) + data
