"""Files through `feeddock load`, and back through `feeddock query`."""

import itertools
import re
from datetime import datetime

import pytest

from chalicelib.core.errors import BadFile
from tests.readers.files import as_xlsx, as_zip, read
from tests.support import register

AVAILS_KEY = ["ALID", "AssetLanguage", "Territory", "LicenseType", "FormatProfile", "Start"]
COUNTS = ("read", "inserted", "updated", "unchanged", "skipped", "rejected")


@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[::2])
def test_types_do_not_depend_on_which_file_comes_first(dock, order):
    files = [
        "ID,Title,Year\n1,Heat,TBD\n",
        "ID,Title,Year\n2,Up,2009\n3,Jaws,975\n",
        as_xlsx([["ID", "Title", "Year"], [4, 1917, 2019]]),
    ]
    for at in order:
        dock.load(files[at])
    assert dock.query("SELECT Title, Year WHERE Year > 0 ORDER BY Year") == [
        {"Title": "Jaws", "Year": 975},
        {"Title": "Up", "Year": 2009},
        {"Title": "1917", "Year": 2019},
    ]
    assert dock.query("SELECT ID WHERE Title LIKE '19%'") == [{"ID": "4"}]


def test_doubts_and_errors_never_overwrite(dock):
    dock.load(as_xlsx([["ID", "Day", "Price"], [1, datetime(2024, 1, 31), 5]]))
    receipt = dock.load("ID,Day,Price\n1,03/04/2025,#N/A\n")
    assert dock.query() == [{"ID": "1", "Day": "2024-01-31", "Price": 5}]
    assert {issue["column"] for issue in receipt["issues"]} == {"Day", "Price"}


def test_bad_input_fails_alone_and_a_bad_row_is_rejected_alone(dock):
    receipt = dock.load("ID,Title\n1,Heat\n,Lost\n")
    assert (receipt["inserted"], receipt["rejected"]) == (1, 1)
    assert [(one["row"], one["column"], one["message"]) for one in receipt["issues"]] == [(3, "ID", "ID is empty")]
    for content in ("Key,Name\n2,Up\n", 'ID,Name\n2,Up\n3,"Jaws', as_xlsx([["ID"], [2]])[:-50]):
        receipt = dock.load(content)
        assert (receipt["status"], "titles.csv" in receipt["error"]) == ("failed", True)
    assert dock.query() == [{"ID": "1", "Title": "Heat"}]


def test_a_dry_run_shows_what_a_load_then_gives(dock):
    content = as_xlsx(Notes=[["Hello"]], Films=[["March"], ["ID", "Year"], [1, "1995"], [1, 1996], ["", 5]])
    preview, loaded = dock.load(content, "--dry-run"), dock.load(content)
    shown = (*COUNTS, "sheets", "issues", "new_fields")
    assert [preview[key] for key in shown] == [loaded[key] for key in shown]
    assert [(sheet["name"], sheet["header_row"]) for sheet in preview["sheets"]] == [("Notes", None), ("Films", 2)]
    assert dict(preview["sheets"][1]["columns"]) == {"ID": "text", "Year": "number"}


def test_a_register_loads_around_a_broken_member(dock):
    members = {"1.XML": register.register_xml(range(3)), "2.XML": register.register_xml([3, 4])[:-99]}
    receipt = dock.load(as_zip(members), "--record", "СвЮЛ", "--id", "ОГРН")
    assert (receipt["status"], receipt["inserted"], "2.XML" in receipt["error"]) == ("loaded", 3, True)
    assert [one["ОГРН"] for one in dock.query("SELECT ОГРН ORDER BY ОГРН")] == list(map(register.ogrn, range(3)))


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("Movies_v1.7.2.xlsx", 27),
        ("TV_v1.7.3.xlsx", 8),
        ("All_v1.8.xlsx", 27 + 38),
        ("Avails_w_Volume_v1.8.xlsx", 33),
        ("Avails_noErrors_v2.3_v1.7.3.xlsx", 16 + 8),
    ],
)
def test_avails_workbooks_load_with_every_row_accounted_for(dock, samples, name, rows):
    receipt = dock.load(samples / "movielabs-avails" / name, *(f"--id={column}" for column in AVAILS_KEY))
    assert (receipt["read"], receipt["inserted"] + receipt["skipped"]) == (rows, rows)
    assert len(dock.query()) == receipt["inserted"]


def test_movielabs_xml(dock, samples):
    folder = samples / "movielabs-xml"
    for path in sorted(folder.glob("*[Mm][Ee][Cc]*.xml")):
        assert dock.load(path, "--record", "CoreMetadata", "--id", "Basic.ContentID")["read"] == 1
    veep = dock.query("SELECT Basic.WorkType AS Kind WHERE Basic.LocalizedInfo.TitleSort = 'Veep'")
    assert "series" in [one["Kind"].lower() for one in veep]
    avails = folder / "Avails_noErrors_v2.3.xml"
    receipt = dock.load(avails, "--record", "Avail", "--id", "ALID", "--collection", "avails")
    assert (receipt["read"], receipt["rejected"]) == (avails.read_text("utf-8").count("<avails:Avail>"), 0)


def test_the_egrul_samples(dock, samples):
    options = ("--record", "СвЮЛ", "--id", "ОГРН")
    assert dock.load(samples / "egrul-synthetic/fill.XML", *options)["inserted"] == 4
    region = "SELECT СвАдресЮЛ.АдресРФ.КодРегион AS Code WHERE ОГРН = '1111111111111'"
    assert dock.query(region) == [{"Code": "02"}]
    assert dock.load(samples / "egrul-synthetic/update.XML", *options)["updated"] > 0


def test_the_csv_samples(samples):
    def content(name):
        return (samples / "phpspreadsheet" / name).read_bytes()

    western = read(content("premiere.win1252.csv"), id="première", encoding="windows-1252").records
    assert western == read(content("premiere.utf16lebom.csv"), id="première").records
    assert "sixième" in next(iter(western.values())).values()
    with pytest.raises(BadFile, match="encoding ="):
        read(content("premiere.win1252.csv"), id="première")


def test_every_sample_is_read_or_refused_with_a_reason(samples):
    paths = [path for path in samples.glob("*/*") if path.parent.name not in ("LICENCES", "sqllogictest")]
    assert len(paths) > 60
    for path in paths:
        try:
            assert read(path.read_bytes()).part.sheets
        except BadFile as error:
            reason = "encrypted" if path.stem == "password" else "record =|column|no table|encoding =|header_row ="
            assert re.search(reason, str(error)), path.name


@pytest.mark.parametrize(
    "content",
    [
        "ID,Price\n1,1.234\n2,7\n",
        '[{"ID": 1, "Price": "1.234"}, {"ID": 2, "Price": 7}]',
        as_xlsx([["ID", "Price"], [1, "1.234"], [2, 7], [3, 4]]),
    ],
    ids=["csv", "json", "xlsx"],
)
def test_a_doubtful_point_among_numbers_is_not_answered_as_a_number(dock, content):
    dock.load("ID;Price\n1;9,5\n2;1.000,25\n3;4\n")
    [issue] = dock.load(content)["issues"]
    assert "decimal =" in issue["message"]
    assert [one["Price"] for one in dock.query("SELECT Price ORDER BY ID")] == [9.5, 7, 4]


@pytest.mark.parametrize("day", ["03/04/2025", "03/04/25"])
def test_a_doubtful_date_among_words_keeps_the_stored_date_and_says_so(dock, day):
    dock.load("ID,Day\n1,2024-01-31\n")
    retyped, issue = dock.load(f"ID,Day\n1,{day}\n2,soon\n3,later\n4,never\n")["issues"]
    assert retyped["message"] == '"Day" changes its type from date to text.'
    assert (issue["row"], dock.query("SELECT Day WHERE ID = 1")) == (2, [{"Day": "2024-01-31"}])
