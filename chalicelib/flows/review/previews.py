"""Previews asked for over HTTP. They can outlast the gateway's patience, so the load Lambda works them out."""

import os
from datetime import timedelta

import orjson

from chalicelib.core.errors import FeeddockError, NotFound
from chalicelib.flows.intake import uploads
from chalicelib.flows.intake.landing import wake
from chalicelib.flows.review import actions
from chalicelib.flows.services import Services
from chalicelib.store.mongo import deliveries
from chalicelib.store.mongo.database import Document, Table, now, own

KEPT = timedelta(hours=1)
_LONGEST_RUN = timedelta(minutes=16)


def request_preview(services: Services, action: str, subject: str, collection: str) -> Document:
    """`subject` is the id of a delivery, or of an upload if the action is "upload"."""
    facts = {"action": action, "subject": subject, "collection": collection, "status": "waiting"}
    document = {"_id": os.urandom(16).hex(), **facts, "expires": now() + KEPT}
    _table(services).insert_one(document)
    wake(services)
    return _present(document)


def read_preview(services: Services, preview_id: str) -> Document:
    found = _table(services).find_one({"_id": preview_id})
    if found is None:
        raise NotFound(f'There is no preview "{preview_id}".', "A preview is kept for an hour.")
    if found["status"] == "running" and now() - found["started"] > _LONGEST_RUN:
        found |= {"status": "failed", "error": "The preview did not finish. The file may be too large for one run."}
    return _present(found)


def run_previews(services: Services) -> None:
    table = _table(services)
    while found := table.find_one_and_update({"status": "waiting"}, {"$set": {"status": "running", "started": now()}}):
        ending: Document = {"status": "failed", "error": "feeddock failed unexpectedly."}
        try:
            # As JSON, since a receipt's keys include partners' column names.
            ending = {"status": "done", "result": orjson.dumps(_work_out(services, found["action"], found["subject"]))}
        except FeeddockError as error:
            ending["error"] = str(error)
        finally:
            table.update_one({"_id": found["_id"]}, {"$set": ending})


def _work_out(services: Services, action: str, subject: str) -> Document:
    if action == "upload":
        upload = uploads.find(services, subject)
        if upload is None:
            raise NotFound("The upload has expired.")
        return uploads.preview(services, upload)
    delivery = deliveries.get(services.database, subject)
    actions.check(services, action, delivery)
    return actions.preview(services, action, delivery)


def _present(found: Document) -> Document:
    facts = {name: found.get(name) for name in ("action", "collection", "status", "error")}
    return {"id": found["_id"], **facts, "result": orjson.loads(found.get("result", "null"))}


def _table(services: Services) -> Table:
    return own(services.database, "previews")
