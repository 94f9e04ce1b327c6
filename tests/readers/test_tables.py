"""Finding the table in a sheet, and the records in the table."""

import random
from datetime import datetime

import pytest

from chalicelib.core.errors import BadFile
from chalicelib.core.model import Marker
from tests.readers.files import as_csv, as_xls, as_xlsx, read

BODY = "1,Heat,1995\n2,Up,2009\n"
HEADER = "ID,Title,Year\n"
FILMS = {"1": {"ID": "1", "Title": "Heat", "Year": 1995}, "2": {"ID": "2", "Title": "Up", "Year": 2009}}
ROWS = [["ID", "Title", "Year"], [1, "Heat", 1995], [2, "Up", 2009]]


@pytest.mark.parametrize(
    "content",
    [
        "Catalogue; March\n\n" + HEADER + BODY,
        "Exported:,2024-01-31\nID,2024-117\n\n" + HEADER + BODY,
        "Film,Film,Facts\n" + HEADER + "//REQ,//REQ,//Opt\n" + BODY,
        ",,,\n,ID,Title,Year\n,1,Heat,1995\n,2,Up,2009\n",
        HEADER + "1,Heat,1995\n\n  \n,,\n id ,TITLE,Year\n2,Up,2009\n,,\n",
        "ID,Title,Year,\n1,Heat,1995,\n2,Up,2009,",
        HEADER + "1,Heat,1995,\n2,Up,2009,\n",
        'ID, Title, Year\r1.0, "Heat" , 1995.0\r2.0, "Up", 2009.0\r',
        "sep=;\n" + (HEADER + BODY).replace(",", ";"),
        "\ufeff ID\u200b,Title\u00a0,Year\n1\u200b,\u00a0Heat\0,1995\n2,Up\ufeff,2009\n",
        HEADER + '="1",Heat,1995\n"=""2""",Up,2009\n',
        *(as_csv(ROWS, delimiter) for delimiter in ";\t|"),
        *(as_csv(ROWS, encoding=encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32")),
        as_xlsx([["ID", "Facts", "Facts"], *ROWS]),
    ],
    ids=lambda content: ascii(content[:30]),
)
def test_an_untidy_table_reads_as_a_clean_one(content):
    found = read(content)
    assert (found.records, found.counts, found.issues) == (FILMS, (2, 0, 0), [])


@pytest.mark.parametrize(
    ("content", "row", "words"),
    [
        (HEADER + BODY + "Total,,4004\n", 4, "total"),
        (HEADER + BODY + "\nGrand Total:,2 films,\n", 5, "total"),
        (HEADER + "(number),(text),YYYY\n" + BODY, 2, "units"),
        (HEADER + "Unique key,Name of the film,\n" + BODY, 2, "units"),
        (HEADER + ",,years\n" + BODY, 2, "ID is empty"),
        (HEADER + BODY + "* Dates may change,,\n", 4, "note"),
        (HEADER + "1,Heat,1995\nCartoons,Cartoons,Cartoons\n2,Up,2009\n", 3, "heading"),
        (HEADER + BODY + "3,Me, Myself,2000\n", 4, "in quotes"),
        (HEADER + BODY + "1.23457E+15,Big,2000\n", 4, "lost digits"),
        (HEADER + BODY + "#N/A,Lost,2000\n", 4, "#N/A"),
        (as_xlsx([*ROWS, [1234567890123450.0, "Big", 2000]]), 4, "lost digits"),
    ],
    ids=lambda value: ascii(value)[-25:],
)
def test_a_row_that_is_no_record_is_rejected_by_its_number(content, row, words):
    found = read(content)
    assert (found.records, found.counts, [issue.row for issue in found.issues]) == (FILMS, (3, 0, 1), [row])
    assert words in found.said


def test_records_that_look_a_little_like_other_rows_load():
    found = read("ID,Name,Country\nIN,India,IN\nID,Indonesia,ID\nSUM,Soviet rouble,SU\nFR,,\nNZ,New Zealand,NZ\n")
    assert list(found.records) == ["IN", "ID", "SUM", "FR", "NZ"]
    assert list(read("Title,Year\nUp,2009\nTotal Recall,1990\nThe Thing,\n", id="Title").records)[1:] == [
        "Total Recall",
        "The Thing",
    ]


def test_slashes_and_the_name_id_in_a_value_make_no_comment_and_no_header():
    assert list(read("ID,Small,Large\n1,//cdn/a.jpg,//cdn/b.jpg\n").records) == ["1"]
    assert read("ID,Title,Country\n1,Heat,US\n,Bali,ID\n2,Up,US\n").column("Title") == ["Heat", "Up"]


def test_a_table_far_down_is_found():
    assert read("\n" * 20_000 + HEADER + BODY).records == FILMS


def test_a_second_table_is_read_by_its_own_header():
    found = read(HEADER + BODY + "\nSeasons,ID,Show\n3,7,Veep\n")
    assert found.records == FILMS | {"7": {"Seasons": 3, "ID": "7", "Show": "Veep"}}
    assert [(sheet.header_row, sheet.rows) for sheet in found.part.sheets] == [(1, 2), (5, 1)]


def test_a_second_table_without_an_id_is_not_loaded():
    found = read(HEADER + BODY + "\nDecade,Films,Share\n1990,1,50\n2000,1,50\n")
    assert (found.records, found.counts) == (FILMS, (5, 0, 3))


def test_repeated_and_blank_headers_keep_their_values():
    content = "ID,Genre,genre,,Audio 5.1,$ Price,_id\n1,a,b,c,d,e,f\n"
    assert read(content).records["1"] == {
        "ID": "1",
        "Genre": "a",
        "genre (2)": "b",
        "Column D": "c",
        "Audio 5%2E1": "d",
        "%24 Price": "e",
        "%5Fid": "f",
    }
    renamed = read(content, rename={"Genre (2)": "Subgenre", "Column D": "Notes"})
    assert (renamed.column("Subgenre"), renamed.column("Notes"), renamed.issues) == (["b"], ["c"], [])


def test_names_keep_their_first_spelling_and_a_near_one_is_pointed_out():
    known = {}
    read("ID,Title,Runtime,Genre 1\n1,Heat,170,Crime\n", known)
    found = read("id,TITLE,Run Time (min),Genre 2\n2,Up,96,Family\n", known)
    assert list(found.records["2"]) == ["ID", "Title", "Run Time (min)", "Genre 2"]
    assert [issue.column for issue in found.issues] == ["Run Time (min)"]
    assert 'rename = { "Run Time (min)" = "Runtime" }' in found.said
    assert read("Key,Mins\n3,90\n", known, rename={"key": "ID", "Mins": "runtime"}).records == {
        "3": {"ID": "3", "Runtime": 90}
    }


def test_sheets_merge_and_the_others_are_named():
    sheets = {
        "Guide": [["Column", "Meaning"], ["ID", "The key"], ["Title", "The name"], ["Year", "When"]],
        "Films": ROWS,
        "Technical": [["Codec", "ID"], ["AV1", 2]],
        "Countries": [["Name", "Code"], *(["Land" + code, code] for code in ("DE", "FR", "GB", "ID", "IN"))],
        "Old": [["ID", "Title"], [1, "Wrong"]],
    }
    content = as_xlsx(finish=lambda book: book.get_worksheet_by_name("Old").hide(), **sheets)
    for mode in ("merge", "replace"):
        found = read(content, mode=mode)
        assert found.records == {"1": FILMS["1"], "2": FILMS["2"] | {"Codec": "AV1"}}
        assert (found.counts, found.issues) == ((3, 1, 0), [])
    assert [sheet.name for sheet in found.part.sheets if sheet.ignored] == ["Guide", "Countries", "Old"]
    assert found.batches[-1].earlier == {"2": [("Films", 3, ["Title", "Year"])]}
    assert read(content, sheets="old").column("Title") == ["Wrong"]
    with pytest.raises(BadFile, match='Did you mean "Films"'):
        read(content, sheets="Film")


def test_header_row_chooses_among_headers():
    assert read("ID,Batch,By\nA,B,C\n" + HEADER + BODY, header_row=3).records == FILMS


def test_a_stray_cell_far_away_is_kept_and_named():
    found = read(as_xlsx(ROWS, lambda book: [book.worksheets()[0].write(cell, "x") for cell in ("XFD5000", "F2")]))
    assert found.records == {"1": FILMS["1"] | {"Column F": "x"}, "2": FILMS["2"]}
    assert (found.counts, {issue.row for issue in found.issues}) == ((3, 0, 1), {1, 5000})


def test_two_composite_keys_never_meet():
    rows = [["A", "B"], ["x|y", "z"], ["x", "y|z"], ["x\\", "|z"], ["", "z"], ["z", ""], ["", " "]]
    found = read(as_csv([[*row, "v"] for row in rows]), id=["A", "B"])
    assert list(found.records) == ["x\\|y|z", "x|y\\|z", "x\\\\|\\|z", "|z", "z|"]
    assert found.counts == (6, 0, 1)


def test_rows_with_one_id_apply_in_order():
    content = HEADER + "1,Heat,1994\n2,Up,2009\n1,,1995\n2,#N/A,2009\n"
    found = read(content)
    assert (found.records, found.counts) == (FILMS, (4, 2, 0))
    assert [(issue.row, issue.column) for issue in found.issues] == [(5, "Title"), (4, "Year")]
    assert read(content, mode="replace").records == {"1": {"ID": "1", "Year": 1995}, "2": FILMS["2"]}


def test_newer_by_holds_within_a_file():
    found = read("ID,At,V\n1,2024-02-01,new\n1,2024-01-01,old\n1,,none\n", newer_by="at")
    assert found.records == {"1": {"ID": "1", "At": datetime(2024, 2, 1), "V": "new"}}


def test_clear_and_error_cells_are_instructions():
    found = read(HEADER + "1,#CLEAR,#DIV/0!\n", clear="#CLEAR")
    assert found.records["1"] == {"ID": "1", "Title": Marker.CLEAR, "Year": Marker.KEEP}
    assert found.batches[0].marked
    assert [(issue.row, issue.column) for issue in found.issues] == [(2, "Year")]


def test_quotes():
    found = read('ID,Title\n1,"Weird Al" Live\n2,12" Single\n3,"Two\nlines, ""quoted"", yes"\n,x\n')
    assert found.column("Title") == ['"Weird Al" Live', '12" Single', 'Two\nlines, "quoted", yes']
    assert [issue.row for issue in found.issues] == [5]
    assert "stray quote" in read('ID,Title\n1,"Heat\n2,Single 12"\n').said


@pytest.mark.parametrize("above", ["//REQ x", "Total", ",x"])
def test_a_short_row_is_mentioned_also_below_one_that_is_no_record(above):
    found = read(f"ID,a,b\n{above}\n1,x,y\n2,z\n3,z\n")
    assert [issue.row for issue in found.issues if "taken as blank" in issue.message] == [4]


def test_short_rows_are_mentioned_once():
    found = read(HEADER + "1,Heat\n2,Up\n")
    assert (found.column("Title"), [issue.row for issue in found.issues]) == (["Heat", "Up"], [2])


@pytest.mark.parametrize(
    "content", ["", "\n\n", HEADER, "[]", '{"titles": []}', as_xlsx([]), as_xlsx(ROWS[:1])], ids=len
)
def test_no_rows_is_normal(content):
    assert read(content).counts == (0, 0, 0)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Report\nTitle,Asset ID\nHeat,1\n", 'no "ID" column.*Row 2 has Title, Asset ID. Set id = "Asset ID"'),
        ("Key,Country,Year\n1,ID,1995\n2,FR,2009\n", "header_row = 2"),
        (HEADER + '1,"Heat,1995\n2,Up,2009\n', "quote that opens in row 2"),
        (HEADER + '1,"Heat,1995\n2,"Up",2009\n', "quote that opens in row 2"),
        ((HEADER + "1,Amélie,2001").encode("cp1252"), "encoding ="),
        ((HEADER + BODY).encode("utf-16-le"), "encoding ="),
        (b"%PDF-1.7\n", "PDF"),
    ],
)
def test_a_refusal_names_its_cause(content, words):
    with pytest.raises(BadFile, match=f"^file: .*{words}"):
        read(content)


def test_the_encoding_setting_reads_a_code_page_and_a_byte_order_mark_overrides_it():
    for encoding in ("cp1251", "utf-8-sig"):
        assert read("ID,Имя\n1,Брат\n".encode(encoding), encoding="windows-1251").column("Имя") == ["Брат"]


def test_a_film_called_total_is_a_record():
    found = read(HEADER + "1,Total,1999\n2,Heat,1995\n3,Up,2009\n4,Sum,2020\n")
    assert (found.column("Title"), found.issues) == (["Total", "Heat", "Up", "Sum"], [])
    assert "may mark a total" in read(HEADER + BODY + "3,Total,4004\n").said
    by_title = "Title,Year\nHeat,1995\nUp,2009\n"
    assert read(by_title + "Total,1999\n", id="Title").column("Year") == [1995, 2009, 1999]
    for total in ("Total,4004\n", "Total,\n", "\nAverage,2002\n"):
        assert read(by_title + total, id="Title").counts == (3, 0, 1)


@pytest.mark.parametrize(
    "content",
    ["Partner,Acme\nContact,Sales\nRegion,EU\nKind,Full\nID,2024\nA1,5\n", "Key,Sales\nID,2024\nA1,5\n"],
)
def test_details_as_wide_as_the_header_do_not_hide_it(content):
    assert read(content).records == {"A1": {"ID": "A1", "2024": 5}}


def test_prose_over_two_lines_raises_no_issue():
    found = read('ID,Plot\n1,"A thief.\nA cop, too."\n')
    assert (found.column("Plot"), found.issues) == (["A thief.\nA cop, too."], [])


def test_a_record_of_words_amid_the_table_is_no_row_of_units():
    rows = "".join(f"a{at},1990,5\n" for at in range(25))
    found = read(f"ID,Year,Rating\n{rows}fade,Upcoming,Unrated\nb1,1991,6\n")
    assert (found.counts, found.records["fade"]["Year"]) == ((27, 0, 0), "Upcoming")
    assert "unlike the other IDs" in found.said


@pytest.mark.parametrize("write", [as_csv, as_xlsx, as_xls])
def test_a_table_that_is_mostly_blank(write):
    chance = random.Random(1)
    kinds = [[0, 1, 2.5], [False, True], ["a", " b ", " "], [datetime(2024, 1, 31)]]
    names = [f"Column {at}" for at in range(40)]
    table = [
        [f"r{n}" * (n != 700), *(chance.choice(kinds[at % 4]) if chance.random() < 0.03 else "" for at in range(40))]
        for n in range(2500)
    ]
    table[900][3] = "#CLEAR"
    found = read(write([["ID", *names], *table]), clear="#CLEAR")
    tidied = [[one.strip() if type(one) is str else one for one in row] for row in table if row[0]]
    expected = {row[0]: {k: v for k, v in zip(["ID", *names], row, strict=True) if v != ""} for row in tidied}
    expected["r900"]["Column 2"] = Marker.CLEAR
    assert {key: sorted(map(repr, one.items())) for key, one in found.records.items()} == {
        key: sorted(map(repr, one.items())) for key, one in expected.items()
    }


def test_a_second_header_is_found_in_a_column_that_is_mostly_blank():
    above = [[f"Film {n}", "", n] for n in range(100)]
    found = read(as_csv([["ID", "Note", "Year"], *above, ["Year", "ID", "Note"], [1995, "Heat 2", "new"]]))
    assert found.records["Heat 2"] == {"ID": "Heat 2", "Year": 1995, "Note": "new"}


def test_long_texts_are_checked_as_short_ones_are():
    prose = "word " * 100 + "end"
    rows = [["ID", "Text"], *([n, prose] for n in range(9)), [9, "#N/A"], [10, "#CLEAR"], [11, "a\0b"]]
    assert read(as_csv(rows), clear="#CLEAR").column("Text") == [*[prose] * 9, Marker.KEEP, Marker.CLEAR, "a\0b"]


@pytest.mark.parametrize("last", ["A3,Be", '"A3","Be"', "A3", "A"])
def test_a_short_last_row_with_no_line_end_is_cut_off(last):
    found = read(f"{HEADER}A1,Heat,1995\nA2,Up,2009\n{last}")
    assert (list(found.records), found.counts, found.part.cut_off) == (["A1", "A2"], (3, 0, 1), True)
    assert "cut off" in found.said


@pytest.mark.parametrize("last", ["3,Jaws,1975", "3,Jaws\n", "End of report", "Total,2", "\x1a", " "])
def test_other_endings_are_not_cut_off(last):
    assert not read(HEADER + BODY + last).part.cut_off


def test_a_table_that_fills_a_sheet_of_excel_may_be_cut_off():
    rows = "ID\n" + "\n" * 65_533 + "1\n2\n"
    assert [read(content).part.cut_off for content in (rows, rows + "3\n")] == [True, False]


def test_rejected_rows_give_their_ids_where_they_have_one():
    found = read(HEADER + BODY + "3.0,Me, Myself,2000\n,Lost,2000\n#N/A,Lost,2000\n")
    assert (found.counts, found.part.rejected_ids) == ((5, 0, 3), ["3"])


def test_a_quote_after_a_backslash():
    found = read('ID,A,B\n1,"Single 12\\"","x"\n2,"C:\\","y"\n3,"\\"Al\\", live","7\\""\n4,"a\\""b",z\n')
    assert (found.column("A"), found.column("B")[2]) == (['Single 12"', "C:\\", '"Al", live', 'a\\"b'], '7"')
    assert found.issues == []
    assert read('ID,A\n1,"12\\""\n2,x\n3,"7\\""\n4,y\n').column("A") == ['12"', "x", '7"', "y"]
    assert read(as_csv([["ID", "A"], [1, 'x\\"\ny']])).column("A") == ['x\\"\ny']


SWALLOWING = 'ID,Title,Year\n1,"Til Morning,1977\n2,Plain,2001\n\n4,Single 12",2003\n,Lost,2004\n'


def test_a_stray_quote_joins_no_rows():
    found = read(SWALLOWING.replace(",", "\t"))
    assert (found.column("Title"), found.issues[0].row) == (['"Til Morning', "Plain", 'Single 12"'], 6)
    with pytest.raises(BadFile, match="in row 2, a stray quote joins it to the row of 2"):
        read(SWALLOWING)


@pytest.mark.parametrize("value", ["one\ntwo", "one\ttab\ntwo", 'a "b"\n\tc'])
def test_tsv_that_is_quoted_keeps_its_lines_together(value):
    assert read(as_csv([["ID", "Text", "N"], [1, value, 5]], "\t")).column("Text") == [value]


PEOPLE = "Name,Job,Age\nAnn Lee,actor,60\nBob Ray,author,70\n{}\nCy Young,actor,80\nDi Fox,poet,9\n"


@pytest.mark.parametrize(
    ("row", "loads"),
    [
        ("Figures are provisional,,", False),
        ("Still Living:, ,", False),
        ("Other People,Other People,Other People", False),
        ("Eve Moss,,", True),
        ("Poets,,", True),
    ],
)
def test_a_row_with_only_an_id_among_full_rows_is_an_issue(row, loads):
    found = read(PEOPLE.format(row), id="Name")
    assert (len(found.records), [issue.row for issue in found.issues]) == (4 + loads, [4])


def test_many_rows_with_only_an_id_are_mentioned_once():
    found = read(HEADER + BODY + "".join(f"{at},,\n" for at in range(3, 20)))
    assert (len(found.records), [issue.row for issue in found.issues]) == (19, [4])


def test_a_comment_with_a_slash_missing_is_a_comment():
    assert read(HEADER + "/REQ,//REQ,//Opt\n" + BODY).records == FILMS
    assert list(read("ID,Small,Large\n/home,//cdn/a.jpg,//cdn/b.jpg\n").records) == ["/home"]


@pytest.mark.parametrize(
    "content",
    [
        ",Rent,,Buy,\nID,SD,HD,SD,HD\nA1,1,2,11,12\n",
        "Prices\n,Buy,Buy,Rent,Rent\nID,SD,HD,SD,HD\nA1,11,12,1,2\n,Buy,Buy,Rent,Rent\nID,SD,HD,SD,HD\n",
        "ID,Rent,,Buy,\n,SD,HD,SD,HD\nA1,1,2,11,12\n",
        "ID,Rent,Rent,Buy,Buy\nID,SD,HD,SD,HD\nA1,1,2,11,12\n",
        ",SD,,HD,\nID,Rent SD,Buy SD,Rent HD,Buy HD\nA1,1,11,2,12\n",
    ],
)
def test_repeated_names_take_the_name_of_their_group(content):
    found = read(content)
    assert found.records == {"A1": {"ID": "A1", "Rent SD": 1, "Rent HD": 2, "Buy SD": 11, "Buy HD": 12}}
    assert found.issues == []


def test_groups_of_groups_and_renames():
    content = ",US,,,,UK\n,Rent,,Buy,,Rent\nID,SD,HD,SD,HD,SD\nA1,1,2,3,4,5\n"
    assert list(read(content).records["A1"])[1:] == ["US Rent SD", "Rent HD", "US Buy SD", "Buy HD", "UK Rent SD"]
    assert read(content, rename={"Buy HD": "Price"}).column("Price") == [4]
    assert read(content, rename={"HD (2)": "Price"}).column("Price") == [4]


@pytest.mark.parametrize("above", ["Catalogue", "Partner,Acme", "Partner,Acme,March", "Sent:,today,By:,Ann"])
def test_a_title_is_no_group(above):
    assert list(read(f"{above}\nID,Genre,Genre,Year\n1,a,b,5\n").records["1"]) == ["ID", "Genre", "Genre (2)", "Year"]


def test_unnamed_columns_do_not_resemble_each_other():
    known = {}
    read("ID,,Title\n1,a,b\n", known)
    assert "resembles" not in read("ID,Title,\n1,b,a\n", known).said


@pytest.mark.parametrize(
    "content",
    ["ID,A,B\n1,1,1\n2,3,4\n5,6,7\n8,8,8\n9,1,2\n", "ID,A,B\nUp,Up,Up\nHeat,Heat,Fuego\nJaws,Hai,Lo\nIt,It,It\n"],
)
def test_cells_that_happen_to_equal_the_id_make_no_heading(content):
    assert read(content).issues == []
