"""AWS clients, built on first use: importing the SDK takes longer than a command that needs none.

They are botocore's own. boto3 would only add to that time.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from chalicelib.core.errors import NotFound, Unavailable
from chalicelib.core.interpreter import rare_garbage_collection

_MISSING = {"404", "412", "NoSuchKey", "NoSuchVersion", "PreconditionFailed", "ResourceNotFoundException"}
_SIGN_IN = "Sign in to AWS, for example with `aws login` or `aws sso login`, and name the profile in AWS_PROFILE."
_RIGHTS = "Check that these AWS credentials are for the right account, and are allowed that action."
_HINTS = {
    "403": _RIGHTS,
    "AccessDenied": _RIGHTS,
    "AccessDeniedException": _RIGHTS,
    "ExpiredToken": _SIGN_IN,
    "ExpiredTokenException": _SIGN_IN,
    "InvalidAccessKeyId": _SIGN_IN,
    "InvalidClientTokenId": _SIGN_IN,
    "LoginRefreshRequired": _SIGN_IN,
    "LoginTokenLoadError": _SIGN_IN,
    "MissingDependencyException": 'Credentials from `aws login` need one more package: install "botocore[crt]".',
    "NoCredentialsError": _SIGN_IN,
    "ProfileNotFound": _SIGN_IN,
    "TokenRetrievalError": _SIGN_IN,
    "UnrecognizedClientException": _SIGN_IN,
    "NoRegionError": "Set AWS_DEFAULT_REGION, for example to eu-west-1.",
    "NoSuchBucket": "Check FEEDDOCK_BUCKET. `feeddock config env STAGE` prints the settings of a stage.",
}
_building = threading.Lock()


def own_endpoint(service: str) -> str | None:
    """The address that the environment puts in place of a service's, which is named as in its variable."""
    return os.environ.get(f"AWS_ENDPOINT_URL_{service}") or os.environ.get("AWS_ENDPOINT_URL")


@cache
@rare_garbage_collection()
def client(service: str) -> Any:
    from botocore.config import Config
    from botocore.session import Session

    # Every request needs the database's secret, so its tries must end well before API Gateway gives up.
    connect, read, retries = (2, 3, 1) if service == "secretsmanager" else (5, 20, 3)
    config = Config(
        # Without s3v4, botocore signs links in a way that newer buckets refuse.
        signature_version="s3v4" if service == "s3" else None,
        # With "auto", links name S3's global host, whose redirect to the region breaks a browser's upload.
        s3={"addressing_style": "auto" if own_endpoint("S3") else "virtual"},
        connect_timeout=connect,
        read_timeout=read,
        retries={"mode": "standard", "max_attempts": retries},
        max_pool_connections=50,
    )
    with _building:
        built = Session().create_client(service, config=config)
    built.meta.events.register("before-call.s3.CopyObject", _leave_out_annotations)
    return built


def _leave_out_annotations(params: dict[str, Any], **_: Any) -> None:
    """By default a copy takes the object's annotations along, and needs rights to them that no role has."""
    # As a header, since only a recent botocore knows the parameter.
    params["headers"]["x-amz-object-annotation-directive"] = "EXCLUDE"


@contextmanager
def aws_errors(subject: str) -> Iterator[None]:
    """Turn the failures of AWS calls about `subject` into NotFound and Unavailable."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if code in _MISSING:
            raise NotFound(f"{subject} does not exist.") from error
        raise Unavailable(f"AWS answered {code} to {error.operation_name} for {subject}.", _HINTS.get(code)) from error
    except BotoCoreError as error:
        kind = type(error).__name__
        hint = _HINTS.get(kind, "Check the AWS credentials, the region and the network.")
        raise Unavailable(f"AWS could not be reached for {subject} ({kind}).", hint) from error
