"""On a stage the API may not read PGP keys, so it asks the load Lambda for the workbook of an encrypted file.

The request is the name of a file that wakes that Lambda. The answer is a file beside the large answers, and expires
as they do.
"""

import os
import re
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from chalicelib.core.config import Feed
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadFile, BadRequest, NotFound, TooSlow, Unavailable
from chalicelib.flows.intake.landing import WAKE
from chalicelib.flows.query.answer_files import RESULTS
from chalicelib.flows.services import Services

WAIT_SECONDS = 24
_POLL_SECONDS = 0.25
_ANSWERS = f"{RESULTS}answers/"
_REQUEST = re.compile(rf"{re.escape(WAKE)}(\d+-\w+)\.(delivery|upload)\.(\w+)\.(partner|operator)")


class WorkbookRequest(NamedTuple):
    of: str
    """Either "delivery" or "upload"."""
    id: str
    for_partner: bool


def is_key_withheld(feed: Feed) -> bool:
    """Whether AWS refuses this process the feed's PGP key or its password."""
    references = filter(None, (feed.pgp_key, feed.pgp_key_password))
    for name in (one.removeprefix("secret:") for one in references if one.startswith("secret:")):
        from chalicelib.aws.secrets import stored_secret

        try:
            stored_secret(name)
        except Unavailable:
            return True
    return False


def ask_for_workbook(services: Services, request: WorkbookRequest) -> Iterator[bytes]:
    name, deadline = f"{int(time.time())}-{os.urandom(16).hex()}", Deadline.after(WAIT_SECONDS)
    reader = "partner" if request.for_partner else "operator"
    services.bucket.put(f"{WAKE}{name}.{request.of}.{request.id}.{reader}", [b""])
    while not (answers := services.bucket.list(f"{_ANSWERS}{name}.")):
        if deadline.passed:
            hint = "Try again, or ask the operator for `feeddock deliveries ID --issues -o FILE.xlsx`."
            raise TooSlow("The workbook could not be made in time.", hint)
        time.sleep(_POLL_SECONDS)
    chunks = services.bucket.read(answers[0].key)
    if answers[0].key.endswith(".txt"):
        raise BadFile(b"".join(chunks).decode())
    return chunks


def is_request(key: str) -> bool:
    return _REQUEST.fullmatch(key) is not None


def answer_request(services: Services, key: str, make: Callable[[WorkbookRequest], Iterator[bytes]]) -> None:
    if found := _REQUEST.fullmatch(key):
        name, of, subject, reader = found.groups()
        try:
            services.bucket.put(f"{_ANSWERS}{name}.xlsx", make(WorkbookRequest(of, subject, reader == "partner")))
        except (BadFile, BadRequest, NotFound) as refusal:
            services.bucket.put(f"{_ANSWERS}{name}.txt", [str(refusal).encode()])
