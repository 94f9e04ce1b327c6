"""Which field each column under a header fills."""

from chalicelib.core.catalog import Field, Fields, KeyPath
from chalicelib.core.flat import EXPORT_SHEET, column_letters, column_paths, unguarded
from chalicelib.core.model import Issue
from chalicelib.core.names import fold, key_of, name_of
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.inference.columns import Column, SavedAs
from chalicelib.readers.naming import FieldSettings, Spellings, numbered
from chalicelib.readers.nested.from_columns import NestedColumn, NestedField, fields_along, holds_json
from chalicelib.readers.tabular.header import NameRow
from chalicelib.readers.tabular.sheet import Sheet


class Layout:
    """A repeated name gets a number, and a column with values but no name is called by its letter."""

    def __init__(
        self, sheet: Sheet, header: NameRow, settings: FieldSettings, spellings: Spellings, fields: Fields
    ) -> None:
        self.sheet, self.header, self.settings = sheet, header, settings
        self.id_parts = [header.place_of(name) for name in settings.id_names]
        """The place of each part of the ID, or None for an optional one that the header lacks."""
        self.id_places = [at for at in self.id_parts if at is not None]
        self.columns: dict[int, Column] = {}
        self._spellings, self._fields = spellings, fields
        self._in_header = set(header.folded.values())
        self._taken: set[str] = set()
        self._remarks: dict[int, str] = {}
        self._source = _source(sheet)
        self._nested: dict[str, NestedField] = {}
        self._paths = _nested_paths(spellings.known)
        names = {at: unguarded(name) for at, name in header.names.items()} if self._source == "csv" else header.names
        self._sent = set(map(fold, names.values()))
        self._ignored = {at for at, name in names.items() if settings.is_ignored(name)}
        for at, name in names.items():
            if at not in self._ignored and self._add(at, name) != name.casefold():
                self._remarks[at] = f'The name "{name}" is repeated'

    def ignores(self, at: int) -> bool:
        return (
            at in self._ignored if at in self.header.names else self.settings.is_ignored(f"Column {column_letters(at)}")
        )

    def column(self, at: int, notes: ReadNotes) -> Column:
        """To be asked for only where a column holds values."""
        if at not in self.columns:
            self._add(at, f"Column {column_letters(at)}")
            self._remarks[at] = "The column has values but no name"
        column = self.columns[at]
        if (remark := self._remarks.pop(at, None)) and not self._is_renamed(at):
            message = (
                f'{remark}, so column {column_letters(at)} is loaded as "{column.field.name}". The feed can rename it.'
            )
            notes.issues.append(Issue(message, self.sheet.name, self.header.number, column.field.name, kind="header"))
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
        self.columns[at] = self._new_column(name, at in self.id_places)
        self.columns[at].ruled = fold(name) in self.settings.ruled
        self.columns[at].standard = self.settings.standards.get(fold(name))
        return fold(name)

    def _new_column(self, name: str, is_id: bool) -> Column:
        about = self.settings.types.get(fold(name)), self.sheet.name, is_id
        _, path = self._paths.get(fold(name), ("", ()))
        # An ID that stands here without the rest of its object is a field of its own.
        if len(path) > 1 and not (is_id and self._lacking(path[0])):
            _, *below = fields_along(self._spellings.known, path)
            whole, names = self._nested_field(path[0]), tuple(one.name for one in below)
            whole.lacking = self._lacking(path[0])
            return NestedColumn(whole, names, Field(name), below[-1], *about, source=self._source)
        name = self._spellings.known[path[0]].name if len(path) == 1 else self._spellings.spell(name)
        field, known = self._fields.setdefault(key_of(name), Field(name)), self._spellings.known.get(key_of(name))
        if ((known and holds_json(known)) or fold(name) in self.settings.arrays) and not is_id:
            return NestedColumn(self._nested_field(key_of(name)), (), field, known, *about, source=self._source)
        return Column(field, known, *about, source=self._source)

    def _nested_field(self, key: str) -> NestedField:
        if key not in self._nested:
            known = self._spellings.known.get(key) or Field(name_of(key))
            field = self._fields.setdefault(key, Field(known.name))
            self._nested[key] = NestedField(field, known, self.settings, self.sheet.name)
        return self._nested[key]

    def _lacking(self, key: str) -> list[str]:
        """The columns of this object that an export has and the sheet has not."""
        inner = {folded: name for folded, (name, path) in self._paths.items() if path[0] == key and len(path) > 1}
        return [name for folded, name in inner.items() if folded not in self._sent]


def _source(sheet: Sheet) -> SavedAs:
    if sheet.kind == "text":
        return "csv"
    return "exported workbook" if sheet.name == EXPORT_SHEET else "workbook"


def _nested_paths(known: Fields) -> dict[str, tuple[str, KeyPath]]:
    """The header and path of each column of an export, by the folded header. Empty if no field is nested."""
    paths = column_paths(known) if any(one.children for one in known.values()) else {}
    return {fold(name): (name, path) for name, path in paths.items()}
