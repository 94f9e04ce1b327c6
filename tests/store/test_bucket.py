"""One contract, kept by a folder and by S3 with and without versions."""

import random

import pytest
from botocore.exceptions import ClientError

from chalicelib.core.errors import NotFound
from chalicelib.store.bucket import s3
from chalicelib.store.bucket.folder import FolderBucket
from chalicelib.store.bucket.s3 import PART_BYTES, S3Bucket

KEY = "landing/acme/Фильмы + сериалы 100%.xls"


@pytest.fixture(params=["folder", "S3", "S3 without versions"])
def bucket(request, tmp_path):
    if request.param == "folder":
        return FolderBucket(tmp_path)
    name = request.getfixturevalue("s3_bucket")
    if request.param == "S3 without versions":
        request.getfixturevalue("aws")("s3").create_bucket(Bucket=(name := f"{name}-plain"))
    return S3Bucket(name)


@pytest.mark.parametrize("size", [0, 5, PART_BYTES, PART_BYTES + 5])
def test_what_is_put_is_listed_read_and_fetched(bucket, size):
    content = random.Random(size).randbytes(size)
    stored = bucket.put(KEY, [content[:3], b"", content[3:]])
    assert (stored.key, stored.size) == (KEY, size)
    assert bucket.list("landing/") == bucket.list("landing/ac") == [stored]
    assert bucket.list("landing/other/") == []
    assert b"".join(bucket.read(KEY)) == content
    with bucket.fetch(stored) as path:
        assert path.read_bytes() == content


@pytest.mark.parametrize("size", [5, PART_BYTES + 5])
def test_nothing_is_stored_when_the_source_fails(bucket, size):
    def chunks():
        yield bytes(size)
        raise ConnectionResetError

    with pytest.raises(ConnectionResetError):
        bucket.put(KEY, chunks())
    assert bucket.list("") == []


def test_the_versions_of_a_key_are_not_those_of_longer_keys(bucket):
    assert bucket.versions(KEY) == []
    bucket.put(f"{KEY}.error.txt", [b"why"])
    assert bucket.versions(KEY) == []
    stored = bucket.put(KEY, [b"one"])
    assert bucket.versions(KEY) == [stored]


def test_a_missing_object_is_not_found(bucket):
    stored = bucket.put(KEY, [b"one"])
    bucket.delete(stored)
    bucket.delete(stored)
    with pytest.raises(NotFound):
        list(bucket.read(KEY))
    with pytest.raises(NotFound), bucket.fetch(stored):
        pass


@pytest.mark.parametrize("bucket", ["S3", "S3 without versions"], indirect=True)
def test_an_object_too_large_for_one_request_is_moved_in_parts(bucket, monkeypatch):
    monkeypatch.setattr(s3, "_COPY_BYTES", PART_BYTES)
    content = random.Random(1).randbytes(PART_BYTES + 5)
    bucket.move(bucket.put(KEY, [content]), "failed/large")
    assert (bucket.list("landing/"), b"".join(bucket.read("failed/large")) == content) == ([], True)


def test_copy_keeps_the_source_and_move_can_be_repeated(bucket):
    stored = bucket.put(KEY, [b"one"])
    assert [bucket.copy(stored, "copies/one")] == bucket.list("copies/")
    for _ in range(2):
        bucket.move(stored, "processed/acme/1/one.xls")
    assert bucket.list("landing/") == []
    assert len(bucket.list("processed/")) == 1
    assert b"".join(bucket.read("processed/acme/1/one.xls")) == b"one"


def test_acting_on_an_old_version_leaves_the_new_one_alone(bucket):
    old = bucket.put(KEY, [b"old"])
    new = bucket.put(KEY, [b"newer"])
    assert bucket.list("landing/")[-1] == new
    bucket.move(old, "processed/old")
    bucket.delete(old)
    assert bucket.list("landing/") == [new]
    assert all(b"".join(bucket.read(one.key)) == b"old" for one in bucket.list("processed/"))


@pytest.mark.parametrize("operation", ["get_object", "head_object", "copy_object", "delete_object"])
def test_a_false_404_from_s3_is_not_believed(aws, s3_bucket, monkeypatch, operation):
    bucket, real = S3Bucket(s3_bucket), getattr(aws("s3"), operation)
    stored = bucket.put(KEY, [b"one"])

    def deny_once(**_):
        monkeypatch.setattr(aws("s3"), operation, real)
        raise ClientError({"Error": {"Code": "NoSuchKey"}}, operation)

    monkeypatch.setattr(aws("s3"), operation, deny_once)
    with bucket.fetch(stored) as path:
        assert path.read_bytes() == b"one"
    bucket.move(stored, "processed/one")
    assert [one.key for one in bucket.list("")] == ["processed/one"]
