"""`feeddock report`."""

from datetime import timedelta

import pytest

from chalicelib.store.mongo.database import now, own

FEEDS = """
[feeds.acme]
expect_every = "2d"
[feeds.lab]
priority = 5
[feeds.quiet]
[collections.metadata.fields]
Year = { type = "number", max = 2100, on_invalid = "reject" }
"""


def arrived(dock, text, days_ago, feed="acme"):
    number = int(dock.load(text, "--feed", feed)["id"])
    change = {"$set": {"received": now() - timedelta(days=days_ago)}}
    own(dock.services.database, "deliveries").update_one({"_id": number}, change)


def test_it_adds_up_the_period_and_counts_each_feed_s_own_values(dock):
    dock.configure(FEEDS)
    arrived(dock, "ID,Title,Year\n1,Old,9999\n2,Two,\n", 40)
    arrived(dock, "ID,Title,Year\n1,One,1999\n3,Three,9999\n4,Four,9999\n", 4)
    arrived(dock, "Name\nx\n", 3)
    arrived(dock, "ID,Title,Cost\n1,Uno,5\n", 0, "lab")
    acme, lab, quiet = dock.json("report")
    assert [acme[name] for name in ("files", "failed", "rows", "rejected", "records")] == [2, 1, 3, 2, 2]
    assert [(one["kind"], one["column"], one["count"]) for one in acme["issues"]] == [("range", "Year", 2)]
    assert {one["name"]: one["share"] for one in acme["fields"]} == {"ID": 1, "Title": 1, "Year": 0.5}
    assert [one["name"] for one in lab["fields"]] == ["Cost", "ID", "Title"]
    lateness = acme["lateness"]
    assert (lateness["late"], lateness["late_files"], round(lateness["longest_gap"] / 86400)) == (True, 1, 36)
    assert (len(acme["days"]), [day["rows"] for day in acme["days"] if day["files"]]) == (31, [3, 0])
    assert (quiet["files"], quiet["fields"]) == (0, [])
    [longer] = dock.json("report", "--since", "50d", "--feed", "acme")
    assert (longer["rows"], longer["fields"]) == (5, acme["fields"])
    assert "50.0%" in dock.run("report").stdout


def test_it_reads_no_older_deliveries_and_each_record_once(dock):
    dock.configure(FEEDS)
    arrived(dock, "ID\n" + "".join(f"{n}\n" for n in range(50)), 40)
    arrived(dock, "ID\n1\n", 1, "lab")
    database = dock.services.database
    old = own(database, "deliveries").find_one({"_id": 1}, {"landed": 0})
    own(database, "deliveries").insert_many({**old, "_id": n, "turn": n} for n in range(10, 300))
    database.command("profile", 2)
    dock.json("report")
    database.command("profile", 0)
    read = [(one["ns"], one.get("docsExamined", 0)) for one in database["system.profile"].find()]
    assert sum(count for name, count in read if name.endswith(".deliveries")) < 10
    assert sum(count for name, count in read if name.endswith(".metadata")) == 50


@pytest.mark.parametrize("since", ["soon", "99999999999999d", "2999-01-01"])
def test_a_wrong_period_is_refused(dock, since):
    assert dock.run("report", "--since", since).exit_code == 2
