"""What the driver's errors mean: whether they pass by themselves, and what may be said of them."""

import re
from collections.abc import Callable
from typing import TypeVar

from pymongo.errors import BulkWriteError, ConnectionFailure, OperationFailure, PyMongoError

from chalicelib.core.errors import FeeddockError, Refused, Unavailable

DriverError = PyMongoError
_T = TypeVar("_T")

_LOGIN_REFUSED = {13, 18}
_INVALID_NAMESPACE = 73
_ATLAS = 8000  # the code of every refusal by Atlas's shared tiers, so only its words tell which
_ATLAS_LOGIN = re.compile(r"(?i)bad auth|authentication|user is not allowed|not authorized|unauthorized")
_DISK_FULL = 14031
# The server is shutting down, is no longer the primary, or has lost touch with the others.
_CHANGE_OF_PRIMARY = {6, 7, 89, 91, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436}
# A shard has no primary or did not answer, or a chunk or a collection has moved while it was written to.
_CHANGE_OF_SHARD = {63, 82, 83, 133, 150, 175, 202, 249, 13388}


def explain(error: PyMongoError) -> FeeddockError:
    """One of our errors for the driver's, whose text can name hosts and users."""
    if isinstance(error, ConnectionFailure):
        hint = "Check that it is running and that its network access list allows this address."
        return Unavailable("MongoDB cannot be reached.", hint)
    if not isinstance(error, OperationFailure):
        return Unavailable(f"MongoDB failed ({type(error).__name__}).")
    details = error.details or {}
    fault = [*details.get("writeErrors", ()), *details.get("writeConcernErrors", ()), details][0]
    code, words = fault.get("code", error.code), str(fault.get("errmsg", error))
    if code == _DISK_FULL or (code == _ATLAS and "space quota" in words):
        return Unavailable("MongoDB refused an operation (its storage is full).")
    if code in _CHANGE_OF_PRIMARY | _CHANGE_OF_SHARD:
        return Unavailable(f"MongoDB is changing its primary, or moving data between shards ({code}).", "Try again.")
    if code in _LOGIN_REFUSED or (code == _ATLAS and _ATLAS_LOGIN.search(words)):
        hint = "Check the user, its password and its readWrite role on this database."
        return Unavailable("MongoDB refused the login or the operation.", hint)
    if code in (_ATLAS, _INVALID_NAMESPACE):
        hint = "That is a limit of the server or its tier: use a shorter name, fewer collections or a larger tier."
        return Refused(f"MongoDB refused an operation: {words[:300].rstrip('.')}.", hint)
    return Unavailable(f"MongoDB refused an operation ({fault.get('codeName', code)}).")


def is_outage(error: PyMongoError) -> bool:
    """False if the server judged the documents themselves, and so may give the same answer for ever."""
    faults = error.details["writeErrors"] if isinstance(error, BulkWriteError) else []
    passing = {*_CHANGE_OF_PRIMARY, *_CHANGE_OF_SHARD, _ATLAS, _DISK_FULL}
    return not faults or any(fault["code"] in passing for fault in faults)


def across_elections(send: Callable[[], _T]) -> _T:
    """Send what can be repeated. The driver never repeats a bare command, or a write that names several documents."""
    try:
        return send()
    except PyMongoError as error:
        if not is_outage(error):
            raise
        return send()
