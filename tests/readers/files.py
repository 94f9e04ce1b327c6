"""Files as partners save them, and what the readers make of one."""

import csv
import io
import json
import tempfile
import zipfile
from collections import Counter
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import xlsxwriter
import xlwt

from chalicelib.core.config import make_feed
from chalicelib.core.model import Marker
from chalicelib.core.values import kind_of
from chalicelib.readers.files import read_file


def read_parts(content, known=None, start=0, **settings):
    """Each part with its records by ID, after checking what every part promises."""
    known = {} if known is None else known
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        parts = read_file(path, "file", make_feed("acme", settings), known, start=start)
        return [_checked(part) for part in parts]


def read(content, known=None, **settings):
    [part] = read_parts(content, known, **settings)
    return part


def _checked(part):
    every, batches = list(part.issues), list(part.rows)
    issues = [issue for issue in every if not issue.counted]
    pairs = [pair for batch in batches for pair in zip(batch.ids, batch.records, strict=True)]
    records = dict(pairs)
    assert len(records) == len(pairs) == part.read - part.skipped - part.rejected
    _check_fields(part.fields, list(records.values()))
    return SimpleNamespace(
        part=part,
        records=records,
        batches=batches,
        issues=issues,
        counted=[issue for issue in every if issue.counted],
        said=" ".join(issue.message for issue in issues),
        counts=(part.read, part.skipped, part.rejected),
        column=lambda key: [record.get(key) for record in records.values()],
    )


def _check_fields(fields, objects):
    for key in {key for one in objects for key in one}:
        values = [one[key] for one in objects if key in one and not isinstance(one[key], Marker)]
        elements = list(_elements(values))
        assert Counter(map(kind_of, values)) <= Counter(fields[key].kinds), key
        assert Counter(map(kind_of, elements)) <= Counter(fields[key].elements), key
        _check_fields(fields[key].children, [one for one in values + elements if isinstance(one, dict)])


def _elements(values):
    for array in (value for value in values if isinstance(value, list)):
        yield from (one for one in array if one is not None)
        yield from _elements(array)


def as_csv(rows, delimiter=",", encoding="utf-8", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue().encode(encoding)


def _objects(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def as_json(rows):
    return json.dumps(_objects(rows), default=datetime.isoformat, indent=1).encode()


def as_jsonl(rows):
    return "".join(json.dumps(one, default=str, ensure_ascii=False) + "\n" for one in _objects(rows)).encode()


def as_xlsx(rows=None, finish=None, **sheets):
    """`finish` is called with the workbook before it is saved."""
    content = io.BytesIO()
    options = {"default_date_format": "yyyy-mm-dd", "strings_to_urls": False, "in_memory": True}
    with xlsxwriter.Workbook(content, options) as book:
        for name, grid in (sheets or {"Sheet1": rows}).items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(grid):
                sheet.write_row(at, 0, row)
        if finish:
            finish(book)
    return content.getvalue()


def as_xls(rows):
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet, day = book.add_sheet("Sheet1"), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for at, row in enumerate(rows):
        for place, cell in enumerate(row):
            sheet.write(at, place, cell, *[day] * isinstance(cell, datetime))
    book.save(content)
    return content.getvalue()


def as_zip(members, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()
