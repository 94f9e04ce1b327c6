"""A text file whose known lines are left unsplit reads as it does when nothing is known."""

import csv
import random
from itertools import product

import pytest

from chalicelib.core import limits
from chalicelib.core.catalog import sum_fields
from chalicelib.core.config import Feed
from chalicelib.readers.files import read_file
from chalicelib.readers.resent.recognizer import Recognizer
from chalicelib.readers.tabular import row_groups
from chalicelib.readers.tabular.quotes import without_quotes

COLUMNS = {
    "Title": ["Émile", "Heat", "Alien", "Heat, again"],
    "Year": ["1999", "2004", ""],
    "Rate": ["25", "29.97", "23.976", "0.5"],
    "Cost": ["9,5", "12,25"],
    "Day": ["2020-01-02", "2021-12-13", ""],
    "Seen": ["03.04.2020", "05.05.2021", "25.04.2020"],
    "Sent": ["03/04/2020", "04/25/2020 10:30"],
    "Empty": [""],
    "Internal": ["x", "7"],
}
ODD_CELLS = ["two\nlines", "a\r\nr1,b,c", '12"', "a;b", " ", "ID", "007", "29.970", "1,234.5", "N/A", "soon", "#N/A"]
ODD_CELLS += ["05-05-2020", "04.25.2020", "25/04/2020", "2020-01-02 10:30:00", "2020.1.5"]


def edited(chance, rows, ids):
    rows = [list(row) for row in rows]
    for _ in range(chance.choice([1, 2, 4])):
        at = chance.randrange(1, len(rows))
        row = rows[at]
        match chance.choice(["cell", "odd", "odd", "move", "drop", "repeat", "blank", "short", "long", "bare"]):
            case "cell" if row:
                rows[at] = new_row(chance, rows[0], next(ids))
            case "odd" if row:
                row[chance.randrange(len(row))] = chance.choice(ODD_CELLS)
            case "move":
                rows.insert(chance.randrange(1, len(rows)), rows.pop(at))
            case "drop":
                del rows[at]
            case "repeat":
                rows.append(list(row))
            case "blank":
                rows.insert(at, [])
            case "short":
                del row[-1:]
            case "long":
                row.append(chance.choice(["", "", "more"]))
            case "bare":
                rows[at] = [next(ids) if name == "ID" else "" for name in rows[0]]
    return rows


def new_row(chance, names, record_id):
    return [record_id if name == "ID" else chance.choice(COLUMNS[name]) for name in names]


def reading(path, known, recognizer=None, earlier=None):
    """What the file gives, and how many of its rows were spared. Those have the `earlier` records."""
    feed, records, numbers, spared = Feed(name="acme", ignore=("Internal",)), {}, {}, 0
    for part in read_file(path, path.name, feed, known, recognizer=recognizer):
        told = part.read, part.rejected, part.skipped, part.cut_off, part.sheets, part.fields, list(part.issues)
        for rows in part.rows:
            numbers.update(zip(rows.ids, rows.numbers, strict=True))
            if rows.settled:
                spared += len(rows.ids)
                records.update({one: earlier[one] for one in rows.ids})
                assert [set(earlier[one]) for one in rows.ids] == list(map(set, rows.settled))
            else:
                records.update(zip(rows.ids, rows.records, strict=True))
                if recognizer and not rows.marked:
                    recognizer.note_compared(dict(zip(rows.ids, map(tuple, rows.records), strict=True)))
    return (records, numbers, told), spared


@pytest.mark.parametrize("seed", range(20))
def test_known_lines_read_as_new_ones(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(limits, "BATCH_RECORDS", 8)
    monkeypatch.setattr(row_groups, "_STEP", 2)
    chance, ids, path = random.Random(seed), (f"r{number}" for number in range(1000)), tmp_path / "titles.csv"
    names = chance.sample(["ID", *COLUMNS], len(COLUMNS) + 1)
    usual = [names, *(new_row(chance, names, next(ids)) for _ in range(40))]
    rows, delimiter, known, last, earlier, spared = usual, chance.choice(",;\t"), {}, None, {}, 0
    for _ in range(8):
        with path.open("w", encoding="utf-8", newline="") as file:
            line_end, quoting = chance.choice(["\n", "\r\n"]), csv.QUOTE_MINIMAL if seed % 3 else csv.QUOTE_ALL
            csv.writer(file, delimiter=delimiter, lineterminator=line_end, quoting=quoting).writerows(rows)
        expected, _ = reading(path, sum_fields(known))
        found, more = reading(path, known, recognizer := Recognizer(last), earlier)
        assert found == expected
        last, earlier, spared = recognizer.last_file() if recognizer.read else None, found[0], spared + more
        rows = edited(chance, chance.choice([usual, rows]), ids)
    assert spared > 0


def test_needless_quotes_are_dropped_only_where_the_standard_reads_the_same():
    lines = ['"' + "".join(text) + '"\r\n' for length in range(8) for text in product('", a', repeat=length)]
    bare = {line: found for line in lines if (found := without_quotes(line, ","))}
    assert bare['"a",""\r\n'] == "a,"
    assert [one.split(",") for one in bare.values()] == list(csv.reader(bare, skipinitialspace=True, strict=True))
