"""Answers as files in the bucket: storing one that is too large for a response, and removing those that expired."""

import os
import time
from collections.abc import Iterable

from chalicelib.flows.services import Services
from chalicelib.output.formats import Format
from chalicelib.store.mongo.answers import exports

RESULTS = "exports/"
_ANSWERS = f"{RESULTS}answers/"
_ANSWER_SECONDS = 3600


def filename(collection: str, format: Format) -> str:
    return f"{collection}.{format.name}"


def store_answer(services: Services, name: str, format: Format, chunks: Iterable[bytes]) -> str:
    """A link to the complete answer. If the chunks fail, nothing is stored."""
    key = f"{_ANSWERS}{int(time.time())}-{os.urandom(16).hex()}.{format.name}"
    services.bucket.put(key, chunks)
    return services.bucket.link(key, name, format.content_type)


def remove_expired(services: Services) -> None:
    files = services.bucket.list(RESULTS)
    living = exports.living_exports(services.database) if files else set()
    for file in files:
        made = file.key.removeprefix(_ANSWERS).partition("-")[0]
        fresh = int(made) + _ANSWER_SECONDS > time.time() if made.isdecimal() else file.key.split("/")[1] in living
        if not fresh:
            services.bucket.delete(file)
