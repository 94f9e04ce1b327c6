"""JSON and XML."""

from datetime import datetime

import pytest

from chalicelib.core.errors import BadFile
from tests.readers.files import read, read_parts

ONE, TWO = '{"ID": 1, "Cast": [{"Name": "A"}]}', '{"ID": "2", "Cast": []}'
BOTH = {"1": {"ID": "1", "Cast": [{"Name": "A"}]}, "2": {"ID": "2", "Cast": []}}
XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'


@pytest.mark.parametrize(
    "content",
    [
        f"[{ONE},\n{TWO}]",
        f"{ONE}\r\n\r\n{TWO}",
        f'{{"count": 2, "tags": ["x"], "data": {{"titles": [{ONE}, {TWO}]}}, "next": null}}',
        f"[{ONE}, {TWO}]".encode("utf-16"),
    ],
)
def test_the_layouts_of_json(content):
    assert read(content).records == BOTH


def test_a_wrapper_larger_than_a_record_is_streamed():
    many = ",".join(f'{{"ID": {number}, "Text": "{"x" * 1000}"}}' for number in range(5000))
    assert read(f'{{"titles": [{many}], "count": 5000}}').counts == (5000, 0, 0)


def test_a_wrapper_that_could_be_a_record_is_settled_by_the_setting():
    content = f'{{"id": "export-7", "titles": [{ONE}, {TWO}]}}'
    assert 'record = "titles"' in read(content).said
    assert read(content, record="titles").records == BOTH


def test_json_values_arrive_exactly():
    content = (
        '{"ID": 9007199254740993, "Big": 123456789012345678901, "Whole": 2.0, "None": null, "Blank": " ",'
        ' "a.b": {"$c": " e\\u0301 ", "Year": "1999", "No": null, "Fine": 0.12345678901234567891},'
        ' "List": [1, null, [true, "x "]], "Day": "2024-01-31", "day": "x"}'
    )
    assert read(content).records["9007199254740993"] == {
        "ID": "9007199254740993",
        "Big": "123456789012345678901",
        "Whole": 2,
        "a%2Eb": {"%24c": "é", "Year": "1999", "Fine": "0.12345678901234567891"},
        "List": [1, None, [True, "x"]],
        "Day": datetime(2024, 1, 31),
        "Day (2)": "x",
    }


def test_nested_names_keep_their_first_spelling():
    known = {}
    read(ONE, known)
    assert read('{"id": 3, "CAST": [{"name ": "B"}]}', known).records["3"] == {"ID": "3", "Cast": [{"Name": "B"}]}


def test_a_type_reaches_into_an_array():
    assert read('{"ID": 1, "N": ["1", "", "02"]}', types={"N": "number"}).column("N") == [[1, "", 2]]


def test_id_and_types_may_be_paths():
    content = '{"Key": {"No": 7}, "Parts": [{"Length": "007"}, {"Length": "12"}]}\n{"Key": {"No": [1, 2]}}\n5\n{}'
    found = read(content, id="key.no", types={"Parts.Length": "number"})
    assert found.records == {"7": {"Key": {"No": "7"}, "Parts": [{"Length": 7}, {"Length": 12}]}}
    assert sorted(issue.row for issue in found.issues) == [2, 3, 4]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f"{ONE}\n{TWO[:-3]}\n", "not valid JSON at line"),
        (f"[{ONE},\n]", "not valid JSON at line 2"),
        (f"[{ONE}", "not valid JSON"),
        (f"[{ONE}] [{TWO}]", "extra data"),
        ('{"ID": 1, "A": 1, "A": 2}', '"A" twice'),
        ('{"ID": 1, "A": 1, "A": true}', '"A" twice'),
        ('{"ID": 1, "A": "\\ud83d"}', "half of a character"),
        ('[{"Asset ID": 1}]', 'Set id = "Asset ID"'),
        (f"// March\n[{ONE}]", "below a comment"),
        ("[[1, 2]]", "not of objects"),
        (f'{{"new": [{ONE}], "deleted": [{TWO}]}}', 'record = "new"'),
    ],
)
def test_a_json_refusal_names_its_cause(content, words):
    with pytest.raises(BadFile, match=words):
        read(content)


@pytest.mark.parametrize(
    ("inner", "fields"),
    [
        ("<Year> 0099 </Year><Empty/><Blank a=' '> </Blank>", {"Year": "0099"}),
        ("<T lang='de'>Veep</T><T>Up</T><T/>", {"T": [{"lang": "de", "#text": "Veep"}, "Up"]}),
        ("<A name='x'><name>y</name><name>z</name></A>", {"A": {"@name": "x", "name": ["y", "z"]}}),
        ("<m:T xmlns:m='urn:m' xml:lang='en' m:k='v'>x</m:T>", {"T": {"lang": "en", "k": "v", "#text": "x"}}),
        (f"<End {XSI} xsi:nil='true'/>", {}),
        ("<P>A <b>big</b> film<br/>ends</P>", {"P": {"b": "big", "#text": "A big film ends"}}),
        ("<T><![CDATA[a<b]]> &amp; <!-- no -->&#233;</T>", {"T": "a<b & é"}),
        ("<Film ID='2'/><a.b>c</a.b>", {"Film": {"ID": "2"}, "a%2Eb": "c"}),
    ],
)
def test_the_shape_of_xml(inner, fields):
    found = read(f"<All><Group><Film ID='1'>{inner}</Film></Group></All>", record="Film")
    assert found.records == {"1": {"ID": "1", **fields}}


def test_a_repeated_element_is_marked_in_the_catalog():
    fields = read("<F ID='1'><A>1</A><A>2</A><B>3</B></F>", record="F").part.fields
    assert (fields["A"].repeats, fields["B"].repeats) == (1, 0)


def test_xml_ids_and_types_reach_the_text_beside_attributes():
    content = "<F><Key kind='x'>7</Key><Len unit='min'>90</Len><Len>5</Len></F>"
    found = read(content, record="F", id="Key", types={"Len": "number"})
    assert found.records == {"7": {"Key": {"kind": "x", "#text": "7"}, "Len": [{"unit": "min", "#text": 90}, 5]}}


@pytest.mark.parametrize(("encoding", "text"), [("windows-1251", "Брат"), ("Shift_JIS", "表"), ("UTF-16", "Брат")])
def test_xml_is_read_in_its_declared_encoding(encoding, text):
    content = f'\n<?xml version="1.0" encoding="{encoding}"?><F ID="1">{text}</F>'.encode(encoding)
    assert read(content, record="F", encoding="koi8-r").column("#text") == [text]


def test_only_xml_replaces_by_default_and_only_without_merges():
    def replaces(content, **options):
        return read_parts(content, record="F", **options)[0].part.replaces

    assert replaces("<F ID='1'/>")
    assert replaces("ID\n1", mode="replace")
    assert not any([replaces("<F ID='1'/>", mode="merge"), replaces(ONE)])


def test_an_envelope_with_no_records_is_normal():
    known = {}
    assert read("<All on='2024-01-31'/>", known, record="F").counts == (0, 0, 0)
    read("<F ID='1'/>", known, record="F")
    assert "no element <F>" in read("<All><Sender>x</Sender></All>", known, record="F").said


@pytest.mark.parametrize(
    ("content", "settings", "words"),
    [
        ("<All><Film><No>1</No></Film><Film><No>2</No></Film></All>", {}, 'record = "Film"'),
        ("<All><Doc><Film ID='1'/></Doc><Doc><Film ID='2'/></Doc></All>", {}, 'record = "Film"'),
        ("<All><Film ID='1'/></All>", {"record": "Films"}, 'Did you mean "Film"'),
        ("<F><Basic ContentID='1'/></F>", {"record": "F"}, 'id = "Basic.ContentID"'),
        ("<All><F ID='1'/><F ID", {"record": "F"}, "cut short"),
        ("<F ID='é'/>".encode("cp1252"), {"record": "F"}, "encoding ="),
        ("<!DOCTYPE F [<!ENTITY a 'b'>]><F ID='&a;'/>", {"record": "F"}, "entity a"),
        ("<!DOCTYPE F [<!ENTITY a SYSTEM 'other.txt'>]><F ID='1'>&a;</F>", {"record": "F"}, "entity a"),
        ("<!DOCTYPE F SYSTEM 'f.dtd'><F ID='caf&eacute;'/>", {"record": "F"}, "eacute"),
    ],
)
def test_an_xml_refusal_names_its_cause(content, settings, words):
    with pytest.raises(BadFile, match=words):
        read(content, **settings)


@pytest.mark.parametrize("others", [0, 20], ids=["dense", "sparse"])
def test_names_that_a_feed_swaps_are_swapped_once(others):
    lines = ['{"ID": 1, "A": " a ", "B": "b", "C": null}', *(f'{{"ID": "x{n}", "K{n}": 1}}' for n in range(others))]
    assert read("\n".join(lines), rename={"A": "B", "B": "A"}).records["1"] == {"ID": "1", "B": "a", "A": "b"}


def feed_of(*items):
    return f"<rss xmlns:g='urn:g' xmlns:m='urn:m'>{''.join(f'<item>{item}</item>' for item in items)}</rss>"


def test_a_setting_may_name_an_element_with_its_prefix():
    assert list(read(feed_of("<id>tag:1</id><g:id>SKU1</g:id>"), record="item", id="g:id").records) == ["SKU1"]
    for name in ("id", "g:id"):
        assert read(feed_of("<g:id>1</g:id>"), record="item", id=name).records == {"1": {name: "1"}}


def test_two_namespaces_keep_one_name_apart_in_every_record_and_in_later_files():
    known, poster = {}, "<g:id>1</g:id><m:title>Poster</m:title>"
    filler = [f"<g:id>x{at}</g:id><pad>{'x' * 40_000}</pad>" for at in range(2)]
    found = read(
        feed_of(poster, *filler, "<g:id>2</g:id><title>Up</title><m:title>Art</m:title>"), known, record="item"
    )
    assert found.records["1"] == {"id": "1", "m:title": "Poster"}
    assert found.records["2"] == {"id": "2", "title": "Up", "m:title": "Art"}
    assert read(feed_of(poster), known, record="item").records["1"] == found.records["1"]


def test_a_namespace_without_a_prefix_and_one_name_under_two_parents():
    inner = "<id>1</id><t>a</t><t xmlns='http://example.com/media/'>b</t><m:box><m:id>c</m:id></m:box>"
    assert read(feed_of(inner), record="item").records["1"] == {"id": "1", "t": "a", "media:t": "b", "box": {"id": "c"}}


def test_what_looks_like_records_beside_the_records_is_named():
    found = read("<All><Sent>today</Sent><Show ID='7'/><Film ID='1'/><Show><ID>8</ID></Show></All>", record="Film")
    assert [issue.message for issue in found.issues] == ["<Show> has an ID too, but only <Film> is loaded: 2 left out."]
    assert '"shows" are not loaded' in read(f'{{"films": [{ONE}], "shows": [{{"Key": 7}}]}}').said
