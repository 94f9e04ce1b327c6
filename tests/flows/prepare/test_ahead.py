"""Files that are prepared ahead of their turn load as they would without, and a preparer only ever costs time."""

import io
import math
import random
import threading
from dataclasses import replace

import msgspec
import pysequoia
import pytest

from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import Unavailable
from chalicelib.flows.intake.landing import land
from chalicelib.flows.load import load
from chalicelib.flows.prepare import ahead, preparer
from chalicelib.flows.prepare.crew import Processes
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.readers import files
from chalicelib.readers.terms import terms_of
from chalicelib.store.bucket import prepared
from chalicelib.store.bucket.prepared import Shelf
from chalicelib.store.mongo.contents import catalogs, journal
from tests.readers.files import as_zip
from tests.support import register
from tests.support.dock import Dock
from tests.support.drifting import drifting_file
from tests.support.faults import Fault, recover, under
from tests.support.state import lose_database

REGISTER = "[feeds.egrul]\n" + "".join(f'{key} = "{value}"\n' for key, value in register.FEED.items())
SETTINGS = [
    "",
    'mode = "merge"',
    'mode = "snapshot"\nhold_withdrawals_above = 1',
    'newer_by = "Released"',
    'id_prefix = "a:"\nset = { Partner = "Acme" }',
    'replace_by = ["Title"]\noptional = ["Title"]\ndelete_when = { Year = "7" }\nhold_withdrawals_above = 1',
    '[collections.metadata]\nchecks = ["ID <> \'7\'"]\nfields.Title.required = true\nfields.Year.type = "number"',
]


class Crew:
    """Its preparers have finished by the time that the writer goes on, so they read by the oldest catalog."""

    size = 3

    def __init__(self, bucket, run=preparer.prepare):
        self._bucket, self._run, self.requests = bucket, run, []

    def start(self, request):
        self.requests.append(msgspec.msgpack.decode(request, type=preparer.Request))
        self._run(self._bucket, request)


@pytest.fixture(autouse=True)
def any_size_is_worth_it(monkeypatch):
    monkeypatch.setattr(prepared, "WORTH_BYTES", 0)
    monkeypatch.setattr(prepared, "SMALLEST_BYTES", 0)
    monkeypatch.setattr(prepared, "RESERVE_BYTES", 0)
    monkeypatch.setattr(ahead, "_FRESH_SECONDS", 0)


@pytest.fixture
def writer(monkeypatch):
    """The parts that the writer has read itself, and those that it has taken from preparers."""
    seen, call = {"read": [], "taken": []}, ahead.Ahead.__call__

    def watched(self, place, read):
        was_read = []
        part = call(self, place, lambda: was_read.append(True) or read())
        seen["read" if was_read else "taken"].append(part.member)
        return part

    monkeypatch.setattr(ahead.Ahead, "__call__", watched)
    return seen


def archive(numbers, **options):
    """A member for each three companies."""
    groups = [numbers[at : at + 3] for at in range(0, len(numbers), 3)]
    return as_zip({f"{group[0]}.xml": register.register_xml(group, **options) for group in groups})


def queue(dock, *contents, feed="egrul", collection="companies"):
    for content in contents:
        land(dock.services, feed, collection, "file", [content])


def with_crew(dock, **options):
    return replace(dock.services, crew=Crew(dock.services.bucket, **options))


def companies(dock):
    return dock.query("SELECT COUNT(*) AS n FROM companies")[0]["n"]


def all_that_is_known(dock, collection="metadata"):
    database = dock.services.database
    receipts = [dock.json("deliveries", one["id"]) for one in dock.json("deliveries")]
    for receipt in receipts:
        del receipt["received"], receipt["finished"]
    entries = [(one.stamp, replace(one.merged, tally=None)) for one in journal.entries(database, collection, 0)]
    issues = [dock.run("deliveries", one["id"], "--issues").stdout for one in receipts]
    records = list(database[collection].find(sort=[("_id", 1)]))
    return receipts, issues, repr(records), catalogs.read_state(database, collection), entries


@pytest.mark.parametrize("seed", range(len(SETTINGS) * 2))
def test_records_receipts_and_history_are_those_of_a_writer_alone(seed, mongodb_server, tmp_path, monkeypatch, writer):
    chance, suffix = random.Random(seed), "xml" if seed < len(SETTINGS) else ["csv", "json"][seed % 2]
    monkeypatch.setattr(load, "LARGE_BYTES", chance.choice([0, load.LARGE_BYTES]))
    monkeypatch.setattr(prepared, "_PIECE_BYTES", chance.choice([0, prepared._PIECE_BYTES]))
    contents = [
        as_zip({f"{at}.{suffix}": drifting_file(chance, suffix, drift) for at in range(members)})
        for drift, members in ((0, 5), (0, 1), (0, 3), (0.1, 4), (0.3, 6))
    ]
    contents += [contents[-1], drifting_file(chance, suffix, 0.1)]
    outcomes = []
    for name in ("alone", "helped"):
        with Dock(mongodb_server, tmp_path / name).selected(monkeypatch) as dock:
            dock.configure("[feeds.acme]\n" + 'record = "Item"\n' * (suffix == "xml") + SETTINGS[seed % len(SETTINGS)])
            queue(dock, *contents, feed="acme", collection="metadata")
            load_waiting(with_crew(dock) if name == "helped" else replace(dock.services, crew=None))
            outcomes.append(all_that_is_known(dock))
            assert dock.services.bucket.list("staged/") == []
    assert outcomes[0] == outcomes[1]
    assert writer["taken"] and sum(receipt["status"] == "loaded" for receipt in outcomes[0][0]) > 1


@pytest.mark.parametrize("resumable", [False, True])
def test_the_writer_reads_two_members_and_decodes_only_records_that_change(dock, writer, monkeypatch, resumable):
    dock.configure(REGISTER)
    monkeypatch.setattr(load, "LARGE_BYTES", 0 if resumable else load.LARGE_BYTES)
    decoded, decode = [], prepared.bson.decode
    monkeypatch.setattr("chalicelib.store.packed_rows.PackedRecords.data", property(lambda _: pytest.fail("decoded")))
    monkeypatch.setattr(
        "chalicelib.store.packed_rows.Sketch.whole", lambda one: decoded.append(1) or decode(one.encoded)
    )
    again = as_zip({"a.xml": register.register_xml(range(15, 21)), "b.xml": register.register_xml([30], seed=1)})
    queue(dock, archive(range(15)), archive(range(15, 30)), archive(range(30, 45)), again)
    *_, last = load_waiting(with_crew(dock))
    assert (writer["read"], len(writer["taken"]), len(decoded)) == (["0.xml", "3.xml"], 15, 1)
    assert (last.outcome.unchanged, last.outcome.updated, companies(dock)) == (6, 1, 45)


def test_a_file_is_prepared_again_once_the_catalog_has_changed(dock, writer):
    dock.configure('[feeds.acme]\nrecord = "Item"')

    def items(name, numbers):
        return {f"{n}.xml": f'<All><Item ID="{n}"><{name}>x</{name}></Item></All>' for n in numbers}

    contents = as_zip(items("Year", [1, 2])), as_zip(items("NAME", [3])), as_zip(items("Name", range(10, 30)))
    queue(dock, *contents, feed="acme", collection="metadata")
    load_waiting(with_crew(dock))
    assert dock.query("SELECT COUNT(NAME) AS n") == [{"n": 21}]
    assert writer["read"] == [f"{n}.xml" for n in (1, 2, 10, 11, 12, 13)]


def test_changed_settings_leave_what_was_prepared_unused(dock, writer):
    dock.configure(REGISTER)
    queue(dock, archive(range(6)), archive(range(6, 9)))
    load_waiting(services := with_crew(dock), deadline=Deadline.after(0))
    assert dock.services.bucket.list("staged/companies/2/")
    dock.configure(REGISTER + 'ignore = ["КПП"]')
    while load_waiting(services):
        pass
    assert dock.query("SELECT COUNT(*) AS n FROM companies WHERE КПП IS NULL") == [{"n": 3}]
    assert dock.services.bucket.list("staged/") == []


def test_a_table_that_is_sent_again_is_left_to_the_writer(dock):
    def table(numbers):
        return "\n".join(["ID,Title", *(f"{n},Title {n}" for n in numbers)]).encode()

    queue(dock, *[table(range(10))] * 2, feed="manual", collection="metadata")
    load_waiting(services := with_crew(dock))
    queue(dock, *[table(range(10))] * 3, feed="manual", collection="metadata")
    load_waiting(services)
    assert services.crew.requests == []
    queue(dock, *(table(range(n, n + 10)) for n in (10, 20, 30)), feed="manual", collection="metadata")
    load_waiting(services)
    assert [request.turn for request in services.crew.requests] == [8] and len(dock.query()) == 40


def never_starts(bucket, request):
    pass


def falls_silent(bucket, request):
    asked = msgspec.msgpack.decode(request, type=preparer.Request)
    Shelf(bucket, asked.collection, asked.turn, asked.file, terms_of(asked.feed)).tell_place(
        asked.order, asked.order.first, None
    )


def damages_its_parts(bucket, request):
    preparer.prepare(bucket, request)
    for stored in bucket.list("staged/"):
        if ".part." in stored.key:
            content = b"".join(bucket.read(stored.key))
            bucket.put(stored.key, [content[:200] + b"damage" + content[206:]])


def cannot_be_asked(bucket, request):
    raise Unavailable("The bucket refuses the request.")


@pytest.mark.parametrize("run", [never_starts, falls_silent, damages_its_parts, cannot_be_asked])
def test_a_preparer_that_fails_only_costs_time(dock, writer, monkeypatch, run):
    monkeypatch.setattr(ahead, "SILENT_SECONDS", 0.05)
    dock.configure(REGISTER)
    queue(dock, archive(range(30)), archive(range(30, 36)))
    services = with_crew(dock, run=run)
    assert [one.outcome.inserted for one in load_waiting(services)] == [30, 6]
    assert services.crew.requests and writer["taken"] == [] and dock.services.bucket.list("staged/") == []


def test_the_writer_does_not_wait_for_ever_for_a_preparer_that_lives_but_is_stuck(dock, monkeypatch):
    monkeypatch.setattr(ahead, "SILENT_SECONDS", math.inf)
    monkeypatch.setattr(ahead, "STUCK_SECONDS", 0)
    dock.configure(REGISTER)
    queue(dock, archive(range(15)))
    assert [one.outcome.inserted for one in load_waiting(with_crew(dock, run=falls_silent))] == [15]


def test_preparers_leave_the_last_of_the_disk_to_the_writer(dock, writer, monkeypatch):
    def as_the_disk_fills(bucket, request):
        monkeypatch.setattr(prepared, "RESERVE_BYTES", math.inf)
        with pytest.raises(Unavailable, match="left to the writer"):
            preparer.prepare(bucket, request)

    dock.configure(REGISTER)
    queue(dock, archive(range(15)))
    load_waiting(with_crew(dock, run=as_the_disk_fills))
    assert (writer["taken"], companies(dock)) == ([], 15)
    queue(dock, archive(range(15, 30)))
    load_waiting(services := with_crew(dock))
    assert (services.crew.requests, companies(dock)) == ([], 30)


def test_parts_are_not_taken_for_another_file_that_gets_their_turn(dock):
    dock.configure(REGISTER)
    queue(dock, archive(range(6)), archive(range(100, 109)))
    load_waiting(with_crew(dock), deadline=Deadline.after(0))
    bucket = dock.services.bucket
    assert any(".part." in stored.key for stored in bucket.list("staged/companies/2/"))
    for stored in bucket.list("landing/"):
        bucket.delete(stored)
    lose_database(dock.services)
    assert dock.run("rebuild").exit_code == 0
    queue(dock, archive(range(6, 15)))
    assert [one.turn for one in load_waiting(with_crew(dock))] == [2]
    assert [one["ОГРН"] for one in dock.query("SELECT ОГРН FROM companies")] == list(map(register.ogrn, range(15)))


def test_a_preparer_that_could_not_open_an_inner_archive_shifts_no_members(dock, monkeypatch):
    def without_the_key(bucket, request):
        with monkeypatch.context() as patch:
            patch.delenv("KEY")
            preparer.prepare(bucket, request)

    key = pysequoia.Tsk.generate("register@example.com")
    monkeypatch.setenv("KEY", str(key))
    dock.configure(REGISTER + 'pgp_key = "env:KEY"')
    members = {f"{number}.xml": register.register_xml([number]) for number in range(12)}
    members["3.xml"] = pysequoia.encrypt(archive(range(100, 109)), [key.extract_certificate()])
    queue(dock, as_zip(members))
    [loaded] = load_waiting(with_crew(dock, run=without_the_key))
    assert (loaded.outcome.read, loaded.outcome.inserted, companies(dock)) == (20, 20, 20)


def test_a_load_whose_preparers_were_cut_short_with_it_gets_new_ones(dock, writer):
    def cut_short(bucket, request):
        asked = msgspec.msgpack.decode(request, type=preparer.Request)
        Shelf(bucket, asked.collection, asked.turn, asked.file, terms_of(asked.feed)).tell_end(asked.order)

    dock.configure(REGISTER)
    queue(dock, archive(range(30)))
    with under(Fault("companies.insert_many", "kill"), with_crew(dock, run=cut_short)) as dying:
        load_waiting(dying)
    recover(with_crew(dock))
    assert (writer["taken"], companies(dock)) == ([f"{number}.xml" for number in range(18, 30, 3)], 30)


def test_a_preparer_is_told_to_quit_amid_a_part_once_its_turn_is_over(dock, monkeypatch):
    dock.configure(REGISTER)
    queue(dock, archive(range(15)))
    told, reading, threads, read = threading.Event(), threading.Event(), [], files._read

    def endless(*given):
        if threading.current_thread() in threads:
            reading.set()
            told.wait(30)
        return read(*given)

    def start_one(bucket, request):
        if not threads:
            threads.append(threading.Thread(target=preparer.prepare, args=(bucket, request, told.set)))
            threads[0].start()
            reading.wait()

    monkeypatch.setattr(files, "_read", endless)
    monkeypatch.setattr(ahead, "STUCK_SECONDS", 0)
    monkeypatch.setattr(preparer, "BEAT_SECONDS", 0.05)
    load_waiting(with_crew(dock, run=start_one))
    threads[0].join()
    assert told.is_set() and dock.services.bucket.list("staged/") == []


def test_a_part_that_has_lost_a_piece_is_read_from_the_file_at_the_next_try(dock, monkeypatch):
    def loses_a_piece(bucket, request):
        preparer.prepare(bucket, request)
        for stored in [one for one in bucket.list("staged/") if ".piece." in one.key][:1]:
            bucket.delete(stored)

    monkeypatch.setattr(prepared, "_PIECE_BYTES", 0)
    dock.configure(REGISTER)
    register.write_register(content := io.BytesIO(), 240, per_member=80)
    queue(dock, content.getvalue())
    with pytest.raises(Unavailable, match="gone or damaged"):
        load_waiting(with_crew(dock, run=loses_a_piece))
    assert [one.outcome.inserted for one in load_waiting(replace(dock.services, crew=None))] == [240]


def test_the_writer_waits_for_a_preparer_that_is_at_the_part(dock, writer, monkeypatch):
    waiting, threads, read = threading.Event(), [], files._read

    def slow(bucket, request):
        falls_silent(bucket, request)  # as far as the first sign
        threads.append(threading.Thread(target=preparer.prepare, args=(bucket, request)))
        threads[-1].start()

    monkeypatch.setattr(ahead.time, "sleep", lambda _: waiting.set())
    monkeypatch.setattr(
        files, "_read", lambda *a: (threading.current_thread() in threads and waiting.wait(), read(*a))[1]
    )
    dock.configure(REGISTER)
    queue(dock, archive(range(15)))
    load_waiting(with_crew(dock, run=slow))
    for thread in threads:
        thread.join()
    assert (writer["taken"], companies(dock)) == (["6.xml", "9.xml", "12.xml"], 15)
    assert dock.services.bucket.list("staged/") == []


def test_a_preparer_that_comes_too_late_leaves_nothing(dock):
    dock.configure(REGISTER)
    queue(dock, archive(range(15)))
    late = []
    load_waiting(with_crew(dock, run=lambda *given: late.append(given)))
    assert [preparer.prepare(*given) for given in late] == [0, 0, 0] and dock.services.bucket.list("staged/") == []


@pytest.mark.parametrize("at", ["bucket.put", "bucket.delete", "companies.insert_many"])
def test_a_writer_that_dies_is_followed_by_another(dock, at):
    dock.configure(REGISTER)
    queue(dock, archive(range(15)), archive(range(15, 30)))
    with under(Fault(at, "kill"), with_crew(dock)) as dying:
        load_waiting(dying)
    recover(with_crew(dock))
    assert [one["inserted"] for one in dock.json("deliveries")] == [15, 15] and companies(dock) == 30
    assert dock.services.bucket.list("staged/") == []


def test_on_a_laptop_preparers_are_processes(dock, writer):
    dock.configure(REGISTER)
    bucket = dock.services.bucket

    def in_a_process(_, request):
        before = set(threading.enumerate())
        Processes(bucket).start(request)
        for thread in set(threading.enumerate()) - before:
            thread.join()

    queue(dock, register.write_register(io.BytesIO(), 120, per_member=30).getvalue())
    load_waiting(with_crew(dock, run=in_a_process))
    assert (len(writer["taken"]), companies(dock)) == (2, 120)
