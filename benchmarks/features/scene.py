"""A site that has had its first deliveries, with a model of what it should hold."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.features.doors import CommandLine, Lambdas
from benchmarks.features.partners import Model, Partners, Records, Said, as_table
from benchmarks.gateway import Handlers
from benchmarks.harness import Bench, Site
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.keys import add_key

FEEDS = {
    "feeds.studio": 'mode = "snapshot"',
    "feeds.critic": 'mode = "replace"',
    "feeds.rival": 'mode = "replace"',
    "feeds.newcomer": 'collection = "others"',
    "feeds.rights": 'collection = "avails"\nreplace_by = ["ALID"]',
    "collections.metadata": 'search = ["Title", "Plot"]',
    "collections.avails": 'indexes = ["ALID"]\nfields = { Languages = { split = "," } }',
}
SHORT_FILE_ROWS = 30


class Scale(NamedTuple):
    records: int
    past: int
    """How many more deliveries lie between the first and the last."""


def past_days(partners: Partners, count: int) -> Iterator[Said]:
    """The studio's whole catalogue again, and a short file of the critic's, in turn."""
    for number in range(count):
        if number % 2:
            short = partners.some(partners.reviews, SHORT_FILE_ROWS / len(partners.reviews))
            yield Said("critic", partners.repriced(short, 1))
        else:
            yield Said("studio", partners.next_day(), whole=True)


def write_csv(path: Path, rows: Records) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(as_table(rows))
    return path


def expect(found: Any, wanted: Any) -> None:
    """An empty answer would prove nothing, so none may be wanted."""
    if found != wanted or not wanted:
        raise SystemExit(f"A result is wrong.\nFound:  {found!r:.1000}\nWanted: {wanted!r:.1000}")


def expect_stored(site: Site, wanted: Records, collection: str = "metadata") -> None:
    stored = {one["ID"]: one for one in site.database[collection].find({}, {"_id": 0, "_fd": 0})}
    expect(len(stored), len(wanted))
    for one, record in wanted.items():
        expect(stored.get(one), record)


class Scene:
    """Only what goes through `door` is timed."""

    def __init__(self, bench: Bench, site: Site, scale: Scale, seed: int, door: type[CommandLine | Lambdas]) -> None:
        self.bench, self.site, self.scale, self.seed = bench, site, scale, seed
        self.partners, self.model, self._sections, self._files = Partners(scale.records, seed), Model(), dict(FEEDS), 0
        self.configure({})
        key = add_key(site.database, "benchmark", admin=True)
        self.untimed, self.door = Handlers(site.settings, key), door(site, key)

    def set_up(self) -> None:
        partners = self.partners
        self.deliver(Said("studio", partners.titles, whole=True))
        self.untimed.load("rights", self.file(partners.avails))
        self.deliver(Said("critic", partners.reviews))
        self.early = self.deliver(Said("studio", partners.next_day(), whole=True))
        for said in past_days(partners, self.scale.past):
            self.deliver(said)
        self.last_but_one, self.cursor = self.newest, self._cursor()
        self.last = self.deliver(Said("studio", partners.next_day(), whole=True))
        self.untimed.sweep()
        self.expect_model()

    @property
    def newest(self) -> str:
        return deliveries.select(self.site.database, limit=1)[0].id

    def configure(self, more: dict[str, str]) -> None:
        """Add lines to sections of the feeds file."""
        self._sections |= {name: f"{self._sections.get(name, '')}\n{lines}" for name, lines in more.items()}
        text = "".join(f"[{name}]\n{lines}\n" for name, lines in self._sections.items())
        Path(self.site.settings.config).write_text(text, encoding="utf-8")

    def file(self, rows: Records) -> Path:
        self._files += 1
        return write_csv(self.site.folder / f"{self._files}.csv", rows)

    def deliver(self, said: Said, timed: bool = False, sent: Records | None = None) -> str:
        """`sent` are the rows of its file, where the rules let only `said` through."""
        (self.door if timed else self.untimed).load(said.feed, self.file(sent or said.rows))
        return self.note(said)

    def note(self, said: Said) -> str:
        """Tell the model what the newest delivery said."""
        [newest] = deliveries.select(self.site.database, limit=1)
        expect((newest.feed, newest.status, newest.id in self.model.deliveries), (said.feed, "loaded", False))
        self.model.deliveries[newest.id] = said
        return newest.id

    def expect_model(self) -> None:
        expect_stored(self.site, self.model.records())

    def _cursor(self) -> str:
        page = {"next": "", "more": True}
        while page["more"]:
            page = self.untimed.ask("/changes/{collection}", after=page["next"], page_size=10_000)
        return page["next"]
