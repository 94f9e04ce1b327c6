"""An export, loaded into the collection that it came from, changes nothing."""

import json
import random
from xml.sax.saxutils import escape

import pytest

FORMATS = ["csv", "xlsx", "json", "jsonl"]
WORDS = ["Heat", "Amélie", 'a "b", c', "two\nlines", "жук", "@midnight", "=1+1", "+1", "-30-", "'=2", "'tis", "a|b"]
LOOKALIKES = [
    "007",
    "1.50",
    "1,234",
    "$5",
    "5%",
    "N/A",
    "NULL",
    "-",
    "TBD",
    "true",
    "31 Jan 2024",
    "2024-02-30",
    "1917",
]
SINGLES = {
    "words": lambda chance: chance.choice(WORDS),
    "whole": lambda chance: chance.choice([0, -7, 1917, 10**14, 2**60 + 1]),
    "fraction": lambda chance: chance.choice([0.1 + 0.2, 1 / 3, -2.5, 1.234, 1e-7, 1e300, 4]),
    "boolean": lambda chance: chance.random() < 0.5,
    "date": lambda chance: chance.choice(
        ["2024-01-31", "1850-06-01", "2024-01-31T10:30:00", "2024-01-31T10:30:00.250"]
    ),
    "zoned": lambda chance: chance.choice(["2024-01-31T10:30:00Z", "2024-01-31T10:30:00+02:00"]),
    "lookalike": lambda chance: chance.choice(LOOKALIKES),
}
NAMES = ["a", "b", "Name 2", "x.y", "$z", "@at"]


def maker(chance, depth):
    """A function that makes the values of one path."""
    kind = chance.choice([*SINGLES, *["array", "object", "object"] * (depth < 3)])
    if kind == "array":
        element = maker(chance, depth + 1)
        return lambda chance: [element(chance) for _ in range(chance.randint(0, 3))]
    if kind == "object":
        inner = {name: maker(chance, depth + 1) for name in chance.sample(NAMES, 3)}
        return lambda chance: {name: make(chance) for name, make in inner.items() if chance.random() < 0.7}
    return SINGLES[kind]


def some_json(chance):
    fields = {f"F{at}": maker(chance, 0) for at in range(14)}
    rows = [{name: make(chance) for name, make in fields.items() if chance.random() < 0.8} for _ in range(8)]
    return json.dumps([{"ID": f"{chance.choice('+@a')}{at}", **row} for at, row in enumerate(rows)])


def some_xml(chance):
    def element(name, depth):
        text = escape(str(SINGLES[random.Random(name).choice(list(SINGLES))](chance)))
        inner = "".join(children(name, depth + 1)) if name[-1] in "01" and depth < 2 else text
        attribute = ' lang="de"' * (name[-1] == "2" and chance.random() < 0.5)
        return f"<{name}{attribute}>{inner}</{name}>"

    def children(above, depth):
        for at in range(4 if depth else 10):
            for _ in range(chance.choice([0, 1, 1, 1, 2 if at % 3 == 0 else 1])):
                yield element(f"{above}{at}", depth)

    prefix = f"E{chance.randrange(1000)}"
    return "<r>" + "".join(f'<c ID="{at}">{"".join(children(prefix, 0))}</c>' for at in range(8)) + "</r>"


def assert_loads_back(dock, formats, *options):
    before = dock.query()
    for name in formats:
        path = dock.folder / f"export.{name}"
        assert dock.run("query", "-o", path).exit_code == 0
        receipt = dock.load(path, *options)
        assert json.dumps(dock.query(), sort_keys=True, indent=0) == json.dumps(before, sort_keys=True, indent=0), name
        assert receipt["unchanged"] == receipt["read"] == len(before), name


@pytest.mark.parametrize("seed", [3, 5, 13])
@pytest.mark.parametrize("make", [some_json, some_xml])
def test_any_export_loads_back_unchanged(dock, make, seed):
    dock.load(make(random.Random(seed)), *["--record", "c"] * (make is some_xml))
    assert_loads_back(dock, FORMATS)


@pytest.mark.parametrize("files", [["1,1\n2,2\n3,4.5\n", "4,007\n"], ["1,Heat\n2,Up\n3,1.50\n", "4,5\n5,6\n"]])
def test_a_field_that_two_files_gave_two_types_loads_back(dock, files):
    for rows in files:
        dock.load("ID,V\n" + rows)
    assert_loads_back(dock, FORMATS)


@pytest.mark.parametrize(
    "files", [[["NA"], ["5", "6", "7"]], [["9,50", "N/A", "20,00"]], [["31.01.2024", "03.04.2025"]]]
)
def test_unknowns_and_local_spellings_from_xml_load_back(dock, files):
    for at, texts in enumerate(files):
        rows = (
            f"<c><ID>{at}-{place}</ID><V>{text}</V><A><V>{text}</V><W>x</W></A></c>" for place, text in enumerate(texts)
        )
        dock.load(f"<r>{''.join(rows)}</r>", "--record", "c")
    assert_loads_back(dock, FORMATS)


def test_a_field_that_has_switched_currency_loads_back(dock):
    for rows in ("1,$5\n2,$6\n", "3,€7\n4,€8\n5,€9\n"):
        dock.load("ID,P\n" + rows)
    assert_loads_back(dock, FORMATS)


def test_a_nested_id_and_nested_dates_load_back(dock):
    xml = "<r><c><Basic><Key>k1</Key><Out>31 Jan 2024</Out></Basic></c></r>"
    dock.configure('[feeds.acme]\nrecord = "c"\nid = "Basic.Key"\ntypes = { "Basic.Out" = "date" }\n')
    dock.load(xml, "--feed", "acme")
    assert dock.query() == [{"Basic": {"Key": "k1", "Out": "2024-01-31"}}]
    assert_loads_back(dock, FORMATS, "--id", "Basic.Key")


def test_an_edited_export_changes_what_was_edited(dock):
    dock.load('{"ID": "1", "Genres": ["Drama"], "Meta": {"a": 1, "b": "2"}}')
    dock.load('ID,Genres,Meta.a,meta.B\n1,"[""Drama"",""Crime""]",5,6\n2,Drama,,7\n')
    assert dock.query() == [
        {"ID": "1", "Genres": ["Drama", "Crime"], "Meta": {"a": 5, "b": "6"}},
        {"ID": "2", "Genres": "Drama", "Meta": {"b": "7"}},
    ]


def test_some_columns_of_an_object_do_not_erase_the_others(dock):
    dock.load('{"ID": "1", "Meta": {"a": 1, "b": 2}}')
    receipt = dock.load("ID,Meta.a\n1,5\n")
    assert dock.query() == [{"ID": "1", "Meta": {"a": 1, "b": 2}}]
    assert "Meta.b" in json.dumps(receipt["issues"])
