import json
import uuid
from dataclasses import replace

import pytest

from chalicelib.core.catalog import walk
from chalicelib.core.errors import BadQuery
from chalicelib.flows.query.access import Query
from chalicelib.flows.query.answers import prepare
from chalicelib.flows.services import Services
from chalicelib.output.formats import FORMATS
from chalicelib.sql.inputs import QueriedCollection, QueryInputs
from chalicelib.store.mongo.answers.pipelines import indexed_paths
from chalicelib.store.mongo.contents.scan import scan_catalog
from chalicelib.store.mongo.database import connect


class Table:
    """Records stored as the loader stores them, with whatever mixture of kinds a test needs."""

    def __init__(self, database, name, records, repeats, id_key, tables):
        self.tables = tables
        tables[name] = self
        self.table = database[name]
        self.table.drop()
        stored = [{key: value for key, value in record.items() if value is not None} for record in records]
        ids = [record[id_key] if id_key else f"{n:06}" for n, record in enumerate(stored)]
        self.table.insert_many([{"_id": f"{name}_{id}", **one, "_fd": 1} for id, one in zip(ids, stored, strict=True)])
        found = scan_catalog(database, name).fields
        fields = {key: found[key] for key in dict.fromkeys(key for record in records for key in record)}
        for path, field in walk(fields):
            field.repeats = int(".".join(path) in repeats)
        self.catalog = replace(scan_catalog(database, name), fields=fields, managed=True, id_key=id_key)

    def answer(self, sql, *unwind):
        services = Services(self.table.database, bucket=None, config=None, notify=None)
        query = Query(self.table.name, sql, unwind)
        spellings = {source.rows: source.rows.lower() for source in query.statement.named}
        tables = {name: self.tables.get(name, self) for name in spellings.values()}
        stored = {
            name: QueriedCollection(one.catalog, indexed_paths(services.database, name)) for name, one in tables.items()
        }
        return prepare(services, query, QueryInputs(stored, names=spellings))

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
    tables = {}
    yield lambda name, records, repeats=(), id_key=None: Table(database, name, records, repeats, id_key, tables)
    database.client.drop_database(database)
    database.client.close()
