"""What feeds files have said of each collection, for the runs that do not see those files."""

from chalicelib.store.mongo.database import Database, Document, own


def declare(database: Database, collection: str, history: float | None) -> None:
    """Note that a feeds file names the collection. With no `history`, an earlier one stays."""
    said = {"named": True} if history is None else {"named": True, "history": history}
    if not said.items() <= declared(database, collection).items():
        own(database, "declared").update_one({"_id": collection}, {"$set": said}, upsert=True)


def declared(database: Database, collection: str) -> Document:
    """Empty if no feeds file is known to have named the collection."""
    return own(database, "declared").find_one({"_id": collection}) or {}
