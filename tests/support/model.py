"""What the promises say a collection holds, worked out the plain way: apply every standing delivery, in order."""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.support.dock import csv_bytes

DELETED = "(deleted)"


@dataclass
class File:
    feed: str
    columns: list
    rows: dict

    @property
    def csv(self):
        lines = ([record_id, *(row.get(name, "") for name in self.columns)] for record_id, row in self.rows.items())
        return csv_bytes(["ID", *self.columns], *lines)


@dataclass
class Correction:
    id: str
    pins: dict = field(default_factory=dict)
    unpins: list | None = None
    """An empty list drops all."""


@dataclass
class Withdrawal:
    feed: str


class Catalogue:
    """`standing` has each delivery with the settings that it is read by."""

    def __init__(self, standing, settings, prefer):
        self.settings, self.prefer = settings, prefer
        self.claims = defaultdict(dict)  # by ID and feed: {field: (value, when it was sent)}
        self.made_by_hand, self.files_naming = set(), set()
        for when, (delivery, read_by) in enumerate(standing):
            if isinstance(delivery, File):
                self.load(delivery, read_by, when)
            elif isinstance(delivery, Withdrawal):
                self.withdraw(delivery.feed, list(self.claims))
            else:
                self.correct(delivery, when)
        self.records = {one: record for one in self.claims if (record := self.record(one)) is not None}

    def claimed_by(self, feed):
        return {one for one, claims in self.claims.items() if feed in claims}

    def load(self, file, settings, when):
        feed, rename = file.feed, settings.get("rename", {})
        self.files_naming |= {"ID", *(rename.get(name, name) for name in file.columns)}
        groups = {}
        for one, cells in file.rows.items():
            row = {"ID": one, **{rename.get(name, name): value for name, value in cells.items()}}
            is_delete = "delete_when" in settings and row.get("Action") == "D"
            if "replace_by" in settings:
                group = row.get("Genre")
                groups[group] = set() if is_delete else {*groups.get(group, ()), one}
            if self.is_older(row, self.claims[one].get(feed), settings) or (is_delete and "replace_by" in settings):
                continue
            if is_delete:
                self.withdraw(feed, [one])
                continue
            if feed == "manual" and not self.is_alive(one):
                self.made_by_hand.add(one)
            replaces = settings.get("mode", "merge") != "merge" or "replace_by" in settings
            sent = {name: (None if value == "#CLEAR" else value, when) for name, value in row.items()}
            self.claims[one][feed] = ({} if replaces else self.claims[one].get(feed, {})) | sent
        if settings.get("mode") == "snapshot":
            self.withdraw(feed, self.claimed_by(feed) - file.rows.keys())
        for one in self.claimed_by(feed) if groups else ():
            group = self.claims[one][feed].get("Genre", [None])[0]
            if group in groups and one not in groups[group]:
                self.withdraw(feed, [one])

    @staticmethod
    def is_older(row, claim, settings):
        return "newer_by" in settings and claim and row.get("Edition", 0) < claim.get("Edition", [0])[0]

    def withdraw(self, feed, ids):
        for one in ids:
            self.claims[one].pop(feed, None)
            if feed == "manual":
                self.made_by_hand.discard(one)

    def correct(self, correction, when):
        pinned = self.claims[correction.id].pop("_corrections", {})
        self.files_naming |= correction.pins.keys() - {DELETED}
        pinned |= {name: (value, when) for name, value in correction.pins.items()}
        if correction.unpins is not None:
            pinned = {name: pin for name, pin in pinned.items() if correction.unpins and name not in correction.unpins}
        if pinned:
            self.claims[correction.id]["_corrections"] = pinned

    def is_alive(self, one):
        return one in self.made_by_hand or bool(self.claims[one].keys() - {"manual", "_corrections"})

    def record(self, one):
        claims = self.claims[one]
        if not self.is_alive(one) or DELETED in claims.get("_corrections", {}):
            return None
        values = {name: claims[self.winner(claims, name)][name][0] for claim in claims.values() for name in claim}
        return {name: value for name, value in values.items() if value is not None}

    def winner(self, claims, name):
        offers = [feed for feed in claims if name in claims[feed]]
        for feed in ("_corrections", *self.prefer.get(name, ())):
            if feed in offers:
                return feed
        priority = {feed: self.settings[feed].get("priority", 0) for feed in offers}
        best = [feed for feed in offers if priority[feed] == max(priority.values())]
        edition = {feed: claims[feed].get("Edition", [0])[0] for feed in best}
        current = [one for one in best if "newer_by" not in self.settings[one] or edition[one] == max(edition.values())]
        return max(current, key=lambda feed: claims[feed][name][1])

    @property
    def fields(self):
        """Each field with the number of records that have it."""
        return {name: sum(name in record for record in self.records.values()) for name in self.files_naming}


def replayed(changes: list[dict]) -> dict:
    """The record that a history, newest first, leads to. Each old value must be the new value before it."""
    record = {}
    for change in reversed(changes):
        assert record.get(change["field"]) == change["old"], change
        record[change["field"]] = change["new"]
    return {name: value for name, value in record.items() if value is not None}
