"""The workbook of a delivery's issues, and loading it again once it is mended."""

import csv
import io
import json

import openpyxl
import pytest

from chalicelib.core.excerpts import EXPLANATIONS
from tests.readers.files import as_xlsx, as_zip
from tests.readers.test_pgp import gpg  # noqa: F401

RULES = '[collections.metadata.fields]\nYear = { type = "number", max = 2100, on_invalid = "reject" }\n'


def issues_workbook(dock, receipt):
    path = dock.folder / "issues.xlsx"
    result = dock.run("deliveries", receipt["id"], "--issues", "-o", path)
    assert result.exit_code == 0, result.stderr
    return openpyxl.load_workbook(path)


def marked(book):
    return [cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.fill.fill_type]


def saved(book):
    book.save(content := io.BytesIO())
    return content.getvalue()


def mended(dock, receipt, value):
    book = issues_workbook(dock, receipt)
    assert marked(book)
    for cell in marked(book):
        cell.value = value
    return book


def send(dock, content, name="mended.xlsx"):
    return dock.load(content if isinstance(content, str | bytes) else saved(content), "--feed", "acme", name=name)


def test_it_has_the_partner_s_own_names_and_text_with_the_bad_cell_marked(dock):
    dock.configure('[feeds.acme]\nid = ["No", "Land"]\nid_prefix = "a:"\nrename = { Jahr = "Year" }\n' + RULES)
    receipt = send(dock, "No,Land,Jahr,Note\n001,DE,1999,fine\n007,US,20019,=1+1\n")
    book = issues_workbook(dock, receipt)
    header, row = book.worksheets[0].iter_rows()
    assert [cell.value for cell in header] == ["No", "Land", "Jahr", "Note", EXPLANATIONS]
    assert [(cell.value, cell.data_type) for cell in row[:4]] == [(one, "s") for one in ("007", "US", "20019", "=1+1")]
    assert marked(book) == [row[2]]
    assert "2100" in row[2].comment.text.replace(",", "")
    assert row[4].value.startswith('Row 3. Jahr: "20019"')
    row[2].value = 2019
    again = send(dock, book)
    assert (again["inserted"], again["issue_count"], again["new_fields"]) == (1, 0, [])
    assert dock.query("Land = 'US'") == [{"No": "a:007", "Land": "US", "Year": 2019, "Note": "=1+1"}]


FILES = {
    "csv": "ID,G,Year\n1,a,1999\n2,a,YEAR\n",
    "json": '[{"ID": 1, "G": "a", "Year": 1999}, {"ID": 2, "G": "a", "Year": YEAR, "a.b": {"x": [], "n": 2.5},'
    ' "Cast": [{"Name": "json:Ann", "No": "007"}, null, {"Name": "Bo", "Big": 1234567890123456789, "On": true}]}]',
    "xml": '<r><t ID="1"><G>a</G><Year>1999</Year></t><t ID="2"><G>a</G><Year>YEAR</Year>'
    '<P role="x">Ann</P><P>007</P><E/></t></r>',
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("setting", ['mode = "snapshot"', 'replace_by = ["G"]'])
def test_mended_it_gives_what_a_clean_file_does_and_withdraws_nothing(dock, kind, setting):
    record = 'record = "t"' if kind == "xml" else ""
    dock.configure(f"[feeds.acme]\nhold_withdrawals_above = 1\n{setting}\n{record}\n{RULES}")
    receipt = send(dock, FILES[kind].replace("YEAR", "20019"))
    again = send(dock, mended(dock, receipt, 2019))
    assert (again["status"], again["read"], again["inserted"], again["withdrawn"]) == ("loaded", 1, 1, 0)
    assert send(dock, FILES[kind].replace("YEAR", "2019"))["unchanged"] == 2
    assert dock.json("replay", "acme")["status"] == "loaded"
    assert len(dock.query()) == 2


@pytest.mark.parametrize("damage", ["saved as CSV", "no last column", "no last sheet", "no rows"])
def test_either_of_its_signs_keeps_a_snapshot_from_withdrawing(dock, damage):
    dock.configure(f'[feeds.acme]\nmode = "snapshot"\n{RULES}')
    book = mended(dock, send(dock, FILES["csv"].replace("YEAR", "20019")), 2019)
    if damage == "saved as CSV":
        csv.writer(text := io.StringIO()).writerows(book.worksheets[0].values)
        book = text.getvalue()
    elif damage == "no last column":
        book.worksheets[0].delete_cols(4)
    else:
        book.remove(book.worksheets[damage == "no last sheet"])
    again = send(dock, book)
    assert (again["status"], again["withdrawn"], again["new_fields"]) == ("loaded", 0, [])
    assert len(dock.query()) == (1 if damage == "no rows" else 2)


def test_sent_twice_it_is_not_taken_for_a_whole_file_that_has_not_changed(dock, monkeypatch):
    monkeypatch.setattr("chalicelib.flows.load.resent.SMALLEST_BYTES", 0)
    dock.configure(f'[feeds.acme]\nmode = "snapshot"\n{RULES}')
    content = saved(mended(dock, send(dock, FILES["csv"].replace("YEAR", "20019")), 2019))
    assert [send(dock, content)["withdrawn"] for _ in range(3)] == [0, 0, 0]


def test_a_record_s_rows_on_other_sheets_come_along_and_the_next_snapshot_is_still_guarded(dock):
    dock.configure(f'[feeds.acme]\nmode = "snapshot"\nheader_row = 2\n{RULES}'.replace(', on_invalid = "reject"', ""))
    tables = {
        "Films": [["Export"], ["ID", "Year"], [1, 1999], [2, 20019]],
        "Cast": [["Export"], ["ID", "Star"], [1, "Ann"], [2, "Bo"]],
        "Shorts": [["Export"], ["ID", "Year"], [3, 2001]],
    }
    book = mended(dock, send(dock, as_xlsx(**tables)), 2019)
    assert book.sheetnames == ["Films", "Cast", EXPLANATIONS]
    assert send(dock, book)["status"] == "loaded"
    assert dock.query("ID = '2'") == [{"ID": "2", "Year": 2019, "Star": "Bo"}]
    del tables["Shorts"]
    held = send(dock, as_xlsx(**tables))
    assert '"Shorts"' in " ".join(held["holds"])
    assert [cell.value for cell in marked(issues_workbook(dock, held))] == [20019]


def test_an_archive_of_several_formats_comes_back_as_one_workbook(dock):
    dock.configure(f'[feeds.acme]\nrecord = "t"\n{RULES}')
    members = {
        "a.csv": "ID,Year\n1,20019\n2,1999\n",
        "b.json": json.dumps({"t": [{"ID": 3, "Year": 20019}]}),
        "c.xml": "<r><t><ID>4</ID><Year>20019</Year></t><t><ID>5</ID></t></r>",
        "d.json": '[{"ID": ',
    }
    book = mended(dock, send(dock, as_zip(members)), 20018)
    assert "d.json" in str(list(book[EXPLANATIONS].values))
    second = mended(dock, send(dock, book), 2019)
    assert [row.count(EXPLANATIONS) for row in second.worksheets[0].values] == [1, 0]
    assert (send(dock, second)["new_fields"], len(dock.query("Year = 2019"))) == ([], 3)


def test_values_that_other_rows_settled_keep_their_reading(dock):
    dock.configure(f'[feeds.acme]\nid = ["ID", "From"]\n{RULES}')
    text = 'ID,From,To,Price,Year\n1,25/04/2020,26/04/2020,"2,5",1999\n2,03/04/2020,05/04/2020,"1,234",YEAR\n'
    assert send(dock, mended(dock, send(dock, text.replace("YEAR", "20019")), 2019))["issue_count"] == 0
    assert send(dock, text.replace("YEAR", "2019"))["unchanged"] == 2


def test_a_missing_column_is_added_and_a_shifted_row_stays_rejected_until_it_is_mended(dock):
    dock.configure("[feeds.acme]\n[collections.metadata.fields]\nTitle = { required = true }")
    book = issues_workbook(dock, send(dock, "ID,Star,Year\n1,Ann,1999\n2,Bo, Jr,2001\n3,Cy,2002\n"))
    sheet = book.worksheets[0]
    assert [cell.value for cell in sheet[1]][:5] == ["ID", "Star", "Year", "Title", EXPLANATIONS]
    for row in (2, 3, 4):
        sheet.cell(row, 4).value = "Film"
    assert send(dock, book)["rejected"] == 1
    assert [one["ID"] for one in dock.query()] == ["1", "3"]


def test_its_delete_row_does_not_empty_a_group(dock):
    dock.configure(f'[feeds.acme]\nreplace_by = ["G"]\ndelete_when = {{ Do = "drop" }}\n{RULES}')
    receipt = send(dock, "ID,G,Do,Year\n9,a,drop,20019\n1,a,,1999\n")
    again = send(dock, mended(dock, receipt, 2019))
    assert (again["read"], again["skipped"], len(dock.query())) == (1, 1, 1)
    assert "whole file" in again["issues"][0]["message"]


def test_an_encrypted_file_is_opened_again(dock, gpg):  # noqa: F811
    dock.configure(f'[feeds.acme]\npgp_key = "{gpg.key()}"\n{RULES}')
    receipt = send(dock, gpg.encrypt(FILES["csv"].replace("YEAR", "20019").encode()))
    assert send(dock, mended(dock, receipt, 2019))["inserted"] == 1


def test_a_failed_file_gives_its_error(dock):
    assert '"ID"' in str(list(issues_workbook(dock, dock.load("Name,Year\na,1\n"))[EXPLANATIONS].values))
