import os

from playwright.sync_api import expect

from tests.console.steps import choose, drop, press, titles


def test_a_file_is_dropped_anywhere_and_an_empty_one_cannot_be_loaded(dock, page, visit):
    visit("explore")
    drop(page.get_by_text("No records yet"), "empty.csv", "ID,Title\n")
    expect(page.get_by_text("This file has no rows")).to_be_visible()
    expect(page.get_by_role("button", name="Load file")).to_have_count(0)
    drop(page.get_by_text("Dry run of"), "full.csv", "ID,Title\n1,One\n")
    expect(page.locator(".inserted dd")).to_have_text("1")
    assert dock.json("deliveries") == []
    dock.load("ID,Title\n", name="empty.csv")
    visit("delivery?id=1")
    expect(page.locator("h1")).to_have_text("empty.csv No rows")


def test_a_file_waits_for_its_feed_and_its_dry_run_outlasts_back(dock, page, visit):
    dock.configure("[feeds.acme]\nhold_above = 0.3")
    dock.load(titles(1999), "--feed", "acme")
    visit("upload")
    choose(page, dock.file("new.csv", titles(2001)))
    expect(page.get_by_text("Which feed is new.csv for?")).to_be_visible()
    page.get_by_label("Feed").select_option("manual")
    expect(page.get_by_text("no partner’s settings or holds apply")).to_be_visible()
    page.get_by_label("Feed").select_option("acme")
    expect(page.get_by_text("It will be held")).to_be_visible()
    page.locator(".changes a").first.click()
    expect(page.get_by_text("Created from")).to_be_visible()
    page.go_back()
    sent = []
    expect(page.get_by_text("It will be held")).to_be_visible()
    page.route("**/confirm", lambda route: sent.append(route))
    press(page, "Load file")
    expect(page.get_by_role("button", name="Discard")).to_be_disabled()
    page.unroute("**/confirm")
    expect(page.locator("h1")).to_have_text("new.csv Held")


def test_a_file_that_cannot_be_read_is_named_as_the_cause(dock, page, visit):
    dock.configure("[feeds.acme]")
    visit("upload")
    choose(page, path := dock.file("new.csv", titles(2001)))
    expect(page.get_by_text("Which feed")).to_be_visible()
    path.write_bytes(titles(2002, 30))
    os.utime(path, (1, 1))
    page.get_by_label("Feed").select_option("acme")
    expect(page.get_by_role("alert")).to_contain_text("new.csv has changed")
    browser = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        folder = {"items": [], "files": [str(dock.folder)], "dragOperationsMask": 1}
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 300, "data": folder})
    expect(page.get_by_role("alert")).to_contain_text("is a folder")
