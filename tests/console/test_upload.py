import os
import zipfile

import openpyxl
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


def test_the_id_the_element_and_the_encoding_are_suggested_from_the_file(dock, page, visit):
    book = openpyxl.Workbook()
    for row in (["Catalogue"], ["show_id", "land", "title"], ["s1", "FR", "One"], ["s1", "DE", "Eins"]):
        book.active.append(row)
    book.save(dock.folder / "shows.xlsx")
    films = dock.file("films.zip", b"")
    with zipfile.ZipFile(films, "w") as archive:
        archive.writestr("a.xml", "<All><Film><Code kind='x'>f1</Code><title>Two</title></Film></All>")
    french = dock.file("french.csv", "No,title\nc1,Amélie\n".encode("cp1252"))
    wrapped = dock.file("wrapped.json", '{"items": [{"code": "j1", "title": "Three"}]}')
    for path, choices in [
        (dock.folder / "shows.xlsx", {"ID column": "show_id", "With": "land"}),
        (films, {"Record element": "Film", "ID column": "Code"}),
        (french, {"Encoding": "windows-1252", "ID column": "No"}),
        (wrapped, {"Record element": "items", "ID column": "code"}),
    ]:
        visit("upload")
        choose(page, path)
        for label, choice in choices.items():
            expect(page.get_by_label(label, exact=True).first).to_have_value(choice)
        press(page, "Load file")
        expect(page.locator("h1")).to_have_text(f"{path.name} Loaded")
    assert {row["title"] for row in dock.query("SELECT title")} == {"One", "Eins", "Two", "Amélie", "Three"}


def test_a_sample_becomes_a_feed_with_the_id_and_the_fields_that_were_confirmed(dock, page, visit):
    def settles(*lines):
        expect(page.locator(".section")).to_have_text(" ".join(lines))

    dock.configure("[feeds.acme]")
    dock.load(titles(1999, 1), "--feed", "acme")
    visit("upload?feed=(new)")
    choose(page, dock.file("zeta.csv", "show_id,Code,Name,release_year,Out\ns1,c1,One,2001,03/04/2025\n"))
    settles("[feeds.partner]", 'id = "show_id"', 'rename.release_year = "Release Year"')
    page.get_by_label("Name of the feed").fill("zeta")
    page.get_by_label("ID column").select_option("Code")
    settles("[feeds.zeta]", 'id = "Code"', 'rename.release_year = "Release Year"')
    page.get_by_label("Field for Name").fill("Title")
    page.keyboard.press("Enter")
    expect(page.locator(".section")).to_contain_text('rename.Name = "Title"')
    expect(page.get_by_label("Field for Name")).to_be_focused()
    press(page, "Day first")
    expect(page.get_by_label("Type of Out")).to_have_value("date:%d/%m/%Y")
    press(page, "I have added it: use this feed")
    expect(page.get_by_role("alert")).to_contain_text("no feed “zeta” yet")
    dock.configure("[feeds.acme]\n" + page.locator(".section").inner_text())
    press(page, "I have added it: use this feed")
    expect(page.get_by_label("Feed", exact=True)).to_have_value("zeta")
    press(page, "Load file")
    expect(page.locator("h1")).to_have_text("zeta.csv Loaded")
    assert dock.query('SELECT Title, "Release Year", Out, _feeds WHERE Code IS NOT NULL') == [
        {"Title": "One", "Release Year": 2001, "Out": "2025-04-03", "_feeds": ["zeta"]}
    ]


def test_a_feeds_file_is_read_otherwise_only_when_asked_and_a_renaming_can_be_refused(dock, page, visit):
    dock.configure("[feeds.acme]")
    dock.load(titles(1999, 1), "--feed", "acme")
    visit("upload?feed=acme")
    choose(page, dock.file("odd.csv", "film_id,release_year\n5,2001\n"))
    expect(page.get_by_text("This file cannot be loaded")).to_be_visible()
    press(page, "Suggest settings")
    expect(page.get_by_label("Field for release_year")).to_have_value("Release Year")
    page.get_by_label("Field for release_year").fill("")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Field for release_year")).to_have_value("release_year")
    press(page, "Load file")
    expect(page.locator("h1")).to_have_text("odd.csv Loaded")
    expect(page.locator(".section")).to_contain_text('[feeds.acme] id = "film_id"')
    assert dock.query("SELECT release_year WHERE film_id = 5") == [{"release_year": 2001}]


def test_a_dry_run_or_an_approval_that_is_out_of_date_writes_nothing(dock, page, visit):
    dock.load(titles(1999))
    visit("upload")
    choose(page, dock.file("new.csv", titles(2001)))
    for step, year in [("Load file", 2005), ("Approve delivery", 2007)]:
        expect(page.get_by_role("button", name=step)).to_be_enabled()
        dock.load(titles(year))
        with page.expect_response(lambda response: response.request.method == "POST"):
            press(page, step)
        expect(page.get_by_role("alert")).to_contain_text("changed since the preview")
        assert dock.query("SELECT DISTINCT `Release Year`") == [{"Release Year": year}]
        press(page, "Approve")
    press(page, "Approve delivery")
    expect(page.locator("h1")).to_have_text("new.csv Loaded")


def test_a_dry_run_whose_worker_died_says_so_and_can_be_tried_again(dock, page, visit, monkeypatch):
    visit("upload")
    with monkeypatch.context() as dying:
        dying.setattr("chalicelib.flows.review.previews.LEASE_SECONDS", 0.5)
        dying.setattr("chalicelib.store.mongo.arrivals.previews.end_preview", lambda *_: None)
        choose(page, dock.file("new.csv", titles(2001)))
        expect(page.get_by_role("alert")).to_contain_text("stopped before it finished")
    press(page, "Try again")
    expect(page.locator(".inserted dd")).to_have_text("20")
