"""The identifiers that `format` can name. Each library is imported only when a rule asks for it."""

import re
from collections.abc import Callable
from functools import cache, reduce
from importlib import import_module
from itertools import product
from operator import getitem
from string import ascii_uppercase, digits
from typing import Any, NamedTuple

# Written out, and with both letter cases, it matches twice as fast.
_EIDR = re.compile(rf"(?:10\.5240/|(?ai:urn:eidr:10\.5240:|md:cid:eidr-s:))({'[0-9A-Fa-f]{4}-' * 5}[0-9A-Za-z])")
_REGION = re.compile(r"(?<=^[A-Z]{2})-[A-Z0-9]{1,3}$")

_Checksum = dict[str, Any]
"""One value of a running checksum: what it becomes with each character."""


class TextFormat(NamedTuple):
    description: str
    is_valid: Callable[[str], bool]
    standard: Callable[[str], str] | None = None
    """The one spelling of a valid value."""


@cache
def format_named(name: str) -> TextFormat:
    match name:
        case "eidr":
            return TextFormat("an EIDR", _eidr_test())
        case "country":
            return TextFormat("a country code of ISO 3166, such as US", _country_test(), str.upper)
        case "territory":
            return TextFormat("a code of ISO 3166, such as US or US-CA", _territory_test(), _standard_territory)
        case "language":
            return TextFormat("a language tag of BCP 47, such as en or pt-BR", _language_test(), _standard_language)
    description, module = {
        "gtin": ("a GTIN", "ean"),
        "isan": ("an ISAN", "isan"),
        "isbn": ("an ISBN", "isbn"),
        "ogrn": ("an ОГРН", "ru.ogrn"),
        "inn": ("an ИНН", "ru.inn"),
    }[name]
    return TextFormat(description, import_module(f"stdnum.{module}").is_valid)


def _eidr_test() -> Callable[[str], bool]:
    start, valid = _checksum_steps()

    def is_valid(text: str) -> bool:
        found = _EIDR.fullmatch(text)
        return found is not None and reduce(getitem, found[1], start) is valid

    return is_valid


def _checksum_steps() -> tuple[_Checksum, _Checksum]:
    """The checksums of no text and of a valid one. Following their links is faster than the library's loop.

    A checksum follows from the one before and the next character, and a single character can give each.
    """
    from stdnum.iso7064.mod_37_36 import checksum

    alphabet = digits + ascii_uppercase
    sums: dict[int, _Checksum] = {checksum(first): {} for first in alphabet}
    for first, then in product(alphabet, repeat=2):
        before = sums[checksum(first)]
        before["-"] = before
        before[then] = before[then.lower()] = sums[checksum(first + then)]
    return sums[checksum("")], sums[1]


def _country_test() -> Callable[[str], bool]:
    from iso3166 import countries_by_alpha2, countries_by_alpha3

    return lambda text: text.upper() in countries_by_alpha2 or text.upper() in countries_by_alpha3


def _territory_test() -> Callable[[str], bool]:
    is_country = _country_test()
    return lambda text: all(is_country(_REGION.sub("", one)) for one in _standard_territory(text).split(", "))


def _standard_territory(text: str) -> str:
    return ", ".join(one.strip() for one in text.upper().split(","))


def _standard_language(tag: str) -> str:
    """A script has a capital and a region two, but not in an extension, which begins with a single letter."""
    subtags = tag.lower().replace("_", "-").split("-")
    for at, subtag in enumerate(subtags):
        if len(subtag) == 1:
            break
        if at and subtag.isalpha():
            subtags[at] = {2: subtag.upper(), 4: subtag.title()}.get(len(subtag), subtag)
    return "-".join(subtags)


def _language_test() -> Callable[[str], bool]:
    from langcodes import tag_is_valid

    return tag_is_valid
