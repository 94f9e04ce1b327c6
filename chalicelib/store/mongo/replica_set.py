"""What the embedded database's launcher asks of its server."""

from contextlib import suppress

from pymongo import MongoClient
from pymongo.errors import OperationFailure, PyMongoError

from chalicelib.store.mongo.database import Document

NAME = "feeddock"


def lead_alone(uri: str, host: str) -> bool:
    """Whether the server is primary. If not, take the next step to making it the only member of its set, as `host`."""
    members = [{"_id": 0, "host": host}]
    with _client(uri) as client, suppress(PyMongoError):
        hello = client.admin.command("hello")
        if hello["isWritablePrimary"] or hello.get("hosts") == [host]:
            return bool(hello["isWritablePrimary"])
        try:
            client.admin.command("replSetInitiate", {"_id": NAME, "members": members})
        except OperationFailure:
            # The data has been moved or copied, and its set still names the socket of the old place.
            stored = client.local.system.replset.find_one()
            if stored and stored["members"][0]["host"] != host:
                client.admin.command("replSetReconfig", {**stored, "members": members}, force=True)
    return False


def process_id(uri: str) -> int | None:
    with _client(uri) as client, suppress(PyMongoError):
        return int(client.admin.command("serverStatus")["pid"])
    return None


def _client(uri: str) -> MongoClient[Document]:
    return MongoClient(uri, directConnection=True, serverSelectionTimeoutMS=2000, serverMonitoringMode="poll")
