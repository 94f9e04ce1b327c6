"""Real clusters on loopback, made of the embedded database's programs: a replica set of three, and two shards."""

import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

from pymongo import MongoClient, monitoring
from pymongo.errors import PyMongoError

from chalicelib.local import mongod

LARGE_OWN_COLLECTIONS = {f"_feeddock.{name}" for name in ("journal", "absent", "overflow", "issues", "pasts")}
NOT_WITH_SHARDS = {
    "Profiling is not permitted on mongoS": "A router has no profiler",
    "attempted to set unrecognized parameter": "A router lacks the parameters of a mongod",
    "Can't use 'local' database through mongos": "A router has no oplog",
    "cannot create index with 'unique'": "A sharded collection has no unique index but on its key",
}
"""By the words of MongoDB's refusal."""
SNAPSHOT_SECONDS = 30
"""A dropped database keeps its files open for as long as snapshots last, by default five minutes."""
_PARAMETERS = {
    "minSnapshotHistoryWindowInSeconds": SNAPSHOT_SECONDS,
    "orphanCleanupDelaySecs": 0,  # or a chunk could not move back for 15 minutes
    "enableTestCommands": 1,
}
_PATIENCE = 60


def wait_until(done):
    give_up = time.monotonic() + _PATIENCE
    while True:
        with suppress(PyMongoError):
            if done():
                return
        assert time.monotonic() < give_up, "The cluster did not come to the state that was waited for."
        time.sleep(0.05)


class Servers(ExitStack):
    """Their processes and clients end with the block."""

    def __init__(self, home):
        super().__init__()
        self._home = home

    def start(self, program, count, *options):
        """Gives the address of each, once it listens there."""
        started = [self._launch(program, options) for _ in range(count)]
        for _, process, log in started:
            wait_until(lambda process=process, log=log: _listens(process, log))
        return [f"127.0.0.1:{port}" for port, _, _ in started]

    def client(self, hosts, **options):
        return self.enter_context(MongoClient(hosts, **options))

    def _launch(self, program, options):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (folder := self._home / str(port)).mkdir()
        command = [mongod.program(program), "--bind_ip=127.0.0.1", f"--port={port}", "--nounixsocket", *options]
        command += ["--quiet", "--slowms=10000", "--setParameter=diagnosticDataCollectionEnabled=false"]
        if program == "mongod":
            command += [f"--dbpath={folder}", "--wiredTigerCacheSizeGB=0.25", "--oplogSize=256"]
            command += [f"--setParameter={name}={value}" for name, value in _PARAMETERS.items()]
        with (log := folder / "log").open("w") as output:
            process = self.enter_context(subprocess.Popen(command, stdout=output, stderr=output))
        self.callback(process.kill)
        return port, process, log


def _listens(process, log):
    assert process.poll() is None, log.read_text()[-2000:]
    return "Waiting for connections" in log.read_text()


class ReplicaSet:
    def __init__(self, servers, name, members, *options):
        hosts = servers.start("mongod", members, f"--replSet={name}", *options)
        self.uri, self.address = f"mongodb://{','.join(hosts)}", f"{name}/{','.join(hosts)}"
        self.members = [servers.client(host, directConnection=True) for host in hosts]
        listed = [{"_id": number, "host": host} for number, host in enumerate(hosts)]
        self.members[0].admin.command("replSetInitiate", {"_id": name, "members": listed})
        _elect(self.members[0])
        # A member that had to roll back before it has seen a write reach the majority would abort.
        self.members[0].admin.command("appendOplogNote", data={}, writeConcern={"w": members})

    def change_primary(self):
        """Writes under way are cut short, and may be rolled back. A set of one elects the same member again."""
        old = next((member for member in self.members if _leads(member)), self.members[0])
        if len(self.members) == 1:
            old.admin.command("replSetStepDown", 60, force=True)
            old.admin.command("replSetFreeze", 0)
        _elect(self.members[self.members.index(old) - 1])


def _elect(member):
    """It stands now, and not after the ten seconds that a set waits by itself."""

    def has_won():
        if not _leads(member):
            member.admin.command("replSetStepUp")
        return _leads(member)

    wait_until(has_won)


def _leads(member):
    return member.admin.command("hello")["isWritablePrimary"]


class ShardedCluster(monitoring.CommandListener):
    """Two shards behind two routers.

    It listens to this process's commands, and shards by a hash of `_id`: `metadata` and `own_collections` as a
    database is set up, and any other collection of records just before its first write.
    """

    def __init__(self, servers, own_collections):
        config = ReplicaSet(servers, "config", 1, "--configsvr")
        self.shards = {name: ReplicaSet(servers, name, 1, "--shardsvr") for name in ("east", "west")}
        self.members = [member for shard in self.shards.values() for member in shard.members]
        self.routers = servers.start("mongos", 2, f"--configdb={config.address}")
        self.uri = f"mongodb://{','.join(self.routers)}"
        self._client, self._own_collections = servers.client(self.routers[0]), own_collections
        for name, shard in self.shards.items():
            self._client.admin.command("addShard", shard.address, name=name)
        monitoring.register(self)

    def shard(self, namespace, key):
        self._client.admin.command("shardCollection", namespace, key=key)

    def namespaces(self, database):
        """Of its sharded collections."""
        return sorted(one["_id"] for one in self._find("collections", {"_id": {"$regex": rf"^{database.name}\."}}))

    def chunks(self, namespace):
        [collection] = self._find("collections", {"_id": namespace})
        return self._find("chunks", {"uuid": collection["uuid"]})

    def move(self, namespace, chunk):
        """To the other shard, as the balancer does."""
        [other] = self.shards.keys() - {chunk["shard"]}
        bounds = {"min": chunk["min"], "max": chunk["max"]}
        self._client.admin.command("moveRange", namespace, **bounds, toShard=other, waitForDelete=True)

    def change_primary(self):
        for shard in self.shards.values():
            shard.change_primary()

    def started(self, event):
        if event.command_name in ("insert", "update"):
            written = event.command[event.command_name]
            if written == "_feeddock.about":
                self._shard_by_id(event.database_name, ["metadata", *self._own_collections])
            elif not written.startswith("_feeddock."):
                self._shard_by_id(event.database_name, [written])

    def succeeded(self, event):
        pass

    def failed(self, event):
        pass

    def _shard_by_id(self, database, names):
        for name in names:
            if not self._find("collections", {"_id": f"{database}.{name}"}):
                self.shard(f"{database}.{name}", {"_id": "hashed"})

    def _find(self, table, where):
        # A bare command, since injected faults meet every call to a collection.
        return self._client.config.command("find", table, filter=where)["cursor"]["firstBatch"]


KINDS = {
    "replica-set": lambda servers: ReplicaSet(servers, "three", 3),
    "sharded": lambda servers: ShardedCluster(servers, set()),
    "sharded-journal": lambda servers: ShardedCluster(servers, LARGE_OWN_COLLECTIONS),
}


@contextmanager
def running(kind, home):
    with Servers(home) as servers:
        yield KINDS[kind](servers)
