"""Why a workbook cannot be read, in words that a partner can act on."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from chalicelib.core.errors import BadFile, FeeddockError
from chalicelib.readers.members import NotData


def damaged() -> BadFile:
    return BadFile("The workbook is damaged or cut short.", "Ask the partner to save it and send it again.")


def encrypted() -> BadFile:
    return BadFile("The workbook is encrypted.", "Ask the partner to save it without a password.")


def not_a_workbook(kind: str) -> BadFile:
    return NotData(f"This is {kind}, not a workbook.", "Ask the partner for the table as a workbook or as CSV.")


def unknown_encoding() -> BadFile:
    return BadFile(
        "The workbook's text is in a code page that it does not name, or names wrongly.",
        'Set encoding for the feed, such as encoding = "windows-1252".',
    )


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Damaged bytes can trip a parser anywhere, with any exception."""
    try:
        yield
    except FeeddockError:
        raise
    except MemoryError as error:
        raise BadFile("The workbook does not fit in memory.", "Split it into smaller files.") from error
    except Exception as error:
        # A false offset in an archive makes a seek fail with EINVAL. Any other errno is the machine's fault.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise damaged() from error
