"""`feeddock config push` and `feeddock check`."""

import os

import pytest

from chalicelib import wiring
from chalicelib.aws.secrets import read_secret, stored_secret
from chalicelib.flows.intake.landing import settings_for
from chalicelib.local.demo.ftp_server import serve_ftp

ACME = '[feeds.acme]\nurl = "ftp://acme@ftp.example.com/"\npassword = "env:ACME_PASSWORD"\n'


@pytest.fixture
def push(s3_dock, monkeypatch):
    monkeypatch.setenv("ACME_PASSWORD", "first")

    def run(toml, status=0):
        s3_dock.configure(toml)
        result = s3_dock.run("config", "push")
        assert result.exit_code == status, result.output
        return result.output

    return run


def published():
    return wiring.read_config(f"{os.environ['FEEDDOCK_BUCKET']}/config/feeds.toml")


def test_secrets_are_copied_and_all_else_is_published_as_it_is(s3_dock, push):
    s3_dock.file("client.p12", b"\x30\x82\xff\x00")
    toml = f"""{ACME}# the old password was hunter2
        [feeds."реестр"]
        url = "https://register.example.com/?dir={{date:%d.%m.%Y}}"
        client_certificate = "file:client.p12"
        rename = {{ 'Run "Time"' = "Runtime" }}
        [collections.metadata]
        indexes = ["Title", ["Studio", "Year"]]
    """
    assert "first" not in push(toml)
    feeds, local = published().feeds, s3_dock.services.config()
    assert feeds["acme"].password.startswith("secret:")
    assert read_secret(feeds["acme"].password) == b"first"
    assert read_secret(feeds["реестр"].client_certificate) == b"\x30\x82\xff\x00"
    assert (feeds["реестр"].url, feeds["реестр"].rename) == (local.feeds["реестр"].url, {'Run "Time"': "Runtime"})
    assert published().collections == local.collections
    assert b"hunter2" not in b"".join(s3_dock.services.bucket.read("config/feeds.toml"))


def test_pgp_keys_are_kept_apart_from_logins(push, s3_bucket):
    push(f'[defaults]\npgp_key = "env:ACME_PASSWORD"\n{ACME}')
    for name in ("acme", "manual"):
        key = settings_for(published(), name, {}).pgp_key
        assert key.startswith(f"secret:{s3_bucket}/pgp/") and read_secret(key) == b"first"
    assert published().feeds["acme"].password.startswith(f"secret:{s3_bucket}/feeds/")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("[feeds.b", "not valid TOML"),
        ("[feeds.b]\npasword = 'env:B'", 'Did you mean "password"?'),
        ("[feeds.b]\npassword = 'literal'", "must not hold the secret itself"),
        ("[feeds.b]\npassword = 'env:UNSET_PASSWORD'", "[feeds.b] password: The environment variable UNSET_PASSWORD"),
        ("[feeds.b]\nprivate_key = 'file:absent'", "cannot be read"),
        ("[feeds.b]\nprivate_key = 'file:empty'", "has 0 bytes"),
        ("[feeds.b]\nca_bundle = 'file:large'", "has 70,000 bytes"),
        ("[feeds.b]\npassword = 'secret:partners/b'", "a name that starts with"),
        ("[feeds.b]\npassword = 'secret:{bucket}/feeds/absent'", "Secrets Manager has no secret"),
    ],
)
def test_a_faulty_file_changes_nothing(s3_dock, s3_bucket, push, monkeypatch, more, message):
    s3_dock.file("empty", b"")
    s3_dock.file("large", b"x" * 70_000)
    push(ACME)
    monkeypatch.setenv("ACME_PASSWORD", "second")
    assert message in push(ACME + more.format(bucket=s3_bucket), 1)
    assert list(published().feeds) == ["acme"]
    assert read_secret(published().feeds["acme"].password) == b"first"


def test_a_secret_of_the_user_s_own_is_used_in_place_and_never_removed(aws, s3_bucket, push):
    name = f"{s3_bucket}/feeds/mine"
    aws("secretsmanager").create_secret(Name=name, SecretString="mine")
    push(f'[feeds.acme]\npassword = "secret:{name}"')
    assert published().feeds["acme"].password == f"secret:{name}"
    push("")
    assert stored_secret(name) == b"mine"


def test_a_copy_follows_its_feed(push, monkeypatch):
    push(ACME)
    name = published().feeds["acme"].password.removeprefix("secret:")
    push("")
    assert stored_secret(name) is None
    monkeypatch.setenv("ACME_PASSWORD", "second")
    push(ACME)
    assert stored_secret(name) == b"second"


def test_an_earlier_copy_serves_only_the_same_server(push, monkeypatch):
    push(ACME)
    monkeypatch.delenv("ACME_PASSWORD")
    assert "its earlier copy stays in use" in push(ACME + 'every = "1h"')
    assert "ACME_PASSWORD is not set" in push(ACME.replace("ftp.example.com", "other.example.com"), 1)


def test_push_and_env_need_a_stage(dock, aws):
    assert "feeddock config env STAGE" in dock.run("config", "push").stderr
    assert 'There is no stage "absent" in us-east-1' in dock.run("config", "env", "absent").stderr


def verdicts(dock, *feeds):
    return {finding["part"]: finding for finding in dock.json("check", *feeds)}


def test_check_tells_of_every_part_while_some_are_down(dock, tmp_path, monkeypatch):
    (outbox := tmp_path / "outbox").mkdir()
    (outbox / "a.csv").write_text("ID\n1\n")
    monkeypatch.setenv("RIGHT", "open sesame")
    monkeypatch.setenv("WRONG", "open barley")
    with serve_ftp({"acme": ("open sesame", outbox)}) as port:
        feed = '[feeds.{0}]\nurl = "ftp://acme@127.0.0.1:{1}/"\npassword = "env:{0}"\n'
        dock.configure(feed.format("RIGHT", port) + feed.format("WRONG", port))
        assert dock.run("check", "RIGHT").exit_code == 0
        monkeypatch.setenv("FEEDDOCK_MONGODB_URI", "mongodb://user:p@ss@127.0.0.1/")
        found, result = verdicts(dock), dock.run("check")
    states = {part: finding["ok"] for part, finding in found.items()}
    assert states == {"feeds file": True, "database": False, "bucket": True, "feed RIGHT": True, "feed WRONG": False}
    assert "1 file" in found["feed RIGHT"]["message"]
    assert result.exit_code == 1
    assert found["database"]["hint"] in result.stdout and found["feed WRONG"]["hint"] in result.stdout
    assert "barley" not in result.output and "p@ss" not in result.output
    assert dock.services.bucket.list("") == []


def test_check_goes_on_past_a_broken_feeds_file_or_an_unknown_feed(dock):
    dock.configure("[feeds.acme]")
    assert verdicts(dock, "acne")["feed acne"]["hint"] == 'Did you mean "acme"?'
    dock.configure("[feed.acme]")
    assert [finding["ok"] for finding in verdicts(dock).values()] == [False, True, True]


def test_a_misspelt_bucket_is_not_recorded_in_a_new_database(s3_dock, monkeypatch):
    database = s3_dock.services.database
    database.client.drop_database(database)
    with monkeypatch.context() as patch:
        patch.setenv("FEEDDOCK_BUCKET", "s3://misspelt")
        found = verdicts(s3_dock)
    assert (found["database"]["ok"], found["bucket"]["ok"]) == (True, False)
    assert "FEEDDOCK_BUCKET" in found["bucket"]["hint"]
    assert s3_dock.run("check").exit_code == 0
