"""The styles of an OpenDocument spreadsheet that change what is read: zero padding, currencies, and hidden sheets."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.markup import XmlDocument, attributes, local
from chalicelib.readers.workbooks.number_formats import SHOWN_KINDS, NumberFormat, number_format
from chalicelib.readers.workbooks.package import Package

_DATA_STYLES = ("number-style", "currency-style", "text-style")
_MOST_DIGITS = 100
_MOST_ANCESTORS = 20


@dataclass(frozen=True, slots=True)
class OdsStyles:
    formats: dict[str | None, NumberFormat]
    hidden_tables: set[str]


def read_styles(package: Package, content: XmlDocument, body_offset: int) -> OdsStyles:
    limits.check_size(body_offset, limits.WHOLE_MEMBER_BYTES, "of styles or settings")
    head = b""
    for block in content.blocks():
        head += block
        if len(head) >= body_offset:
            break
    groups = [content.parse(head[:body_offset])]
    if "styles.xml" in package:
        groups = [*package.tree("styles.xml").iterfind("{*}styles"), *groups]
    elements = (e for group in groups for e in group.iter() if local(e.tag) in _DATA_STYLES)
    numbers = {attributes(e)["name"]: e for e in elements}
    styles = {attributes(e).get("name", ""): e for group in groups for e in group.iterfind(".//{*}style")}
    formats = {name: number_format(_code(style, numbers)) for name, style in numbers.items()}
    used = {name: formats.get(_data_style(name, styles)) for name in styles}
    return OdsStyles(
        formats={name: found for name, found in used.items() if found and found.kind in SHOWN_KINDS},
        hidden_tables={
            name
            for name, style in styles.items()
            if any(attributes(found).get("display") == "false" for found in style.iterfind("{*}table-properties"))
        },
    )


def _data_style(name: str, styles: dict[str, Element]) -> str:
    for _ in range(_MOST_ANCESTORS):
        style = attributes(styles[name]) if name in styles else {}
        if "data-style-name" in style or "parent-style-name" not in style:
            break
        name = style["parent-style-name"]
    return style.get("data-style-name", "")


def _code(style: Element, numbers: dict[str, Element]) -> str:
    """The style as Excel would write it."""
    sections = []
    for case in map(attributes, style.iterfind("{*}map")):
        condition = case["condition"].removeprefix("value()").replace("!=", "<>")
        if case["apply-style-name"] in numbers:
            sections.append(f"[{condition}]{_section(numbers[case['apply-style-name']])}")
    return ";".join([*sections, "General" if local(style.tag) == "text-style" else _section(style)])


def _section(style: Element) -> str:
    return "".join(_digits(child) if local(child.tag) == "number" else _quoted(child) for child in style)


def _digits(number: Element) -> str:
    settings = attributes(number)
    decimals = min(int(settings.get("decimal-places", 0)), _MOST_DIGITS)
    if (grouped := settings.get("grouping") == "true") or decimals:
        return ("#,##0" if grouped else "0") + ("." + "0" * decimals if decimals else "")
    zeros = min(int(settings.get("min-integer-digits", 1)), _MOST_DIGITS)
    inserts = {int(attributes(text)["position"]): _quoted(text) for text in number}
    width = min(max([zeros, *(position + 1 for position in inserts)]), _MOST_DIGITS)
    return "".join(("0" if at < zeros else "#") + inserts.get(at, "") for at in reversed(range(width)))


def _quoted(text: Element) -> str:
    if local(text.tag) == "currency-symbol":
        return f"[${text.text or ''}-{attributes(text).get('country', '')}]"
    is_text = local(text.tag) in ("text", "embedded-text")
    return "".join("\\" + character for character in text.text or "") if is_text else ""
