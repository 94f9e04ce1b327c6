"""Damaged, sprawling and oversized workbooks are read or refused, in bounded memory, and never end the process."""

import json
import random
import struct
import subprocess
import sys
from datetime import date
from itertools import takewhile
from pathlib import Path

import pytest

from chalicelib.core.errors import BadFile
from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.xls import fast_sheets, ole
from chalicelib.readers.workbooks.xls.records import RecordType, record, records
from chalicelib.readers.workbooks.xlsx import sheets as xlsx_sheets
from tests.readers.workbooks import books
from tests.readers.workbooks.books import Shown, read, sheets_of, trimmed

TABLE = [["ID", "Title", "Day"], *([n, f"Film {n}", date(2024, 1, 1 + n)] for n in range(1, 30))]
ROWS = '<row r="1"><c r="A1"><v>1</v></c><c r="B1"><v>2</v></c></row><row r="2"><c r="B2"><v>3</v></c></row>'
CAPPED = """
import json, resource, sys
from collections import deque
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from chalicelib.core.errors import BadFile
from chalicelib.readers.workbooks import open_workbook
try:
    rows = enumerate(open_workbook(open(sys.argv[1], "rb"), None)[0].rows())
    print(json.dumps(list(deque(([r, c, v] for r, row in rows if any(row) for c, v in enumerate(row) if v), 6))))
except BadFile as error:
    print(json.dumps(error.message))
"""


def bare_xls(rows):
    return ole.workbook_stream(books.xls(rows)).rstrip(b"\0") + bytes(3)


def outcome(content):
    """The rows of each sheet, or None if it is refused or taken for something else. Any other exception fails."""
    try:
        return [trimmed(sheet.rows()) for sheet in sheets_of(content) or ()] or None
    except BadFile:
        return None


def scrambled(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 2, 8])):
        at = chance.randrange(len(content))
        content[at : at + 1] = chance.choice([b"\0", b"\xff", b"9", b"99999", b"", bytes([chance.randrange(256)])])
    return bytes(content)


@pytest.mark.parametrize("write", [*books.WRITERS, bare_xls])
def test_a_file_cut_short_never_reads_as_a_shorter_table(either_path, write):
    content = write(TABLE)
    assert outcome(content) == [TABLE]
    for size in [*random.Random(1).sample(range(len(content)), 150), *range(len(content) - 30, len(content))]:
        assert outcome(content[:size]) in (None, [TABLE]), size


@pytest.mark.parametrize(
    ("write", "part"),
    [
        (books.xlsx, "xl/worksheets/sheet1.xml"),
        (books.xlsx, "xl/sharedStrings.xml"),
        (books.xlsx, "xl/styles.xml"),
        (books.xlsb, "xl/sheet.bin"),
        (books.ods, "content.xml"),
    ],
)
def test_damage_within_a_sound_archive(write, part):
    content, chance = write(TABLE), random.Random(2)
    for _ in range(50):
        cut = books.with_part(content, part, lambda data: data[: chance.randrange(1, len(data))])
        assert outcome(cut) in (None, [TABLE])
    results = [outcome(books.with_part(content, part, lambda data: scrambled(data, chance))) for _ in range(50)]
    assert None in results


@pytest.mark.parametrize("write", [*books.WRITERS, bare_xls])
def test_scrambled_bytes_raise_only_our_own_error(use_path, write):
    use_path("fast")
    content, chance = write(TABLE), random.Random(3)
    results = [outcome(scrambled(content, chance)) for _ in range(120)]
    if content.startswith(b"PK"):  # its checksums show any change
        assert all(result in (None, [TABLE]) for result in results)
    assert any(result != [TABLE] for result in results)


@pytest.mark.parametrize(
    "name", ["poi/testEXCEL_95.xls", "sheetjs/CRLFX5_2.XLS", "xlrd/biff4_no_format_no_window2.xls"]
)
def test_damage_to_old_files(samples, name):
    content, chance = (samples / name).read_bytes(), random.Random(4)
    whole = outcome(content)
    for _ in range(60):
        assert outcome(content[: chance.randrange(len(content))]) in (None, whole)
        outcome(scrambled(content, chance))


def stray_xlsx(reference, row):
    stray = f'<row r="{row}"><c r="{reference}"><v>9</v></c></row>'
    return books.raw_xlsx(ROWS + stray, before='<dimension ref="A1:B2"/>')


def ods_repeats(rows, columns, content):
    cell = f'<table:table-cell table:number-columns-repeated="{columns}">{content}</table:table-cell>'
    return f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>'


def one_long_string_everywhere():
    row = "".join(f'<c r="{letter}%d" t="s"><v>0</v></c>' for letter in "ABCDEFGHIJ")
    rows = "".join(f'<row r="{n}">{row % ((n,) * 10)}</row>' for n in range(1, 8000))
    return books.raw_xlsx(
        rows + ROWS.replace('1"', '9001"').replace('2"', '9002"'), strings=f"<si><t>{'x' * 32000}</t></si>"
    )


def claiming_size(content, part, size):
    at = content.rindex(part.encode()) - 22
    return content[:at] + struct.pack("<I", size) + content[at + 4 :]


START = [[0, 0, 1], [0, 1, 2], [1, 1, 3]]
SPRAWLING = {
    "XFD5000": (lambda: stray_xlsx("XFD5000", 5000), [*START, [4999, 16383, 9]]),
    "XFD1048576": (lambda: stray_xlsx("XFD1048576", 1048576), [*START, [1048575, 16383, 9]]),
    "in the wrong row": (lambda: stray_xlsx("ZZ1048576", 3), [*START, [1048575, 701, 9]]),
    "huge dimension": (lambda: books.raw_xlsx(ROWS, before='<dimension ref="A1:XFD1048576"/>'), START),
    "merged column": (
        lambda: books.raw_xlsx(ROWS, after='<mergeCells><mergeCell ref="A1:A1048576"/></mergeCells>'),
        [[0, 0, 1], [0, 1, 2], [1, 0, 1], [1, 1, 3]],
    ),
    "merged sheet": (
        lambda: books.raw_xlsx(ROWS, after='<mergeCells><mergeCell ref="C1:XFD1048576"/></mergeCells>'),
        START,
    ),
    "xls corner": (
        lambda: books.xls([[1, 2], ["", 3]], more=lambda sheet: sheet.write(65535, 255, 9)),
        [*START, [65535, 255, 9]],
    ),
    "xlsb corner": (
        lambda: books.xlsb([[1, 2], ["", 3], *[[]] * 4997, [""] * 16383 + [9]]),
        [*START, [4999, 16383, 9]],
    ),
    "ods blanks": (
        lambda: books.raw_ods(ods_repeats(1, 1, "<text:p>a</text:p>") + ods_repeats(10**9, 10**9, "")),
        [[0, 0, "a"]],
    ),
    "ods values": (
        lambda: books.raw_ods(ods_repeats(10**6, 16384, "<text:p>a</text:p>")),
        "50,000,000 cells in a sheet",
    ),
    "ods columns": (lambda: books.raw_ods(ods_repeats(1, 10**9, "<text:p>a</text:p>")), "16,384 columns"),
    "far column": (lambda: stray_xlsx("ZZZZZZ3", 3), "16,384 columns"),
    "far row": (lambda: stray_xlsx("A999999999", 999999999), "2,000,000 rows"),
    "wide and sparse": (
        lambda: books.raw_xlsx("".join(f'<row r="{n}"><c r="XFD{n}"><v>1</v></c></row>' for n in range(1, 20000))),
        "50,000,000 cells in a sheet",
    ),
    "unpacked": (lambda: claiming_size(books.raw_xlsx(ROWS), "xl/sheet.xml", 3 * 2**30), "2,048 MB unpacked"),
    "strings": (
        lambda: claiming_size(books.raw_xlsx(ROWS), "xl/sharedStrings.xml", 2**30),
        "512 MB of shared strings",
    ),
    "one row": (lambda: books.raw_xlsx(f"<row>{'<c/>' * 6_000_000}</row>"), "16 MB in one row"),
    "long string": (one_long_string_everywhere, None),
    "long string in .xls": (lambda: books.xls([*[["橋" * 1000] * 48] * 9000, [], ["", 3]]), None),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("case", SPRAWLING)
def test_under_a_memory_cap_of_one_gigabyte(tmp_path, case):
    write, expected = SPRAWLING[case]
    (tmp_path / "book").write_bytes(write())
    root = Path(__file__).parents[3]
    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path / "book"], capture_output=True, check=True, cwd=root)
    result = json.loads(done.stdout)
    if isinstance(expected, str):
        assert result == f"The workbook is past the limit of {expected}."
    elif expected:
        assert result == expected
    else:
        assert result[-1] == [9001, 1, 3]


@pytest.mark.parametrize("write", books.WRITERS)
def test_the_limit_of_cells_holds_in_every_format(monkeypatch, write):
    monkeypatch.setattr(limits, "CELLS", 90)
    assert read(write(TABLE)) == TABLE
    with pytest.raises(BadFile, match="90 cells"):
        read(write([*TABLE, [1, 2, 3]]))


def test_the_limit_of_shared_strings(monkeypatch):
    monkeypatch.setattr(limits, "SHARED_STRINGS", 10)
    for write in books.xls, books.xlsx:
        with pytest.raises(BadFile, match="10 shared strings"):
            read(write(TABLE))


def test_two_thousand_columns():
    rows = [[f"c{n}" for n in range(2000)], list(range(2000))]
    assert read(books.xlsx(rows)) == rows


def test_a_large_sheet_goes_through_calamine_in_runs(use_path, monkeypatch):
    """The exact readers would give the same rows, so here they may not take a whole run."""
    rows = [[f"Film {n}", n, n / 8, n / 7, date(2024, 1, 31), Shown(n, "000000"), n % 2 == 0] for n in range(6000)]
    expected = [[*row[:4], row[4], f"{row[1]:06}", row[6]] for row in rows]
    for row in expected:
        row[3] = pytest.approx(row[3], rel=1e-14)
    use_path("fast")
    monkeypatch.setattr(fast_sheets, "_PIECE_BYTES", 200_000)
    monkeypatch.setattr("chalicelib.readers.workbooks.xls.sheets.stored_rows", None)
    monkeypatch.setattr(
        xlsx_sheets, "read_rows", lambda parent, *_: {} if not len(parent) else pytest.fail("not plain")
    )
    for write in books.xls, books.xlsx, books.inline_xlsx:
        assert read(write(rows)) == expected


@pytest.mark.parametrize("trouble", ["shuffled", "calamine fails"])
def test_a_large_xls_sheet_is_whole_whatever_befalls_its_runs(use_path, monkeypatch, trouble):
    rows = [[f"Film {n}", n, n + 0.5] for n in range(3000)]
    stream = ole.workbook_stream(books.xls(rows))
    use_path("fast")
    monkeypatch.setattr(fast_sheets, "_PIECE_BYTES", 30_000)
    if trouble == "shuffled":
        start = stream.index(struct.pack("<4H", RecordType.LABELSST, 10, 0, 0))
        cells = list(takewhile(lambda found: found[0] != 0x23E, records(stream, start)))  # up to the window's settings
        end = cells[-1][2]
        random.Random(1).shuffle(cells)
        stream = stream[:start] + b"".join(record(kind, data) for kind, data, _ in cells) + stream[end:]
    else:
        parse = fast_sheets._parse
        monkeypatch.setattr(fast_sheets, "_parse", lambda settings, run: 1 / 0 if 4 in run else parse(settings, run))
    assert read(ole.wrap([stream])) == rows


def test_an_archive_with_a_password_says_so():
    content = bytearray(books.raw_xlsx(ROWS))
    content[content.rindex(b"xl/sheet.xml") - 38] |= 1
    with pytest.raises(BadFile, match="encrypted"):
        read(bytes(content))
