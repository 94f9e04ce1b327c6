from contextlib import ExitStack
from itertools import count

import pytest

from chalicelib.flows.intake.landing import bytes_of
from chalicelib.flows.pull.schedule import pull
from chalicelib.sources import retry
from tests.support import servers

PROTOCOLS = {
    "ftp": (servers.ftp_partner, {}),
    "ftp-list": (servers.ftp_partner, {"without": ["MLSD", "MLST"]}),
    "ftp-bare": (servers.ftp_partner, {"without": ["MLSD", "MLST", "MDTM", "SIZE", "FEAT", "PASV"]}),
    "ftps": (servers.ftp_partner, {"scheme": "ftps"}),
    "ftps+implicit": (servers.ftp_partner, {"scheme": "ftps+implicit"}),
    "vsftpd": (servers.vsftpd_partner, {}),
    "sftp": (servers.sftp_partner, {}),
    "https": (servers.https_partner, {}),
}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retry, "PAUSES", (0.001, 0.001))


@pytest.fixture
def serve(tmp_path):
    """Starts a server of one of PROTOCOLS for the length of the test."""
    numbers = count()
    with ExitStack() as stack:

        def start(protocol="ftp", **options):
            if protocol == "vsftpd" and not servers.VSFTPD.exists():
                pytest.skip("vsftpd is not installed")
            server, defaults = PROTOCOLS[protocol]
            return stack.enter_context(server(tmp_path / f"partner{next(numbers)}", **defaults | options))

        yield start


class Puller:
    def __init__(self, dock):
        self.dock = dock

    def __call__(self, **options):
        """Pull the one feed there is, due or not."""
        [pulled] = pull(self.dock.services, **{"force": True, **options})
        return pulled

    def files(self, **options):
        """The name and text of each delivery of a pull that goes well."""
        pulled = self(**options)
        assert pulled.error is None
        return [(delivery.file, self.text(delivery)) for delivery in pulled.deliveries]

    def names(self, **options):
        return [name for name, _ in self.files(**options)]

    def text(self, delivery):
        services = self.dock.services
        return b"".join(services.bucket.read(bytes_of(services, delivery).key)).decode()


@pytest.fixture
def pulls(dock):
    return Puller(dock)
