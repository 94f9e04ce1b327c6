"""Rows that a person has hidden or filtered out."""

import struct

import pytest

from tests.readers.files import as_xlsx, read
from tests.readers.workbooks import books

ROWS = [["ID", "Title"], [1, "Heat"], [2, "Up"], [3, "Jaws"]]


def after_the_second(tag, more):
    def change(content):
        *first, rest = content.split(tag, 2)
        return tag.join([*first, rest.replace(tag, tag[:-1] + more + b">")])

    return change


def hide_in_xlsx(book):
    for row in (2, 3):
        book.worksheets()[0].set_row(row, options={"hidden": True})


def hide_in_xls(sheet):
    sheet.row(2).hidden = sheet.row(3).hidden = True


def hide_in_xlsb(content):
    for row in (2, 3):
        content = content.replace(b"\0\x11" + struct.pack("<I13x", row), b"\0\x11" + struct.pack("<I7xB5x", row, 0x10))
    return content


BOOKS = {
    "xlsx": lambda: as_xlsx(ROWS, hide_in_xlsx),
    "xls": lambda: books.xls(ROWS, more=hide_in_xls),
    "xlsb": lambda: books.with_part(books.xlsb(ROWS), "xl/sheet.bin", hide_in_xlsb),
    "ods": lambda: books.with_part(
        books.ods(ROWS), "content.xml", after_the_second(b"<table:table-row>", b' table:visibility="filter"')
    ),
    "xml 2003": lambda: after_the_second(b"<Row>", b' ss:Hidden="1"')(books.xml2003(ROWS)),
    "html": lambda: after_the_second(b"<tr>", b" style='display:none'")(books.html(ROWS)),
}


@pytest.mark.parametrize("kind", BOOKS)
def test_hidden_rows_load_and_are_pointed_out(kind, either_path):
    found = read(BOOKS[kind]())
    assert found.column("Title") == ["Heat", "Up", "Jaws"]
    assert "and 1 more are hidden" in found.said
    assert [[issue.row for issue in issues] for issues in (found.issues, found.counted)] == [[3], [4]]
