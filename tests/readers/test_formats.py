"""Telling a file's format and its encoding."""

import quopri

import pytest

from chalicelib.core.errors import BadFile
from tests.readers.files import read
from tests.readers.workbooks import books

WRITERS = {
    "csv": "ID,Title\n1,{}\n",
    "csv, far down": "ID,Title\n" + "\n" * 300_000 + "1,{}\n",
    "json": '{{"ID": 1, "Title": "{}"}}',
    "xml": "<F><ID>1</ID><Title>{}</Title></F>",
    "xml that declares Latin-1": '<?xml version="1.0" encoding="ISO-8859-1"?><F><ID>1</ID><Title>{}</Title></F>',
    "html": "<table><tr><td>ID</td><td>Title</td></tr><tr><td>1</td><td>{}</td></tr></table>",
    "xml 2003": books.xml2003([["ID", "Title"], [1, "{}"]]).decode(),
}


def titles(writer, title, saved_as, start="", **settings):
    record = {"record": "F"} if "<F>" in WRITERS[writer] else {}
    return read((start + WRITERS[writer].format(title)).encode(saved_as), **record, **settings).column("Title")


@pytest.mark.parametrize("saved_as", ["utf-8", "cp1252"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_feed_with_a_code_page_also_reads_utf8(writer, saved_as):
    assert titles(writer, "Léon – Ü", saved_as, encoding="windows-1252") == ["Léon – Ü"]


@pytest.mark.parametrize("title", ["Ü Ö", "A £5", "é", "½ ° ™", "€" * 3000])
@pytest.mark.parametrize("saved_as", ["utf-8", "cp1252"])
def test_a_few_characters_are_enough_to_tell(title, saved_as):
    assert titles("csv", title, saved_as, encoding="latin-1") == [title]


@pytest.mark.parametrize("between", [0, 100_000])
@pytest.mark.parametrize("utf8_first", [False, True])
@pytest.mark.parametrize(
    ("page", "in_page", "in_utf8"),
    [
        ("cp1252", "Léon", "Amélie"),
        ("cp1252", "Léon", "LA FÊTE"),
        ("cp1252", "Léon", "IMAX®"),
        ("cp1252", "Léon", "Мост"),
        ("cp1250", "Príbeh", "100 Kč"),
        ("cp1251", "Брат", "Мост"),
        ("cp932", "羅生門", "東京物語"),
    ],
)
def test_a_code_page_mixed_with_utf8_is_refused(page, in_page, in_utf8, utf8_first, between):
    rows = [f"1,{in_page}\n".encode(page), b"\n" * between, f"2,{in_utf8}\n".encode()]
    with pytest.raises(BadFile, match="mixes UTF-8 with another encoding"):
        read(b"ID,Title\n" + b"".join(rows[::-1] if utf8_first else rows), encoding=page)


@pytest.mark.parametrize("writer", WRITERS)
def test_text_that_is_valid_utf8_by_chance_loads_once_the_feed_rules_utf8_out(writer):
    with pytest.raises(BadFile, match=r"UTF-8|code page"):
        titles(writer, "Coração; AMANHÃ…", "cp1252", encoding="cp1252")
    for title in ("Coração; AMANHÃ…", "AMANHÃ…"):
        assert titles(writer, title, "cp1252", encoding="only windows-1252") == [title]


def test_ruling_utf8_out_holds_for_the_code_page_that_xml_declares():
    content = '<?xml version="1.0" encoding="ISO-8859-2"?><F><ID>1</ID><T>PAMÄŤ</T></F>'.encode("iso8859-2")
    assert read(content, encoding="only windows-1250", record="F").column("T") == ["PAMÄŤ"]


@pytest.mark.parametrize("writer", WRITERS)
def test_no_format_garbles_a_value_in_utf8_after_one_in_the_code_page(writer):
    with pytest.raises(BadFile, match=r"UTF-8|code page"):
        titles(writer, "Léon; " + "Amélie".encode().decode("cp1252"), "cp1252", encoding="cp1252")


@pytest.mark.parametrize(
    ("page", "words"),
    [("cp1252", ["Léon", "NESCAFÉ®"]), ("cp1251", ["Так", "Ні"]), ("cp866", ["хлеб", "сок"]), ("gbk", ["大", "小"])],
)
def test_a_word_that_is_valid_utf8_by_chance_is_read_in_its_code_page(page, words):
    assert read("ID,Title\n1,{}\n2,{}\n".format(*words).encode(page), encoding=page).column("Title") == words


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_second_byte_order_mark_does_no_harm(writer, saved_as):
    assert titles(writer, "Léon", saved_as, "\ufeff\ufeff") == ["Léon"]


def test_a_web_archive_loads_unless_it_is_cut_short():
    page = quopri.encodestring(WRITERS["html"].format("Брат " * 20 + "2").encode("cp1251"))
    archive = (
        b'MIME-Version: 1.0\r\nContent-Type: multipart/related;\r\n boundary="B"\r\n\r\n--B\r\n'
        b"Content-Transfer-Encoding: quoted-printable\r\nContent-Type: text/html; charset=windows-1251\r\n\r\n"
        b"%s\r\n--B--\r\n" % page
    )
    assert read(archive).column("Title") == ["Брат " * 20 + "2"]
    with pytest.raises(BadFile, match="cut short"):
        read(archive[:-8])


@pytest.mark.parametrize(
    ("start", "name"),
    [(b"GIF89a", "GIF"), (b"RIFF\1\2\0\0WEBP", "WebP"), (b"{\\rtf1", "RTF"), (b"BZh91AY&SY", "bzip2")],
)
def test_another_format_is_refused_by_its_name(start, name):
    with pytest.raises(BadFile, match=f"it is an? {name}"):
        read(start + b"\x80\xff" * 9)


def test_text_that_ends_inside_a_character_is_cut_short():
    with pytest.raises(BadFile, match="cut short"):
        read("ID,Title\n1,Брат".encode()[:-1])
