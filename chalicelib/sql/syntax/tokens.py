"""SQL text as tokens, and a reader that walks them."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from chalicelib.core.errors import BadQuery

MAX_CHARACTERS = 1_000_000

_LOOKAHEAD = 3

# sqlparse's stock patterns read \' as an escape, `a-1` as two values and `Year` as a keyword.
_PATTERNS = (
    (r"\s+|--[^\r\n]*|/\*[\s\S]*?\*/", "Space"),
    (r"'[^']*+(?:''[^']*+)*+'", "Text"),
    (r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:e[+-]?[0-9]++)?+(?!\w)", "Number"),
    (r"/\*|->>?|::|<<|>>", "Error"),
    (r":\w+", "Parameter"),
    (r"<=|>=|<>|!=|==|\|\||[-+*/%<>=(),.;]", "Symbol"),
    (r"[\w#@$](?:[\w#@$]|[^\x00-\x7f\s‘’“”])*", "Word"),
    (r'"[^"]*+(?:""[^"]*+)*+"|`[^`]*+(?:``[^`]*+)*+`|\[[^\]]*+\]', "Quoted"),
)

_MISSING_SYMBOLS = {
    "?": ("A parameter without a name is", "Write :name."),
    **dict.fromkeys(("->", "->>"), ("The JSON operators -> and ->> are", "Write a path with dots: cars.name.")),
    **dict.fromkeys(("&", "|", "~", "<<", ">>"), ("Bitwise operators are", "Use AND, OR, or || to join text.")),
    "::": ("A cast with :: is", "Use CAST(x AS type)."),
}


class Token(NamedTuple):
    kind: str
    """Word, Quoted, Text, Number, Parameter, Symbol or End."""
    text: str
    position: int
    key: str = ""
    """A word in capitals, or a symbol; empty for whatever the grammar gives no meaning."""

    @property
    def content(self) -> str:
        """The text without its quotes."""
        if self.kind not in ("Text", "Quoted"):
            return self.text
        return self.text[1:-1].replace(self.text[-1] * 2, self.text[-1])

    @property
    def end(self) -> int:
        return self.position + len(self.text)

    @property
    def is_name(self) -> bool:
        return self.kind in ("Word", "Quoted")


class Tokens:
    def __init__(self, sql: str) -> None:
        self.sql = sql
        self._tokens = [*_tokenize(sql), *[Token("End", "", len(sql) + 1)] * _LOOKAHEAD]
        self._at = 0

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[self._at + ahead]

    def next(self) -> Token:
        token = self.peek()
        self._at += token.kind != "End"
        return token

    def at(self, key: str, then: str | None = None) -> bool:
        return self._tokens[self._at].key == key and then in (None, self._tokens[self._at + 1].key)

    def take(self, key: str, then: str | None = None) -> bool:
        """Step over this word or symbol, or these two, if they come next."""
        if not self.at(key, then):
            return False
        self._at += 2 if then else 1
        return True

    def expect(self, key: str) -> None:
        if not self.take(key):
            raise self.unexpected(key if key.isalpha() else f'"{key}"')

    def since(self, start: Token) -> str:
        """The SQL from `start` to the last token taken."""
        return self.sql[start.position - 1 : self.peek(-1).end - 1]

    def unexpected(self, wanted: str) -> BadQuery:
        token = self.peek()
        found = f"found {token.text[:40]}" if token.text else "the query ends"
        message = f"Expected {wanted} at position {token.position}, but {found}."
        return BadQuery(message, self._quoting_hint(), token.position)

    def _quoting_hint(self) -> str | None:
        """For words in a row, which are most likely one name or one text."""
        first, last = 0, -1
        while self._at + first > 0 and _is_loose(self.peek(first - 1)):
            first -= 1
        while _is_loose(self.peek(last + 1)):
            last += 1
        if first == 0 or last < 0:
            return None
        run = self.sql[self.peek(first).position - 1 : self.peek(last).end - 1]
        return f"""Write a name with spaces as "{run}", and text as '{run}'."""


def names_in(sql: str) -> set[str]:
    """Everything in it that may be a name."""
    return {token.content for token in _tokenize(sql) if token.is_name}


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_JOINING = words("SELECT DISTINCT FROM WHERE AND OR NOT IS IN LIKE ILIKE BETWEEN BY AS WHEN THEN ELSE HAVING")


def _is_loose(token: Token) -> bool:
    return token.kind in ("Word", "Number") and token.key not in _JOINING


@cache
def _lexer() -> Any:
    from sqlparse.lexer import Lexer
    from sqlparse.tokens import Token as Root

    lexer = Lexer()
    lexer.clear()
    lexer.set_SQL_REGEX([(pattern, getattr(Root.Ours, kind)) for pattern, kind in _PATTERNS])
    return lexer


def _tokenize(sql: str) -> Iterator[Token]:
    if len(sql) > MAX_CHARACTERS:
        raise BadQuery(f"The query is longer than {MAX_CHARACTERS:,} characters.", position=MAX_CHARACTERS + 1)
    try:
        sql.encode()
    except UnicodeEncodeError as error:
        raise BadQuery("The query is not valid Unicode.", "Send it as UTF-8.", error.start + 1) from None
    position = 1
    for (*_, kind), text in _lexer().get_tokens(sql) if sql else ():
        if kind in ("Word", "Symbol"):
            yield Token(kind, text, position, text.upper() if text.isascii() else "")
        elif kind in ("Text", "Number", "Quoted", "Parameter"):
            yield Token(kind, text, position)
        elif kind not in ("Space", "Multiline", "Hint"):
            raise _stray(text, position)
        position += len(text)


def _stray(text: str, position: int) -> BadQuery:
    if text in ("'", '"', "`", "[", "/*"):
        hint = "Write a quote inside text twice: 'Ocean''s Eleven'." if text == "'" else None
        return BadQuery(f"The {text} at position {position} is never closed.", hint, position)
    if text in _MISSING_SYMBOLS:
        what, hint = _MISSING_SYMBOLS[text]
        return BadQuery(f"{what} not supported (position {position}).", hint, position)
    hint = """Put text in straight single quotes ('…'), and a name with symbols in straight double quotes ("…")."""
    return BadQuery(f"Unexpected {text[:40]!r} at position {position}.", hint, position)
