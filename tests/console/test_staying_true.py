"""The page never shows as true what no longer is, and loses nothing that the reader had."""

import re

from playwright.sync_api import expect

from tests.console.steps import download, press, return_to_tab, titles


def test_feeds_say_when_they_cannot_be_refreshed_and_keep_the_focus(dock, page, visit):
    dock.configure("[feeds.acme]")
    visit("feeds")
    healthy, report = page.locator(".feed .badge"), page.get_by_label("acme").get_by_role("link", name="Report")
    report.focus()
    page.keyboard.press("Tab")
    page.route("**/feeds", lambda route: route.abort())
    return_to_tab(page)
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    expect(healthy).to_be_hidden()
    page.unroute("**/feeds")
    dock.configure("[feeds.acme")
    return_to_tab(page)
    expect(page.get_by_role("alert")).to_contain_text("not valid TOML")
    dock.configure("[feeds.acme]\n[feeds.aaa]")
    return_to_tab(page)
    expect(healthy.last).to_be_visible()
    expect(healthy).to_have_count(2)
    expect(page.get_by_label("acme").get_by_role("link", name="Upload")).to_be_focused()


def test_a_receipt_keeps_its_scrolling_and_open_sections(dock, page, visit):
    dock.load("ID,Title\n1,One\n" + ",None\n" * 40)
    visit("delivery?id=1")
    page.locator(".sheets summary").click()
    page.locator(".issues").evaluate("issues => issues.scrollTo(0, 90)")
    dock.json("undo", "1")
    return_to_tab(page)
    expect(page.locator("h1")).to_contain_text("Undone")
    expect(page.locator(".sheets .chips")).to_be_visible()
    assert page.locator(".issues").evaluate("issues => issues.scrollTop") == 90
    expect(page.locator(".facts time")).to_have_text(re.compile(r"\d\d:\d\d [A-Z]{3}"))


def test_back_returns_to_the_page_the_draft_and_the_filters(dock, page, visit):
    dock.load(titles(1999, 70))
    visit("explore")
    press(page, "Next page")
    expect(page.get_by_text("Rows 51–70 of 70")).to_be_visible()
    page.get_by_label("SQL query").fill("half a thought")
    page.get_by_role("link", name="Deliveries").click()
    page.get_by_label("Status").select_option("loaded")
    page.get_by_role("link", name="titles.csv").click()
    page.locator("a.back").click()
    expect(page.get_by_label("Status")).to_have_value("loaded")
    page.evaluate("history.go(-4)")
    expect(page.get_by_text("Rows 51–70 of 70")).to_be_visible()
    expect(page.get_by_label("SQL query")).to_have_value("half a thought")


def test_a_download_is_of_the_query_in_the_box_or_says_why_it_failed(dock, page, visit):
    dock.load(titles(1999))
    visit("explore")
    expect(page.get_by_text("20 rows")).to_be_visible()
    page.get_by_label("SQL query").fill("SELECT Title WHERE ID = 7")
    assert download(page, "Download CSV").read_text("utf-8-sig").splitlines() == ["Title", "Film 7"]
    expect(page.locator(".grid td")).to_have_text(["Film 7"])
    page.route("**/_bucket?*", lambda route: route.fulfill(status=403))
    press(page, "Download CSV")
    expect(page.get_by_role("alert")).to_contain_text("could not be downloaded")


def test_a_name_is_never_completed_into_an_alias(dock, page, visit):
    dock.load("ID,Studio,Studio Country,Title\n1,Pathé,FR,One\n")
    visit("explore")
    box = page.get_by_label("SQL query")
    for typed, key, written in [
        ("SELECT Studio Cou", "Tab", 'SELECT "Studio Country"'),
        ("SELECT ID, studio cou", "Enter", 'SELECT ID, "Studio Country"'),
        ("SELECT Title AS Stu", "Enter", "SELECT Title AS Stu\n"),
        ("SELECT Title t", "Enter", "SELECT Title t\n"),
        ("SELECT ID t ORDER BY t", "Enter", "SELECT ID t ORDER BY t\n"),
        ("SELECT Title wh", "Tab", "SELECT Title WHERE"),
        ("SELECT 2 * ti", "Enter", "SELECT 2 * Title"),
    ]:
        box.fill(typed[:-1])
        box.press(typed[-1])
        box.press(key)
        expect(box).to_have_value(written)
    box.fill("SELECT")
    for name in ("Studio", "Studio Country"):
        page.get_by_title(f"{name}, in 1 record").click()
    expect(box).to_have_value('SELECT Studio, "Studio Country"')


def test_signing_out_reaches_a_tab_that_is_on_another_site(dock, page, address, visit):
    dock.load(titles(1999))
    visit("explore")
    away = page.context.new_page()
    away.goto(address)
    expect(away.get_by_text("Film 7")).to_be_visible()
    away.goto(address.replace("127.0.0.1", "localhost") + "/health")
    press(page, "Sign out")
    away.go_back()
    expect(away.get_by_label("API key")).to_be_visible()
    page.reload()
    expect(page.get_by_label("API key")).to_be_visible()


def test_a_good_key_is_not_reported_as_refused(dock, page, address):
    dock.load(titles(1999))
    page.goto(address)
    page.get_by_label("API key").fill(dock.key())
    page.get_by_label("Stay signed in").check()
    press(page, "Sign in")
    expect(page.get_by_text("Film 7")).to_be_visible()
    other = page.context.new_page()
    other.goto(f"{address}/#key={dock.key('--admin')}")
    expect(other.get_by_text("Film 7")).to_be_visible()
    page.clock.install()
    page.route("**/exports/*", lambda route: route.fulfill(json={"status": "running"}), times=1)
    with page.expect_response("**/exports/*"):
        press(page, "Download CSV")
    press(page, "Sign out")
    page.clock.run_for(5000)
    expect(other.get_by_label("API key")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
