"""The examples of docs/reading.md, as they are printed."""

from urllib.request import urlopen

import pytest

from tests.docs.pages import blocks
from tests.support.readers import by_id, filled

PANDAS, SYNC = (block.code for block in blocks("docs/reading.md", "python"))


@pytest.fixture(autouse=True)
def films(dock, served, monkeypatch):
    dock.load("ID,Title,Year\n007,Amélie,2001\n2,Heat,1995\n")
    for name, value in {"API": served, "KEY": dock.key(), "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)


def test_pandas():
    exec(PANDAS, names := {})
    assert names["films"].to_dict("records") == [{"ID": "007", "Title": "Amélie", "Year": 2001}]


def test_a_spreadsheet(dock, served):
    link = dock.run("keys", "add", "sheet", "--link", "--collection", "metadata", "--api", served).stdout.strip()
    with urlopen(link) as answer:
        assert answer.read().decode("utf-8-sig").splitlines() == ["ID,Title,Year", "007,Amélie,2001", "2,Heat,1995"]


def test_an_app_that_keeps_a_copy(dock):
    exec(SYNC, names := {})
    cursor = names["sync"](copy := {}, None)
    dock.load("ID,Title\n3,Up\n")
    dock.run("delete", "2")
    names["sync"](copy, cursor)
    assert {one: filled(record) for one, record in copy.items()} == by_id(dock.query())
    assert copy.keys() == {"007", "3"}
