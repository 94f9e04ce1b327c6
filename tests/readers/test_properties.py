"""What holds for any table, and for any damage."""

import gzip
import html
from contextlib import suppress
from datetime import datetime, time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chalicelib.core.errors import BadFile
from tests.readers.files import as_csv, as_json, as_jsonl, as_xls, as_xlsx, as_zip, read, read_parts
from tests.support import register


def as_html(rows):
    body = "".join("<tr>" + "".join(f"<td>{html.escape(str(cell))}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<html><body><table>{body}</table></body></html>".encode()


WRITERS = {
    "csv": as_csv,
    "semicolons": lambda rows: as_csv(rows, ";", "utf-8-sig"),
    "tabs": lambda rows: as_csv(rows, "\t", "utf-16"),
    "json": as_json,
    "jsonl": as_jsonl,
    "xlsx": as_xlsx,
    "xls": as_xls,
    "html": as_html,
    "zip": lambda rows: as_zip({"a": as_xlsx(rows), "b": ""}),
    "gzip": lambda rows: gzip.compress(as_csv(rows), mtime=0),
}
CELLS = [
    st.integers(-(10**14), 10**14),
    st.integers(-99_999, 99_999).map(lambda cents: cents / 100 if cents % 100 else cents // 100),
    st.booleans(),
    st.dates(datetime(1901, 1, 1).date(), datetime(2100, 1, 1).date()).map(lambda day: datetime.combine(day, time())),
    st.from_regex(r"0[0-9]{1,20}", fullmatch=True),
    st.from_regex(r'[a-dÉя表][a-d,;|"<&é表]{0,6}( [a-d0-9]{1,3})?', fullmatch=True),
]


@st.composite
def tables(draw):
    count = draw(st.integers(1, 6))
    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=5))
    columns = [draw(st.lists(kind | st.just(""), min_size=count, max_size=count)) for kind in kinds]
    return [["ID", *(f"Name {at}" for at in range(len(kinds)))], *zip(range(1, count + 1), *columns, strict=True)]


def typed(records):
    return {key: {name: (type(one), one) for name, one in record.items()} for key, record in records.items()}


@given(tables())
def test_one_table_gives_the_same_records_in_every_format(rows):
    records = ({name: one for name, one in zip(rows[0], row, strict=True) if one != ""} for row in rows[1:])
    expected = {str(record["ID"]): record | {"ID": str(record["ID"])} for record in records}
    for name, write in WRITERS.items():
        assert typed(read_parts(write(rows))[0].records) == typed(expected), name


TABLE = [["ID", "Title", "Day"], [1, 'Amélie, "A"', datetime(2024, 1, 31)], [2, "Up", ""]]
WHOLE = {name: write(TABLE) for name, write in WRITERS.items()}
WHOLE["xml"] = register.register_xml([3]).replace("ОГРН=".encode("cp1251"), b"ID=", 1)


@pytest.mark.parametrize("name", WHOLE)
@settings(max_examples=60)
@given(st.randoms(use_true_random=False))
def test_a_damaged_file_raises_only_our_own_error(name, chance):
    content = bytearray(WHOLE[name])
    for _ in range(chance.randint(0, 4)):
        content[chance.randrange(len(content))] = chance.choice(b'\0\xff\n",<{[9')
    with suppress(BadFile):
        read_parts(content[: chance.choice([None, chance.randrange(len(content))])], record="СвЮЛ")


@settings(max_examples=200)
@given(st.lists(st.text("0019.,-/ E+:$T", max_size=11) | st.sampled_from(["TBD", "true", "03/04/2025"]), max_size=4))
def test_the_catalog_holds_the_kind_of_whatever_a_column_becomes(cells):
    content = as_csv([["ID", "V"], *enumerate(cells)])
    for types in ({}, {"V": "number"}, {"V": "date"}):
        values = read(content, types=types).column("V")
        assert all(
            one == cell.strip() for one, cell in zip(values, cells, strict=True) if type(one) is str and not types
        )
