"""Run by the release that wrote format 1, inside a checkout of it: `story.py SEED OUTPUT`.

It saves what it has stored, then goes on by itself and notes what a user sees after each further action.
"""

import gzip
import json
import random
import sys
from datetime import timedelta
from pathlib import Path

from bson import Code, Decimal128, ObjectId, json_util
from chalicelib.config import Feed
from chalicelib.flows.export import request_export, run_exports
from chalicelib.flows.land import land
from chalicelib.flows.upkeep import tend
from chalicelib.model import Deadline
from chalicelib.store.database import now, own
from click.testing import CliRunner

from chalicelib import wiring
from chalicelib.cli.main import feeddock
from chalicelib.flows.query import Query
from chalicelib.flows.queue import load_waiting
from chalicelib.output.formats import FORMATS
from tests.support.deliver import act, zipped
from tests.support.faults import Fault, recover, under
from tests.support.model import FEEDS, random_file

MORE_FEEDS = """
[feeds.register]
collection = "companies"
record = "Company"
[feeds.avails]
collection = "avails"
id = ["Title", "Start"]
[feeds.codes]
collection = "codes"
id = ["Code", "Day"]
types = { Code = "text" }
[feeds.barcodes]
collection = "barcodes"
[feeds.varied]
collection = "varied"
clear = "<clear>"
newer_by = "Edition"
[feeds.prices]
collection = "prices"
hold_above = 0.5
[feeds.studio]
collection = "aged"
[feeds.lab]
collection = "aged"
[feeds.wiping]
collection = "wiped"
mode = "replace"
[feeds.dating]
collection = "wiped"
newer_by = "Edition"
[feeds.one]
collection = "shared"
[feeds.other]
collection = "shared"
"""
COLLECTIONS = [
    "metadata",
    "companies",
    "codes",
    "barcodes",
    "varied",
    "adopted",
    "prices",
    "aged",
    "shared",
    "wiped",
    "loading",
    "undoing",
    "failing",
]
WITH_HISTORY = {
    "metadata": [f"r{number}" for number in range(6)],
    "companies": ["1", "2"],
    "aged": ["1"],
    "varied": ["9780000000001"],
    "adopted": ["1"],
}


def run(*arguments):
    result = CliRunner().invoke(feeddock, [str(one) for one in arguments], catch_exceptions=False)
    return result.stdout


def send(feed, text, name="file.csv", **options):
    settings = services.config().feeds.get(feed) or Feed(name=feed, **options)
    return land(services, settings, name, [text if isinstance(text, bytes) else text.encode()], options=options).id


def load(*arguments, **options):
    number = send(*arguments, **options)
    load_waiting(services)
    return number


def killed(collection, call, count=1):
    """Load until the loader is killed, just before it makes this call for the `count`th time."""
    fault = Fault(None, "kill")
    real = fault.run

    def watched(name, *rest):
        if name == call and fault.calls.count(call) == count - 1:
            fault.at = call
        return real(name, *rest)

    fault.run = watched
    with under(fault, services) as faulty:
        load_waiting(faulty, [collection])
    assert fault.struck


def several_feeds(chance):
    standing, sent = [], None
    for _ in range(24):
        if standing and chance.random() < 0.3:
            act(services, "undo", standing.pop(chance.randrange(len(standing))))
            load_waiting(services)
        else:
            sent = sent if sent and chance.random() < 0.2 else random_file(chance, ids=6, rows=4)
            feed = "manual" if sent.feed == "merging" and chance.random() < 0.3 else sent.feed
            standing.append(load(feed, sent.csv))
    return standing


def other_collections():
    company = "<All><Company ID='{}'><Code>{}</Code><Seat><Zip>0{}</Zip></Seat></Company></All>"
    for number in (2, 1):
        act(services, "undo", load("register", company.format(number, 62, 11), "a.xml"))
    standing = [load("register", company.format(1, code, 12), "b.xml") for code in (63, "none")]
    load("avails", "Title,Start,Fee,Note\nA,31/01/2024,1,early\nB,03/04/2024,2,\nC,2024-05-14,3,\n")
    load("avails", "Title,Start,Fee\nA,2024-01-31,5\nC,14 May 2024,6\n")
    load("codes", "Code,Day\n14 May 2024,2024-05-14\n")
    *_, last = (load("barcodes", f"ID,UPC\n1,123456789012{digit}\n") for digit in range(3))
    act(services, "undo", last)
    prices = "ID,Price\n" + "".join(f"{number},PRICE\n" for number in range(12))
    standing.append(load("prices", prices.replace("PRICE", "5") + ",7\n"))
    held = load("prices", prices.replace("PRICE", "6"))
    act(services, "reject", load("prices", prices.replace("PRICE", "8")))
    load("prices", "Price\n1\n")
    aged = [int(load("studio", "ID,Title,Year\n1,One,1999\n2,Two,2000\n")), int(load("lab", "ID,Codec\n1,AV1\n"))]
    then = now() - timedelta(days=100)
    own(services.database, "journal").update_many({"delivery": {"$in": aged}}, {"$set": {"time": then}})
    standing.append(load("studio", "ID,Title\n1,Uno\n"))
    tend(services)
    standing.append(load("dating", "ID,Edition,Title,Year\n1,1,One,1999\n"))
    standing.append(load("wiping", "ID,Edition,Title\n1,5,Uno\n"))
    standing.append(load("dating", "ID,Edition,Genre\n1,3,Older\n"))
    films = "ID,Title,Year,Genre\n" + "".join(f"{number},Film {number},2001,GENRE\n" for number in range(12))
    standing += [load("one", films.replace("GENRE", "Drama")), load("other", films.replace("GENRE", "Crime"))]
    return standing, held


def every_kind_of_value():
    """Each kind is overwritten, so that receipts and the journal hold it too."""

    def values(step):
        long = 2**40 + step
        return {
            "ID": 9780000000001,
            "Edition": long,
            "Least": -(2**63) + step,
            "Huge": 10**25 + step,
            "Share": 0.25 + step,
            "Flag": bool(step % 2),
            "Founded": f"{1066 + step}-10-14",
            "Seen": f"2024-01-31T10:00:0{step}.123",
            "Runtime": f"3{step}:00:00",
            "Сюжет": "長い😀" * 100 + str(step),
            "$ Audio 5.1": long,
            "_id": long,
            "Note": "<clear>" if step == 1 else "Infinity",
            "Nested": {"a.b": [long, None, "", [True, 1], {"$c": long}]},
            "Shape": [long, {"a": long}, [long], "text"][step],
        }

    loads = [load("varied", json.dumps([values(step)]), "values.json") for step in (0, 2, 1, 3)]
    act(services, "undo", loads.pop(1))
    cleared = {"ID": 9780000000001, "Edition": 2**41, "Note": "<clear>"}
    loads.append(load("varied", json.dumps([cleared]), "cleared.json"))
    foreign = {"Owner": ObjectId("0" * 24), "Price": Decimal128("1.10"), "Scan": b"\xff", "Script": Code("f()")}
    services.database.adopted.insert_many([{"_id": f"adopted_{one}", "ID": one, **foreign} for one in "12"])
    return [*loads, load("manual", "ID,Owner,Price,Scan,Script\n1,a,2,b,c\n", collection="adopted")]


def half_done():
    """A load, an undo and a rollback, each with a loader that dies among its records."""
    members = zipped(a="ID,Title\n1,Uno\n3,Tres\n", b="ID,Title\n1,Un\n2,Deux\n4,Quatre\n")
    standing = [
        load("manual", "ID,Title\n1,One\n2,Two\n", collection=name) for name in ("loading", "undoing", "failing")
    ]
    undone = load("manual", members, "two.zip", collection="undoing")
    act(services, "undo", undone)
    killed("undoing", "undoing.bulk_write", 2)
    standing.append(send("manual", members, "two.zip", collection="loading"))
    killed("loading", "loading.bulk_write", 2)
    services.database.failing.create_index("Title", unique=True)
    send("manual", "ID,Title\n1,Uno\n3,Tres\n2,Tres\n", collection="failing")
    killed("failing", "_feeddock.removed.insert_many")
    return standing


def seen(whole=False):
    shown = {}
    for name in COLLECTIONS:
        ids = WITH_HISTORY.get(name, [])
        shown[name] = {
            "records": json.loads(run("query", "--format", "json", f"SELECT * FROM {name}")),
            "history": {
                one: json.loads(run("history", one, "--collection", name, "--json") or "[]") for one in ids if whole
            },
        }
    return shown


def stored():
    database, root = services.database, Path(services.bucket.name)
    tables = {name: list(database[name].find()) for name in sorted(database.list_collection_names())}
    tables["_feeddock.about"][0]["bucket"] = None
    for lease in tables["_feeddock.collections"]:
        lease.pop("held_until", None)
    indexes = {name: list(database[name].list_indexes()) for name in tables}
    files = {str(path.relative_to(root)): path.read_bytes() for path in sorted(root.rglob("*")) if path.is_file()}
    return {"tables": tables, "indexes": indexes, "files": files, "time": now()}


def main(seed, output):
    chance = random.Random(seed)
    standing = several_feeds(chance)
    more, held = other_collections()
    key = run("keys", "add", "website").strip()
    export = request_export(services, Query("prices", "SELECT ID"), FORMATS["csv"])["_id"]
    run_exports(services, Deadline.after(600))
    standing += more + every_kind_of_value() + half_done()
    standing.append(send("merging", "ID,Title\nr0,waiting\n"))
    story = {"feeds": FEEDS + MORE_FEEDS, "key": key, "export": export, "held": held, **stored()}
    receipts = [json.loads(run("deliveries", one["_id"], "--json")) for one in story["tables"]["_feeddock.deliveries"]]
    story["receipts"] = receipts
    recover(services)
    story["seen"], story["afterwards"] = seen(whole=True), []
    for action in [("approve", held), *(("undo", one) for one in chance.sample([*standing, held], len(standing) + 1))]:
        receipt = json.loads(run(*action, "--json"))
        story["afterwards"].append([action, receipt, seen()[receipt["collection"]]["records"]])
    text = json_util.dumps(story, json_options=json_util.CANONICAL_JSON_OPTIONS)
    Path(output).write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    Path(wiring.Settings.from_environment().config).write_text(FEEDS + MORE_FEEDS)
    services = wiring.services()
    main(int(sys.argv[1]), sys.argv[2])
