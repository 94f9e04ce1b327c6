"""What a sharded cluster needs that a replica set does not.

A write that names several documents goes to each shard by itself. If a chunk moves meanwhile, its new shard may run
the write before it has the documents, and its old shard after it has given them away. MongoDB reports no error.
"""

from chalicelib.core.errors import BadConfig
from chalicelib.store.mongo.database import Database, Document, MongoCollection, own
from chalicelib.store.mongo.failures import across_elections


def has_shards(database: Database) -> bool:
    """Whether it is reached through routers. Any of its collections may then be sharded, at any time."""
    kind = database.client.topology_description.topology_type_name
    return kind in ("Sharded", "LoadBalanced") or (kind == "Single" and database.client.is_mongos)


def passed_over(table: MongoCollection, where: Document) -> list[str]:
    """The `_id` of each document that is still to be written, after a write to all of these."""
    return [found["_id"] for found in table.find(where, ["_id"])] if has_shards(table.database) else []


def delete_all(table: MongoCollection, where: Document) -> None:
    while True:
        across_elections(lambda: table.delete_many(where))
        if not passed_over(table, where):
            return


def check_shard_keys(database: Database, collection: str) -> None:
    """MongoDB keeps `_id` unique only within a shard, so under any other key a repeated write could make a double."""
    if not has_shards(database):
        return
    for table in (database[collection], own(database, "journal"), own(database, "absent")):
        if others := [key for key in _identifying_keys(table) if key != "_id"]:
            message = f"The collection {table.name} is sharded by {', '.join(others)}, and not by _id alone."
            hint = (
                f'Its deliveries wait until you have run sh.reshardCollection("{table.full_name}", {{_id: "hashed"}}).'
            )
            raise BadConfig(message, hint)


def _identifying_keys(table: MongoCollection) -> list[str]:
    """`_id` and the shard key. The role readWrite may not read `config`, but the plan of a `$merge` names them."""
    command = {"aggregate": table.name, "pipeline": [{"$merge": table.name}], "cursor": {}}
    plan = across_elections(lambda: table.database.command("explain", command, verbosity="queryPlanner"))
    shards = plan["shards"].values() if "shards" in plan else [plan]
    merges = [stage["$merge"] for shard in shards for stage in shard.get("stages", ()) if "$merge" in stage]
    keys = merges[0]["on"] if merges else []
    return [keys] if isinstance(keys, str) else keys
