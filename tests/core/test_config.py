"""The feeds file."""

import pytest

from chalicelib.core.config import DeclaredField, Rules, feed_with, parse_config, presets
from chalicelib.core.errors import BadConfig


def test_defaults_and_short_forms(tmp_path):
    text = '[feeds.a]\nfiles = "*.xls"\nevery = "2h"\nca_bundle = "file:ca.cer"\n'
    text += '[collections.c]\nindexes = ["A", ["B", "C"]]'
    config = parse_config(b"\xef\xbb\xbf" + text.encode(), tmp_path)
    feed = config.feed("a")
    assert (feed.files, feed.id, feed.collection, feed.every, feed.settle) == (
        ("*.xls",),
        ("ID",),
        "metadata",
        7200,
        15,
    )
    assert feed.ca_bundle == f"file:{tmp_path}/ca.cer"
    assert config.collection("c").indexes == (("A",), ("B", "C"))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('colection = "x"', 'Did you mean "collection"?'),
        ('password = "hunter2"', "must not hold the secret"),
        ('url = "ftp://me:hunter2@example.com/"', "must not hold a secret"),
        ('url = "https://example.com/?api_key=hunter2"', "must not hold a secret"),
        ('url = "http://example.com/"', "must start with one of"),
        ('url = "ftp://example.com:x/"', "malformed host or port"),
        ("every = 15", "is not a duration"),
        ("every = false", "is not a duration"),
        ("hold_above = 30", "hold_above"),
        ('after = "remove"', '"keep", "delete" or "move:FOLDER"'),
        ('types = { Year = "int" }', 'unknown type "int"'),
        ('encoding = "ansii"', "is unknown"),
        ('encoding = "base64"', "is unknown"),
        ('collection = "_feeddock.keys"', "cannot be the name of a collection"),
        ('mode = "upsert"', 'mode cannot be "upsert". Write "merge"'),
        ('decimal = "comma"', 'Write "." or ",".'),
        ('decimal = [","]', 'Write "." or ",".'),
        ('recursive = "yes"', "Write true or false."),
        ("id = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_and_a_secret_is_not_repeated(setting, message):
    with pytest.raises(BadConfig) as refusal:
        parse_config(f"[feeds.acme]\n{setting}".encode())
    assert message in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.fixture
def preset(tmp_path, monkeypatch):
    monkeypatch.setattr(presets, "FOLDER", tmp_path)
    (tmp_path / "films.toml").write_text("""
        [feed]
        collection = "films"
        id = "Code"
        clear = "-"
        types = { Year = "number", Code = "text" }
        [collection]
        checks = ["Year > 0"]
        fields.Year = { min = 1888, max = 2100 }
    """)


def test_a_feed_wins_over_its_preset_and_that_over_the_defaults(preset):
    config = parse_config(b"""
        [defaults]
        id = "Number"
        blank = "N/A"
        types = { Price = "number", Code = "number" }
        [feeds.acme]
        preset = "films"
        clear = "NULL"
        types = { year = "text" }
        [feeds.other]
        collection = "films"
        [collections.films]
        checks = "Price > 0"
        fields.Year = { max = 2030 }
    """)
    acme, other = config.feed("acme"), config.feed("other")
    assert (acme.id, acme.blank, acme.clear, other.id) == (("Code",), ("N/A",), "NULL", ("Number",))
    assert acme.types == {"Price": "number", "Code": "text", "year": "text"}
    assert acme.rules == other.rules == Rules({"Year": DeclaredField(min=1888, max=2030)}, ("Year > 0", "Price > 0"))


def test_a_preset_for_one_load_lies_between_the_defaults_and_the_feed(preset):
    config = parse_config(b'[defaults]\nid = "Number"\n[feeds.acme]\nclear = "NULL"')
    feed = feed_with(config, "acme", {"preset": "films", "collection": "trial"})
    assert (feed.id, feed.clear, feed.collection, feed.rules.checks) == (("Code",), "NULL", "trial", ("Year > 0",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[feeds.a]\npreset = "film"', '[feeds.a] preset "film" is unknown. Did you mean "films"?'),
        ('[feeds.a]\npreset = "../films"', "is unknown"),
        ("[defaults]\nblanks = []", '[defaults] has the unknown key "blanks"'),
        ('[defaults]\npgp_key = "-----BEGIN"', "[defaults] pgp_key must not hold the secret"),
        ("[feeds.a.rules]", 'unknown key "rules"'),
    ],
)
def test_a_mistake_is_named_with_its_place(preset, text, message):
    with pytest.raises(BadConfig) as refusal:
        parse_config(text.encode())
    assert message in str(refusal.value)
