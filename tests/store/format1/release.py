"""The release that wrote database format 1, and what it stored.

`python -m tests.store.format1.release` writes the fixture anew. That needs the release's commit in git.
"""

import gzip
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import uuid
from datetime import datetime
from pathlib import Path

from bson import json_util

from chalicelib.local import mongod
from chalicelib.store.bucket.folder import FolderBucket
from chalicelib.store.mongo.database import now

COMMIT = "efc6c4d"
HERE = Path(__file__).parent
FIXTURE = HERE / "stored.json.gz"


def check_out(folder):
    """False if git lacks the commit."""
    try:
        command = ["git", "archive", COMMIT, "chalicelib", "tests/__init__.py", "tests/support"]
        done = subprocess.run(command, cwd=HERE.parents[2], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return True


def start(checkout, environment, *arguments, **options):
    """Python, with the release's code in place of today's."""
    environment = {**os.environ, **environment, "PYTHONPATH": str(checkout)}
    return subprocess.Popen([sys.executable, *map(str, arguments)], cwd=checkout, env=environment, **options)


def write_story(checkout, server, seed, output):
    with tempfile.TemporaryDirectory() as folder:
        environment = {
            "FEEDDOCK_MONGODB_URI": f"{server}/t{uuid.uuid4().hex}",
            "FEEDDOCK_BUCKET": f"{folder}/bucket",
            "FEEDDOCK_CONFIG": f"{folder}/feeds.toml",
        }
        assert start(checkout, environment, HERE / "story.py", seed, output).wait() == 0


def restore(database, bucket_folder, path=FIXTURE):
    """Put a story's database and bucket in place, as if they had just been written. Gives the story."""
    story = json_util.loads(gzip.decompress(path.read_bytes()))
    bucket, age = FolderBucket(bucket_folder), now() - story["time"]
    for stored in bucket.list(""):
        bucket.delete(stored)
    versions = {key: bucket.put(key, [content]).version for key, content in story["files"].items()}
    story["tables"]["_feeddock.about"][0]["bucket"] = bucket.name
    for delivery in story["tables"]["_feeddock.deliveries"]:
        stored = delivery["stored"]
        stored["version"] = versions.get(stored["key"], stored["version"])
    database.client.drop_database(database)
    for name, documents in story["tables"].items():
        indexes = [index for index in story["indexes"][name] if index["name"] != "_id_"]
        if indexes:
            database.command("createIndexes", name, indexes=indexes)
        if documents:
            database[name].insert_many([_younger(one, age) for one in documents] if name[0] == "_" else documents)
    return story


def _younger(document, age):
    return {key: value + age if isinstance(value, datetime) else value for key, value in document.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        assert check_out(Path(scratch, "release")), f"git lacks the commit {COMMIT}."
        try:
            uri = mongod.start(Path(scratch, "home"))
            write_story(Path(scratch, "release"), uri.rpartition("/")[0], 1, FIXTURE.absolute())
        finally:
            mongod.stop(Path(scratch, "home"))
