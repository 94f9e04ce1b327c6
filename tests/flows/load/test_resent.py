"""A file that is sent again is spared what has not changed, and comes to the same as if every row were compared."""

import csv
import io
import math
import random
from copy import deepcopy
from datetime import date, timedelta

import pytest
import tomli_w
import xlsxwriter

from chalicelib.core import limits
from chalicelib.core.requests import Intent, Replay, Withdraw
from chalicelib.flows.correct import requests
from chalicelib.flows.load import resent, stage
from chalicelib.flows.operate.sweep import sweep
from chalicelib.merge.stored import claims_of
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.tabular import row_groups
from chalicelib.store.mongo.contents import catalogs, journal
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.mongo.database import now, own
from tests.readers.files import as_xlsx
from tests.readers.workbooks.books import with_part
from tests.support.deliver import act, put, zipped
from tests.support.dock import csv_bytes
from tests.support.state import empty, receipts, stored_records, visible

IDS = [f"r{number}" for number in range(24)]
USUAL = {
    "Title": ["Émile", "Zoë", "Heat", "Alien", ""],
    "Year": [1999, 2004, 2020, ""],
    "Price": [1.5, 2.25, 3, "1.234"],
    "Day": [date(2020, 1, 2), date(2021, 12, 13), ""],
    "Seen": ["03/04/2020", "05/06/2021", ""],
    "Genre": ["red", "green", "blue"],
    "Edition": [2, 3],
    "Rate": [25, 29.97, "23.976", 0.5, ""],
    "Cost": ["9,5", "12,25"],
    "Note": [""],
}
# Each of these changes how its whole column is read, or makes an issue, for as long as it is there.
ODD = {
    "Title": ["#N/A", "#CLEAR", "1917", "ID", "two\nlines"],
    "Year": ["007", "TBD", "N/A", "soon", 1.5, " "],
    "Price": ["1,5", "$3", "2,500"],
    "Day": ["2020-01-02", "2020-02-30", "later"],
    "Seen": ["25/04/2020", "04/25/2020"],
    "Genre": ["D", True],
    "Edition": [1, 4, ""],
    "Rate": ["29.970", "25.0", "1,234.5", "1.2345", "0025", "1.2.3"],
    "Note": ["at last", 5, " "],
    "Cost": ["9,50", "1,234", 7, "007"],
}
SETTINGS = [
    {},
    {"mode": "replace"},
    {"mode": "snapshot"},
    {"replace_by": ["Genre"]},
    {"replace_by": ["Edition"], "delete_when": {"Genre": "D"}},
    {"newer_by": "Edition", "delete_when": {"Genre": "D"}},
    {"clear": "#CLEAR", "blank": ["red"]},
    {"id_prefix": "a:", "set": {"Genre": "any"}},
    {"id": ["ID", "Genre"], "mode": "snapshot"},
    {"types": {"Year": "text"}, "rename": {"Title": "Name"}, "ignore": ["Seen"]},
    {"hold_above": 0.1, "decimal": ","},
]
RULES = [
    {},
    {"fields": {"Year": {"type": "number", "min": 2000, "on_invalid": "warn"}}},
    {"fields": {"Title": {"required": True}, "Genre": {"values": ["red", "green"], "on_invalid": "reject"}}},
    {"fields": {"Genre": {"split": "e"}}},
    {"checks": ["Edition < 4"]},
]


class Partner:
    """Sends much the same table again and again."""

    def __init__(self, chance, ids):
        self.chance, self.columns, self.as_workbook = chance, ["ID", *USUAL], chance.random() < 0.4
        self.rows = [self._row(one) for one in chance.sample(IDS, ids)]
        self.dialect = {"delimiter": ",", "lineterminator": "\r\n"}
        self.content = self._saved()

    def next_file(self):
        chance = self.chance
        if edits := chance.choices(list(self._EDITS), list(self._EDITS.values()), k=chance.choice([0, 1, 1, 2, 3])):
            for edit in edits:
                edit(self, chance.randrange(len(self.rows)))
            self.content = self._saved()
        if not self.as_workbook and chance.random() < 0.1:
            return zipped(a=self.content, **chance.choice([{}, {"b": f"ID,Title\n{chance.choice(IDS)},Later\n"}]))
        return self.content

    def _row(self, record_id):
        return {"ID": record_id} | {name: self.chance.choice(values) for name, values in USUAL.items()}

    def _change(self, at):
        self.rows[at] = self._row(self.rows[at]["ID"])

    def _add(self, at):
        unused = sorted(set(IDS) - {row["ID"] for row in self.rows})
        self.rows.insert(at, self._row(self.chance.choice(unused or IDS)))

    def _remove(self, at):
        self.rows[at : at + 1] = [] if len(self.rows) > 12 else [self.rows[at]]

    def _make_odd(self, at):
        name = self.chance.choice(sorted(ODD))
        self.rows[at] |= {name: self.chance.choice(ODD[name]), "odd": True}

    def _add_odd_row(self, at):
        rows = [{"ID": "Total", "Year": 9999}, {}, {"ID": "r99"}, {"Title": "No ID"}, self._row(self.rows[0]["ID"])]
        self.rows.insert(at, {"ID": ""} | self.chance.choice(rows) | {"odd": True})

    def _remove_odd(self, _):
        self.rows = [row for row in self.rows if "odd" not in row] or self.rows

    def _shuffle(self, _):
        self.chance.shuffle(self.rows)

    def _move_columns(self, _):
        self.columns = self.chance.sample(self.columns, len(self.columns))

    def _swap_names(self, _):
        """The cells stay where they are."""
        swapped = {"Title": "Seen", "Seen": "Title"}
        self.columns = [swapped.get(name, name) for name in self.columns]
        self.rows = [{swapped.get(name, name): cell for name, cell in row.items()} for row in self.rows]

    def _save_otherwise(self, _):
        choices = {"delimiter": ",;\t", "lineterminator": ["\r\n", "\n"], "quoting": [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]}
        name = self.chance.choice(sorted(choices))
        self.dialect[name] = self.chance.choice(choices[name])

    _EDITS = {  # noqa: RUF012
        _change: 5, _add: 2, _remove: 2, _make_odd: 5, _add_odd_row: 1.5, _remove_odd: 4, _shuffle: 1,
        _move_columns: 0.4, _swap_names: 0.2, _save_otherwise: 0.5,
    }  # fmt: skip

    def _saved(self):
        rows = [self.columns, *([row.get(name, "") for name in self.columns] for row in self.rows)]
        if self.as_workbook:
            return workbook(rows, rows_per_sheet=12)
        csv.writer(text := io.StringIO(), **self.dialect).writerows(rows)
        return text.getvalue().encode()


def workbook(rows, number_format="General", rows_per_sheet=1000):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "yyyy-mm-dd", "in_memory": True}) as book:
        style = book.add_format({"num_format": number_format})
        for start in range(1, len(rows), rows_per_sheet):
            sheet = book.add_worksheet()
            for number, row in enumerate([rows[0], *rows[start : start + rows_per_sheet]]):
                for place, cell in enumerate(row):
                    sheet.write(number, place, cell, style if type(cell) is float else None)
    return content.getvalue()


def live_through(dock, seed):
    """All that can be seen after a random run of deliveries and whatever may come between them."""
    services, chance, records = dock.services, random.Random(seed), []
    partners = {"acme": Partner(chance, 20), "other": Partner(chance, 8)}
    feeds, rules = {"acme": deepcopy(SETTINGS[seed % len(SETTINGS)]), "other": {"priority": 0}}, {}
    for step in range(16):
        dock.configure(tomli_w.dumps({"feeds": feeds, "collections": {"metadata": rules}}))
        by_status = {"loaded": [], "held": []}
        for one in receipts(services, limit=6):
            by_status.get(one["status"], []).append(one["id"])
        stored = sorted(records[-1]) if records else []
        [event] = chance.choices(
            ["send", "other", "few", "correct", "undo", "approve", "replay", "withdraw", "settings", "rules"],
            [18, 0.4, 1.5, bool(stored), 2 * bool(by_status["loaded"]), 6 * bool(by_status["held"]), 0.5, 0.5, 0.6, 1],
        )
        if event in ("send", "other"):
            feed = "acme" if event == "send" else "other"
            put(services, f"{step}.dat", partners[feed].next_file(), feed)
        elif event == "few":
            put(services, f"{step}.csv", f"ID,Genre,Title,Year\n{chance.choice(IDS)},red,Rival,007\n", "other")
        elif event == "correct":
            one = chance.choice(stored)
            request = chance.choice([requests.pin(one, {"Edition": 3}), requests.delete([one])])
            requests.send_request(services, "_corrections", "metadata", Intent(request=request))
        elif event in ("undo", "approve"):
            act(services, event, chance.choice(by_status["loaded" if event == "undo" else "held"]))
        elif event in ("replay", "withdraw") and stored:
            feed, request = ("acme", Replay()) if event == "replay" else ("other", Withdraw())
            requests.send_request(services, feed, "metadata", Intent(request=request))
        elif event == "settings":
            feeds["acme"] = chance.choice(SETTINGS)
        elif event == "rules":
            rules = chance.choice(RULES)
        sweep(services)
        records.append(stored_records(services))
    seen = visible(services, sorted({one for step in records for one in step})[::4])
    del seen["bucket"]  # staged batches have random names
    stored = Records(services.database, "metadata").fetch(sorted(records[-1]))
    claims = {one: claims_of(current, "the first") for one, current in stored.items()}
    state = catalogs.read_state(services.database, "metadata")
    return seen | {"steps": records, "claims": claims, "state": state, "sent": what_rows_gave(services)}


def what_rows_gave(services):
    """As an undo finds it in the journal."""
    entries = journal.entries(services.database, "metadata", 0)
    return {
        (entry.delivery, origin.member, origin.role, entry.merged.ids[at]): entry.merged.sent[at]
        and set(entry.merged.sent[at])
        for entry in entries
        for origin, places in entry.merged.runs()
        for at in places
    }


@pytest.fixture
def work(monkeypatch):
    """Treats small files as large ones, of several chunks. Counts the records that are fetched and the cells read."""
    monkeypatch.setattr(resent, "SMALLEST_BYTES", 0)
    monkeypatch.setattr(limits, "BATCH_RECORDS", 6)
    monkeypatch.setattr(row_groups, "_STEP", 2)
    counts, fetch, take = {"fetched": 0, "cells": 0}, Records.fetch, Cells.__init__

    def counting_fetch(self, ids, *rest, **options):
        counts["fetched"] += len(ids)
        return fetch(self, ids, *rest, **options)

    def counting_take(self, values, rows):
        counts["cells"] += len(values)
        take(self, values, rows)

    monkeypatch.setattr(Records, "fetch", counting_fetch)
    monkeypatch.setattr(Cells, "__init__", counting_take)
    return counts


@pytest.mark.parametrize("seed", range(len(SETTINGS)))
def test_sparing_rows_changes_nothing_that_can_be_seen(dock, work, monkeypatch, seed):
    if seed % 4 == 2:
        monkeypatch.setattr(stage, "MEMORY_BYTES", 0)  # so that batches are saved
    spared, fetched = live_through(dock, seed), work["fetched"]
    empty(dock.services)
    monkeypatch.setattr(resent, "SMALLEST_BYTES", math.inf)
    compared = live_through(dock, seed)
    for name in compared:
        assert spared[name] == compared[name], name
    assert fetched < work["fetched"] - fetched


def titles(*more, changed=()):
    rows = [[f"t{at}", "New" if at in changed else "Old", "Drama", 2000 + at, "2020-01-02"] for at in range(100)]
    return csv_bytes(["ID", "Title", "Genre", "Year", "Day"], *rows, *more)


def cost_of(dock, work, content, *options):
    work.update(fetched=0, cells=0)
    receipt = dock.load(content, *options)
    return receipt["updated"], receipt["unchanged"], work["fetched"]


def test_only_the_changed_rows_are_fetched_and_few_cells_are_read(dock, work):
    dock.load(titles())
    all_cells = work["cells"]
    assert cost_of(dock, work, titles(changed=[7, 70])) == (2, 98, 2)
    assert work["cells"] < all_cells * 0.6


@pytest.mark.parametrize("prices", [["25", "29.97", "23.976"], ["9,5", "12,25"]])
def test_known_decimals_go_unread_once_their_column_has_shown_each_spelling(dock, work, prices):
    def priced(*more):
        rows = [[f"t{at}", "Old", *[prices[at % len(prices)]] * 8] for at in range(100)]
        return csv_bytes(["ID", "Title", *"ABCDEFGH"], *rows, *more)

    dock.load(priced())
    all_cells = work["cells"]
    assert cost_of(dock, work, priced(["7777", "New", *[prices[0]] * 8])) == (0, 100, 1)
    assert work["cells"] < all_cells * 0.4


def test_a_rare_spelling_among_known_numbers_still_has_its_say(dock, work):
    rows = [["ID", "Title", "Version"], *([f"t{at}", "Old", "2.5"] for at in range(30)), ["ten", "Old", "1.10"]]
    dock.load(csv_bytes(*rows))
    receipt = dock.load(csv_bytes(*rows, ["one", "New", "1.1"]))
    assert any("1.10 and 1.1 would become equal" in issue["message"] for issue in receipt["issues"])


def test_the_same_bytes_count_for_the_catalog_as_if_they_were_read(dock, work, monkeypatch):
    def catalog_after_loads():
        dock.load("ID,Cost\nx,007\n", name="codes.csv")
        for _ in range(3):
            dock.load(csv_bytes(["ID", "Cost"], *([f"t{at}", "9,5"] for at in range(20))))
        return catalogs.read_state(dock.services.database, "metadata").fields

    spared = catalog_after_loads()
    empty(dock.services)
    monkeypatch.setattr(resent, "SMALLEST_BYTES", math.inf)
    assert spared == catalog_after_loads()


def test_the_very_same_bytes_are_not_read(dock, work):
    first = dock.load(titles())
    assert (cost_of(dock, work, titles()), work["cells"]) == ((0, 100, 0), 0)
    assert receipts(dock.services)[0]["sheets"] == first["sheets"]


def test_the_same_bytes_are_typed_anew_once_the_catalog_says_otherwise(dock, work):
    dock.load(titles())
    dock.load("ID,Year\n" + "".join(f"x{at},00{at}\n" for at in range(300)) + "y,soon\n" * 2, name="codes.csv")
    dock.load(titles())
    assert stored_records(dock.services)["t1"]["Year"] == "2001"


def test_settled_rows_are_read_otherwise_when_the_row_that_showed_the_order_of_dates_goes(dock, work):
    rows = [["ID", "Day"], *([f"t{at}", "03/04/2020"] for at in range(20))]
    dock.load(csv_bytes(*rows, ["shows", "25/04/2020"]))
    assert dock.load(csv_bytes(*rows, ["shows", "04/25/2020"]))["updated"] == 20
    assert "day or the month first" in dock.load(csv_bytes(*rows))["issues"][0]["message"]


def test_a_cell_that_only_changes_its_kind_or_currency_is_a_change(dock, work):
    rows = [["ID", "Note", "Price"], *([f"t{at}", f"word {at}", 1.5] for at in range(20))]
    dock.load(workbook([*rows, ["a", "2020-01-02", 1.5]], "$0.00"))
    assert cost_of(dock, work, workbook([*rows, ["a", date(2020, 1, 2), 1.5]], "$0.00"))[2] == 1
    assert cost_of(dock, work, workbook([*rows, ["a", date(2020, 1, 2), 1.5]], "€0.00"))[2] == 21


def test_rows_of_two_sheets_with_one_name_are_not_taken_for_each_other(dock, work):
    def sheets(title):
        content = as_xlsx(One=[["ID", "Title"], ["a1", title]], Two=[["ID", "Title"], ["b1", "Old"]])
        return with_part(content, "xl/workbook.xml", lambda part: part.replace(b'"Two"', b'"One"'))

    dock.load(sheets("Old"))
    assert dock.load(sheets("New"))["updated"] == 1


def test_an_id_that_comes_again_with_its_prefix_names_the_same_record(dock, work):
    dock.configure('[feeds.acme]\nid_prefix = "a:"')
    for more in ([], [["a:t1", "Later", "Drama", 2001, "2020-01-02"]], []):
        dock.load(titles(*more), "--feed", "acme")
        assert stored_records(dock.services)["a:t1"]["Title"] == ("Later" if more else "Old")
    assert cost_of(dock, work, titles(changed=[7]), "--feed", "acme") == (1, 99, 1)


def test_a_record_that_another_program_removed_comes_back_at_once(dock, work):
    dock.load(titles())
    dock.services.database.metadata.delete_one({"ID": "t5"})
    assert dock.load(titles())["inserted"] == 1


@pytest.mark.parametrize("by", ["retry", "time"])
def test_a_record_that_another_program_changed_is_mended(dock, work, monkeypatch, by):
    dock.load(titles())
    dock.services.database.metadata.update_one({"ID": "t5"}, {"$set": {"Title": "Meddled"}})
    for day in (2, 4):
        monkeypatch.setattr(resent, "now", lambda day=day: now() + timedelta(days=day))
        last = dock.load(titles(changed=[day]))
    assert stored_records(dock.services)["t5"]["Title"] == "Meddled"
    if by == "retry":
        dock.run("retry", last["id"])
    else:
        monkeypatch.setattr(resent, "now", lambda: now() + timedelta(days=7))
        dock.load(titles(changed=[4]))
    assert stored_records(dock.services)["t5"]["Title"] == "Old"


def test_a_memory_that_is_later_than_the_records_is_not_trusted(dock, work):
    dock.load(titles())
    dock.load(titles(changed=[5]))
    last_files = own(dock.services.database, "last_files")
    later = last_files.find_one()
    empty(dock.services)
    dock.load(titles())
    last_files.replace_one({}, later)
    assert dock.load(titles(changed=[5]))["updated"] == 1


def test_nothing_is_spared_once_the_journal_since_has_expired(dock, work):
    dock.load(titles())
    dock.run("set", "t5", "Title=Pinned")
    journal.forget(dock.services.database, "metadata", 2**62)
    assert cost_of(dock, work, titles())[2] == 100


def test_a_delete_row_follows_the_settled_rows_of_an_earlier_sheet(dock, work):
    dock.configure('[feeds.acme]\nreplace_by = ["ALID"]\ndelete_when = { Entry = "Delete" }')
    header = ["ID", "ALID", "Entry"]
    avails = [header, *([f"a{number}", f"g{number}", "Extract"] for number in range(100))]
    dock.load(as_xlsx(Avails=avails, Takedowns=[header]), "--feed", "acme")
    receipt = dock.load(as_xlsx(Avails=avails, Takedowns=[header, ["x", "g5", "Delete"]]), "--feed", "acme")
    assert receipt["removed"] == 1 and "a5" not in stored_records(dock.services)


def test_the_same_bytes_say_again_how_their_ids_spell_dates(dock, work):
    content = csv_bytes(["ID", "Sales"], *([f"202405{day:02}", day] for day in range(1, 21)))
    first = dock.load(content)
    dock.load(content)
    dock.run("undo", first["id"])
    assert dock.load("ID,Sales\n2024-05-05,0\n")["updated"] == 1
