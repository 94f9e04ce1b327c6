"""Logins, certificates and host keys, as `feeddock check` tries them."""

from base64 import b64encode

import asyncssh
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, pkcs12

from chalicelib.core.config import parse_config
from chalicelib.core.errors import FeeddockError
from chalicelib.flows.operate.check_feed import check_feed
from chalicelib.local.demo.certificates import issue
from chalicelib.local.demo.https_server import RegisterSite
from chalicelib.store.mongo.pulls.feeds import feed_states
from tests.support.servers import PASSWORD, USER, authority

TLS = ["ftps", "ftps+implicit", "https"]


def check(partner, **settings):
    return check_feed(parse_config(partner.feed(**settings).encode()).feed("acme"))


def complaint(partner, **settings):
    with pytest.raises(FeeddockError) as caught:
        check(partner, **settings)
    assert PASSWORD not in str(caught.value)
    assert "hunter2" not in str(caught.value)
    return str(caught.value)


def test_check_counts_files_and_fetches_none(serve):
    partner = serve()
    for name in ("a.xls", "b.xls", "c.txt"):
        partner.put(name, "x")
    assert check(partner, files="*.xls") == "Connected: 2 files matching *.xls; 1 other left alone."
    assert partner.downloads() == []


@pytest.mark.parametrize("protocol", ["ftp", "ftps", "sftp"])
def test_wrong_password(serve, protocol):
    partner = serve(protocol)
    assert 'refused the login of "acme"' in complaint(partner, password=partner.secret("wrong", "hunter2"))
    assert "NO_SUCH_PASSWORD is not set" in complaint(partner, password="env:NO_SUCH_PASSWORD")


@pytest.mark.parametrize("protocol", TLS)
def test_wrong_ca(serve, protocol):
    partner = serve(protocol)
    other = partner.secret("other", issue("Other CA").certificate_pem())
    assert "not signed by a CA in ca_bundle" in complaint(partner, ca_bundle=other)
    assert "not signed by a trusted CA" in complaint(partner, ca_bundle=None)
    assert "holds no certificate" in complaint(partner, ca_bundle=partner.secret("text", "hunter2"))
    assert "PASS" not in [verb for verb, _ in partner.log]


@pytest.mark.parametrize("protocol", TLS)
@pytest.mark.parametrize(
    ("fault", "words"), [({"days": -1}, "has expired"), ({"address": "127.0.0.2"}, "another host")]
)
def test_faulty_server_certificate(serve, protocol, fault, words):
    assert words in complaint(serve(protocol, certificate=issue("server", authority(), **fault)))


def test_ca_bundles_as_people_save_them(serve):
    partner = serve("https")
    der = authority().certificate.public_bytes(Encoding.DER)
    pems = "\ufeff# Удостоверяющий центр\n".encode() + issue("Other").certificate_pem() + authority().certificate_pem()
    for bundle in (der, pems.replace(b"\n", b"\r\n")):
        assert check(partner, ca_bundle=partner.secret("bundle", bundle)).startswith("Connected")


def test_client_certificate_faults(serve):
    partner = serve("https", demand_certificate=True)
    expired = partner.secret("expired", issue(USER, authority(), days=-1).p12(PASSWORD))
    foreign = partner.secret("foreign", issue(USER, issue("Other CA")).p12(PASSWORD))
    assert "client certificate expired on" in complaint(partner, client_certificate=expired)
    assert "refused the" in complaint(partner, client_certificate=foreign)
    assert "a client certificate" in complaint(partner, client_certificate=None)
    assert "wrong password" in complaint(partner, client_certificate_password=partner.secret("wrong", "hunter2"))


def test_client_certificate_formats(serve):
    partner = serve("https", demand_certificate=True)
    client = issue(USER, authority())
    old = PrivateFormat.PKCS12.encryption_builder().key_cert_algorithm(pkcs12.PBES.PBESv1SHA1And3KeyTripleDESCBC)
    encryption = old.hmac_hash(hashes.SHA1()).build(PASSWORD.encode())
    legacy = pkcs12.serialize_key_and_certificates(None, client.key, client.certificate, None, encryption)
    assert "certificate ends on" in check(partner, client_certificate=partner.secret("legacy", legacy))
    pem = partner.secret("pem", client.pem())
    assert "certificate ends on" in check(partner, client_certificate=pem, client_certificate_password=None)


@pytest.mark.parametrize("days", [10, -1])
def test_a_pull_records_when_the_client_certificate_ends(serve, dock, pulls, days):
    partner = serve("https", demand_certificate=True)
    client = issue(USER, authority(), days=days)
    dock.configure(partner.feed(client_certificate=partner.secret("client", client.p12(PASSWORD))))
    assert (pulls().error is None) == (days > 0)
    end = client.certificate.not_valid_after_utc.replace(tzinfo=None)
    assert feed_states(dock.services.database)["acme"].certificate_expires == end


def test_basic_authentication(serve):
    class Site(RegisterSite):
        def send_head(self):
            if self.headers["Authorization"] == "Basic " + b64encode(f"a@b:{PASSWORD}".encode()).decode():
                return super().send_head()
            return self.send_error(401)

    partner = serve("https", site=Site)
    url = partner.url.replace("//", "//a%40b@")
    assert check(partner, url=url, password=partner.secret("right", PASSWORD)).startswith("Connected")
    assert "refused the login" in complaint(partner, url=url, password=partner.secret("wrong", "hunter2"))
    assert "demands a login" in complaint(partner)


def test_an_unpinned_or_wrong_host_key_shows_the_key_and_gets_no_password(serve):
    partner = serve("sftp")
    pin = f'host_key = "{partner.settings["host_key"]}"'
    unpinned = complaint(partner, host_key=None)
    wrong = complaint(partner, host_key=asyncssh.generate_private_key("ssh-ed25519").get_fingerprint())
    assert unpinned.startswith("No host key is pinned")
    assert "is not the pinned one" in wrong
    assert pin in unpinned
    assert pin in wrong
    assert partner.log == []
    assert "neither" in complaint(partner, host_key="ab:cd")


def test_any_of_a_servers_host_keys_may_be_pinned_in_any_usual_form(serve):
    keys = [asyncssh.generate_private_key(kind) for kind in ("ssh-ed25519", "ecdsa-sha2-nistp256", "ssh-rsa")]
    partner = serve("sftp", host_keys=keys)
    ed25519, ecdsa, rsa = keys
    pins = [
        ed25519.export_public_key().decode().strip(),
        f"256 {ecdsa.get_fingerprint()} host (ECDSA)",
        "[127.0.0.1]:22 " + rsa.export_public_key().decode().strip(),
    ]
    assert all(check(partner, host_key=pin).startswith("Connected") for pin in pins)


@pytest.mark.parametrize("form", ["openssh", "pkcs8-pem"])
def test_private_keys(serve, form):
    key = asyncssh.generate_private_key("ssh-ed25519")
    partner = serve("sftp", client_key=key)
    locked = partner.secret("key", key.export_private_key(form, PASSWORD, rounds=1, ignore_few_rounds=True))
    phrase = partner.settings.pop("password")
    assert check(partner, private_key=locked, private_key_password=phrase).startswith("Connected")
    assert "cannot be opened" in complaint(partner, private_key=locked)
    other = partner.secret("other", asyncssh.generate_private_key("ssh-ed25519").export_private_key())
    assert "refused the login" in complaint(partner, private_key=other)


def test_a_site_that_asks_for_the_certificate_only_after_the_request(serve, dock, pulls):
    partner = serve("https", demand_certificate=True, ask_late=True)
    partner.put("a.csv", "a", age=86400)
    dock.configure(partner.feed())
    assert pulls.files() == [("a.csv", "a")]
    assert "It may demand a client certificate" in complaint(partner, client_certificate=None)
    stranger = partner.secret("stranger", issue(USER, issue("Another CA")).p12(PASSWORD))
    assert "client certificate" in complaint(partner, client_certificate=stranger)


def test_a_server_that_knows_only_the_first_rsa_signature(serve):
    host_key, key = (asyncssh.generate_private_key("ssh-rsa") for _ in range(2))
    [pair] = asyncssh.load_keypairs([host_key])
    pair.host_key_algorithms = (b"ssh-rsa",)
    pair.get_fingerprint = host_key.get_fingerprint
    partner = serve(
        "sftp", host_keys=[pair], client_key=key, signature_algs=["ssh-rsa"], server_host_key_algs=["ssh-rsa"]
    )
    assert check(partner).startswith("Connected")
    assert host_key.get_fingerprint() in complaint(partner, host_key=None)
    private_key = partner.secret("key", key.export_private_key())
    assert check(partner, password=None, private_key=private_key).startswith("Connected")


@pytest.mark.parametrize(
    "algorithms",
    [
        {"encryption_algs": ["aes128-cbc"]},
        {"kex_algs": ["diffie-hellman-group1-sha1"]},
        {"encryption_algs": ["aes128-ctr"], "mac_algs": ["hmac-md5"]},
    ],
)
def test_outdated_algorithms_need_the_setting_that_the_error_names(serve, algorithms):
    partner = serve("sftp", **algorithms)
    assert "set legacy_ssh = true" in complaint(partner)
    assert check(partner, legacy_ssh=True).startswith("Connected")


@pytest.mark.parametrize("prompt", ["Password:", "Пароль:", "Mot de passe :", ""])
def test_one_hidden_prompt_gets_the_password_once(serve, prompt):
    partner = serve("sftp", prompts=[(prompt, False)])
    assert check(partner).startswith("Connected")
    assert "refused the login" in complaint(partner, password=partner.secret("wrong", "hunter2"))
    assert len(partner.log) == 2


@pytest.mark.parametrize("prompts", [[("Your name:", True)], [("Password:", False), ("Code:", False)]])
def test_no_other_prompt_gets_the_password(serve, prompts):
    partner = serve("sftp", prompts=prompts)
    assert "refused the login" in complaint(partner)
    assert partner.log == []
