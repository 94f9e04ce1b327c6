"""The feeds file."""

import pytest

from chalicelib.core.config import parse_config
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
