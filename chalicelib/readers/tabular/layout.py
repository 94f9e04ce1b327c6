"""Which field each column under a header fills."""

from chalicelib.core.catalog import Field, Fields
from chalicelib.core.model import Issue
from chalicelib.core.names import fold, key_of
from chalicelib.readers.assemble.row_notes import Tally
from chalicelib.readers.inference.columns import Column
from chalicelib.readers.naming import Settings, Spellings, numbered
from chalicelib.readers.tabular.header import Line
from chalicelib.readers.tabular.sheet import Sheet


class Layout:
    """A repeated name gets a number, and a column with values but no name is called by its letter."""

    def __init__(self, sheet: Sheet, header: Line, settings: Settings, spellings: Spellings, fields: Fields) -> None:
        self.sheet, self.header, self.settings = sheet, header, settings
        self.id_places = header.id_places(settings) or []
        self.columns: dict[int, Column] = {}
        self._spellings, self._fields = spellings, fields
        self._in_header = set(header.folded.values())
        self._taken: set[str] = set()
        self._remarks: dict[int, str] = {}
        for at, name in header.names.items():
            if self._add(at, name) != name.casefold():
                self._remarks[at] = f'The name "{name}" is repeated'

    def column(self, at: int, tally: Tally) -> Column:
        """To be asked for only where a column holds values."""
        if at not in self.columns:
            self._add(at, f"Column {_letters(at)}")
            self._remarks[at] = "The column has values but no name"
        column = self.columns[at]
        if (remark := self._remarks.pop(at, None)) and not self._is_renamed(at):
            message = f'{remark}, so column {_letters(at)} is loaded as "{column.field.name}". The feed can rename it.'
            tally.issues.append(Issue(message, self.sheet.name, self.header.number, column.field.name))
        return column

    def _is_renamed(self, at: int) -> bool:
        return fold(self.columns[at].field.name) in self.settings.rename_targets - self._in_header

    def _add(self, at: int, name: str) -> str:
        if at not in self.header.names:
            name = self.settings.renamed(name)
        if fold(name) in self._taken:
            name = numbered(name, self._taken, self._in_header)
            self._taken.add(fold(name))
            if fold(self.settings.renamed(name)) not in self._taken | self._in_header:
                name = self.settings.renamed(name)
        self._taken.add(fold(name))
        name = self._spellings.spell(name)
        field = self._fields.setdefault(key_of(name), Field(name))
        known, declared = self._spellings.known.get(key_of(name)), self.settings.types.get(fold(name))
        self.columns[at] = Column(field, known, declared, self.sheet.name, at in self.id_places)
        return fold(name)


def _letters(at: int) -> str:
    return (_letters(at // 26 - 1) if at >= 26 else "") + chr(ord("A") + at % 26)
