"""What reading a file depends on, apart from its bytes and the catalog."""

from functools import cache
from pathlib import Path

import msgspec
from xxhash import xxh3_128

import chalicelib
from chalicelib.core.config import Feed


def terms_of(feed: Feed) -> bytes:
    """A digest of the feed's settings and of the readers' code."""
    return xxh3_128(_code_digest() + msgspec.msgpack.encode(feed, order="deterministic")).digest()


@cache
def _code_digest() -> bytes:
    """Another release may read the same cells otherwise."""
    root = Path(chalicelib.__file__).parent
    sources = sorted(path for package in ("core", "readers", "rules") for path in (root / package).rglob("*.py"))
    return xxh3_128(b"".join(map(Path.read_bytes, sources))).digest()
