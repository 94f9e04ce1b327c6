"""The demo's made-up partners: their servers, their files, and the feeds file that describes them."""

import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import xlwt

from chalicelib.local.demo.certificates import issue
from chalicelib.local.demo.ftp_server import serve_ftp
from chalicelib.local.demo.https_server import serve_https

Grid = Sequence[Sequence[object]]

_STUDIO: Grid = [
    ("ID", "Title", "Year", "Release Date", "UPC"),
    (101, "The Salt Road", 2019, date(2019, 3, 8), "012345678905"),
    (102, "Paper Lanterns", 2021, date(2021, 11, 19), "036000291452"),
    (103, "Night Ferry", 2023, date(2023, 6, 2), "042100005264"),
    (104, "A Winter Orchard", 2024, None, "070662230015"),
]
_STUDIO_UPDATE: Grid = [
    ("ID", "Title", "Release Date", "HDR"),
    (101, "The Salt Road", date(2019, 3, 8), None),
    (103, "The Last Night Ferry", None, True),
    (104, None, date(2024, 12, 13), True),
]
_STUDIO_AGAIN: Grid = [("ID", "Title", "Year"), (101, "The Salt Road", 2019), (102, "Paper Lanterns", 2021)]
_STREAMER: Grid = [
    ("ID", "Title", "Minutes", "Language"),
    (102, None, 94, "Japanese"),
    (103, None, 121, "English"),
    (201, "Маяк на закате", 88, "Russian"),
    (None, "Untitled pilot", 42, "English"),
]
_STREAMER_NEXT: Grid = _STREAMER[:3]
_ACTIVITIES = {
    "59.11": "Производство фильмов",
    "59.13": "Распространение фильмов",
    "59.14": "Показ фильмов",
    "62.01": "Разработка программ",
}
_COMPANIES = [
    ("1000000000001", "ООО «Северный кадр»", ["59.11", "59.13"]),
    ("1000000000002", "АО «Тихий экран»", ["59.14"]),
    ("1000000000003", "ООО «Лунный пиксель»", ["62.01", "59.11"]),
]
_FTP_FEED = """\
[feeds.{name}]
url = "ftp://{name}@127.0.0.1:{port}/outbox"
password = "env:{variable}"
files = "*.xls"
settle = "0s"
"""
_REGISTER_FEED = """\
[feeds.register]
url = "https://127.0.0.1:{port}/?dir=EGRUL/{{date:%d.%m.%Y}}"
links = "li[data-name^=EGRUL]"
link_attribute = "data-href"
client_certificate = "file:client.p12"
client_certificate_password = "env:REGISTER_PASSWORD"
ca_bundle = "file:ca.pem"
collection = "companies"
record = "СвЮЛ"
id = "ОГРН"
"""


@dataclass(frozen=True)
class Partners:
    root: Path
    film_feeds: str
    register_feed: str
    passwords: dict[str, str]
    """By the environment variable that the feeds name."""

    def send_update(self) -> None:
        _write_workbook(self.root / "studio/outbox/titles-update.xls", _STUDIO_UPDATE)

    def send_next_week(self) -> None:
        _write_workbook(self.root / "studio/outbox/titles-again.xls", _STUDIO_AGAIN)
        _write_workbook(self.root / "streamer/outbox/catalogue.xls", _STREAMER_NEXT)


@contextmanager
def running_partners(folder: Path) -> Iterator[Partners]:
    """The files that the feeds refer to are put into `folder`."""
    root = folder / "partners"
    _write_workbook(root / "studio/outbox/titles.xls", _STUDIO)
    _write_workbook(root / "streamer/outbox/catalogue.xls", _STREAMER)
    _write_register(root / f"register/EGRUL/{date.today():%d.%m.%Y}/EGRUL_{date.today()}_1.zip")
    variables = {name: f"{name.upper()}_PASSWORD" for name in ("studio", "streamer", "register")}
    passwords = {variable: secrets.token_hex(12) for variable in variables.values()}
    accounts = {name: (passwords[variables[name]], root / name) for name in ("studio", "streamer")}
    authority = issue("Demo register CA")
    (folder / "ca.pem").write_bytes(authority.certificate_pem())
    (folder / "client.p12").write_bytes(issue("demo", authority).p12(passwords[variables["register"]]))
    with (
        serve_ftp(accounts) as ftp_port,
        serve_https(root / "register", issue("register", authority), clients_of=authority) as https_port,
    ):
        films = "\n".join(_FTP_FEED.format(name=name, port=ftp_port, variable=variables[name]) for name in accounts)
        films += 'mode = "snapshot"   # each of its files is its whole catalogue\n'
        yield Partners(root, films, _REGISTER_FEED.format(port=https_port), passwords)


def _write_workbook(path: Path, rows: Grid) -> None:
    book = xlwt.Workbook()
    sheet, as_date = book.add_sheet("Titles"), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    for row, cells in enumerate(rows):
        for column, value in enumerate(cells):
            sheet.write(row, column, value, as_date if isinstance(value, date) else xlwt.Style.default_style)
    path.parent.mkdir(parents=True, exist_ok=True)
    book.save(str(path))


def _write_register(path: Path) -> None:
    companies = "".join(_company(*company) for company in _COMPANIES)
    xml = f'<?xml version="1.0" encoding="windows-1251"?><EGRUL>{companies}</EGRUL>'
    path.parent.mkdir(parents=True)
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr("companies.xml", xml.encode("windows-1251"))
    # Published an hour ago, so that it has settled.
    os.utime(path, (time.time() - 3600,) * 2)


def _company(number: str, name: str, codes: list[str]) -> str:
    activities = "".join(f'<СвОКВЭД КодОКВЭД="{code}" НаимОКВЭД="{_ACTIVITIES[code]}"/>' for code in codes)
    return f'<СвЮЛ ОГРН="{number}"><СвНаимЮЛ НаимЮЛСокр="{name}"/>{activities}</СвЮЛ>'
