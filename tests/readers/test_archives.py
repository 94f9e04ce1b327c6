"""ZIP, tar and gzip, limits, and files too large to hold."""

import gzip
import io
import subprocess
import sys
import tarfile
import zipfile

import pytest

from chalicelib.core import limits
from chalicelib.core.errors import BadFile
from chalicelib.readers.assemble import chunk_store, group_by_id, parts, repeated_ids, seen_ids
from tests.readers.files import as_csv, as_jsonl, as_xlsx, as_zip, read, read_parts

MEMBERS = {
    "a.csv": "ID,Title\n1,Heat\n",
    "__MACOSX/._a.csv": b"\0\5",
    "folder/": "",
    "folder/.DS_Store": b"\0",
    "broken.csv": 'ID,Lost\n2,x\n3,"y\n',
    "inner.zip": as_zip({"b.xlsx": as_xlsx([["id", "TITLE"], [4, "Up"]]), "c.gz": gzip.compress(b'{"ID": 5}')}),
}


def test_each_member_is_a_part_and_a_broken_one_is_set_aside():
    known = {}
    found = read_parts(as_zip(MEMBERS), known)
    assert [(one.part.member, one.records) for one in found] == [
        ("a.csv", {"1": {"ID": "1", "Title": "Heat"}}),
        ("__MACOSX/._a.csv", {}),
        ("folder/.DS_Store", {}),
        ("broken.csv", {}),
        ("inner.zip/b.xlsx", {"4": {"ID": "4", "Title": "Up"}}),
        ("inner.zip/c.gz", {"5": {"ID": "5"}}),
    ]
    assert found[3].part.error.startswith("broken.csv: a quote")
    assert list(known) == ["ID", "Title"]


def test_reading_can_start_at_any_part():
    assert [one.part.member for one in read_parts(as_zip(MEMBERS), start=5)] == ["inner.zip/c.gz"]


def test_a_member_that_fails_its_checksum_gives_no_records():
    content = as_zip({"a.csv": "ID,V\n1,right\n", "b.csv": "ID\n2\n"}, zipfile.ZIP_STORED).replace(b"right", b"wrong")
    damaged, whole = read_parts(content)
    assert ("damaged" in damaged.part.error, list(whole.records)) == (True, ["2"])


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("表.csv".encode("shift_jis"), r"\x95\.csv"),
        ("Край.csv".encode("cp866"), r"\x8a\xe0\xa0\xa9.csv"),
        ("é.csv".encode(), "é.csv"),
        (b"in\\a.csv", "in/a.csv"),
    ],
)
def test_a_member_loads_whatever_the_code_page_of_its_name(raw, shown):
    found = read(as_zip({"n" * len(raw): "ID\n1\n"}).replace(b"n" * len(raw), raw))
    assert (found.part.member, list(found.records)) == (shown, ["1"])


BESIDE_DATA = {
    "README.txt": "The columns are:\nID\nTitle\n",
    "docs/delivery notes.txt": "Weekly export.\nAsk Ann, or Bob.\n",
    "titles.xsd": "<schema><element name='ID'/></schema>",
    "schema.json": '{"type": "object"}',
    "art/1.gif": b"GIF89a\1\0\1\0",
    "terms.pdf": b"%PDF-1.7\n\xe2\xe3",
    "terms.docx": as_zip({"[Content_Types].xml": "<a/>", "_rels/.rels": "<a/>"}),
    "a.csv.md5": "0" * 32,
    ".b.csv": "ID\n9\n",
}


@pytest.mark.parametrize("pack", [as_zip, lambda members: gzip.compress(as_tar(members))], ids=["zip", "tar.gz"])
def test_what_is_no_data_is_named_and_is_no_error(dock, pack):
    receipt = dock.load(pack({"a.csv": "ID\n1\n", **BESIDE_DATA}))
    assert (receipt["status"], receipt["error"], dock.query()) == ("loaded", None, [{"ID": "1"}])
    assert [one["member"] for one in receipt["sheets"] if one["ignored"]] == list(BESIDE_DATA)


@pytest.mark.parametrize(
    ("name", "content"),
    [("b.txt", "Key\tTitle\n2\tUp\n"), ("b.csv", "Server error"), ("b.xls", b"%PDF"), ("b", b"PAR1")],
)
def test_a_member_that_was_meant_as_data_is_an_error(name, content):
    assert read_parts(as_zip({"a.csv": "ID\n1\n", name: content}))[1].part.error.startswith(name)


@pytest.mark.parametrize(("more", "words"), [({}, "no data, only README"), ({"a.csv": 'ID\n"1'}, "a.csv: a quote")])
def test_a_readme_makes_no_success_of_an_archive_without_data(more, words):
    with pytest.raises(BadFile, match=words):
        read_parts(as_zip({"README": "Hello", **more}))


def as_tar(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, member in members.items():
            header, data = tarfile.TarInfo(f"./{name}"), member.encode() if isinstance(member, str) else member
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return content.getvalue()


@pytest.mark.parametrize("size", [1024, 1100, 1538])
def test_a_tar_that_is_cut_short_says_so(size):
    whole, *rest = read_parts(as_tar({"a.csv": "ID\n1\n", "b.csv": "ID\n2\n"})[:size])
    assert list(whole.records) == ["1"]
    assert {"cut short" in one.part.error for one in rest} == {True}


def as_nested_jsonl(rows):
    return as_jsonl([[*rows[0], "Cast"], *([*row, [{"Name": row[1]}]] for row in rows[1:])])


@pytest.mark.parametrize("disk", [2**40, 30_000, 0], ids=["on disk", "disk fills up", "no disk"])
@pytest.mark.parametrize("write", [as_csv, as_xlsx, as_jsonl, as_nested_jsonl])
def test_a_file_too_large_to_hold_gives_the_same_records(write, disk, monkeypatch):
    rows = [["ID", "N", "Day"], *([at % 2100, f"{at}.50", "" if at % 3 else "31/01/2024"] for at in range(5000))]
    held = read(write(rows))
    monkeypatch.setattr(limits, "BATCH_RECORDS", 200)
    monkeypatch.setattr(group_by_id, "_SHARE_BYTES", 100_000)
    monkeypatch.setattr(chunk_store.ChunkStore, "_disk_room", disk)
    monkeypatch.setattr(parts, "ChunkStore", lambda room: chunk_store.ChunkStore(100_000))
    monkeypatch.setattr(seen_ids, "_LOOSE_IDS", 100)
    monkeypatch.setattr(repeated_ids, "_WAITING_BYTES", limits.MB)
    streamed = read(write(rows))
    assert held.counts == streamed.counts == (5000, 2900, 0)
    assert (streamed.records, streamed.part.fields) == (held.records, held.part.fields)
    assert set(streamed.issues) == set(held.issues)


def test_batches_of_large_rows_stay_small():
    found = read(as_csv([["ID", "Text"], *([at, "é" * 200_000] for at in range(40))]))
    assert len(found.records) == 40
    assert max(len(batch.ids) for batch in found.batches) * 400_000 <= limits.BATCH_BYTES


def _nested_zips(depth):
    return as_zip({"in": _nested_zips(depth - 1)}) if depth else b"ID\n1"


PAST_LIMITS = {
    "record": lambda: "ID,V\n1," + "x" * 5 * limits.MB,
    "JSON record": lambda: '{"ID": 1, "V": "%s"}' % ("x" * 5 * limits.MB),
    "XML record": lambda: "<F ID='1'>" + "<a>x</a>" * limits.MB + "</F>",
    "JSON nested": lambda: '{"ID": 1, "V": ' + "[" * 50 + "]" * 50 + "}",
    "JSON far more nested": lambda: '{"ID": 1, "V": ' + "[" * 100_000,
    "XML nested": lambda: "<F ID='1'>" + "<a>" * 50 + "x" + "</a>" * 50 + "</F>",
    "XML far more nested": lambda: "<a>" * 100_000,
    "JSON with many fields": lambda: "".join(f'{{"ID": 1, "day {at}": 1}}\n' for at in range(limits.CATALOG_FIELDS)),
    "columns": lambda: "ID" + ",x" * limits.TABLE_COLUMNS,
}


@pytest.mark.parametrize("what", PAST_LIMITS)
def test_past_a_limit_a_file_is_refused(what):
    with pytest.raises(BadFile, match=what.split()[-1]):
        read(PAST_LIMITS[what](), record="F")


@pytest.mark.parametrize(
    ("limit", "content", "words"),
    [
        ("FILE_BYTES", "ID\n" * 99, "over the limit"),
        ("FILE_ROWS", "ID\n" + "\n" * 200, "rows"),
        ("FILE_CELLS", "ID,A,B\n" + "1,2,3\n" * 50, "cells"),
        ("UNPACKED_BYTES", as_zip({"a": "ID\n1", "b": "x" * 200}), "unpacks"),
        ("UNPACKED_BYTES", gzip.compress(b"x" * 200), "unpacks"),
        ("ARCHIVE_MEMBERS", as_zip(dict.fromkeys(map(str, range(101)), "")), "members"),
    ],
    ids=lambda value: ascii(value)[:16],
)
def test_limits_on_the_whole_file(limit, content, words, monkeypatch):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(BadFile, match=words):
        read_parts(content)


def test_archives_nest_only_so_deep():
    assert list(read(_nested_zips(limits.ARCHIVE_DEPTH)).records) == ["1"]
    assert "archives" in read(_nested_zips(limits.ARCHIVE_DEPTH + 1)).part.error


PEAK = """
import pathlib, re, sys
from chalicelib.core.config import Feed
from chalicelib.readers.files import read_file
parts = read_file(pathlib.Path(sys.argv[1]), "file", Feed(name="acme"), {})
count = sum(len(batch.ids) for part in parts for batch in part.rows)
print(count, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(("head", "line"), [("ID,Text\n", "%d,%s\n"), ("", '{"ID": %d, "Text": "%s"}\n')])
def test_memory_does_not_follow_the_size_of_a_text_file(head, line, tmp_path):
    with io.TextIOWrapper(gzip.open(tmp_path / "large.gz", "wb", 1)) as text:
        text.write(head)
        text.writelines(line % (at % 9_990, "x" * 20_000) for at in range(10_000))
    count, kilobytes = map(int, subprocess.check_output([sys.executable, "-c", PEAK, tmp_path / "large.gz"]).split())
    assert count == 9_990
    assert kilobytes < 150_000  # the text alone is 200 MB
