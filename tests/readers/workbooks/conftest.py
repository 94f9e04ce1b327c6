import pytest

from chalicelib.readers.workbooks.xls import sheets as xls
from chalicelib.readers.workbooks.xlsx import sheets as xlsx


@pytest.fixture
def use_path(monkeypatch):
    """Sends every sheet, however small, down the "fast" path where it may go, or down the "exact" one."""

    def use(path):
        monkeypatch.undo()
        monkeypatch.setattr(xls, "_LARGE_SHEET_BYTES", 0 if path == "fast" else 2**40)
        if path == "exact":
            monkeypatch.setattr(xlsx, "_FAST_PIECE_BYTES", 0)

    return use


@pytest.fixture(params=["fast", "exact"])
def either_path(request, use_path):
    use_path(request.param)
