"""Programs that read: a copy that follows the changes, and a look between any two writes of a loader."""

import json
import threading

import msgspec

from chalicelib.flows.changes.pages import read_changes
from chalicelib.flows.query.access import Query
from chalicelib.flows.query.answers import inputs_of, prepare
from chalicelib.output.formats import FORMATS
from tests.support.faults import Fault


def filled(record):
    return {name: value for name, value in record.items() if value is not None}


def answered(services, sql="", as_of=""):
    """The rows of an answer, its columns, and its warning."""
    query = Query("metadata", sql, as_of=as_of)
    answer = prepare(services, query, inputs_of(services, query))
    rows = json.loads(b"".join(FORMATS["json"].write(answer.plan.fields, answer.batches())))
    return rows, {one.name for one in answer.plan.fields.values()}, answer.warning()


def by_id(rows):
    assert len({row["ID"] for row in rows}) == len(rows)
    return {str(row["ID"]): filled(row) for row in rows}


class Mirror:
    def __init__(self, services):
        self.services, self.records, self.cursor, self.sent = services, {}, "", []

    def page(self, size=1000):
        """Gives whether there is more."""
        page = json.loads(msgspec.json.encode(read_changes(self.services, "metadata", self.cursor, size)))
        assert len(page["changes"]) <= size
        for change in page["changes"]:
            self.records.pop(change["id"], None)
            self.records |= {change["id"]: filled(change["record"])} if change["record"] else {}
        self.cursor, self.sent = page["next"], self.sent + page["changes"]
        return page["more"]

    def follow(self, size=1000):
        """Gives the changes that it was sent."""
        before = len(self.sent)
        while self.page(size):
            pass
        return self.sent[before:]


class Watching(Fault):
    """A fault that also calls `look` after each write to records, the journal, the catalog or a delivery."""

    def __init__(self, look, at=None, kind="before"):
        super().__init__(at, kind)
        self._look, self._looking = look, threading.local()

    def run(self, name, error, call):
        if getattr(self._looking, "now", False):
            return call()
        result = super().run(name, error, call)
        table, _, action = name.rpartition(".")
        watched = table in (
            "metadata",
            *(f"_feeddock.{one}" for one in ("absent", "journal", "catalogs", "deliveries")),
        )
        if watched and action not in ("find", "aggregate", "distinct"):
            with self._lock:
                self._looking.now = True
                try:
                    self._look()
                finally:
                    self._looking.now = False
        return result
