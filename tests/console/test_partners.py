import openpyxl
from playwright.sync_api import expect

from tests.console.steps import choose, download, press

RULES = "[feeds.acme]\n[feeds.zeta]\n[collections.metadata.fields]\nYear = { type = 'number', min = 1888 }"


def workbook_cells(page):
    with download(page, "Marked workbook").open("rb") as saved:
        return [cell for row in openpyxl.load_workbook(saved).worksheets[0].values for cell in row]


def test_a_dry_run_shows_each_invalid_cell_and_marks_it_under_the_suggested_settings(dock, page, visit):
    dock.configure(RULES)
    visit("upload?feed=(new)")
    choose(page, dock.file("new.csv", "film_id,Year\nf1,1999\nf2,1066\n"))
    expect(page.locator(".issues :is(td.id, td.column, td.cell, .chip)")).to_have_text(["f2", "Year", "1066", "range"])
    assert {"f1", "f2"} & set(workbook_cells(page)) == {"f2"}


def test_the_report_has_each_feed_with_its_trend_issues_and_fields(dock, page, visit):
    dock.configure(RULES)
    dock.load("ID,Title,Year\n1,One,1066\n2,Two,1999\n3,Three,\n,Four,\n", "--feed", "acme")
    visit("report")
    expect(page.locator("tbody tr", has_text="acme").locator(".number")).to_have_text(["1", "0", "0", "4", "25%"])
    page.get_by_role("link", name="acme").click()
    expect(page.locator(".trend")).to_have_text("25% of rows were rejected in the last 15 days.")
    expect(page.locator(".card", has_text="Commonest issues")).to_contain_text("1066")
    expect(page.locator(".fills li", has_text="Year")).to_contain_text("33.3%")


def test_a_partner_uploads_to_its_own_feed_and_sees_nothing_else(dock, page, address):
    dock.configure(RULES)
    dock.load("ID,Title\n1,Theirs\n", "--feed", "zeta", name="theirs.csv")
    refused = []
    page.on("response", lambda response: response.status >= 400 and refused.append(response.url))
    page.goto(f"{address}/#key={dock.key('--feed', 'acme')}")
    expect(page.locator("nav a")).to_have_text(["Deliveries", "Report", "Upload"])
    page.get_by_role("link", name="Upload a file").click()
    choose(page, dock.file("mine.csv", "ID,Title,Year\n1,Mine,1066\n"))
    expect(page.locator(".decision button")).to_have_text(["Discard", "Load file"])
    press(page, "Load file")
    expect(page.locator("h1")).to_have_text("mine.csv Loaded")
    expect(page.locator("main button")).to_have_text(["All issues", "Marked workbook"])
    expect(page.locator("main a")).to_have_text(["Deliveries", "acme"])
    assert "Mine" in workbook_cells(page)
    page.locator("nav").get_by_role("link", name="Deliveries").click()
    expect(page.locator(".deliveries td.file")).to_have_text(["mine.csv"])
    page.get_by_role("link", name="Report").click()
    expect(page.locator("h1")).to_have_text("acme")
    page.goto(f"{address}/#/explore")
    expect(page.get_by_text("not for a partner’s key")).to_be_visible()
    assert refused == []
