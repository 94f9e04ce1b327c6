"""Any BSON value as JSON, and as the text of one cell."""

import base64
import uuid
from datetime import datetime
from typing import Any

import orjson
from bson import Binary, Decimal128, ObjectId

from chalicelib.core.values import as_text, date_text


def to_json(value: Any, option: int = 0) -> bytes:
    return orjson.dumps(value, _in_json, orjson.OPT_PASSTHROUGH_DATETIME | option)


def to_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str | int | float | datetime | Decimal128):
        return as_text(value)
    spelled = value if isinstance(value, dict | list) else _in_json(value)
    return spelled if isinstance(spelled, str) else to_json(spelled).decode()


def _in_json(value: Any) -> Any:
    if type(value) is datetime:
        return date_text(value)
    if isinstance(value, ObjectId):
        return str(value)
    if isinstance(value, Decimal128):
        return orjson.Fragment(str(value)) if value.to_decimal().is_finite() else str(value)
    if isinstance(value, Binary) and value.subtype == 4 and len(value) == 16:
        return str(uuid.UUID(bytes=bytes(value)))
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    from bson import json_util

    return json_util.default(value)
