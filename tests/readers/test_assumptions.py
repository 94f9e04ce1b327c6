"""A part whose assumptions hold in a later catalog is what reading it under that catalog gives."""

import random
from collections import Counter

import pytest

from chalicelib.core.catalog import sum_fields
from chalicelib.core.config import make_feed
from chalicelib.readers.assumptions import read_noting, still_hold
from chalicelib.readers.files import read_file
from tests.readers.files import read
from tests.support.drifting import drifting_file


def noted(path, content, known, **settings):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    known, found = sum_fields(known), []

    def via(place, read_part):
        part, assumptions = read_noting(read_part, known)
        found.append(assumptions)
        return part

    [part] = read_file(path, "file", make_feed("acme", settings), known, via=via)
    return part, found[0]


def all_of(part):
    return repr((part.fields, part.read, part.rejected, part.sheets, list(part.issues), list(part.rows)))


def catalog_after(*contents, **settings):
    known = {}
    for content in contents:
        read(content, known, **settings)
    return known


@pytest.mark.parametrize("suffix", ["csv", "json", "xml"])
def test_where_the_assumptions_hold_the_part_is_the_same(suffix, tmp_path):
    chance, seen = random.Random(suffix), Counter()
    for _ in range(100):
        settings = {"record": "Item"} if suffix == "xml" else {}
        settings |= chance.choice([{}, {}, {"types": {"Year": "number"}}])
        drift = chance.choice([0.05, 0.3])
        history = [drifting_file(chance, suffix, drift) for _ in range(chance.randint(2, 6))]
        then, now = (catalog_after(*some, **settings) for some in (history[:-1], history))
        if chance.random() < 0.2:  # as after an undo
            then, now = now, then
        content = drifting_file(chance, suffix, 0.4)
        early, assumptions = noted(tmp_path / "early", content, then, **settings)
        holds = assumptions is not None and still_hold(assumptions, early, now)
        same = all_of(early) == all_of(noted(tmp_path / "late", content, now, **settings)[0])
        assert same or not holds, (history, content)
        seen[holds, same] += 1
    assert seen[True, True] > 15 and seen[False, False] > 2, seen


def test_counts_alone_can_change_a_column_s_type(tmp_path):
    few = ["ID,Name\n1,Alien\n"]
    part, assumptions = noted(tmp_path / "file", "ID,Name\n7,true\n8,false\n", catalog_after(*few))
    assert part.fields["Name"].kinds == {"boolean": 2}
    assert still_hold(assumptions, part, catalog_after(*few * 2))
    assert not still_hold(assumptions, part, catalog_after(*few * 3))


def test_counts_alone_can_make_a_blank_of_an_unknown_in_xml(tmp_path):
    def xml(*years):
        return "<All>" + "".join(f'<Item ID="{at}" Year="{year}"/>' for at, year in enumerate(years)) + "</All>"

    words = xml("soon", "later", "never", "1")
    part, assumptions = noted(tmp_path / "file", xml("N/A", "x"), catalog_after(words, record="Item"), record="Item")
    assert still_hold(assumptions, part, catalog_after(words, words, record="Item"))
    assert not still_hold(assumptions, part, catalog_after(words, xml(*range(20)), record="Item"))


def test_fields_that_an_xml_file_lacks_or_spells_alike_do_not_matter(tmp_path):
    first, content = '<All><Item ID="1"/></All>', '<All><Item ID="2"><Name>Up</Name></Item></All>'
    part, assumptions = noted(tmp_path / "file", content, catalog_after(first, record="Item"), record="Item")
    for between, holds in ("Other", True), ("Name", True), ("NAME", False):
        now = catalog_after(first, content.replace("Name", between), record="Item")
        assert still_hold(assumptions, part, now) == holds
