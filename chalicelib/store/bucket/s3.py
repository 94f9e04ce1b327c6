"""An S3 bucket, with or without versioning."""

import builtins
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from chalicelib.aws.clients import aws_errors, client
from chalicelib.core.errors import FeeddockError, NotFound
from chalicelib.store.bucket.objects import CHUNK_BYTES, LINK_SECONDS, Stored, attachment, scratch_file

PART_BYTES = 8 * CHUNK_BYTES
_COPY_BYTES = 5 * 10**9  # the most that one request copies


class S3Bucket:
    def __init__(self, bucket: str) -> None:
        self._bucket = bucket

    @property
    def name(self) -> str:
        return f"s3://{self._bucket}"

    def put(self, key: str, chunks: Iterable[bytes]) -> Stored:
        parts = _parts(chunks)
        first = next(parts)
        if len(first) < PART_BYTES:
            return _stored(key, self._call("put_object", key, Body=first), len(first))
        upload = self._call("create_multipart_upload", key)["UploadId"]
        done: builtins.list[dict[str, Any]] = []
        size = 0
        try:
            for number, part in enumerate(filter(None, chain([first], parts)), 1):
                answer = self._call("upload_part", key, UploadId=upload, PartNumber=number, Body=part)
                done.append({"PartNumber": number, "ETag": answer["ETag"]})
                size += len(part)
            answer = self._call("complete_multipart_upload", key, UploadId=upload, MultipartUpload={"Parts": done})
        except BaseException:
            with suppress(FeeddockError):
                self._call("abort_multipart_upload", key, UploadId=upload)
            raise
        return _stored(key, answer, size)

    def read(self, key: str) -> Iterator[bytes]:
        return self._download(key)

    @contextmanager
    def fetch(self, stored: Stored) -> Iterator[Path]:
        with scratch_file() as path:
            with path.open("wb") as file:
                file.writelines(self._download(stored.key, **_exactly(stored)))
            yield path

    def list(self, prefix: str) -> builtins.list[Stored]:
        with aws_errors(prefix):
            pages = client("s3").get_paginator("list_object_versions").paginate(Bucket=self._bucket, Prefix=prefix)
            found = [version for page in pages for version in page.get("Versions", ())]
        # Times have whole seconds, and S3 lists a key's versions newest first.
        found.reverse()
        found.sort(key=lambda version: (version["LastModified"], version["Key"]))
        return [_stored(one["Key"], one, one["Size"]) for one in found if not one["Key"].endswith("/")]

    def is_complete(self, stored: Stored) -> bool:
        return True

    def copy(self, stored: Stored, key: str) -> Stored:
        source = {"Bucket": self._bucket, "Key": stored.key}
        if stored.reusable:
            answer = self._call("copy_object", key, CopySource=source, CopySourceIfMatch=stored.version)
        else:
            answer = self._call("copy_object", key, CopySource={**source, "VersionId": stored.version})
        return _stored(key, {**answer, **answer["CopyObjectResult"]}, stored.size)

    def move(self, stored: Stored, key: str) -> None:
        with suppress(NotFound):
            self._call("head_object", stored.key, **_exactly(stored))
            if stored.size < _COPY_BYTES:
                self.copy(stored, key)
            else:
                source = {"Bucket": self._bucket, "Key": stored.key}
                with aws_errors(key):
                    client("s3").copy(source if stored.reusable else source | _exactly(stored), self._bucket, key)
            self.delete(stored)

    def delete(self, stored: Stored) -> None:
        with suppress(NotFound):
            # "null" is the version of an object stored before versioning was on; naming it leaves no delete marker.
            self._call("delete_object", stored.key, **{"VersionId": "null", **_exactly(stored)})

    def link(self, key: str, filename: str, content_type: str = "application/octet-stream") -> str:
        disposition = attachment(filename)
        return self._presign(
            "get_object", key, ResponseContentDisposition=disposition, ResponseContentType=content_type
        )

    def upload_link(self, key: str) -> str:
        return self._presign("put_object", key)

    def _presign(self, operation: str, key: str, **terms: str) -> str:
        with aws_errors(key):
            parameters = {"Bucket": self._bucket, "Key": key, **terms}
            return str(client("s3").generate_presigned_url(operation, parameters, ExpiresIn=LINK_SECONDS))

    def _download(self, key: str, **terms: str) -> Iterator[bytes]:
        body = self._call("get_object", key, **terms)["Body"]
        with aws_errors(key):
            yield from body.iter_chunks(CHUNK_BYTES)

    def _call(self, operation: str, key: str, **terms: Any) -> Any:
        with aws_errors(key):
            return getattr(client("s3"), operation)(Bucket=self._bucket, Key=key, **terms)


def _stored(key: str, answer: Mapping[str, Any], size: int) -> Stored:
    version = answer.get("VersionId", "null")
    return Stored(key, answer["ETag"] if version == "null" else version, size)


def _exactly(stored: Stored) -> dict[str, str]:
    return {"IfMatch" if stored.reusable else "VersionId": stored.version}


def _parts(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Pieces of at least PART_BYTES, then a shorter one that may be empty."""
    waiting = bytearray()
    for chunk in chunks:
        waiting += chunk
        if len(waiting) >= PART_BYTES:
            yield bytes(waiting)
            waiting.clear()
    yield bytes(waiting)
