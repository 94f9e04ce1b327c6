import json
import uuid
from dataclasses import replace

import pytest

from chalicelib.core.catalog import walk
from chalicelib.core.errors import BadQuery
from chalicelib.flows.query.answers import Query, prepare
from chalicelib.flows.services import Services
from chalicelib.output.formats import FORMATS
from chalicelib.store.mongo.database import connect
from chalicelib.store.mongo.scan import scan_catalog


class Stored:
    """Records stored as the loader stores them, with whatever mixture of kinds a test needs."""

    def __init__(self, database, name, records, repeats):
        self.table = database[name]
        self.table.drop()
        stored = [{key: value for key, value in record.items() if value is not None} for record in records]
        self.table.insert_many([{"_id": f"{name}_{n:06}", **record, "_fd": 1} for n, record in enumerate(stored)])
        found = scan_catalog(database, name).fields
        fields = {key: found[key] for key in dict.fromkeys(key for record in records for key in record)}
        for path, field in walk(fields):
            field.repeats = int(".".join(path) in repeats)
        self.catalog = replace(scan_catalog(database, name), fields=fields, managed=True)

    def answer(self, sql, *unwind):
        services = Services(self.table.database, bucket=None, config=None, notify=None)
        return prepare(services, Query(self.table.name, sql, unwind), self.catalog)

    def query(self, sql="", *unwind):
        answer = self.answer(sql, *unwind)
        return json.loads(b"".join(FORMATS["json"].write(answer.plan.fields, answer.batches())))

    def rows(self, sql, *unwind):
        return [list(row.values()) for row in self.query(sql, *unwind)]

    def ids(self, sql, *unwind):
        return " ".join(row["ID"] for row in self.query(sql, *unwind))

    def outcome(self, sql):
        """The IDs, or the hint of the refusal."""
        try:
            return self.ids(sql)
        except BadQuery as refusal:
            return refusal.hint


@pytest.fixture(scope="module")
def store(mongodb_server):
    database = connect(f"{mongodb_server}/t{uuid.uuid4().hex}", "none")
    yield lambda name, records, repeats=(): Stored(database, name, records, repeats)
    database.client.drop_database(database)
    database.client.close()
