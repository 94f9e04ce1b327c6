"""What one delivery may hold. Past a limit it is refused; docs/limits.md states each."""

from chalicelib.core.errors import BadFile

MB = 1024 * 1024

FILE_BYTES = 400 * MB  # the file is copied to Lambda's 512 MB disk
RECORD_BYTES = 4 * MB
CATALOG_FIELDS = 20_000
CATALOG_NAME_BYTES = 6 * MB  # a catalog is one document, which holds 16 MB
BATCH_RECORDS = 2_000
BATCH_BYTES = 4 * MB

FILE_ROWS = 5_000_000  # rows or records of one file or member, empty rows too
FILE_CELLS = 200_000_000
FILE_TABLES = 1_000
TABLE_COLUMNS = 16_384
NESTING = 40  # objects and arrays inside a record; Atlas allows 50 levels, and the journal takes a few
ID_CHARACTERS = 1_000
NAME_BYTES = 1_000
UNPACKED_BYTES = 4096 * MB
ARCHIVE_MEMBERS = 50_000
ARCHIVE_DEPTH = 4
INNER_BYTES = 100 * MB  # a workbook or ZIP inside an archive is held in memory


def oversized(subject: str) -> BadFile:
    return BadFile(f"{subject} is over the limit of {FILE_BYTES // MB} MB.", "Split it, or zip it.")
