"""What made-up partners send from day to day, and the records that should come of it, worked out the plain way."""

import random
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import product
from typing import Any, NamedTuple

Record = dict[str, Any]
Records = dict[str, Record]

GENRES = ["Drama", "Comedy", "Western", "Musical", "Noir", "Science Fiction"]
TERRITORIES = ["BR", "CA", "IN", "KR", "SE"]
CORRECTIONS = "_corrections"
_SYLLABLES = list(map("".join, product("bklmt", "aéoü")))
_WORDS = ["".join(parts) for parts in product(_SYLLABLES, repeat=3)]


class Partners:
    def __init__(self, size: int, seed: int) -> None:
        self.chance = random.Random(seed)
        self.size, self._numbers = size, iter(self.chance.sample(range(10**7), 2 * size))
        self.titles = self.new_titles(size)
        """The studio's whole catalogue, as it now is."""
        self.reviews = self.opinions(self.titles, 0.25)
        self.avails = self.avails_of(self.chance.choices(list(self.titles), k=size))

    def new_titles(self, count: int) -> Records:
        return {row["ID"]: row for row in (self._title() for _ in range(count))}

    def next_day(self, changed: float = 0.02, replaced: float = 0) -> Records:
        self.titles = self.repriced(self.titles, changed)
        gone = self.some(self.titles, replaced)
        self.titles = {one: row for one, row in self.titles.items() if one not in gone} | self.new_titles(len(gone))
        return self.titles

    def repriced(self, rows: Records, share: float) -> Records:
        return rows | {one: row | {"Price": row["Price"] + 1} for one, row in self.some(rows, share).items()}

    def some(self, rows: Records, share: float) -> Records:
        return dict(self.chance.sample(list(rows.items()), round(len(rows) * share)))

    def opinions(self, titles: Records, share: float) -> Records:
        """Another feed's rows for some of the titles. It disagrees about every other price."""
        return {
            one: {name: row[name] for name in ("ID", "Title", "Genre", "Year")}
            | {"Price": row["Price"] + self.chance.choice([0, 0.5]), "Verdict": self._phrase(4)}
            for one, row in self.some(titles, share).items()
        }

    def avails_of(self, titles: Iterable[str]) -> Records:
        rows = (
            {
                "ID": f"V{self.chance.getrandbits(60):x}",
                "ALID": title,
                "Territory": self.chance.choice(TERRITORIES),
                "Languages": self.chance.sample(["en", "hi", "ko", "pt", "sv"], self.chance.randint(1, 3)),
                "Terms": self._phrase(5),
            }
            for title in titles
        )
        return {row["ID"]: row for row in rows}

    def _title(self) -> Record:
        chance = self.chance
        opens = datetime(2001, 1, 1) + timedelta(days=chance.randrange(9000))
        row = {
            "ID": f"F-{next(self._numbers)}",
            "Title": self._phrase(2).title(),
            "Plot": self._phrase(8),
            "Director": self._phrase(2).title() if chance.random() < 0.8 else None,
            "Genre": chance.choice(GENRES),
            "Year": chance.randrange(1930, 2026),
            "Minutes": chance.randrange(5, 240) if chance.random() < 0.9 else None,
            "Price": chance.randrange(4, 80) / 4,
            "Opens": opens,
            "Closes": opens + timedelta(days=chance.randrange(1, 900)),
        }
        return {name: value for name, value in row.items() if value is not None}

    def _phrase(self, words: int) -> str:
        return " ".join(self.chance.choices(_WORDS, k=words))


def as_table(records: Records) -> list[list[Any]]:
    def cell(value: Any) -> Any:
        return value.date() if isinstance(value, datetime) else ",".join(value) if isinstance(value, list) else value

    names = list(dict.fromkeys(name for row in records.values() for name in row))
    return [names, *([cell(row.get(name)) for name in names] for row in records.values())]


class Said(NamedTuple):
    """What one delivery says of its records. A `whole` one withdraws its feed's other claims."""

    feed: str
    rows: Records
    whole: bool = False


class Model:
    """One collection. A correction wins, then the feed that is `preferred`, and then the one that sent last."""

    def __init__(self) -> None:
        self.deliveries: dict[str, Said] = {}
        self.preferred = ""

    def claims(self, after: str | None = None) -> dict[str, Records]:
        """By record and then by feed, with the winner last. With `after`, as they were after that delivery."""
        counting: list[Said] = []
        for delivery, latest in self.deliveries.items():
            counting = [*(one for one in counting if not (latest.whole and one.feed == latest.feed)), latest]
            if delivery == after:
                break
        claims: dict[str, Records] = defaultdict(dict)
        for feed, rows, _ in counting:
            for one, row in rows.items():
                claims[one].pop(feed, None)
                claims[one][feed] = row
        for said, feed in product(claims.values(), (self.preferred, CORRECTIONS)):
            if feed in said:
                said[feed] = said.pop(feed)
        return {one: said for one, said in claims.items() if said.keys() - {CORRECTIONS}}

    def records(self, after: str | None = None) -> Records:
        return {
            one: {name: value for row in said.values() for name, value in row.items()}
            for one, said in self.claims(after).items()
        }
