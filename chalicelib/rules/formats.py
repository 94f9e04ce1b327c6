"""The identifiers that `format` can name. Each library is imported only when a rule asks for it."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import NamedTuple

_EIDR = re.compile(r"(?:10\.5240/|urn:eidr:10\.5240:|md:cid:eidr-s:)((?:[0-9A-F]{4}-){5}[0-9A-Z])", re.I | re.ASCII)


class TextFormat(NamedTuple):
    description: str
    is_valid: Callable[[str], bool]


@cache
def format_named(name: str) -> TextFormat:
    match name:
        case "eidr":
            return TextFormat("an EIDR", _eidr_test())
        case "country":
            return TextFormat("a country code of ISO 3166, such as US", _country_test())
        case "language":
            return TextFormat("a language tag of BCP 47, such as en or pt-BR", _language_test())
    description, module = {
        "gtin": ("a GTIN", "ean"),
        "isan": ("an ISAN", "isan"),
        "isbn": ("an ISBN", "isbn"),
        "ogrn": ("an ОГРН", "ru.ogrn"),
        "inn": ("an ИНН", "ru.inn"),
    }[name]
    return TextFormat(description, import_module(f"stdnum.{module}").is_valid)


def _eidr_test() -> Callable[[str], bool]:
    from stdnum.iso7064 import mod_37_36

    return lambda text: bool((found := _EIDR.fullmatch(text)) and mod_37_36.is_valid(found[1].replace("-", "").upper()))


def _country_test() -> Callable[[str], bool]:
    from iso3166 import countries_by_alpha2, countries_by_alpha3

    return lambda text: text.upper() in countries_by_alpha2 or text.upper() in countries_by_alpha3


def _language_test() -> Callable[[str], bool]:
    from langcodes import tag_is_valid

    return tag_is_valid
