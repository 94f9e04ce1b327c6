"""An S3 bucket, with or without versioning."""

import builtins
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from chalicelib.aws.clients import aws_errors, client
from chalicelib.core.errors import FeeddockError, NotFound, Unavailable
from chalicelib.store.bucket.objects import CHUNK_BYTES, LINK_SECONDS, Stored, attachment, scratch_file

PART_BYTES = 8 * CHUNK_BYTES
_COPY_BYTES = 5 * 10**9  # the most that one request copies
_T = TypeVar("_T")


class S3Bucket:
    lanes = 10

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
        try:
            answer = self._call("get_object", key)
        except NotFound:  # which S3 may say falsely; see _insist
            answer = self._call("get_object", key)
        yield from _body(key, answer)

    @contextmanager
    def fetch(self, stored: Stored) -> Iterator[Path]:
        with scratch_file() as path:
            with path.open("wb") as file:
                file.writelines(_body(stored.key, self._call_on("get_object", stored)))
            yield path

    def versions(self, key: str) -> builtins.list[Stored]:
        return [stored for stored in self.list(key) if stored.key == key]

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

    def has_copy(self, stored: Stored) -> bool:
        return False

    def is_same(self, earlier: Stored, found: Stored) -> bool:
        return earlier == found

    def free_bytes(self) -> float:
        return float("inf")

    def tidy(self) -> None:
        """The bucket's lifecycle rule ends abandoned uploads."""

    def copy(self, stored: Stored, key: str) -> Stored:
        return self._insist(stored, lambda: self._copy(stored, key))

    def _copy(self, stored: Stored, key: str) -> Stored:
        source = {"Bucket": self._bucket, "Key": stored.key}
        if stored.reusable:
            answer = self._call("copy_object", key, CopySource=source, CopySourceIfMatch=stored.version)
        else:
            answer = self._call("copy_object", key, CopySource={**source, "VersionId": stored.version})
        return _stored(key, {**answer, **answer["CopyObjectResult"]}, stored.size)

    def move(self, stored: Stored, key: str) -> None:
        with suppress(NotFound):
            self._call_on("head_object", stored)
            if stored.size < _COPY_BYTES:
                self.copy(stored, key)
            else:
                self._insist(stored, lambda: self._copy_in_parts(stored, key))
            self.delete(stored)

    def _copy_in_parts(self, stored: Stored, key: str) -> None:
        from s3transfer.manager import TransferManager

        source = {"Bucket": self._bucket, "Key": stored.key}
        with aws_errors(key), TransferManager(client("s3")) as transfers:
            transfers.copy(source if stored.reusable else source | _exactly(stored), self._bucket, key).result()

    def delete(self, stored: Stored) -> None:
        with suppress(NotFound):
            # "null" is the version of an object stored before versioning was on; naming it leaves no delete marker.
            self._call_on("delete_object", stored, VersionId="null")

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

    def _call_on(self, operation: str, stored: Stored, **terms: str) -> Any:
        return self._insist(stored, lambda: self._call(operation, stored.key, **terms | _exactly(stored)))

    def _insist(self, stored: Stored, request: Callable[[], _T]) -> _T:
        """For 15 minutes after versioning is turned on, S3 may deny an object that it has. Its listing decides."""
        for pause in (0, 0.1, 0.4):
            time.sleep(pause)
            try:
                return request()
            except NotFound:
                if stored not in self.list(stored.key):
                    raise
        raise Unavailable(f"S3 lists {stored.key}, but does not give it yet.")

    def _call(self, operation: str, key: str, **terms: Any) -> Any:
        with aws_errors(key):
            return getattr(client("s3"), operation)(Bucket=self._bucket, Key=key, **terms)


def _body(key: str, answer: Mapping[str, Any]) -> Iterator[bytes]:
    with aws_errors(key):
        yield from answer["Body"].iter_chunks(CHUNK_BYTES)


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
