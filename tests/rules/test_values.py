"""Rules for single values: types, ranges, allowed values, patterns, formats, aliases and lists."""

import csv
import io
import json
from string import ascii_uppercase, digits
from textwrap import wrap

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from stdnum.iso7064 import mod_37_36

from chalicelib.rules.formats import format_named
from tests.support.dock import csv_bytes


def fields(dock, text, feed=""):
    dock.configure(f"[feeds.acme]\n{feed}\n[collections.metadata.fields]\n{text}")


def cells(receipt):
    return [(one["row"], one["column"], one["id"], one["value"], one["kind"]) for one in receipt["issues"]]


def workbook(*rows):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    return content.getvalue()


@pytest.mark.parametrize(
    ("rule", "good", "stored", "bad", "kind"),
    [
        ('type = "number"', "12.5", 12.5, "soon", "type"),
        ('type = "boolean"', "Yes", True, "maybe", "type"),
        ('type = "date"', "2024-01-31", "2024-01-31", "01/02/2024", "type"),
        ('type = "date:%d.%m.%Y"', "01.02.2024", "2024-02-01", "31.02.2024", "type"),
        ("min = 1888, max = 2100", "1888", 1888, "20019", "range"),
        ("min = 2000-01-01", "2000-01-01", "2000-01-01", "1999-12-31", "range"),
        ('values = ["G", "PG-13"]', "pg-13", "PG-13", "X", "values"),
        ("values = [1, 2]", "2", 2, "3", "values"),
        (r"pattern = '\w\d{2}'", "Ж07", "Ж07", "Ж071", "pattern"),
        ("pattern = '(a+)+b'", "aab", "aab", "a" * 200, "pattern"),
        ('format = "eidr"', "10.5240/7791-8534-2C23-9030-8610-5", None, "10.5240/7791-8534-2C23-9030-8611-5", "format"),
        ('format = "gtin"', "036000291452", None, "036000291453", "format"),
        ('format = "isbn"', "978-0-306-40615-7", None, "978-0-306-40615-8", "format"),
        ('format = "isan"', "0000-0000-D07A-0090-Q-0000-0000-X", None, "0000-0000-D07A-0091-Q-0000-0000-X", "format"),
        ('format = "ogrn"', "1027700132195", None, "1027700132196", "format"),
        ('format = "inn"', "7707083893", None, "7707083894", "format"),
        ('format = "country"', "NA", None, "UK", "format"),
        ('format = "language"', "pt-BR", None, "English", "format"),
    ],
)
def test_an_invalid_value_is_an_issue_and_is_left_out(dock, rule, good, stored, bad, kind):
    fields(dock, f"V = {{ {rule} }}")
    receipt = dock.load(csv_bytes(["ID", "V", "Title"], [1, good, "One"], [2, bad, "Two"]))
    assert cells(receipt) == [(3, "V", "2", bad, kind)]
    assert dock.query("SELECT V, Title") == [{"V": stored or good, "Title": "One"}, {"V": None, "Title": "Two"}]


@pytest.mark.parametrize("mode", ["merge", "replace", "snapshot"])
def test_the_earlier_value_stays(dock, mode):
    fields(dock, "Year = { max = 2100 }", f'mode = "{mode}"')
    dock.load("ID,Title,Year\n1,Old,2019\n", "--feed", "acme")
    receipt = dock.load("ID,Title,Year\n1,New,20019\n", "--feed", "acme")
    assert (receipt["updated"], dock.query()) == (1, [{"ID": "1", "Title": "New", "Year": 2019}])


def test_each_row_of_a_repeated_id_is_judged_alone(dock):
    fields(dock, 'Year = { max = 2100 }\nRating = { values = ["G"], on_invalid = "reject" }')
    receipt = dock.load("ID,Year,Rating,Title\n1,2001,G,A\n1,20019,,\n2,2002,G,B\n2,2003,X,C\n3,2004,X,D\n")
    assert [receipt[count] for count in ("read", "inserted", "skipped", "rejected")] == [5, 2, 1, 2]
    assert dock.query("SELECT Year, Title") == [{"Year": 2001, "Title": "A"}, {"Year": 2002, "Title": "B"}]


def test_a_declared_type_never_flips(dock):
    fields(dock, 'Year = { type = "number", on_invalid = "warn" }\nCode = { type = "text" }', 'types.Code = "number"')
    receipt = dock.load("ID,Year,Code\n1,900,1\n2,soon,2\n3,later,3\n4,never,4\n", "--feed", "acme")
    assert [issue["id"] for issue in receipt["issues"]] == ["2", "3", "4"]
    assert {one["name"]: one["type"] for one in dock.json("fields")}["Year"] == "number"
    assert dock.query("SELECT Year, Code LIMIT 2") == [{"Year": 900, "Code": "1"}, {"Year": "soon", "Code": "2"}]


@pytest.mark.parametrize(
    ("sent", "stored"),
    [(["5", "1,234"], [5, None]), (["1.5", "2,5", "1.234"], [1.5, 2.5, None]), (["$5", "€5", "6"], [5, None, 6])],
)
def test_a_number_in_doubt_costs_only_its_own_cell(dock, sent, stored):
    fields(dock, "Price = { min = 0 }")
    receipt = dock.load(csv_bytes(["ID", "Price"], *enumerate(sent)))
    assert [one["Price"] for one in dock.query()] == stored
    assert [one["kind"] for one in receipt["issues"]].count("type") == stored.count(None)


def test_a_declaration_reaches_the_stored_records_with_the_next_delivery(dock):
    dock.load("ID,Year,Tags\n1,soon,x\n2,later,y\n")
    fields(dock, 'Year = { type = "number" }\nTags = { list = true }')
    dock.load("ID,Year\n3,2001\n")
    assert dock.query("SELECT Tags WHERE ID = '1'") == [{"Tags": ["x"]}]
    assert dock.query("SELECT ID WHERE Year > 300") == [{"ID": "3"}]


def test_an_invalid_id_rejects_its_row(dock):
    fields(dock, "ID = { min = 1, max = 99 }", 'id_prefix = "a:"')
    receipt = dock.load("ID,Title\n7,A\n100,B\n", "--feed", "acme")
    assert (receipt["rejected"], cells(receipt)) == (1, [(3, "ID", "a:100", "100", "range")])
    assert dock.query() == [{"ID": "a:7", "Title": "A"}]


def test_split_cells_are_arrays_that_survive_an_export(dock):
    fields(dock, 'Genres = { split = ",", values = ["Music", "Drama"] }\nDiscs = { split = ";", type = "number" }')
    receipt = dock.load('ID,Genres,Discs\n1,"Music, drama,",1;2\n2,"Drama,Opera",3\n3,Opera,;\n')
    assert cells(receipt) == [(3, "Genres", "2", "Opera", "values"), (4, "Genres", "3", "Opera", "values")]
    assert dock.query("SELECT Genres, Discs") == [
        {"Genres": ["Music", "Drama"], "Discs": [1, 2]},
        {"Genres": ["Drama"], "Discs": [3]},
        {"Genres": None, "Discs": None},
    ]
    assert dock.query("SELECT ID WHERE Genres = 'Drama' AND Discs > 2") == [{"ID": "2"}]
    for form in ("csv", "json"):
        assert dock.load(dock.run("query", "--format", form).stdout)["unchanged"] == 3


def test_a_list_is_an_array_before_any_record_repeats_it(dock):
    fields(dock, '"Cast.Actor" = { list = true }\nTags = { list = true }')
    dock.load("<r><F><ID>1</ID><Cast><Actor>Ann</Actor></Cast></F></r>", "--record", "F")
    dock.load('[{"ID": 2, "Tags": ["x"]}, {"ID": 3, "Tags": "y"}]')
    assert [(one.get("Cast"), one.get("Tags")) for one in dock.query()] == [
        ({"Actor": ["Ann"]}, None),
        (None, ["x"]),
        (None, ["y"]),
    ]
    assert dock.load('[{"ID": 2, "Tags": ["x"]}]')["unchanged"] == 1


def test_rules_reach_nested_paths_and_the_earlier_value_stays_there_too(dock):
    rules = (
        '"Info/Year" = { max = 2100, aliases = ["Jahr"] }\n"Cut.Minutes" = { min = 1 }\n"Info.Tags" = { split = "," }'
    )
    fields(dock, rules, 'record = "F"\nignore = "Info.Secret"\nblank = "-"')
    film = '<r><F><ID>1</ID><Info>{}<Secret>s</Secret></Info><Cut><Minutes unit="m">90</Minutes></Cut>{}</F></r>'
    dock.load(film.format("<Jahr>2001</Jahr><Note>-</Note>", ""), "--feed", "acme")
    receipt = dock.load(
        film.format("<Year>20019</Year><Tags>a,b</Tags>", "<Cut><Minutes>0</Minutes></Cut>"), "--feed", "acme"
    )
    assert cells(receipt)[-2:] == [(1, "Info.Year", "1", "20019", "range"), (1, "Cut.Minutes", "1", "0", "range")]
    [record] = dock.query()
    assert record["Info"] == {"Year": 2001, "Tags": ["a", "b"]}
    assert record["Cut"] == [{"Minutes": {"unit": "m", "#text": 90}}, {}]


def test_aliases_name_a_field_unless_its_own_name_is_there(dock):
    fields(dock, 'ID = { aliases = "Number" }\nTitle = { aliases = ["Name", "Titel"] }')
    dock.load("Number,TITEL\n1,Eins\n")
    dock.load('[{"ID": 2, "name": "Two"}]')
    dock.load("ID,Name,Title\n3,Ann,Three\n")
    assert [(one["Title"], one.get("Name")) for one in dock.query()] == [
        ("Eins", None),
        ("Two", None),
        ("Three", "Ann"),
    ]


ROWS = ["ID", "Title", "Year", "Internal cost", "Price [USD]"], [1, "N/A", -999, 5, 6], [2, "N/A Story", 2001, 7, 8]


@pytest.mark.parametrize(
    "content",
    [csv_bytes(*ROWS), workbook(*ROWS), json.dumps([dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]])],
    ids=["csv", "xlsx", "json"],
)
def test_blank_cells_and_ignored_columns_are_not_loaded(dock, content):
    dock.configure('[defaults]\nblank = ["N/A", "-999"]\nignore = ["internal *", "* [USD]", "I?"]')
    assert dock.load(content)["issues"] == []
    assert dock.query("SELECT Title, Year") == [{"Title": None, "Year": None}, {"Title": "N/A Story", "Year": 2001}]
    assert [one["name"] for one in dock.json("fields")] == ["ID", "Title", "Year"]


def test_corrections_are_bound_too(dock):
    fields(dock, 'Year = { max = 2100 }\nGenres = { split = "," }')
    dock.load("ID,Year,Genres\n1,2001,Drama\n")
    refused = dock.run("set", "1", "Year=20019")
    assert refused.exit_code and "is above the maximum, 2100" in refused.output
    assert cells(dock.load("ID,Year\n1,20019\n", "--correct")) == [(2, "Year", "1", "20019", "range")]
    dock.json("set", "1", "Genres=Music, Live")
    assert dock.query() == [{"ID": "1", "Year": 2001, "Genres": ["Music", "Live"]}]


def test_the_issues_file_has_the_id_and_value_of_each_cell(dock):
    receipt = dock.load("ID,Year\n1,2001\n2,#N/A\n3,TBD\n4,=TBD\n5,2002\n6,2003\n7,2004\n,2005\n1,2006\n")
    rows = csv.DictReader(io.StringIO(dock.run("deliveries", receipt["id"], "--issues").stdout.lstrip("\ufeff")))
    assert sorted((int(one["row"]), one["id"], one["value"], one["kind"]) for one in rows if one["row"]) == [
        (3, "2", "#N/A", "unreadable"),
        (4, "3", "TBD", "mixed"),
        (5, "4", "'=TBD", "mixed"),
        (9, "", "", "id"),
        (10, "1", "2006", "duplicate"),
    ]


def test_a_collection_remembers_its_id(dock):
    dock.configure('[feeds.acme]\n[feeds.strict]\nid = "ID"')
    dock.load("Code,Title\nA,One\n", "--id", "Code")
    assert dock.load("Code,Title\nA,Uno\n")["updated"] == 1
    assert dock.load("Code,Year\nA,2001\n", "--feed", "acme")["updated"] == 1
    assert dock.json("replay", "acme")["status"] == "loaded"
    assert dock.load("Code,Title\nB,Two\n", "--feed", "strict")["status"] == "failed"
    dock.load("ID,Title\n9,Nine\n", "--feed", "acme")
    assert dock.query("SELECT ID, Code, Year ORDER BY Code") == [
        {"ID": "9", "Code": None, "Year": None},
        {"ID": None, "Code": "A", "Year": 2001},
    ]


@pytest.mark.parametrize(
    ("rule", "sent", "stored"),
    [
        ('format = "country"', "us", "US"),
        ('format = "language"', "ZH_hant-tw", "zh-Hant-TW"),
        ('format = "territory"', "us,ca-qc", "US, CA-QC"),
        ('type = "date", words = ["Open"]', "OPEN", "Open"),
        ('values = ["1.0", "5.1"]', 1.0, "1.0"),
        ("max = 2024-12-31", "2024-12-31 10:00", "2024-12-31T10:00:00"),
    ],
)
@pytest.mark.parametrize("key", ["ID", "V"])
def test_a_valid_value_is_stored_in_its_standard_spelling(dock, rule, sent, stored, key):
    fields(dock, f"V = {{ {rule} }}")
    assert dock.load(workbook(["ID", "V"], [1, sent]), "--id", key)["issues"] == []
    assert dock.query("SELECT V") == [{"V": stored}]


def test_of_two_aliases_the_first_listed_is_the_field(dock):
    fields(dock, 'Title = { aliases = ["Name", "Titel"] }')
    dock.load("ID,Titel,Name\n1,Eins,One\n")
    dock.load('[{"ID": 2, "Titel": "Zwei", "Name": "Two"}, {"ID": 3, "Name": "Ann", "title": "Three"}]')
    assert dock.query() == [
        {"ID": "1", "Titel": "Eins", "Title": "One", "Name": None},
        {"ID": "2", "Titel": "Zwei", "Title": "Two", "Name": None},
        {"ID": "3", "Titel": None, "Title": "Three", "Name": "Ann"},
    ]


def test_an_object_that_is_left_out_adds_no_fields(dock):
    fields(dock, 'Title = { values = ["A"] }')
    dock.load('[{"ID": 1, "Title": {"x": "Q"}}, {"ID": 2, "Title": "A"}]')
    assert [one["name"] for one in dock.json("fields")] == ["ID", "Title"]


def test_blank_holds_for_the_numbers_of_nested_json(dock):
    dock.configure('[defaults]\nblank = ["0"]')
    dock.load('[{"ID": 1, "N": 0, "Info": {"Year": 0, "HD": false}}, {"ID": 2, "N": 3, "Info": {"Year": 5}}]')
    assert [(one.get("N"), one["Info"]) for one in dock.query()] == [(None, {"HD": False}), (3, {"Year": 5})]


def test_a_bad_date_is_told_with_the_format_that_it_was_read_by(dock):
    fields(dock, 'Day = { type = "date:%d/%m/%Y" }', 'types.Day = "date:%m/%d/%Y"')
    [issue] = dock.load("ID,Day\n1,31/01/2025\n", "--feed", "acme")["issues"]
    assert "of the form %m/%d/%Y" in issue["message"]


@pytest.mark.parametrize("rule", ['type = "number"', "min = 0"])
def test_only_the_amount_in_another_currency_is_invalid(dock, rule):
    dock.configure(f"[collections.metadata.fields]\nP = {{ {rule} }}\n")
    receipt = dock.load("ID,P\n1,€9\n2,$5\n3,$6\n")
    assert [row.get("P") for row in dock.query()] == [None, 5, 6]
    assert any(one["message"].startswith('"€9" is not in $') for one in receipt["issues"])


@given(st.text("0123456789ABCDEFabcdef", min_size=20, max_size=20))
def test_an_eidr_has_the_one_check_character_that_the_standard_gives(suffix):
    start, is_valid = "10.5240/" + "-".join(wrap(suffix, 4)), format_named("eidr").is_valid
    valid = [last for last in digits + ascii_uppercase if is_valid(f"{start}-{last}")]
    assert valid == [mod_37_36.calc_check_digit(suffix.upper())]
