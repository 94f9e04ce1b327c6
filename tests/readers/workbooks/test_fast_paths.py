"""The fast paths for .xls and .xlsx give the cells that reading one at a time gives."""

import random
from xml.etree.ElementTree import fromstring

import pytest

from chalicelib.core.errors import BadFile
from chalicelib.readers.workbooks import package
from chalicelib.readers.workbooks.xls import fast_sheets
from chalicelib.readers.workbooks.xlsx import fast_rows
from tests.readers.workbooks import books

TEXTS = ["Heat", " padded ", "a & <b>", "two\nlines", "cr\rlf", "_x000D_", "Брат 🎬", "007", "12", "#N/A", "x" * 300]
NUMBERS = [0, 1, -1, 0.5, 59, 60, 61, 1e-7, 2**31, 45_322, 45_322.4375, 2_958_466, 1e15, 1e21, -45_322.5, 0.99999999]
CODES = ["General", "0.00", "0%", "00000", "000-00", "[$€-407]#,##0.00", "@", *books.CODES.values(), "mmm-yy", "mm:ss"]


def random_rows(seed):
    chance = random.Random(seed)

    def cell():
        number = chance.choice(
            [chance.choice(NUMBERS), chance.randrange(60_000), chance.random() * 60_000, chance.random()]
        )
        return chance.choice(["", True, False, chance.choice(TEXTS), *[books.Shown(number, chance.choice(CODES))] * 4])

    return [[cell() for _ in range(chance.choice([0, 3, 12, 12, 30]))] for _ in range(300)]


def described(rows):
    """With what equality overlooks: true is not 1, and money has a currency."""
    return [
        [(cell, type(cell) is bool, getattr(cell, "format", None) if isinstance(cell, float) else None) for cell in row]
        for row in rows
    ]


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize(
    ("write", "options"), [(books.xls, {}), (books.xlsx, {}), (books.xlsx, {"constant_memory": True})]
)
def test_the_fast_and_the_exact_path_agree_on_generated_workbooks(use_path, monkeypatch, write, options, from_1904):
    content = write(random_rows(seed=from_1904), date_1904=from_1904, **options)
    use_path("exact")
    expected = described(books.read(content))
    use_path("fast")
    monkeypatch.setattr(package, "BLOCK_BYTES", 20_000)
    parsed = []
    for module in (fast_rows, fast_sheets):
        parse = module.sheet_at
        monkeypatch.setattr(module, "sheet_at", lambda *given, parse=parse: parsed.append(parse(*given)) or parsed[-1])
    assert described(books.read(content)) == expected
    assert len(parsed) > 1
    assert sum(sheet.height for sheet in parsed) > 200


@pytest.mark.parametrize("block_bytes", [300, 20_000])
def test_shared_strings_are_read_as_a_parser_reads_them(monkeypatch, block_bytes):
    chance = random.Random(block_bytes)
    plain = ["Zoë", " a\tb\n", "&lt;/t&gt;&lt;/si&gt;&lt;si&gt;&lt;t&gt;", "&amp;lt;&quot;&apos;", "&amp;copy", "\x7f"]
    other = ["a\r\nb", "&#150;&#x41;", "<![CDATA[&amp;]]>", "a</t><t>b"]
    texts = [chance.choice(other if chance.random() < 0.05 else plain) for _ in range(300)]
    strings = "".join(f"<si><t>{text}</t></si>" for text in texts)
    rows = "".join(f'<row r="{at + 1}"><c r="A{at + 1}" t="s"><v>{at}</v></c></row>' for at in range(len(texts)))
    monkeypatch.setattr(package, "BLOCK_BYTES", block_bytes)
    expected = [["".join(item.itertext())] for item in fromstring(f"<sst>{strings}</sst>")]
    assert books.read(books.raw_xlsx(rows, strings=strings)) == expected


@pytest.mark.parametrize("text", ["a\x01b", "a & b", "&copy;", "a < b"])
def test_a_shared_string_that_is_no_xml_is_damage(text):
    with pytest.raises(BadFile, match="damaged"):
        books.read(books.raw_xlsx('<row r="1"><c r="A1" t="s"><v>0</v></c></row>', strings=f"<si><t>{text}</t></si>"))
