"""The value of an HTML cell: its text as a browser shows it, unless Excel or LibreOffice noted the number behind it."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from selectolax.lexbor import LexborNode

from chalicelib.readers.tabular.sheet import Unreadable
from chalicelib.readers.workbooks.cells import ERRORS, NO_RESULT, written_number
from chalicelib.readers.workbooks.number_formats import number_format

_FORMAT = re.compile(
    r"""(?i)(?:mso-number-format|numberformat)\s*:\s*(?:"((?:\\.|[^"\\])*+)"|'([^']*+)'|((?:\\.|[^;}])*+))"""
)
_CSS_ESCAPE = re.compile(r"\\(00[0-9A-Fa-f]{2}|[0-9A-F]{4}|.)")
_SPACE = re.compile(r"[ \t\r\n\f]+")
_BLOCKS = frozenset({"p", "div", "li", "h1", "h2", "h3", "h4", "h5", "h6"})
_ERROR_TEXTS = frozenset(ERRORS.values())
_PARAGRAPH = "\0"  # the parser lets none through


@dataclass(frozen=True, slots=True)
class PageFormats:
    class_formats: dict[str, str]
    from_1904: bool

    @classmethod
    def of(cls, text: str) -> "PageFormats":
        formats = {}
        for sheet in re.findall(r"(?is)<style\b[^<>]*+>(.*?)(?:</style|\Z)", text):
            for selectors, _, rules in (rule.rpartition("{") for rule in sheet.split("}")):
                if code := _format_code(rules):
                    formats.update(dict.fromkeys(re.findall(r"\.([\w-]+)", selectors), code))
        return cls(formats, "<x:Date1904" in text)


def read_cell(cell: LexborNode, own: dict[str, str | None], page: PageFormats) -> Any:
    text = _shown(cell)
    code = _own_code(own, page) if own else ""
    if code == "@" or "x:str" in own:
        return (own.get("x:str") or text).removeprefix("'" if own.get("x:str") and not text.startswith("'") else "")
    if "x:err" in own or text in _ERROR_TEXTS:
        return Unreadable(own.get("x:err") or text)
    if not own:
        return text
    if "x:bool" in own or code == "BOOLEAN":
        return (own.get("x:bool") or own.get("sdval") or text).upper() in ("TRUE", "1")
    style = number_format(code, page.from_1904)
    is_code = text.isdigit() and text.startswith("0") and len(text) > 1
    if number := own.get("x:num") or own.get("sdval"):
        # With no format to go by, only the text tells whether the number is a date or a code.
        is_bare = not code and (is_code or re.search(r"\d[-/:]\w|\d\.\d+\.", text))
        return text if is_bare else written_number(number, style)
    if ("x:num" in own and not is_code) or (style.kind == "padded" and text.isdigit() and not is_code):
        return written_number(text, style)
    return NO_RESULT if not text and "x:fmla" in own else text


def _own_code(own: dict[str, str | None], page: PageFormats) -> str:
    if noted := own.get("sdnum"):
        return noted.split(";", 2)[-1] if noted.count(";") > 1 else ""
    inline = _format_code(own.get("style") or "")
    return inline or next(filter(None, map(page.class_formats.get, (own.get("class") or "").split())), "")


@lru_cache(maxsize=1024)
def _format_code(rules: str) -> str:
    found = _FORMAT.search(rules)
    escaped = (found[1] or found[2] or found[3] or "").strip() if found else ""
    return _CSS_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if len(escape[1]) > 1 else escape[1], escaped)


def _shown(cell: LexborNode) -> str:
    first = cell.first_child
    if first is None:
        return ""
    if first.is_text_node and first.next is None:
        return _SPACE.sub(" ", cell.text()).replace("\xa0", " ").strip()
    text = re.sub(f" *{_PARAGRAPH}[ {_PARAGRAPH}]*", "\n", re.sub(" +", " ", _flow(cell)))
    return re.sub(" ?\n ?", "\n", text).replace("\xa0", " ").strip()


def _flow(parent: LexborNode) -> str:
    texts = []
    for node in parent.iter(include_text=True):
        if node.is_text_node:
            texts.append(_SPACE.sub(" ", node.text_content or ""))
        elif node.tag == "br":
            texts.append("\n")
        else:
            texts.append(f"{_PARAGRAPH}{_flow(node)}{_PARAGRAPH}" if node.tag in _BLOCKS else _flow(node))
    return "".join(texts)
