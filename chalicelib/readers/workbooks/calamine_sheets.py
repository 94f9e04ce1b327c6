"""What the fast paths for .xls and .xlsx share."""

from python_calamine import CalamineSheet, CalamineWorkbook

from chalicelib.readers.tabular.sheet import Row

FORMAT_IDS = {"date": 14, "time": 21, "duration": 46}
"""A built-in format that calamine takes for each kind. It is never shown a file's own, which it can misjudge."""


def sheet_at(workbook: CalamineWorkbook, index: int) -> CalamineSheet:
    return workbook.get_sheet_by_index(index, load_merged_cells=False)


def rows_of(sheet: CalamineSheet) -> dict[int, Row]:
    """Rows by index, from column A on."""
    top, left = sheet.start or (0, 0)
    rows: list[Row] = sheet.to_python()
    return dict(enumerate([[""] * left + row for row in rows] if left else rows, top))
