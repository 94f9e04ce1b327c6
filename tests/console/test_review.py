"""Feeds' problems, held files, and a record's sources and corrections."""

import json

from playwright.sync_api import expect

from tests.console.steps import press, titles


def test_a_problem_stays_on_its_feed_until_it_is_mended_or_dismissed(dock, page, visit):
    dock.configure("[feeds.acme]")
    dock.load("Code\n1\n", "--feed", "acme", name="broken.csv")
    dock.load("ID,Code\n,1\n,2\n", "--feed", "acme", name="blank.csv")
    dock.load("ID,Code\n7,7\n", "--feed", "acme")
    visit("feeds")
    expect(page.locator(".feed .badge")).to_have_text("Failing")
    expect(page.locator(".concern a")).to_have_text(["blank.csv", "broken.csv"])
    press(page, "Dismiss delivery 2")
    expect(page.locator(".concern a")).to_have_text(["broken.csv"])
    dock.configure('[feeds.acme]\nid = "Code"')
    page.get_by_role("link", name="broken.csv").click()
    press(page, "Retry")
    press(page, "Retry delivery")
    expect(page.locator("h1")).to_have_text("broken.csv Loaded")
    page.get_by_role("link", name="delivery 1").click()
    expect(page.locator(".facts")).to_contain_text("Retried as delivery 4")
    page.get_by_role("link", name="Feeds").click()
    expect(page.locator(".feed .badge")).to_have_text("Healthy")


def test_a_held_file_shows_why_what_it_withdraws_and_what_changes_inside_a_value(dock, page, visit):
    def films(count, status):
        return json.dumps([{"ID": f"f{n}", "Details": {"Cast": "x" * 200, "Status": status}} for n in range(count)])

    dock.configure('[feeds.acme]\nmode = "snapshot"')
    dock.load(films(12, "draft"), "--feed", "acme", name="all.json")
    dock.load(films(1, "final"), "--feed", "acme", name="few.json")
    visit("delivery?id=2")
    expect(page.locator(".notice.hold")).to_contain_text("would withdraw 11")
    expect(page.locator(".card", has_text="Withdrawn").get_by_role("link")).to_have_count(11)
    expect(page.locator(".changes :is(h3, del, ins)")).to_have_text(["Details.Status", "draft", "final"])
    dock.json("approve", "2")
    page.get_by_role("link", name="f0").click()
    expect(page.locator(".timeline .update :is(dt, del, ins)")).to_have_text(["Details.Status", "draft", "final"])


def test_a_conflict_is_settled_and_a_record_corrected_deleted_and_restored(dock, page, visit):
    def confirm(label, note=""):
        page.get_by_label("Note").fill(note)
        page.locator("dialog").get_by_role("button", name=label).click()
        expect(page.locator("dialog")).to_have_count(0)
        return [list(row.values()) for row in dock.query("SELECT Title, `Release Year`")]

    dock.configure("[feeds.lab]\n[feeds.studio]\npriority = 1")
    dock.load(titles(1999, 1), "--feed", "studio")
    dock.load(titles(2001, 1), "--feed", "lab")
    visit("conflicts")
    press(page, "Use lab’s Release Year")
    assert confirm("Pin value", "Seen on the print") == [["Film 0", 2001]]
    expect(page.get_by_text("No conflicts")).to_be_visible()
    visit("record?id=0")
    expect(page.locator(".source q")).to_have_text("Seen on the print")
    expect(page.locator(".lost .value")).to_have_text(["1999"])
    press(page, "Unpin Release Year")
    assert confirm("Unpin") == [["Film 0", 1999]]
    press(page, "Correct Title")
    page.get_by_label("Value", exact=True).fill("Alien")
    assert confirm("Pin value") == [["Alien", 1999]]
    press(page, "Delete")
    assert confirm("Delete record") == []
    press(page, "Restore")
    assert confirm("Restore record") == [["Film 0", 1999]]
