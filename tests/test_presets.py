"""The presets, on the public samples and on files that are made here."""

import io
from functools import reduce
from operator import getitem

import pytest
import xlsxwriter

from tests.support.register import register_xml

COLUMNS = "DisplayName ALID Territory EntryType LicenseType FormatProfile Start End AssetLanguage PriceValue".split()  # noqa: SIM905
RIGHTS = 'SELECT ALID, Territory, LicenseType, Start, "End"'


def window(title, territory, kind, start, end="Open", entry="Full Extract", language="en", price="NR", by="Studio"):
    return dict(zip(COLUMNS, (by, title, territory, entry, kind, "HD", start, end, language, price), strict=True))


def full_delete(title, territory):
    return {"DisplayName": "Studio", "ALID": title, "Territory": territory, "EntryType": "Full Delete"}


def workbook(*rows):
    content, names = io.BytesIO(), list(dict.fromkeys(name for row in rows for name in row))
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet("Movies")
        lines = [
            ["Avail"] * len(names),
            names,
            ["//REQ"] * len(names),
            *([row.get(one) for one in names] for row in rows),
        ]
        for number, line in enumerate(lines):
            sheet.write_row(number, 0, line)
    return content.getvalue()


def xml(*rows):
    """An Avail for each title, with a Transaction for each of its rows."""

    def tag(name, value):
        return f"<{name}>{value}</{name}>" if value else ""

    def transaction(row):
        territories = "".join(tag("Territory", tag("md:country", one)) for one in row["Territory"].split())
        end = tag("EndCondition" if row.get("End") == "Open" else "End", row.get("End"))
        languages = "".join(tag("AssetLanguage", one) for one in row.get("AssetLanguage", "").split())
        plain = "".join(tag(name, row.get(name)) for name in ("LicenseType", "Start", "FormatProfile"))
        return tag("Transaction", plain + territories + end + languages)

    avails = {}
    for row in rows:
        head = tag("ALID", row["ALID"]) + tag("Disposition", tag("EntryType", row["EntryType"]))
        head += tag("Licensor", tag("md:DisplayName", row["DisplayName"]))
        avails[head] = avails.get(head, head) + transaction(row)
    body = "".join(tag("Avail", avail) for avail in avails.values())
    return f'<AvailList xmlns="urn:avails" xmlns:md="urn:md">{body}</AvailList>'


@pytest.fixture
def send(dock):
    dock.configure('[feeds.studio]\npreset = "ema-avails"')
    return lambda content: dock.load(content, "--feed", "studio")


def rights(dock, where=""):
    return sorted(tuple(one.values()) for one in dock.query(f"{RIGHTS} FROM metadata {where}"))


@pytest.mark.parametrize(("first", "second"), [(workbook, workbook), (xml, xml), (workbook, xml), (xml, workbook)])
def test_two_weeks_of_avails_end_with_the_live_rights(dock, send, first, second):
    monday = first(
        window("heat", "US", "EST", "2026-01-05"),
        window("heat", "US", "VOD", "2026-01-05", "2026-03-01", price=2),
        window("ran", "US", "EST", "2026-02-01", price=4.99),
        window("ran", "US", "VOD", "2026-02-01", price=3),
        window("ran", "GB", "EST", "2026-02-01", price=3),
        window("ran", "US", "SVOD", "2026-09-01", by="Another studio"),
    )
    canada = second(window("heat", "CA", "EST", "2026-01-12"), window("heat", "CA", "EST", "2026-01-12", language="fr"))
    moved = second(window("heat", "US", "EST", "2026-01-05"), window("heat", "US", "VOD", "2026-02-02", "2026-04-01"))
    receipts = [send(content) for content in (monday, canada, moved, second(full_delete("ran", "US")))]
    assert [(one["status"], one["issues"], one["withdrawn"]) for one in receipts] == [
        ("loaded", [], n) for n in (0, 0, 1, 2)
    ]
    assert rights(dock) == [
        ("heat", "CA", "EST", "2026-01-12", "Open"),
        ("heat", "CA", "EST", "2026-01-12", "Open"),
        ("heat", "US", "EST", "2026-01-05", "Open"),
        ("heat", "US", "VOD", "2026-02-02", "2026-04-01"),
        ("ran", "GB", "EST", "2026-02-01", "Open"),
        ("ran", "US", "SVOD", "2026-09-01", "Open"),
    ]
    live = "WHERE Territory = 'US' AND Start <= DATE('{0}') AND (\"End\" = 'Open' OR \"End\" >= DATE('{0}'))"
    assert [len(rights(dock, live.format(day))) for day in ("2026-01-20", "2026-04-01", "2026-04-02")] == [1, 2, 1]


def test_a_transaction_is_a_window_in_each_of_its_territories(dock, send):
    send(xml(window("heat", "US CA", "EST", "2026-01-05", language="en fr"), window("heat", "CA", "EST", "2026-01-05")))
    send(xml(full_delete("heat", "US")))
    kept = dock.query("SELECT Territory, AssetLanguage FROM metadata")
    assert sorted((one["Territory"], one["AssetLanguage"]) for one in kept) == [("CA", ["en"]), ("CA", ["en", "fr"])]


def test_a_delete_that_names_no_licensor_says_that_it_missed(dock, send):
    send(workbook(window("heat", "US", "EST", "2026-01-05")))
    [issue] = send(workbook(full_delete("heat", "US") | {"DisplayName": ""}))["issues"]
    assert "withdraws nothing" in issue["message"] and len(rights(dock)) == 1


@pytest.mark.parametrize("form", [workbook, xml])
def test_territories_and_words_meet_in_any_letter_case(dock, send, form):
    send(
        form(
            *(window(title, "US", "EST", "2026-01-05") for title in ("heat", "ran")),
            window("up", "us-ca", "EST", "TBD"),
        )
    )
    receipt = send(form(full_delete("heat", "us"), window("ran", "us", "EST", "2026-02-01", "open")))
    assert (receipt["withdrawn"], receipt["issues"]) == (2, [])
    assert rights(dock) == [("ran", "US", "EST", "2026-02-01", "Open"), ("up", "US-CA", "EST", "TBD", "Open")]
    assert send(form(window("ran", "US", "EST", "2026-02-01")))["withdrawn"] == 0


def test_a_delete_that_meets_nothing_says_so(dock, send):
    send(workbook(window("heat", "US", "EST", "2026-01-05")))
    [issue] = send(workbook(full_delete("heat", "US") | {"DisplayName": "Studio Inc"}))["issues"]
    assert "withdraws nothing" in issue["message"] and '"Studio Inc"' in issue["message"]


@pytest.mark.parametrize("form", [workbook, xml])
@pytest.mark.parametrize(
    ("start", "end", "kind"),
    [("2026-02-30", "Open", "type"), ("03/04/2026", "Open", "type"), ("2026-03-01", "2026-02-01", "check")],
)
def test_a_window_with_wrong_dates_is_rejected_and_its_group_stays(dock, send, form, start, end, kind):
    good = window("heat", "US", "VOD", "2026-01-05T00:00:00-08:00", "2026-01-05")
    send(form(window("heat", "US", "EST", "2026-01-05"), good, window("ran", "US", "EST", "2026-01-05")))
    receipt = send(form(window("heat", "US", "EST", start, end), good, window("ran", "US", "EST", "2026-01-06")))
    assert (receipt["rejected"], receipt["withdrawn"]) == (1, 1)
    assert kind in [one["kind"] for one in receipt["issues"]]
    assert "Nothing is withdrawn for" in receipt["issues"][-1]["message"]
    starts = [(one[0], one[3]) for one in rights(dock, "WHERE LicenseType = 'EST'")]
    assert starts == [("heat", "2026-01-05"), ("ran", "2026-01-06")]


def test_an_update_of_one_window_is_not_taken_for_a_full_extract(dock, send):
    send(workbook(window("heat", "US", "EST", "2026-01-05"), window("heat", "US", "VOD", "2026-01-05")))
    before, receipt = rights(dock), send(workbook(window("heat", "US", "EST", "2026-03-01", entry="Update")))
    assert (receipt["rejected"], receipt["withdrawn"], rights(dock)) == (1, 0, before)


@pytest.mark.parametrize(
    ("preset", "content", "path"),
    [
        ("egrul", '<EGRUL><СвЮЛ ОГРН="1" ДатаВып="2024-01-01"><СведДолжнФЛ a="1"/></СвЮЛ></EGRUL>', ["СведДолжнФЛ"]),
        ("mec", '<CoreMetadata><Basic ContentID="1"><People a="1"/></Basic></CoreMetadata>', ["Basic", "People"]),
    ],
)
def test_an_element_that_can_repeat_is_a_list_from_the_first_record(dock, preset, content, path):
    dock.load(content, "--preset", preset)
    assert reduce(getitem, path, dock.query()[0]) == [{"a": "1"}]


def test_an_export_of_avails_loads_as_corrections(dock, send):
    send(workbook(window("heat", "US", "EST", "2026-01-05")))
    edited = dock.run("query", "--format", "csv").stdout.replace("NR", "Library")
    dock.load(edited, "--correct")
    assert dock.query("SELECT PriceValue FROM metadata") == [{"PriceValue": "Library"}]


@pytest.mark.parametrize(
    ("name", "windows"),
    [
        ("avails/All_v1.8.xlsx", 60),
        ("avails/Avails_noErrors_v2.3_v1.7.3.xlsx", 24),
        ("avails/Avails_w_Volume_v1.8.xlsx", 33),
        ("avails/Movies_v1.7.2.xlsx", 26),
        ("avails/TV_v1.7.3.xlsx", 8),
        ("xml/Avails_noErrors_v2.3.xml", 24),
    ],
)
def test_each_sample_of_avails_keeps_its_windows(dock, samples, name, windows):
    receipt = dock.load(samples / f"movielabs-{name}", "--preset", "ema-avails")
    assert (receipt["status"], receipt["rejected"], len(dock.query())) == ("loaded", 0, windows)
    assert receipt["issues"] == []


def test_each_sample_of_mec_is_a_title(dock, samples):
    files = [path for path in (samples / "movielabs-xml").iterdir() if "mec" in path.name.lower()]
    receipts = [dock.load(path, "--preset", "mec") for path in files]
    assert [(one["status"], one["read"], one["rejected"]) for one in receipts] == [("loaded", 1, 0)] * 5
    assert len(dock.query()) == 4  # a short and a long form of one film


def test_the_samples_of_the_register_load(dock, samples):
    for name in ("fill.XML", "update.XML"):
        receipt = dock.load(samples / "egrul-synthetic" / name, "--preset", "egrul")
        assert (receipt["status"], receipt["read"], receipt["rejected"], receipt["issues"]) == ("loaded", 4, 0, [])


def test_the_newest_extract_of_a_company_wins_in_either_layout(dock):
    older = register_xml([1, 2], issued="2024-01-01").decode("cp1251")
    older = (
        older.replace("EGRUL", "Файл").replace("<СвЮЛ ", "<Документ><СвЮЛ ").replace("</СвЮЛ>", "</СвЮЛ></Документ>")
    )
    for content in (register_xml([1], issued="2024-02-01"), older.encode("cp1251")):
        dock.load(content, "--preset", "egrul")
    assert [one["ДатаВып"] for one in dock.query("ORDER BY ОГРН")] == ["2024-02-01", "2024-01-01"]
