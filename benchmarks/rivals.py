"""What people would write in place of feeddock. Each imports only what it uses.

Usage: python rivals.py NAME MONGODB_URI ARGUMENT...
"""

import sys
from datetime import date, datetime


def calamine_records(path):
    from python_calamine import CalamineWorkbook

    header, *rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    # BSON has no plain date.
    dates = {at for row in rows[:100] for at, value in enumerate(row) if type(value) is date}
    for row in rows:
        for at in dates:
            if day := row[at]:
                row[at] = datetime(day.year, day.month, day.day)
        yield {name: value for name, value in zip(header, row, strict=True) if value != ""}


def xlrd_records(**source):
    import xlrd

    book = xlrd.open_workbook(**source)
    header, *rows = book.sheet_by_index(0).get_rows()
    for row in rows:
        yield {
            name.value: xlrd.xldate_as_datetime(cell.value, book.datemode)
            if cell.ctype == xlrd.XL_CELL_DATE
            else cell.value
            for name, cell in zip(header, row, strict=True)
            if cell.value != ""
        }


def collection(uri, name="metadata"):
    from pymongo import MongoClient

    return MongoClient(uri).get_default_database()[name]


def upsert(target, records):
    from pymongo import UpdateOne

    writes = [UpdateOne({"_id": f"metadata_{record['ID']}"}, {"$set": record}, upsert=True) for record in records]
    target.bulk_write(writes, ordered=False)


def calamine_upserts(uri, path):
    upsert(collection(uri), calamine_records(path))


def xlrd_upserts(uri, path):
    upsert(collection(uri), xlrd_records(filename=path))


def reader_alone(uri, path):
    from python_calamine import CalamineWorkbook

    CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()


def inserts_alone(uri, path):
    """Prints the seconds of `insert_many`, without the reading."""
    import time

    target = collection(uri)
    records = [{"_id": f"metadata_{record['ID']}", **record} for record in calamine_records(path)]
    start = time.perf_counter()
    target.insert_many(records, ordered=False)
    print(time.perf_counter() - start)


def xml_replaces(uri, path):
    import zipfile

    import xmltodict
    from pymongo import ReplaceOne

    target = collection(uri, "companies")
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            companies = xmltodict.parse(archive.read(member), attr_prefix="", force_list=["СвЮЛ"])["EGRUL"]["СвЮЛ"]
            writes = [ReplaceOne({"_id": f"companies_{one['ОГРН']}"}, one, upsert=True) for one in companies]
            target.bulk_write(writes, ordered=False)


def ftp_upserts(uri, port, user, password, folder):
    import ftplib
    import io

    target = collection(uri)
    with ftplib.FTP() as ftp:
        ftp.connect("127.0.0.1", int(port))
        ftp.login(user, password)
        ftp.cwd(folder)
        for name in sorted(ftp.nlst()):
            content = io.BytesIO()
            ftp.retrbinary(f"RETR {name}", content.write)
            upsert(target, xlrd_records(file_contents=content.getvalue()))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
