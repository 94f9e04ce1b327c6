"""How field names are matched, and how they are spelled inside MongoDB."""

import re
import unicodedata
from functools import lru_cache

DEFAULT_COLLECTION = "metadata"

MANUAL = "manual"
"""The feed of a file that is loaded without naming one."""
CORRECTIONS = "_corrections"
EARLIER = "_earlier"
"""The feed of values that no feed is known to have sent."""

BOOKKEEPING = "_fd"
"""The one reserved key of a stored record. It holds the record's stamp and, where it needs any, its claims."""

# A "%" is escaped only where it could be taken for an escape, so "Discount %" is stored as it is.
_UNSAFE = re.compile(rf"\.|\x00|^\$|^_(?=(?:id|{BOOKKEEPING[1:]})\Z)|%(?=2E|00|24|5F|25)")
_ESCAPE = re.compile("%(2E|00|24|5F|25)")


def tidy(name: str) -> str:
    """A header as it is kept: NFC, with single spaces and none around it."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def fold(name: str) -> str:
    """What two spellings of one name have in common."""
    return tidy(name).casefold()


@lru_cache(maxsize=1 << 12)
def key_of(name: str) -> str:
    """The key that stores a name, at any depth. MongoDB gives dots, a leading `$` and `_id` a meaning."""
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name)


@lru_cache(maxsize=1 << 12)
def name_of(key: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), key)


def document_id(collection: str, record_id: str) -> str:
    return f"{collection}_{record_id}"
