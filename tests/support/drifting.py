"""Small files whose names, types and notations drift, so that the catalog decides how each is read."""

import json

from tests.support.dock import csv_bytes

_NAMES = [["Title", "title", "TITLE"], ["Year", "Years"], ["Price"], ["Released"], ["Code"], ["Extra 1", "Extra1"]]
_STYLES = [
    ["Alien", "Сталкер", "Up", "2.0"],
    ["1979", "2001", "7"],
    ["1979", "TBD", "On request", "12"],
    ["1234567890123", "1234567890124"],
    ["007", "12", "90210"],
    ["1.234", "2.500"],
    ["$9.50", "$3"],
    ["2024-05-14", "2023-01-02"],
    ["03/04/2024", "05/06/2023"],
    ["N/A", "None", "12", "5", "9"],
    ["N/A", "NA"],
    ["N/A", "word"],
    ["true", "false"],
    [""],
]
_KEYS = [
    str,
    lambda n: f"2024-05-{n % 28 + 1:02}",
    lambda n: f"202405{n % 28 + 1:02}",
    lambda n: f"{n % 28 + 1}.05.2024",
]


def drifting_rows(chance, drift):
    """A header and rows. With `drift` 0, all files look alike."""

    def pick(choices, usual=0):
        return chance.choice(choices) if chance.random() < drift else choices[usual]

    columns = {pick(names): pick(_STYLES, at) for at, names in enumerate(_NAMES) if chance.random() > drift / 2}
    key, count = pick(_KEYS), chance.choice([1, 3, 12])
    rows = ([key(chance.randrange(60)), *map(chance.choice, columns.values())] for _ in range(count))
    return [["ID", *columns], *rows]


def drifting_file(chance, suffix, drift):
    header, *rows = drifting_rows(chance, drift)
    if suffix == "csv":
        return csv_bytes(header, *rows)
    records = [dict(zip(header, row, strict=True)) for row in rows]
    if suffix == "json":
        return json.dumps([{**one, "More": {"Of": list(one.values())[-1]}} for one in records]).encode()
    prefixed = '<x:Title xmlns:x="urn:x">other</x:Title>' * (chance.random() < drift / 4)

    def element(record):
        values = "".join(f"<{name}>{value}</{name}>" for key, value in record.items() if (name := key.replace(" ", "")))
        return f"<Item>{values}{prefixed}{f'<More>{values}</More>' * chance.choice([1, 2])}</Item>"

    return f"<All>{''.join(map(element, records))}</All>".encode()
