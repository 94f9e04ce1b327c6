"""The likes of `N/A` are no values, in XML and in a first file too."""

from datetime import datetime

import pytest

from tests.readers.files import read


def xml(*years, tag="<Y>{}</Y>"):
    return "<r>" + "".join(f"<c><ID>{at}</ID>{tag.format(one)}</c>" for at, one in enumerate(years)) + "</r>"


@pytest.mark.parametrize("value", ["1999", "2024-01-31", "31.01.2024"])
@pytest.mark.parametrize("unknown", ["N/A", "NA", "(null)", "0000-00-00"])
def test_unknown_is_a_blank_among_values_in_xml(value, unknown):
    known = {}
    found = read(xml(value, unknown, "TBD"), known, record="c")
    assert found.column("Y") == [value, None, "TBD"]
    assert f'"{unknown}" is no value' in found.said
    assert read(xml("", unknown), known, record="c").column("Y") == [None, None]


def test_it_is_a_blank_at_any_depth_and_beside_elements_with_attributes():
    assert read(xml("N/A", "5", tag="<Y><Z>{}</Z><W>1</W></Y>"), record="c").column("Y")[0] == {"W": "1"}
    mixed = "<r><c><ID>1</ID><Y a='b'>5</Y></c><c><ID>2</ID><Y>N/A</Y></c><c><ID>3</ID><Y>7</Y></c></r>"
    assert read(mixed, record="c").column("Y")[1:] == [None, "7"]


def test_it_stays_among_words_in_an_id_and_in_stated_text():
    assert read(xml("NA", "US", "N/A"), record="c").column("Y") == ["NA", "US", "N/A"]
    assert read(xml("NA"), record="c").column("Y") == ["NA"]
    assert read(xml("1", "N/A"), record="c", types={"Y": "text"}).column("Y") == ["1", "N/A"]
    assert list(read(xml("1", "N/A"), record="c", id=["ID", "Y"]).records) == ["0|1", "1|N/A"]


def test_no_file_writes_it_over_a_year_from_xml(dock):
    dock.load(xml("1999", "2000"), "--record", "c")
    assert dock.load("ID,Y\n0,N/A\n1,2000\n")["unchanged"] == 2
    dock.configure('[feeds.acme]\nrecord = "c"\nmode = "merge"\n')
    assert dock.load(xml("N/A", "2000"), "--feed", "acme")["unchanged"] == 2


@pytest.mark.parametrize("stored", ["1999", "2024-01-31"])
def test_other_programs_words_for_it_are_blanks(stored):
    known = {}
    read(f"ID,Y\n1,{stored}\n", known)
    assert read("ID,Y\n1,(null)\n2,nil\n3,NaT\n4,<NA>\n", known).column("Y") == [None] * 4


def test_a_first_column_of_nothing_else_is_blank_unless_it_may_be_words():
    assert read("ID,Y\n1,N/A\n2,NULL\n").column("Y") == [None, None]
    assert read(xml("N/A", "NULL"), record="c").column("Y") == [None, None]
    assert read("ID,Y\n1,NA\n2,None\n").column("Y") == ["NA", "None"]
    known = {}
    read("ID,Y\n1,Heat\n", known)
    assert read("ID,Y\n1,N/A\n", known).column("Y") == ["N/A"]


@pytest.mark.parametrize("first", ["ID,Y\n1,NA\n2,NA\n", xml("None", "None")])
@pytest.mark.parametrize(("sent", "value"), [("5", 5), ('"1,234"', 1234), ("2024-01-31", datetime(2024, 1, 31))])
def test_a_first_column_of_such_words_has_no_say_in_later_files(first, sent, value):
    known = {}
    read(first, known, **{"record": "c"} if "<c>" in first else {})
    assert read(f"ID,Y,Price\n3,{sent},1.5\n4,NA,2.5\n", known).column("Y") == [value, None]


def test_the_first_values_say_how_to_be_rid_of_the_earlier_words(dock):
    dock.configure("[feeds.acme]")
    dock.load("ID,Y\n1,None\n", "--feed", "acme")
    assert "blank, and replay" in str(dock.load("ID,Y\n2,5\n", "--feed", "acme")["issues"])
    assert not dock.load("ID,Y\n3,6\n", "--feed", "acme")["issues"]
    dock.configure('[feeds.acme]\nblank = ["None"]')
    dock.run("replay", "acme")
    assert [row["Y"] for row in dock.query()] == [None, 5, 6]
