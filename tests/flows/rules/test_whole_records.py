"""`required` and `checks`, which are judged on the record that a row would leave."""

import pytest

from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadConfig
from chalicelib.core.requests import Intent, Replay
from chalicelib.flows.intake.landing import adopt, register_request
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.flows.rules.feeds_file import read_feeds_file
from chalicelib.store.mongo.arrivals import deliveries
from tests.support.deliver import deliver, put, zipped
from tests.support.state import lose_database

RULES = '[collections.metadata]\nchecks = ["End >= Start"]\nfields.Title = { required = true }\n'


def rejected(receipt):
    assert receipt["read"] == sum(receipt[n] for n in ("inserted", "updated", "unchanged", "skipped", "rejected"))
    return [(one["id"], one["kind"]) for one in receipt["issues"] if one["kind"] in ("required", "check")]


def ids(dock):
    return [one["ID"] for one in dock.query()]


@pytest.mark.parametrize("second", ["acme", "other"])
def test_a_row_is_judged_with_what_is_stored(dock, second):
    dock.configure(f"[feeds.acme]\nclear = 'NULL'\n[feeds.other]\nclear = 'NULL'\n{RULES}")
    dock.load("ID,Title,Start\n1,$A,2024-05-01\n2,B,2024-05-01\n3,C,\n4,D,\n", "--feed", "acme")
    sent = "ID,Title,End\n1,,2024-06-01\n2,,2024-04-01\n3,,2020-01-01\n4,NULL,\n5,,2024-06-01\n"
    preview, receipt = dock.load(sent, "--feed", second, "--dry-run"), dock.load(sent, "--feed", second)
    assert rejected(preview) == rejected(receipt) == [("2", "check"), ("4", "required"), ("5", "required")]
    assert [receipt["issues"][0][key] for key in ("row", "column", "value")] == [3, "End", "2024-04-01"]
    assert dock.query("SELECT ID WHERE End IS NOT NULL") == [{"ID": "1"}, {"ID": "3"}]


def test_an_outranked_value_does_not_fail_a_check(dock):
    dock.configure(f"[feeds.lab]\npriority = 1\n{RULES}")
    dock.load("ID,Title,Start,End\n1,A,5,9\n", "--feed", "lab")
    assert rejected(dock.load("ID,End\n1,2\n")) == []
    assert rejected(dock.load("ID,End\n1,2\n", "--feed", "lab")) == [("1", "check")]


def test_a_required_value_that_is_invalid_rejects_only_a_new_record(dock):
    dock.configure("[collections.metadata.fields]\nYear = { required = true, max = 2100 }")
    dock.load("ID,Year\n1,2001\n")
    assert rejected(dock.load("ID,Year\n1,20019\n2,20019\n")) == [("2", "required")]


def test_a_member_is_judged_with_those_before_it(dock):
    dock.configure(RULES)
    archive = zipped(a="ID,Title,Start\n1,A,5\n2,B,5\n", b="ID,End\n1,9\n2,4\n3,9\n")
    assert (
        rejected(dock.load(archive, "--dry-run")) == rejected(dock.load(archive)) == [("2", "check"), ("3", "required")]
    )


def test_a_rejected_row_keeps_its_claim_and_stays_rejected_through_an_undo(dock):
    dock.configure(f"[feeds.acme]\nmode = 'snapshot'\n[feeds.other]\n{RULES}")
    dock.load("ID,Title,End\n1,A,9\n2,B,9\n", "--feed", "acme")
    other = dock.load("ID,Start\n1,5\n", "--feed", "other")
    receipt = dock.load("ID,Title,End\n1,New,4\n2,B,9\n", "--feed", "acme")
    assert (rejected(receipt), receipt["withdrawn"]) == ([("1", "check")], 0)
    dock.json("undo", other["id"])
    assert dock.query("ID = '1'") == [{"ID": "1", "Title": "A", "End": 9}]


def test_nothing_blocks_an_undo_a_withdrawal_or_a_delete_row(dock):
    dock.configure(f"[feeds.acme]\ndelete_when = {{ Do = 'delete' }}\n[feeds.other]\n{RULES}")
    first = dock.load("ID,Title\n1,A\n", "--feed", "acme")
    dock.load("ID,Title\n2,B\n3,C\n", "--feed", "acme")
    dock.load("ID,Year\n1,2001\n2,2002\n", "--feed", "other")
    assert dock.load("ID,Do\n3,delete\n", "--feed", "acme")["removed"] == 1
    dock.json("undo", first["id"])
    dock.json("withdraw", "acme")
    assert dock.query("SELECT ID, Year WHERE Title IS NULL") == [{"ID": "1", "Year": 2001}, {"ID": "2", "Year": 2002}]


def test_a_correction_is_refused_with_the_rule(dock):
    dock.configure(RULES)
    dock.load("ID,Title,Start,End\n1,A,5,9\n")
    for change, reason in (("End=4", "End >= Start"), ("Title=", "is required")):
        result = dock.run("set", "1", change)
        assert result.exit_code and reason in result.output
    assert rejected(dock.load("ID,End\n1,4\n", "--correct")) == [("1", "check")]
    assert dock.query() == [{"ID": "1", "Title": "A", "Start": 5, "End": 9}]
    dock.json("delete", "1")
    assert ids(dock) == []


def test_a_replay_judges_each_file_in_its_old_place_by_todays_rules(dock):
    dock.configure("[feeds.acme]")
    dock.load("ID,Name,Start,Year\n1,A,8,2001\n2,,1,2002\n", "--feed", "acme")
    dock.load("ID,Start,End\n1,2,3\n", "--feed", "acme")
    dock.configure(f"[feeds.acme]\n{RULES}".replace("required = true", "required = true, aliases = 'Name'"))
    receipt = dock.json("replay", "acme")
    assert rejected(receipt) == [("2", "required")]
    assert dock.query() == [{"ID": "1", "Title": "A", "Start": 2, "Year": 2001, "End": 3}]


@pytest.mark.parametrize("task", ["load", "replay"])
def test_work_that_is_resumed_keeps_its_rules_and_what_it_has_read(dock, task):
    members = {"a": "ID,Title,Start\n1,A,5\n2,B,5\n", "b": "ID,End\n1,9\n2,4\n"}
    if task == "replay":
        for content in members.values():
            deliver(dock.services, "titles.csv", content)
    dock.configure(f"[feeds.acme]\n{RULES}")
    if task == "replay":
        register_request(dock.services, "acme", "metadata", "replay", Intent(request=Replay()))
    else:
        put(dock.services, "titles.zip", zipped(**members))
        adopt(dock.services)
    [delivery] = deliveries.queued(dock.services.database)
    runs = 0
    while deliveries.queued(dock.services.database):
        load_waiting(dock.services, deadline=Deadline.after(0))
        dock.configure("[feeds.acme]")
        runs += 1
    assert runs > 1 and rejected(dock.json("deliveries", delivery.id)) == [("2", "check")]
    assert dock.query("SELECT End ORDER BY ID") == [{"End": 9}, {"End": None}]


def test_a_rebuild_follows_the_rules_of_the_day(dock):
    dock.configure(f"{RULES}fields.Day = {{ min = 2000-01-01 }}")
    dock.load("ID,Title,Day\n1,A,1999-01-01\n2,,2001-01-01\n")
    dock.configure("")
    lose_database(dock.services)
    assert dock.run("rebuild").exit_code == 0
    assert dock.query() == [{"ID": "1", "Title": "A", "Day": None}]


def test_nested_paths_and_mixed_columns(dock):
    dock.configure("""[collections.metadata]
        checks = ["Term.End >= Term.Start", "Nowhere > 1", "LENGTH(Cast.Name) > 1"]
        fields."Cast.Name" = { required = true }""")
    film = "<F><ID>{}</ID><Term><Start>2024-05-01</Start><End>{}</End></Term><Cast>{}</Cast></F>"
    films = [(1, "Open", "<Name>Ann</Name>"), (2, "2024-04-01", "<Name>Bo</Name>"), (3, "2025-01-01", "<Role>x</Role>")]
    receipt = dock.load(f"<r>{''.join(film.format(*one) for one in films)}</r>", "--record", "F")
    assert (rejected(receipt), ids(dock)) == ([("2", "check"), ("3", "required")], ["1"])


@pytest.mark.parametrize("sent", ["1,A,2024-05-01,Open", "1,A,2024-05-01,", "1,A,5,TBD"])
def test_values_that_cannot_be_compared_pass(dock, sent):
    dock.configure(RULES)
    receipt = dock.load(f"ID,Title,Start,End\n{sent}\n")
    assert (receipt["error"], receipt["issues"], receipt["inserted"]) == (None, [], 1)


def test_a_check_that_the_columns_cannot_answer_fails_the_file(dock):
    dock.configure(RULES)
    receipt = dock.load("ID,Title,Start,End\n1,A,2024-05-01,7\n")
    assert receipt["status"] == "failed" and '"End" holds numbers' in receipt["error"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('checks = ["End >= "]', 'checks, "End >= "'),
        ('checks = ["NOPE(End) > 1"]', "NOPE"),
        ('checks = ["COUNT(*) > 1"]', "COUNT"),
        ('checks = ["SELECT Title"]', "one condition"),
        ('checks = ["ID IN (SELECT ID FROM other)"]', "one condition"),
        ("checks = [\"Day > 'soon'\"]\nfields.Day.type = 'date'", "soon"),
        ("fields.A = { pattern = 'a)(b' }", '"A" has a pattern that cannot be used'),
        ("fields.A = { pattern = '(?=a)' }", "look-around"),
        ("fields.A = { pattern = '(.*a.{2000}){3}b' }", "would be slow"),
        ("fields.A = { pattern = '((a|aa){30}){30}' }", "would be slow"),
        ("fields.A = { pattern = '(.{2000}a?)*b' }", "would be slow"),
        ("fields.A = { type = 'date:%Q' }", "no date can be read"),
        ("fields.A = { type = 'date:%d/%d/%Y' }", "no date can be read"),
        ("fields.A = { values = [] }", "empty list"),
        ("fields.A = { words = ['Open'] }", "no type"),
        ("fields.id = { split = ',' }", "part of the ID"),
        ("fields.A = { split = ',' }\n[feeds.a]\ncollection = 'films'\nid = ['B', 'A']", "part of the ID"),
        ("fields.A = { min = 5, max = 1 }", "min above its max"),
        ("fields.A = { min = 'five' }", "no number or date"),
        ("fields.A = { min = 1, type = 'text' }", "is text"),
        ("fields.A = { values = ['G'], type = 'number' }", '"G" among its values'),
        ("fields.A = { format = 'ean' }", '"gtin"'),
        ("fields.A = { type = 'int' }", 'unknown type "int"'),
        ("fields.A = { on_invalid = 'drop' }", '"reject"'),
        ("fields.A = { requierd = true }", 'Did you mean "required"'),
        ("fields.A = { aliases = ['b'] }\nfields.B = {}", 'which means "B"'),
    ],
)
def test_a_wrong_rule_is_refused_with_its_place(rule, message):
    with pytest.raises(BadConfig) as refusal:
        read_feeds_file(f"[collections.films]\n{rule}".encode())
    assert str(refusal.value).startswith("[collections.films") and message in str(refusal.value)


@pytest.mark.parametrize("pattern", [".{1,4000}", r"[a-z.]{1,64}@[a-z.]{1,255}", r"\p{L}+[{9999}]\x{1000}"])
def test_a_pattern_that_is_quick_may_have_large_counts(pattern):
    config = read_feeds_file(f"[collections.films]\nfields.A.pattern = '{pattern}'".encode())
    assert config.collections["films"].fields["A"].pattern == pattern


def test_one_text_cannot_be_blank_and_clear():
    with pytest.raises(BadConfig, match=r"\[feeds.a\] blank .* also its clear"):
        read_feeds_file(b"[feeds.a]\nblank = ['-']\nclear = '-'")


def test_a_constant_that_breaks_a_rule_is_refused():
    with pytest.raises(BadConfig, match=r"\[feeds.a\] set .* is not one of G"):
        read_feeds_file(b"[feeds.a]\nset.Rating = 'X'\n[collections.metadata.fields]\nRating.values = ['G']")


@pytest.mark.parametrize(
    ("second", "left"),
    [
        ("ID,Show,Title\n1,A,x\n,A,y\n4,B,z\n", ["1", "2", "3", "4"]),
        ('[{"ID":1,"Show":"A","Title":"x"},{"Show":"A"},{"ID":4,"Show":"B","Title":"z"}]', ["1", "2", "3", "4"]),
        ("ID,Show,Title\n1,A,x\n9,A,\n4,B,z\n", ["1", "2", "3", "4"]),
        ("ID,Show,Title,Year\n1,A,x,\n2,A,y,20019\n4,B,z,\n", ["1", "2", "4"]),
    ],
)
def test_a_rejected_row_that_names_no_stored_record_keeps_its_group(dock, second, left):
    rules = 'fields.Year = { max = 2100, on_invalid = "reject" }'
    dock.configure(f'[feeds.acme]\nreplace_by = "Show"\nid_prefix = "a:"\n{RULES}{rules}')
    dock.load("ID,Show,Title\n1,A,x\n2,A,y\n3,A,y\n4,B,z\n5,B,z\n", "--feed", "acme")
    assert dock.load(second, "--feed", "acme")["rejected"] == 1
    assert ids(dock) == [f"a:{one}" for one in left]


@pytest.mark.parametrize(
    ("check", "failing"),
    [
        ("Cast.Age >= 0", ["1"]),
        ("Cast.Age <= Cast.Most", ["2"]),
        ("Tags <> 'x'", ["1"]),
        ("ARRAY_LENGTH(Tags) < 2 OR Tags = 'y'", ["1"]),
        ("Tags[1] = 'a' AND Tags <> 'q'", ["2"]),
    ],
)
def test_a_check_must_hold_for_each_element(dock, check, failing):
    dock.configure(f'[collections.metadata]\nchecks = ["{check}"]')
    receipt = dock.load("""[
        {"ID": 1, "Tags": ["a", "x"], "Cast": [{"Age": -5}, {"Age": 4}, {"Age": -1}]},
        {"ID": 2, "Tags": ["y", "y"], "Cast": [{"Age": 5, "Most": 3}, {"Age": 1, "Most": 9}]},
        {"ID": 3, "Tags": [], "Cast": []}]""")
    assert rejected(receipt) == [(one, "check") for one in failing]


def test_a_date_with_two_readings_is_unknown_to_a_check(dock):
    dock.configure(RULES)
    sent = "ID,Title,Start,End\n1,A,03/04/2025,01/02/2024\n2,B,05/04/2024,01/02/2025\n3,C,2025-01-01,2024-01-01\n"
    assert (rejected(dock.load(sent)), ids(dock)) == ([("3", "check")], ["1", "2"])


def test_no_row_of_a_rejected_record_is_said_to_win(dock):
    dock.configure(RULES)
    receipt = dock.load("ID,Title,Start,End\n1,A,5,9\n1,A,5,2\n")
    assert rejected(receipt) == [("1", "check")] and "load or are rejected as one" in receipt["issues"][0]["message"]


def test_attributes_alone_are_no_required_text(dock):
    dock.configure("[collections.metadata.fields]\nT.required = true\nFirm.required = true")
    sent = '<r><F><ID>1</ID><T l="en">A</T><Firm n="x"/></F><F><ID>2</ID><T l="en"/><Firm n="x"/></F></r>'
    assert rejected(dock.load(sent, "--record", "F")) == [("2", "required")]


@pytest.mark.parametrize("element", ['<T xml:lang="en"/>', '<T Currency="USD" type="net"> </T>', '<T unit="m"/>' * 2])
def test_attributes_that_describe_a_text_are_none_though_no_record_has_one(dock, element):
    dock.configure("[collections.metadata.fields]\nT.required = true")
    receipt = dock.load(f"<r><F><ID>1</ID>{element}</F></r>", "--record", "F")
    assert rejected(receipt) == [("1", "required")] and "Attributes are not" in receipt["issues"][0]["message"]


def test_each_of_the_rows_that_fail_alike_is_rejected(dock):
    dock.configure(RULES)
    receipt = dock.load("ID,Title,Start,End\n1,A,5,2\n2,B,5,9\n3,C,5,2\n4,D,5,9\n5,E,5,\n")
    assert rejected(receipt) == [("1", "check"), ("3", "check")]


def test_a_check_reads_the_text_of_a_value_that_was_outranked(dock):
    dock.configure(f"[feeds.acme]\nmode = 'replace'\n[feeds.other]\npriority = -1\nrecord = 'Film'\n{RULES}")
    dock.load("ID,Title,Start,End\n1,A,1,2\n", "--feed", "acme")
    dock.load("<Film><ID>1</ID><Start>2</Start></Film>", "--feed", "other", name="film.xml")
    assert rejected(dock.load("ID,Title,End\n1,A,1\n", "--feed", "acme")) == [("1", "check")]
    assert rejected(dock.load("ID,Title,End\n1,A,10\n", "--feed", "acme")) == []


def test_a_check_sees_an_id_with_its_prefix(dock):
    dock.configure("[feeds.acme]\nid_prefix = 'a:'\n[collections.metadata]\nchecks = [\"ID >= 'a:2'\"]")
    assert rejected(dock.load("ID,Title\n1,A\n2,B\n", "--feed", "acme")) == [("a:1", "check")]
