"""`feeddock suggest`: what it prints is pasted into the feeds file, and the sample is loaded by it."""

import json
import tomllib

import pytest

from chalicelib.core import limits
from tests.support.deliver import zipped
from tests.support.register import register_xml
from tests.test_presets import window, workbook, xml


def pasted(dock, content, *options):
    result = dock.run("suggest", dock.file("sample", content), "--feed", "acme", *options)
    assert result.exit_code == 0, result.stderr
    dock.configure(result.stdout)
    return result.stdout


def settings_in(section):
    return tomllib.loads(section)["feeds"]["acme"]


FILMS = [{"sku": f"F{number}", "title": "Heat"} for number in range(3)]
AVAILS = [window("heat", "US", "EST", "2026-01-05"), window("heat", "CA", "EST", "2026-01-05")]
MANY = "SKU,Title,Country\n" + "".join(f"A{number},Film {number},US\n" for number in range(40))
CASES = {
    "one more country": (MANY + "A1,Film 1,CA\n", {"id": ["SKU", "Country"]}, 41),
    "below a title": ("Catalogue\n\nTitle,Asset ID,Year\nHeat,A1,1995\nRan,A2,1985\n", {"id": "Asset ID"}, 2),
    "a key that repeats": ("Studio ID;Title;Ref\n7;Heat;A1\n7;Ran;A2\n", {"id": "Ref"}, 2),
    "composite": ("SKU,Country,Price\nA1,US,1.5\nA1,CA,2.5\nA2,US,1.5\n", {"id": ["SKU", "Country"]}, 3),
    "no name of a key": ("Titel,Jahr,Artikel\nHeat,1995,X-100\nRan,1985,X-101\n", {"id": "Artikel"}, 2),
    "only words": ("Title,Year\nHeat,1995\nRan,1985\n", {"id": "Title"}, 2),
    "quotes in a name": ('"The ""real"" \\ ID",Title\n1,Heat\n', {"id": 'The "real" \\ ID'}, 1),
    "archive": (zipped(README="Hello.", a="Code,Title\nA1,Heat\n", b="Code,Title\nA2,Heat\n"), {"id": "Code"}, 2),
    "western": ("ID,Title\n1,Amélie\n2,Die Brücke\n".encode("cp1252"), {"encoding": "windows-1252", "id": "ID"}, 2),
    "russian": (
        "Код;Название\n1;Летят журавли\n2;Иваново детство\n".encode("cp1251"),
        {"encoding": "windows-1251", "id": "Код"},
        2,
    ),
    "JSON lines": ("\n".join(map(json.dumps, FILMS)), {"id": "sku"}, 3),
    "wrapped JSON": (json.dumps({"id": 9, "data": {"films": FILMS}}), {"record": "films", "id": "sku"}, 3),
    "one object": (json.dumps({"id": 9, "cast": [{"name": "A"}, {"name": "B"}]}), {"id": "id"}, 1),
    "envelope": (
        "<Feed id='9'><To>Us</To><Films><Film no='1'><T>A</T></Film><Film no='2'><T>A</T></Film></Films></Feed>",
        {"record": "Film", "id": "no"},
        2,
    ),
    "one document": ("<Film id='9'><Cast name='A'/><Cast name='B'/></Film>", {"record": "Film", "id": "id"}, 1),
    "a key below": (
        "<L><Film><Head><ContentID>a</ContentID></Head></Film><Film><Head><ContentID>b</ContentID></Head></Film></L>",
        {"record": "Film", "id": "Head.ContentID"},
        2,
    ),
    "avails": (workbook(*AVAILS), {"preset": "ema-avails"}, 2),
    "avails as XML": (xml(*AVAILS), {"preset": "ema-avails"}, 2),
    "not quite avails": ("ALID,Territory,Note\nA1,US,x\nA1,CA,y\n", {"id": ["ALID", "Territory"]}, 2),
    "mec": ("<CoreMetadata><Basic ContentID='md:cid:1'/></CoreMetadata>", {"preset": "mec"}, 1),
    "register": (register_xml([1, 2]), {"preset": "egrul"}, 2),
}


@pytest.mark.parametrize(("content", "settings", "records"), CASES.values(), ids=CASES)
def test_the_section_loads_the_file(dock, content, settings, records):
    assert settings_in(pasted(dock, content)) == settings
    assert dock.query() == []
    receipt = dock.load(content, "--feed", "acme")
    assert (receipt["status"], receipt["inserted"], receipt["skipped"]) == ("loaded", records, 0)


def test_a_row_that_is_sent_twice_does_not_widen_the_id(dock):
    section = pasted(dock, MANY + "A1,Film One,US\n")
    assert settings_in(section) == {"id": "SKU"} and "differs in Title" in section


def test_the_array_of_a_large_object_is_found(dock):
    films = [{"sku": f"F{number}", "plot": "x" * (limits.RECORD_BYTES // 4)} for number in range(6)]
    assert settings_in(pasted(dock, json.dumps({"films": films}))) == {"record": "films", "id": "sku"}


def test_columns_are_renamed_to_the_fields_and_the_id_of_the_collection(dock):
    dock.load("Asset ID,Runtime\nA1,170\n", "--collection", "films", "--id", "Asset ID")
    sample = "Row ID,asset_id,Run-Time\n1,A1,171\n"
    assert settings_in(pasted(dock, sample, "--collection", "films")) == {
        "collection": "films",
        "id": "Asset ID",
        "rename": {"asset_id": "Asset ID", "Run-Time": "Runtime"},
    }
    assert dock.load(sample, "--feed", "acme")["updated"] == 1


def test_a_column_that_may_mean_something_else_is_not_renamed(dock):
    dock.load("ID,Runtime (sec),SeriesTitleInternalAlias\n1,60,A\n")
    section = pasted(dock, "ID,Runtime (min),SeasonTitleInternalAlias\n1,1,B\n")
    assert settings_in(section) == {"id": "ID"} and '# rename."Runtime (min)" = "Runtime (sec)"' in section


@pytest.mark.parametrize(
    ("known", "sent"),
    [("Price USD", "Price AUD"), ("StartDate", "StartRate"), ("Price $", "Price €"), ("Runtime", "Run Time (min)")],
)
def test_only_a_respelling_is_renamed_unasked(dock, known, sent):
    dock.load(f"ID,{known}\n1,5\n")
    section = pasted(dock, f"ID,{sent}\n1,7\n")
    assert settings_in(section) == {"id": "ID"} and "# rename." in section


ARTICLES = "".join(f"{n:03};{size};2025-0{1 + n // 28}-{1 + n % 28:02}\n" for n in range(50) for size in "SML")


@pytest.mark.parametrize(
    ("sample", "chosen", "doubt"),
    [
        ("Art.-Nr.;Größe;Datum\n" + ARTICLES, ["Art.-Nr.", "Größe"], "Check that Größe will never change"),
        ("Title,Price\nHeat,3.99\nHeat,4.99\nUp,5.99\n", ["Title", "Price"], "is a guess"),
        ("Price,Title\n3.99,Heat\n5.99,Up\n", "Title", "is a guess"),
        ("Row,Title,Year\n1,Heat,1995\n2,Ran,1985\n3,Up,2009\n", "Title", "is a guess"),
        ("No.,Title\n1,Heat\n2,Ran\n", "Title", "is a guess"),
        ("StudioID,Title,EAN\n7,Heat,4006381333931\n8,Up,4006381333948\n", "EAN", '# id = "StudioID"'),
        ("Heat,1995\nUp,2009\nRan,1985\n", "Heat", "has a header"),
        ("SKU,Day\nA,03/04/2025\nA,04/04/2025\n", ["SKU", "Day"], '# types.Day = "date:%m/%d/%Y"'),
    ],
    ids=range(8),
)
def test_an_id_that_may_not_last_is_avoided_or_doubted(dock, sample, chosen, doubt):
    section = pasted(dock, sample)
    assert settings_in(section) == {"id": chosen} and doubt in section


def test_a_file_without_a_header_gets_no_section(dock):
    result = dock.run("suggest", dock.file("sample", "A1,Heat,1995\nA2,Up,2009\nA3,Big,1988\n"))
    assert (result.exit_code, result.stdout) == (1, "") and "no header" in result.stderr


def test_a_doubt_is_left_to_a_person_with_the_lines_that_settle_it(dock):
    sample = "ID;Released;Price\n1;03/04/2025;1,234\n"
    section = pasted(dock, sample)
    assert settings_in(section) == {"id": "ID"}
    assert '# types.Released = "date:%m/%d/%Y"' in section
    dock.configure(
        section.replace('# types.Released = "date:%d', 'types.Released = "date:%d').replace(
            '# decimal = ","', 'decimal = ","'
        )
    )
    assert dock.load(sample, "--feed", "acme")["issues"] == []
    assert dock.query() == [{"ID": "1", "Released": "2025-04-03", "Price": 1.234}]


def test_a_feed_keeps_the_settings_that_it_has(dock):
    dock.configure('[feeds.acme]\nurl = "ftp://ftp.example.com/"\nevery = "1h"')
    assert settings_in(pasted(dock, "SKU\nA1\n")) == {"id": "SKU", "url": "ftp://ftp.example.com/", "every": "1h"}


def test_a_file_that_no_settings_load_gets_the_cause_and_no_section(dock):
    result = dock.run("suggest", dock.file("sample", b"%PDF-1.7"))
    assert (result.exit_code, result.stdout) == (1, "") and "it is a PDF" in result.stderr
