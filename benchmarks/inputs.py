"""Seeded input files, made once and kept under build/."""

import csv
import json
import random
import zlib
from collections.abc import Callable, Iterable, Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

_EDITION = zlib.crc32(Path(__file__).read_bytes())  # so that no file outlives the code that made it
FOLDER = Path(__file__).parent.parent / "build" / "benchmark-inputs" / f"{_EDITION:08x}"

Row = list[Any]

SHAPES = {"narrow": 5, "wide and sparse": 0.1, "text-heavy": 0.1, "non-Latin": 1, "zero-padded": 1}
"""Each with its rows for one row of the standard table."""

_WORDS = "amber bridge canyon drift ember fable glacier harbor island juniper kestrel lantern meadow north orchard"
_ACCENTED = "café señor über forêt"
_BLANK_SHARE = 0.1
_FOREIGN = "янтарь мост каньон ветер маяк 琥珀 橋 峡谷 灯台 κεχριμπάρι γέφυρα é ñ ü"
_GENRES = ["Drama", "Comedy", "Action", "Documentary", "Thriller", "Animation", "Romance", "Horror"]


def titles(rows: int, changed: float = 0, seed: int = 1) -> Iterator[Row]:
    """The standard table: 25 columns of text, numbers and dates, with IDs in no order, blank cells and accents.

    A changed row has two other values, which also differ from one share of `changed` to another.
    """
    chance, changes, words = random.Random(seed), random.Random(seed + 1), f"{_WORDS} {_ACCENTED}".split()

    def phrase(length: int) -> str:
        return " ".join(chance.choices(words, k=length)).title()

    def day() -> date:
        return date(1990, 1, 1) + timedelta(days=chance.randrange(12_000))

    def pick(*options: Any) -> Callable[[], Any]:
        return lambda: chance.choice(options)

    def sometimes(make: Callable[[], Any]) -> Callable[[], Any]:
        return lambda: None if chance.random() < _BLANK_SHARE else make()

    columns: dict[str, Callable[[], Any]] = {
        "Title": lambda: phrase(3),
        "Price": lambda: chance.randrange(99, 2000) / 100,
        "Original Title": sometimes(lambda: phrase(2)),
        "Synopsis": sometimes(lambda: phrase(10)),
        "Studio": lambda: f"{phrase(1)} Pictures",
        "Genre": pick(*_GENRES),
        "Second Genre": pick(*_GENRES, None),
        "Type": pick("Movie", "Episode", "Short"),
        "Year": lambda: chance.randrange(1950, 2026),
        "Runtime": sometimes(lambda: chance.randrange(20, 200)),
        "Season": pick(1, 2, 3, 4, None),
        "Episode": lambda: chance.randrange(1, 25),
        "Rating": pick("G", "PG", "PG-13", "R"),
        "Score": sometimes(lambda: chance.randrange(10, 100) / 10),
        "Language": pick("en", "fr", "de", "es", "ja"),
        "Territory": pick("US", "GB", "FR", "DE", "JP"),
        "Release Date": day,
        "License Start": sometimes(day),
        "Resolution": pick("SD", "HD", "UHD"),
        "Codec": pick("H.264", "HEVC", "ProRes"),
        "Bit Rate": lambda: chance.randrange(2000, 50_000),
        "Frame Rate": pick(23.976, 25, 29.97),
        "Audio": pick("Stereo", "5.1 Surround", "Atmos"),
        "File Name": lambda: f"{chance.getrandbits(48):012x}.mov",
    }
    yield ["ID", *columns]
    for number in chance.sample(range(rows), rows):
        row = [f"T{seed}-{number:07}", *(make() for make in columns.values())]
        if changes.random() < changed:
            row[1:3] = f"{row[1]} Returns", round(row[2] + 1 + changed, 2)
        yield row


def shaped_file(shape: str, size: int, suffix: str) -> Path:
    rows, number_format = _shaped(shape, int(size * SHAPES[shape])), "000000" if shape == "zero-padded" else "General"
    return table_file(f"{shape}-{size}{suffix}", rows, number_format)


def _shaped(shape: str, rows: int) -> Iterator[Row]:
    """Tables unlike the standard one."""
    chance = random.Random(shape)

    def text(words: str, length: int) -> str:
        return " ".join(chance.choices(words.split(), k=length))

    width, cell = {
        "narrow": (2, lambda: chance.randrange(10**6)),
        "wide and sparse": (600, lambda: text(_WORDS, 1) if chance.random() < 0.02 else None),
        "text-heavy": (4, lambda: text(_WORDS, 250)),
        "non-Latin": (12, lambda: text(_FOREIGN, 4)),
        "zero-padded": (12, lambda: chance.randrange(10**5)),
    }[shape]
    yield ["ID", *(f"Column {number}" for number in range(width))]
    for number in chance.sample(range(rows), rows):
        yield [f"S{number}", *(cell() for _ in range(width))]


def table_file(name: str, rows: Iterable[Row], number_format: str = "General") -> Path:
    """The table in the format that `name` ends in."""
    return made(name, lambda path: _WRITERS[Path(name).suffix](path, rows, number_format))


def made(name: str, write: Callable[[Path], object]) -> Path:
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        write(partial := FOLDER / "partial")
        partial.replace(path)
    return path


def _write_xls(path: Path, rows: Iterable[Row], number_format: str) -> None:
    import xlwt

    book = xlwt.Workbook()
    sheet = book.add_sheet("Titles")
    dates, others = xlwt.easyxf(num_format_str="yyyy-mm-dd"), xlwt.easyxf(num_format_str=number_format)
    for y, row in enumerate(rows):
        for x, value in enumerate(row):
            if value is not None:
                sheet.write(y, x, value, dates if isinstance(value, date) else others)
    book.save(str(path))


def _write_xlsx(path: Path, rows: Iterable[Row], number_format: str) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet("Titles")
        style = None if number_format == "General" else book.add_format({"num_format": number_format})
        for y, row in enumerate(rows):
            sheet.write_row(y, 0, row, style)


def _write_csv(path: Path, rows: Iterable[Row], _: str) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def _write_jsonl(path: Path, rows: Iterable[Row], _: str) -> None:
    header = next(rest := iter(rows))
    with path.open("w") as file:
        file.writelines(json.dumps(dict(zip(header, row, strict=True)), default=str) + "\n" for row in rest)


_WRITERS = {".xls": _write_xls, ".xlsx": _write_xlsx, ".csv": _write_csv, ".jsonl": _write_jsonl}
