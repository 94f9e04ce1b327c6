"""The feeds file's [api] section."""

import re

import msgspec

from chalicelib.core.errors import BadConfig

_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?/?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class ApiSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    cors: tuple[str, ...] = ()
    """The origins whose pages may call the API, spelt as browsers send them."""


def make_api_settings(table: object) -> ApiSettings:
    try:
        settings = msgspec.convert(table, ApiSettings)
    except msgspec.ValidationError as error:
        raise BadConfig(f"[api] is wrong: {error}.", 'It takes cors = ["https://app.example.com"].') from None
    return ApiSettings(tuple(map(_origin, settings.cors)))


def _origin(written: str) -> str:
    match = _ORIGIN.fullmatch(written.strip().lower())
    if match is None:
        hint = 'Name each one in ASCII, with no path and no "*", as in "https://app.example.com".'
        raise BadConfig(f'[api] cors: "{written}" is not an origin.', hint)
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if port == _DEFAULT_PORTS.get(scheme) else port}"
