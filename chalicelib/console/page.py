"""The console as one page. Only `/` is served without a key, so its styles and scripts go inline."""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).resolve().parent
_STYLE_IMPORT = re.compile(r'^@import "\./([\w-]+\.css)";\n', re.MULTILINE)
_SCRIPT_IMPORT = re.compile(r'^import \{[^}]*\} from "(\.[\w./-]+\.js)";\n', re.MULTILINE)


@dataclass(frozen=True)
class BuiltConsole:
    html: bytes
    style_source: str
    script_source: str

    def policy(self, bucket_origins: Sequence[str]) -> str:
        """The page may run its own script and style, talk to the API and the bucket, and do nothing else."""
        rules = {
            "default-src": "'none'",
            "script-src": self.script_source,
            "style-src": self.style_source,
            "connect-src": " ".join(["'self'", *bucket_origins]),
            "img-src": "data:",
            "base-uri": "'none'",
            "form-action": "'none'",
            "frame-ancestors": "'none'",
            # With these two, the browser refuses to parse any string as markup.
            "require-trusted-types-for": "'script'",
            "trusted-types": "'none'",
        }
        return "; ".join(f"{name} {sources}" for name, sources in rules.items())


@cache
def page() -> BuiltConsole:
    style = "\n".join(_with_imports(_FOLDER / "styles/main.css", _STYLE_IMPORT, set()))
    script = "\n".join(_with_imports(_FOLDER / "scripts/main.js", _SCRIPT_IMPORT, set()))
    html = (_FOLDER / "index.html").read_text("utf-8")
    html = html.replace('<link rel="stylesheet" href="styles/main.css">', f"<style>{style}</style>")
    html = html.replace(' src="scripts/main.js">', f">{script}")
    return BuiltConsole(html.encode(), _hash_source(style), _hash_source(script))


def _with_imports(path: Path, imports: re.Pattern[str], seen: set[Path]) -> Iterator[str]:
    """The text of each file that `path` needs, once, and then its own. The scripts end up sharing one scope."""
    if path not in seen:
        seen.add(path)
        text = path.read_text("utf-8")
        for name in imports.findall(text):
            yield from _with_imports((path.parent / name).resolve(), imports, seen)
        yield imports.sub("", text)


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
