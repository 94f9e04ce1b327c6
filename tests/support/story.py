"""A random run of everything that changes a collection, beside the plain model.

`begin` sets the next thing going. Once the queue is empty, `check` compares the installation with the model.
The caller's `rebuild` takes a function that loses or restores the database, calls it, and rebuilds.
"""

from copy import deepcopy
from functools import partial

import tomli_w

from chalicelib.core.requests import Intent, Replay, Withdraw
from chalicelib.core.values import shown
from chalicelib.flows.correct import requests
from chalicelib.flows.query.fields import list_fields
from chalicelib.store.mongo.arrivals import deliveries
from tests.support.deliver import act, put
from tests.support.model import DELETED, Catalogue, Correction, File, Withdrawal, replayed
from tests.support.state import backup, history, lose_database, receipts, stored_records

FEEDS = {
    "manual": {},
    "merging": {"clear": "#CLEAR"},
    "replacing": {"mode": "replace"},
    "dated": {"newer_by": "Edition", "delete_when": {"Action": "D"}},
    "also_dated": {"newer_by": "Edition", "mode": "replace"},
    "whole": {"mode": "snapshot"},
    "grouped": {"replace_by": ["Genre"], "delete_when": {"Action": "D"}},
}
FIELDS = ["Title", "Audio 5.1", "$ Price", "Rare"]
WORDS = ["red", "green", "blue"]  # few, so that files often send what is already stored
ROW_COUNTS = ("inserted", "updated", "unchanged", "skipped", "rejected")


class Story:
    def __init__(self, services, feeds_file, chance, ids, rows, rebuild):
        self.services, self.feeds_file, self.chance, self.ids, self.rows = services, feeds_file, chance, ids, rows
        self.settings, self.prefer = deepcopy(FEEDS), {}
        self.feeds = chance.sample(sorted(FEEDS), chance.randint(3, len(FEEDS)))
        self.standing = {}  # by delivery, in order: what it said, and the settings that it was loaded by
        self.replays = {}  # by delivery: the settings that it read each of its files by
        self.held, self.files, self.done = {}, {}, []
        self.model = self.catalogue()
        self._end, self._run_rebuild, self._backups = None, rebuild, []
        self._write_settings()

    def catalogue(self, *more):
        read_by = {number: settings for replay in self.replays.values() for number, settings in replay.items()}
        standing = [(said, read_by.get(number, settings)) for number, (said, settings) in self.standing.items()]
        return Catalogue([*standing, *more], self.settings, self.prefer)

    def begin(self):
        files = [number for number, (said, _) in self.standing.items() if isinstance(said, File)]
        choices = {
            self._file: 8,
            self._undo: 4 * bool(self.standing),
            self._correct: 3 * bool(self.model.records),
            self._decide: 3 * bool(self.held),
            self._rank: 1,
            self._withdraw: 0.5 * bool(files),
            self._replay: 1.5 * bool(files),
            self._lose_database: 0.3 * bool(files),
            self._restore_database: 1 * bool(self._backups),
        }
        [step] = self.chance.choices(list(choices), list(choices.values()))
        self.done.append(step.__name__)
        self._end = step()

    def check(self):
        if self._end:
            self._end()
        self.model = self.catalogue()
        assert {key: shown(record) for key, record in stored_records(self.services).items()} == self.model.records
        assert {one["name"]: one["records"] for one in list_fields(self.services, "metadata")} == self.model.fields
        for one in receipts(self.services, limit=3):
            assert one["read"] == sum(one[name] for name in ROW_COUNTS), one
        self.held = {number: file for number, file in self.held.items() if self._status(number) == "held"}

    def back_up(self, session=None):
        """At any moment, also in the middle of a load."""
        self._backups = [*self._backups[-2:], backup(self.services.database, session)]

    def check_histories(self, ids):
        for one in ids:
            assert replayed(history(self.services, one) or []) == self.model.records.get(one, {})

    def _file(self):
        earlier = [said for said, _ in self.standing.values() if isinstance(said, File)]
        file = earlier[-1] if earlier and self.chance.random() < 0.25 else self._random_file()
        self.files[name := f"{len(self.files)}.csv"] = file
        put(self.services, name, file.csv, file.feed)

        def end():
            [receipt] = [one for one in receipts(self.services, limit=20) if one["file"] == name]
            after = self.catalogue((file, self.settings[file.feed]))
            claims = self.model.claimed_by(file.feed)
            withdrawn = len(claims - after.claimed_by(file.feed))
            if not self.settings[file.feed].get("replace_by"):  # a group's delete row also counts rows before it
                assert receipt["withdrawn"] == withdrawn
                assert receipt["inserted"] == len(after.records.keys() - self.model.records.keys())
                assert receipt["removed"] == len(self.model.records.keys() - after.records.keys())
            too_many = withdrawn >= len(claims) > 0 or withdrawn >= max(10, len(claims) * 0.2 + 0.1)
            assert too_many == any(reason.startswith("It would withdraw") for reason in receipt["holds"])
            assert (receipt["status"], receipt["read"]) == ("held" if receipt["holds"] else "loaded", len(file.rows))
            if receipt["holds"]:
                self.held[receipt["id"]] = file
            else:
                self.standing[receipt["id"]] = file, deepcopy(self.settings[file.feed])

        return end

    def _random_file(self):
        chance, feed = self.chance, self.chance.choice(self.feeds)
        settings, columns = FEEDS[feed], chance.sample(FIELDS, chance.randint(1, 3))
        cells = {name: [*WORDS, None, *(["#CLEAR"] if "clear" in settings else [])] for name in columns}
        cells |= {"Edition": [2, 3, 4, None]} if "newer_by" in settings else {}
        cells |= {"Genre": WORDS} if "replace_by" in settings else {}
        cells |= {"Action": ["D", "U", "U", "U", None]} if "delete_when" in settings else {}
        rows = {}
        for number in chance.sample(range(self.ids), chance.randint(0, self.rows)):
            row = {name: chance.choice(choices) for name, choices in cells.items()}
            rows[f"r{number}"] = {name: value for name, value in row.items() if value is not None}
        return File(feed, list(cells), rows)

    def _decide(self):
        number, action = self.chance.choice(sorted(self.held)), self.chance.choice(["approve", "approve", "reject"])
        act(self.services, action, number)
        if action == "approve":
            self.standing[number] = self.held[number], deepcopy(self.settings[self.held[number].feed])

    def _undo(self):
        number = self.chance.choice([*self.standing, *self.replays])
        act(self.services, "undo", number)
        self.standing.pop(number, None)
        self.replays.pop(number, None)

    def _correct(self):
        chance, pinned = self.chance, sorted(self.model.claimed_by("_corrections"))
        one, names = chance.choice(sorted(self.model.records)), sorted(self.model.fields.keys() & FIELDS)
        name, value = chance.choice(names or [None]), chance.choice([*WORDS, None])
        if pinned and chance.random() < 0.4:
            said = Correction(chance.choice(pinned), unpins=chance.choice([[], [name] if name else []]))
            request = requests.unpin(said.id, said.unpins)
        elif name is None or chance.random() < 0.25:
            said, request = Correction(one, {DELETED: True}), requests.delete([one])
        else:
            said, request = Correction(one, {name: value}), requests.pin(one, {name: value})
        self.standing[self._send("_corrections", request)] = said, None

    def _withdraw(self):
        feed = self._feed_with_files()
        self.standing[self._send(feed, Withdraw())] = Withdrawal(feed), None

    def _replay(self):
        feed = self._feed_with_files()
        settings = self.settings[feed]
        settings["rename"] = self.chance.choice([{}, {"Rare": "Scarce"}])
        if feed in ("replacing", "whole"):
            settings["mode"] = self.chance.choice(["merge", "replace", "snapshot"])
        self._write_settings()
        files = [number for number, (said, _) in self.standing.items() if isinstance(said, File) and said.feed == feed]
        self.replays[self._send(feed, Replay())] = dict.fromkeys(files, deepcopy(settings))

    def _rank(self):
        self.settings[self.chance.choice(self.feeds)]["priority"] = self.chance.choice([-1, 0, 1, 2])
        self.prefer = self.chance.choice([{}, {"Title": self.chance.sample(self.feeds, 2)}])
        self._write_settings()
        requests.send_rerankings(self.services)

    def _lose_database(self):
        self._rebuild(partial(lose_database, self.services))

    def _restore_database(self):
        self._rebuild(self.chance.choice(self._backups))

    def _rebuild(self, replace_database):
        before = receipts(self.services)
        report = self._run_rebuild(replace_database)
        assert (report.different, report.missing, report.gaps) == ([], [], [])
        assert receipts(self.services) == before

    def _feed_with_files(self):
        return self.chance.choice([said.feed for said, _ in self.standing.values() if isinstance(said, File)])

    def _send(self, feed, request):
        return requests.send_request(self.services, feed, "metadata", Intent(request=request)).id

    def _status(self, number):
        return deliveries.get(self.services.database, number).status

    def _write_settings(self):
        fields = {name: {"prefer": feeds} for name, feeds in self.prefer.items()}
        draft = self.feeds_file.with_suffix(".partial")
        draft.write_text(tomli_w.dumps({"feeds": self.settings, "collections": {"metadata": {"fields": fields}}}))
        draft.replace(self.feeds_file)
