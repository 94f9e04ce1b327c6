"""Fixtures that every test may use: a real mongod, moto on loopback, and an installation of feeddock."""

import os
import shutil
import tempfile
import uuid
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import settings
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from chalicelib.local import mongod
from tests.support import clusters
from tests.support.dock import Dock

pytest.register_assert_rewrite("tests.support.model", "tests.support.story")

for name in [name for name in os.environ if name.startswith(("AWS_", "FEEDDOCK_")) and name != "FEEDDOCK_SAMPLES"]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_ENDPOINT_URL="http://127.0.0.1:9",  # until the `aws` fixture starts moto
)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--cluster", choices=clusters.KINDS, help="run on such a cluster, not on the embedded database")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Skip a test whose own setup asks for what a sharded cluster does not have."""
    try:
        return (yield)
    except OperationFailure as error:
        for words, reason in clusters.NOT_WITH_SHARDS.items():
            if item.config.getoption("cluster") and words in str(error):
                pytest.skip(reason)
        raise


@pytest.fixture(scope="session")
def mongodb_home():
    # In memory where that is possible: creating and dropping databases is most of what tests ask of the disk.
    roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 4 * 1024**3
    with tempfile.TemporaryDirectory(prefix="feeddock-test-", dir="/dev/shm" if roomy else None) as home:
        yield Path(home)


@pytest.fixture(scope="session")
def cluster(pytestconfig, mongodb_home):
    """The one that `--cluster` asks for, or None."""
    kind = pytestconfig.getoption("cluster")
    with clusters.running(kind, mongodb_home) if kind else nullcontext() as started:
        yield started


@pytest.fixture(scope="session")
def mongodb_server(cluster, mongodb_home):
    """The URI, with no database name, of a real mongod or of the cluster."""
    if cluster:
        yield cluster.uri
        return
    uri = mongod.start(mongodb_home)
    with MongoClient(uri) as client:
        client.admin.command("setParameter", minSnapshotHistoryWindowInSeconds=clusters.SNAPSHOT_SECONDS)
    yield uri.rpartition("/")[0]
    mongod.stop(mongodb_home)


@pytest.fixture(scope="session")
def aws():
    """moto's server on loopback, which boto3 then uses in this process and its children."""
    import logging

    from moto.server import ThreadedMotoServer

    from chalicelib.aws.clients import client

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    client.cache_clear()
    yield client
    server.stop()


@pytest.fixture
def s3_bucket(aws):
    """The name of a new bucket that keeps versions, as a deployed one does."""
    name = f"test-{uuid.uuid4().hex}"
    aws("s3").create_bucket(Bucket=name)
    aws("s3").put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    return name


@pytest.fixture
def dock(mongodb_server, tmp_path, monkeypatch):
    """An empty installation with a folder as its bucket. The environment points at it."""
    with Dock(mongodb_server, tmp_path / "dock").selected(monkeypatch) as installation:
        yield installation


@pytest.fixture
def s3_dock(mongodb_server, tmp_path, monkeypatch, s3_bucket):
    """The same with its bucket in S3."""
    with Dock(mongodb_server, tmp_path / "dock", f"s3://{s3_bucket}").selected(monkeypatch) as installation:
        yield installation


@pytest.fixture
def served(dock):
    """The address of `dock`'s API on the local server. Its S3 triggers run; its schedules do not."""
    from chalicelib import wiring
    from chalicelib.handlers.local import running

    with running(wiring.Settings.from_environment(), schedules=False) as address:
        yield address


@pytest.fixture(scope="session")
def samples():
    """The folder of public sample files."""
    if not os.environ.get("FEEDDOCK_SAMPLES"):
        pytest.skip("FEEDDOCK_SAMPLES is not set")
    return Path(os.environ["FEEDDOCK_SAMPLES"])
