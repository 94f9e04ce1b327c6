"""The pages of the manual, and the code in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^(<!-- wait -->\n)?```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_COMMAND_WITH_DOCUMENT = re.compile(r"^[^\n]*<<'END'\n.*?^END$|^[^\n]+", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    waits: bool


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, *languages):
    found = [Block(language, code, bool(wait)) for wait, language, code in _BLOCK.findall(text_of(page))]
    return [block for block in found if block.language in languages]


def prose(page):
    return _BLOCK.sub("", text_of(page))


def inline_code(page):
    """What stands between backticks. A table writes | as \\|."""
    found = re.findall(r"(`+)(.+?)\1", prose(page), re.DOTALL)
    return [" ".join(code.replace("\\|", "|").split()) for _, code in found]


def commands(block):
    """Each command of a shell block, with the output that the page shows for it."""
    if block.language == "sh":
        return [(command, "") for command in _COMMAND_WITH_DOCUMENT.findall(block.code)]
    return [tuple(step.split("\n", 1)) for step in re.split(r"^\$ ", block.code, flags=re.MULTILINE)[1:]]
