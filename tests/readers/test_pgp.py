"""Files that GnuPG has encrypted."""

import gzip
import io
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

from chalicelib.core import limits
from chalicelib.core.errors import BadFile
from tests.readers.files import read, read_parts

pytestmark = pytest.mark.skipif(not shutil.which("gpg"), reason="GnuPG is not installed")

TITLES = "ID,Title\n1,Amélie\n".encode()
RECORDS = {"1": {"ID": "1", "Title": "Amélie"}}


class GnuPG:
    def __init__(self, home):
        self.home = home

    def __call__(self, *arguments, content=b"", password=""):
        quick = ["--pinentry-mode", "loopback", "--passphrase", password, "--trust-model", "always"]
        command = ["gpg", "--homedir", self.home, "--batch", "--quiet", *quick, *arguments]
        return subprocess.run(command, input=content, capture_output=True, check=True).stdout

    def encrypt(self, content, *options, to="ours"):
        return self("--encrypt", "--recipient", f"<{to}@example.com>", *options, content=content)

    def key(self, name="ours"):
        return f"file:{self.home / name}"


@pytest.fixture(scope="module")
def gpg():
    # The path of the agent's socket must be short.
    with tempfile.TemporaryDirectory() as home:
        gpg = GnuPG(Path(home))
        (gpg.home / "gpg-agent.conf").write_text("s2k-count 65536\n")
        kinds = {"ours": "future-default", "theirs": "future-default", "locked": "future-default", "rsa": "default"}
        for name, kind in kinds.items():
            password = "sésame" * (name == "locked")
            gpg("--quick-generate-key", f"<{name}@example.com>", kind, "default", "never", password=password)
            secret = gpg(
                "--export-secret-keys", *["--armor"] * (name != "rsa"), f"<{name}@example.com>", password=password
            )
            (gpg.home / name).write_bytes(secret)
        (gpg.home / "public").write_bytes(gpg("--export", "<ours@example.com>"))
        yield gpg
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("ours", []),
        ("rsa", ["--compress-algo", "none"]),
        ("rsa", ["--armor"]),
        ("ours", ["--sign", "--local-user", "<theirs@example.com>"]),
        ("ours", ["--sign", "--local-user", "<theirs@example.com>", "--armor", "--textmode"]),
        ("ours", ["--throw-keyids", "--recipient", "<theirs@example.com>"]),
    ],
)
def test_an_encrypted_file_reads_like_a_plain_one(gpg, key, options):
    assert read(gpg.encrypt(TITLES, *options, to=key), pgp_key=gpg.key(key)).records == RECORDS


def test_archives_may_be_inside_or_around(gpg):
    inside, around = gpg.encrypt(zipped(a=TITLES)), zipped(a=gpg.encrypt(gzip.compress(TITLES)))
    for content in (inside, around, gzip.compress(gpg.encrypt(TITLES)), TITLES):
        assert read(content, pgp_key=gpg.key()).records == RECORDS


def test_a_member_for_another_key_is_set_aside(gpg):
    other, ours = read_parts(zipped(a=gpg.encrypt(TITLES, to="theirs"), b=gpg.encrypt(TITLES)), pgp_key=gpg.key())
    assert "not for the key in pgp_key" in other.part.error
    assert ours.records == RECORDS


def test_old_and_new_keys_serve_together(gpg):
    old = gpg.encrypt(TITLES, to="theirs")
    listing = gpg("--with-colons", "--list-keys", "<theirs@example.com>").decode()
    gpg("--quick-add-key", listing.split("fpr:::::::::")[1][:40], "cv25519", "encr")
    (gpg.home / "all").write_bytes(gpg("--export-secret-keys", "<ours@example.com>", "<theirs@example.com>"))
    newest = gpg("--with-colons", "--list-keys", "<theirs@example.com>").decode().split("fpr:::::::::")[-1][:40]
    for content in (old, gpg("--encrypt", "--recipient", f"{newest}!", content=TITLES), gpg.encrypt(TITLES)):
        assert read(content, pgp_key=gpg.key("all")).records == RECORDS


def test_a_locked_key_needs_its_password(gpg, monkeypatch):
    content, settings = gpg.encrypt(TITLES, to="locked"), {"pgp_key": gpg.key("locked"), "pgp_key_password": "env:WORD"}
    monkeypatch.setenv("WORD", "sésame\n")
    assert read(content, **settings).records == RECORDS
    monkeypatch.setenv("WORD", "barley")
    with pytest.raises(BadFile, match="pgp_key_password is missing or wrong"):
        read(content, **settings)


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        (None, "the feed has no key"),
        ("absent", "pgp_key cannot be read"),
        ("public", "holds no secret key"),
        ("gpg-agent.conf", "holds no secret key"),
        ("rsa", "not for the key in pgp_key"),
    ],
)
def test_a_wrong_key_is_named_as_the_cause(gpg, key, cause):
    with pytest.raises(BadFile, match=cause):
        read(gpg.encrypt(TITLES), **({"pgp_key": gpg.key(key)} if key else {}))


def test_a_changed_or_cut_file_gives_nothing(gpg):
    content = gpg.encrypt(TITLES + b"2,Heat\n" * 5000, "--compress-algo", "none")
    for damaged in (content[:-30], content[:9000] + bytes([content[9000] ^ 1]) + content[9001:]):
        with pytest.raises(BadFile, match="damaged"):
            read(damaged, pgp_key=gpg.key())


@pytest.mark.parametrize(
    ("limit", "refusal"), [("FILE_BYTES", "once it is decrypted"), ("UNPACKED_BYTES", "unpacks to")]
)
def test_the_limits_on_size_hold(gpg, monkeypatch, limit, refusal):
    monkeypatch.setattr(limits, limit, limits.MB)
    with pytest.raises(BadFile, match=f"{refusal}.*"):
        read(gpg.encrypt(TITLES + b"\n" * 5 * limits.MB), pgp_key=gpg.key())


def test_a_file_is_archived_as_it_came_and_loads_once_the_key_is_right(gpg, dock):
    content = gpg.encrypt(TITLES)
    dock.configure(f'[feeds.acme]\npgp_key = "{gpg.key("rsa")}"')
    failed = dock.load(content, "--feed", "acme", name="titles.csv.gpg")
    assert failed["status"] == "failed" and "not for the key" in failed["error"]
    dock.configure(f'[feeds.acme]\npgp_key = "{gpg.key()}"')
    dock.run("retry", failed["id"])
    assert dock.query() == list(RECORDS.values())
    kept = [path.read_bytes() for path in (dock.folder / "bucket").rglob("*") if path.is_file()]
    assert content in kept and not any("Amélie".encode() in one for one in kept)


@pytest.mark.parametrize("first", [[], ["--armor"]])
@pytest.mark.parametrize("second", [[], ["--armor"]])
def test_joined_messages_are_refused(gpg, first, second):
    with pytest.raises(BadFile, match="several PGP messages" if first else "joined to another"):
        read(gpg.encrypt(TITLES, *first) + gpg.encrypt(b"2,Heat\n", *second), pgp_key=gpg.key())


@pytest.mark.parametrize(
    ("key", "password", "cause"),
    [("locked", "sésame", None), ("locked", "barley", "missing or wrong"), ("public", "x", "holds no secret key")],
)
def test_check_tries_the_key(gpg, dock, monkeypatch, key, password, cause):
    monkeypatch.setenv("WORD", password)
    dock.configure(f'[feeds.acme]\npgp_key = "{gpg.key(key)}"\npgp_key_password = "env:WORD"')
    result = dock.run("check")
    assert bool(result.exit_code) == bool(cause) and (cause or "uploads only") in result.output
