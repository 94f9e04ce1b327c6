"""The timed steps, in order. Each makes one request through the scene's door, and checks the result.

Any of them can run without the others.
"""

import csv
import shutil
from collections import Counter
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from benchmarks.features.doors import CommandLine
from benchmarks.features.format1 import loaded_by_release
from benchmarks.features.partners import CORRECTIONS, GENRES, Model, Records, Said
from benchmarks.features.scene import SHORT_FILE_ROWS, Scene, expect, expect_stored

JOIN = "FROM metadata m JOIN avails a ON a.ALID = m.ID"
RULES = f"""checks = ["Closes > Opens"]
fields = {{ Title = {{ required = true }}, Year = {{ min = 1888 }}, Genre = {{ values = {GENRES} }} }}"""


class Step(NamedTuple):
    work: str
    run: Callable[[Scene], None]
    has_handler: bool


STEPS: list[Step] = []


def step(work: str, has_handler: bool = True) -> Callable[[Callable[[Scene], None]], None]:
    return lambda run: STEPS.append(Step(work, run, has_handler))


def _counts(rows: list[dict[str, Any]]) -> dict[Any, int]:
    return dict(row.values() for row in rows)


def _repriced(scene: Scene) -> tuple[Records, Records]:
    """All records before the last delivery, and those of them whose price it changed."""
    then, now = scene.model.records(scene.last_but_one), scene.model.records()
    return then, {one: record for one, record in then.items() if record != now[one]}


def _with_word(records: Records, word: str, *fields: str) -> list[str]:
    return sorted(one for one, row in records.items() if any(word in row[name].lower().split() for name in fields))


def _disputed(model: Model) -> list[str]:
    return sorted(one for one, said in model.claims().items() if len({row["Price"] for row in said.values()}) > 1)


def _expect_history(changes: list[dict[str, Any]], model: Model, record: str) -> None:
    prices = [said.rows[record]["Price"] for said in model.deliveries.values() if record in said.rows]
    wanted = [price for price, before in zip(prices, [None, *prices], strict=False) if price != before]
    expect([change["new"] for change in reversed(changes) if change["field"] == "Price"], wanted)


@step("The list of deliveries")
def _(scene: Scene) -> None:
    expect(scene.door.get("/deliveries", limit=50)[0]["id"], scene.last)


@step("Feeds")
def _(scene: Scene) -> None:
    last = {one["name"]: one["last_delivery"] for one in scene.door.get("/feeds")}
    expect(last["studio"]["id"], scene.last)


@step("Report")
def _(scene: Scene) -> None:
    report = next(one for one in scene.door.get("/report") if one["feed"] == "studio")
    files = sum(said.feed == "studio" for said in scene.model.deliveries.values())
    expect((report["files"], report["records"]), (files, scene.scale.records))


@step("Sweep with nothing to do")
def _(scene: Scene) -> None:
    scene.door.sweep()
    expect(scene.newest, scene.last)


@step("History of a record")
def _(scene: Scene) -> None:
    record = min(_repriced(scene)[1])
    _expect_history(scene.door.get("/history/{collection}", id=record), scene.model, record)


@step("Sources of a record")
def _(scene: Scene) -> None:
    record = _disputed(scene.model)[0]
    fields = {one["field"]: one["claims"] for one in scene.door.get("/sources/{collection}", id=record)["fields"]}
    wanted = {feed: row["Price"] for feed, row in scene.model.claims()[record].items()}
    expect({claim["feed"]: claim["value"] for claim in fields["Price"]}, wanted)


@step("Conflicts, the first 50")
def _(scene: Scene) -> None:
    expect([one["id"] for one in scene.door.conflicts(50)], _disputed(scene.model)[:50])


@step("Changes, the first page")
def _(scene: Scene) -> None:
    found = scene.door.get("/changes/{collection}")["changes"]
    wanted = sorted((one, record["Price"]) for one, record in scene.model.records().items())
    expect([(one["id"], one["record"]["Price"]) for one in found], wanted[:1000])


@step("Changes of the last delivery")
def _(scene: Scene) -> None:
    found, now = scene.door.get("/changes/{collection}", after=scene.cursor)["changes"], scene.model.records()
    wanted = {one: now[one]["Price"] for one in _repriced(scene)[1]}
    expect({one["id"]: one["record"]["Price"] for one in found}, dict(sorted(wanted.items())))


@step("Search")
def _(scene: Scene) -> None:
    word = next(iter(scene.partners.titles.values()))["Plot"].split()[0]
    found = scene.door.query("SELECT ID", search=word)
    expect(sorted(row["ID"] for row in found), _with_word(scene.model.records(), word, "Title", "Plot"))


@step("Search with no index")
def _(scene: Scene) -> None:
    word = next(iter(scene.partners.avails.values()))["Terms"].split()[0]
    found = scene.door.query("SELECT ID", search=word, collection="avails")
    expect(sorted(row["ID"] for row in found), _with_word(scene.partners.avails, word, "Terms"))


def _join_of_one(scene: Scene, records: Records, **parameters: Any) -> None:
    avails = scene.partners.avails.values()
    record = min(_repriced(scene)[1].keys() & {row["ALID"] for row in avails})
    found = scene.door.query(f"SELECT a.ID, m.Price {JOIN} WHERE m.ID = '{record}'", **parameters)
    expect(_counts(found), {row["ID"]: records[record]["Price"] for row in avails if row["ALID"] == record})


def _join_of_all(scene: Scene, records: Records, **parameters: Any) -> None:
    found = scene.door.query(f"SELECT a.Territory, SUM(m.Price) AS total {JOIN} GROUP BY a.Territory", **parameters)
    totals: Counter[str] = Counter()
    for row in scene.partners.avails.values():
        totals[row["Territory"]] += records[row["ALID"]]["Price"]
    expect(_counts(found), totals)


@step("Join of one record")
def _(scene: Scene) -> None:
    _join_of_one(scene, scene.model.records())


@step("Join of all records")
def _(scene: Scene) -> None:
    _join_of_all(scene, scene.model.records())


@step("Subquery over all records")
def _(scene: Scene) -> None:
    sql = "SELECT Genre, COUNT(*) AS n WHERE ID IN (SELECT ALID FROM avails WHERE Territory = 'SE') GROUP BY Genre"
    offered = {row["ALID"] for row in scene.partners.avails.values() if row["Territory"] == "SE"}
    expect(_counts(scene.door.query(sql)), Counter(scene.partners.titles[one]["Genre"] for one in offered))


@step("as_of the last but one: a record")
def _(scene: Scene) -> None:
    one, record = min(_repriced(scene)[1].items())
    expect(scene.door.query(f"SELECT Price WHERE ID = '{one}'", as_of=scene.last_but_one), [{"Price": record["Price"]}])


@step("as_of the last but one: search")
def _(scene: Scene) -> None:
    then, repriced = _repriced(scene)
    word = repriced[min(repriced)]["Plot"].split()[0]
    found = scene.door.query("SELECT ID, Price", search=word, as_of=scene.last_but_one)
    expect(_counts(found), {one: then[one]["Price"] for one in _with_word(then, word, "Title", "Plot")})


@step("as_of the last but one: join of one")
def _(scene: Scene) -> None:
    _join_of_one(scene, _repriced(scene)[0], as_of=scene.last_but_one)


@step("as_of the last but one: join of all")
def _(scene: Scene) -> None:
    _join_of_all(scene, _repriced(scene)[0], as_of=scene.last_but_one)


@step("as_of an early delivery: a sum")
def _(scene: Scene) -> None:
    total = sum(record["Price"] for record in scene.model.records(scene.early).values())
    expect(scene.door.query("SELECT SUM(Price) AS total", as_of=scene.early), [{"total": total}])


@step("Tables", has_handler=False)
def _(scene: Scene) -> None:
    scene.door.run("query", collection="avails", tables=(folder := scene.site.folder / "tables"))
    rows = sorted(len(list(csv.DictReader(file.read_text().splitlines()))) for file in folder.iterdir())
    expect(rows, [scene.scale.records, sum(len(row["Languages"]) for row in scene.partners.avails.values())])


@step("Rebuild", has_handler=False)
def _(scene: Scene) -> None:
    with scene.bench.site() as empty:
        shutil.copytree(scene.site.settings.bucket, empty.settings.bucket, dirs_exist_ok=True)
        (door := CommandLine(empty)).run("rebuild")
        expect_stored(empty, scene.model.records())
    scene.door.cost = door.cost


def _undo(scene: Scene, delivery: str) -> None:
    scene.door.undo(delivery)
    del scene.model.deliveries[delivery]
    expect(scene.untimed.ask("/deliveries/{id}", delivery=delivery)["status"], "undone")
    scene.expect_model()


@step("Undo of the last delivery")
def _(scene: Scene) -> None:
    _undo(scene, scene.last)


@step("Undo of an early delivery")
def _(scene: Scene) -> None:
    _undo(scene, scene.early)


@step("First load, for comparison")
def _(scene: Scene) -> None:
    scene.door.load("newcomer", scene.file(scene.partners.titles))
    expect_stored(scene.site, scene.partners.titles, "others")


@step("Snapshot: 2% changed, 1% replaced")
def _(scene: Scene) -> None:
    scene.deliver(Said("studio", scene.partners.next_day(replaced=0.01), whole=True), timed=True)
    scene.expect_model()


@step("Snapshot of a few groups")
def _(scene: Scene) -> None:
    partners = scene.partners
    groups = [row["ALID"] for row in partners.avails.values()][:SHORT_FILE_ROWS]
    scene.door.load("rights", scene.file(sent := partners.avails_of(groups)))
    partners.avails = {one: row for one, row in partners.avails.items() if row["ALID"] not in groups} | sent
    expect_stored(scene.site, partners.avails, "avails")


@step("Snapshot under new rules")
def _(scene: Scene) -> None:
    scene.configure({"collections.metadata": RULES})
    before, titles = scene.model.claims(), scene.partners.next_day()
    # A rejected row keeps its claim, and its place among other feeds' claims too. So these have no other.
    bad = scene.partners.some({one: titles[one] for one, said in before.items() if [*said] == ["studio"]}, 0.01)
    sent = titles | {one: row | {"Closes": row["Opens"] - timedelta(days=1)} for one, row in bad.items()}
    scene.deliver(Said("studio", titles | {one: before[one]["studio"] for one in bad}, True), timed=True, sent=sent)
    scene.expect_model()


@step("Correction of a value")
def _(scene: Scene) -> None:
    record = min(scene.model.records())
    scene.door.pin(record, "Minutes", 999)
    scene.note(Said(CORRECTIONS, {record: {"Minutes": 999}}))
    scene.expect_model()


@step("Corrections in 2% of an export", has_handler=False)
def _(scene: Scene) -> None:
    records = scene.model.records()
    pins = {one: {"Minutes": 998} for one in scene.partners.some(records, 0.02)}
    scene.door.run("load", scene.file(records | {one: records[one] | pins[one] for one in pins}), "--correct")
    scene.note(Said(CORRECTIONS, pins))
    scene.expect_model()


def _rival(scene: Scene, timed: bool = False) -> Records:
    """The rows of a feed that contests every record. It sends them now, unless it has."""
    for said in scene.model.deliveries.values():
        if said.feed == "rival":
            return said.rows
    scene.deliver(Said("rival", rows := scene.partners.opinions(scene.model.records(), 1)), timed)
    return rows


@step("Contested: a new feed on all records")
def _(scene: Scene) -> None:
    _rival(scene, timed=True)
    scene.expect_model()


@step("Contested: again, 2% changed")
def _(scene: Scene) -> None:
    scene.deliver(Said("rival", scene.partners.repriced(_rival(scene), 0.02)), timed=True)
    scene.expect_model()


@step("Contested: a change of priority")
def _(scene: Scene) -> None:
    _rival(scene)
    scene.configure({"feeds.studio": "priority = 1"})
    scene.door.sweep()
    scene.model.preferred = "studio"
    scene.expect_model()


@step("Contested: withdraw a feed", has_handler=False)
def _(scene: Scene) -> None:
    _rival(scene)
    scene.door.run("withdraw", "rival")
    scene.note(Said("rival", {}, whole=True))
    scene.expect_model()


@step("Replay of a feed", has_handler=False)
def _(scene: Scene) -> None:
    scene.configure({"feeds.critic": 'set = { Reviewed = "yes" }'})
    scene.door.run("replay", "critic")
    for delivery, said in scene.model.deliveries.items():
        if said.feed == "critic":
            rows = {one: row | {"Reviewed": "yes"} for one, row in said.rows.items()}
            scene.model.deliveries[delivery] = said._replace(rows=rows)
    scene.expect_model()


@step("Sweep that expires one delivery")
def _(scene: Scene) -> None:
    scene.configure({"collections.metadata": 'history = "0.001s"'})
    scene.untimed.sweep()
    scene.deliver(Said("critic", scene.partners.some(scene.partners.reviews, SHORT_FILE_ROWS / scene.scale.records)))
    journal = scene.site.database["_feeddock.journal"]
    before = journal.count_documents({"collection": "metadata"})
    scene.door.sweep()
    expect((before, journal.count_documents({"collection": "metadata"})), (1, 0))


@step("Migration from format 1", has_handler=False)
def _(scene: Scene) -> None:
    with scene.bench.site() as old:
        model, door = loaded_by_release(old, scene.scale, scene.seed), CommandLine(old)
        door.run("deliveries")
        scene.door.cost, disputed = door.cost, _disputed(model)
        expect_stored(old, model.records())
        expect([one["id"] for one in door.conflicts(50)], disputed[:50])
        _expect_history(door.ask("history", disputed[0]), model, disputed[0])
