"""Everything that a user can see of an installation, in a form that two runs can be compared by."""

from chalicelib.core.errors import NotFound
from chalicelib.flows.query.fields import list_fields
from chalicelib.flows.review.history import record_history
from chalicelib.flows.review.lookup import all_issues, list_receipts
from chalicelib.store.mongo.deliveries import get


def stored_records(services, collection="metadata"):
    found = services.database[collection].find({}, {"_fd": 0})
    return {record.pop("_id").removeprefix(f"{collection}_"): record for record in found}


def history(services, record_id):
    try:
        return [{**change, "time": None} for change in record_history(services, "metadata", record_id)]
    except NotFound:
        return None


def visible(services, ids):
    receipts = list_receipts(services, limit=0, whole=True)
    timeless = {"received": None, "finished": None}
    return {
        "records": stored_records(services),
        "fields": list_fields(services, "metadata"),
        "history": {record_id: history(services, record_id) for record_id in ids},
        "receipts": [
            {**one, **timeless, "undone": one["undone"] and {**one["undone"], "time": None}} for one in receipts
        ],
        "issues": [list(all_issues(services, get(services.database, one["id"]))) for one in receipts],
        "bucket": sorted({one.key for one in services.bucket.list("") if not one.key.startswith(("outages/", "."))}),
    }


def empty(services):
    """Start again, which is quicker than making a new database."""
    for name in services.database.list_collection_names():
        if name not in ("_feeddock.about", "_feeddock.collections"):
            services.database[name].delete_many({})
    # The version stays, as processes cache the catalog by it.
    nothing = {"fields": [], "id_key": None, "merges": 0}
    reset = {
        "$set": {"now": nothing, "before": nothing, "turn": 0},
        "$unset": {"held_until": ""},
        "$inc": {"version": 1},
    }
    services.database["_feeddock.collections"].update_many({}, reset)
    for stored in services.bucket.list(""):
        services.bucket.delete(stored)
