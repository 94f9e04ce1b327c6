import json

import openpyxl
from playwright.sync_api import expect

from tests.console.steps import download, drop, press, titles
from tests.support.dock import csv_bytes

SCRIPT = "<script>alert(1)</script><img src=x onerror=alert(2)>"


def test_a_read_key_signs_in_at_a_shared_query_and_sees_two_views(dock, page, address):
    dock.load(titles(1999))
    key, urls = dock.key(), []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(f"{address}#/explore?query=ID%20%3D%207")
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    expect(page.locator(".grid td")).to_have_text(["7", "Film 7", "1999"])
    expect(page.locator("nav a")).to_have_text(["Explore", "Record"])
    assert all(url.startswith(address) and key not in url for url in urls)
    other_tab = page.context.new_page()
    other_tab.goto(f"{address}/#/feeds")
    expect(other_tab.get_by_text("This page needs an admin key")).to_be_visible()
    press(page, "Sign out")
    expect(other_tab.get_by_label("API key")).to_be_visible()


def test_a_sign_in_link_leaves_the_address(dock, page, address):
    page.goto(f"{address}/#key={dock.key('--admin')}")
    expect(page.get_by_text("No records yet")).to_be_visible()
    assert page.url == f"{address}/"


def test_completion_errors_paging_and_downloads(dock, page, visit):
    dock.load(titles(1999, 70))
    visit("explore")
    box = page.get_by_label("SQL query")
    box.fill("Title <> '🎬🎬' AND Yaer = 1")
    box.press("Control+Enter")
    expect(page.locator("mark")).to_have_text("Yaer")
    box.fill("")
    box.press_sequentially("select rel")
    box.press("Tab")
    expect(box).to_have_value('select "Release Year"')
    box.press("Control+Enter")
    expect(page.locator(".grid thead th")).to_have_text(["", "Release Year"])
    assert page.url.endswith("query=select%20%22Release%20Year%22")
    press(page, "Next page")
    expect(page.get_by_text("Rows 51–70 of 70")).to_be_visible()
    assert json.loads(download(page, "Download JSON").read_bytes()) == [{"Release Year": 1999}] * 70
    assert download(page, "Download CSV").read_text("utf-8-sig").splitlines() == ["Release Year", *["1999"] * 70]
    with download(page, "Download Excel").open("rb") as workbook:
        assert list(openpyxl.load_workbook(workbook).active.values) == [("Release Year",), *[(1999,)] * 70]


def test_values_and_columns_are_shown_as_sent(dock, page, visit):
    sent = f'[{{"ID": "a", "2024": 9007199254740993, "7": "{SCRIPT}", "__proto__": {{"9": 1, "1": [2]}}}}]'
    dock.load(sent, name="<img src=x>.json")
    visit("explore")
    expect(page.locator(".grid thead th")).to_have_text(["", "ID", "2024", "7", "__proto__"])
    expect(page.locator(".grid td")).to_have_text(["a", "9007199254740993", SCRIPT, "{9: 1, 1: [2]}"])
    page.get_by_role("link", name="a", exact=True).click()
    expect(page.locator(".field-sheet")).to_contain_text("9007199254740993")
    expect(page.locator(".timeline")).to_contain_text(SCRIPT)
    expect(page.locator(".timeline h3")).to_have_text("Created from <img src=x>.json")


def test_a_row_with_a_composite_id_leads_to_its_history(dock, page, visit):
    dock.configure('[feeds.acme]\nid = ["Code", "Land"]')
    for price in (5, 6):
        dock.load(csv_bytes(["Land", "Code", "Price"], ["FR", "a|b", price]), "--feed", "acme")
    visit("explore")
    page.get_by_role("link", name="FR", exact=True).click()
    expect(page.locator(".timeline :is(del, ins)")).to_have_text(["5", "6"])
    expect(page.locator(".timeline .update")).to_contain_text("row 2")


def test_upload_approve_and_undo_each_show_their_effect_first(dock, page, visit):
    def years():
        return {record["Release Year"] for record in dock.query()}

    dock.configure("[feeds.acme]\nhold_above = 0.3")
    dock.load(titles(1999), "--feed", "acme")
    visit("upload?feed=acme")
    page.locator("input[type=file]").set_input_files(dock.file("new.csv", titles(2001)))
    expect(page.get_by_text("It will be held")).to_be_visible()
    assert len(dock.json("deliveries")) == 1
    press(page, "Load file")
    expect(page.locator("h1")).to_have_text("new.csv Held")
    assert download(page, "Original file").read_bytes() == titles(2001)
    page.get_by_role("link", name="Feeds").click()
    expect(page.locator(".feed .badge")).to_have_text("Holding")
    page.get_by_role("link", name="Review").click()
    page.get_by_role("link", name="new.csv").click()
    for action, status, before, after in [("Approve", "Loaded", 1999, 2001), ("Undo", "Undone", 2001, 1999)]:
        press(page, action)
        expect(page.locator("dialog ins").first).to_have_text(str(after))
        assert years() == {before}
        press(page, f"{action} delivery")
        expect(page.locator("h1")).to_have_text(f"new.csv {status}")
        assert years() == {after}
    press(page, "Retry")
    press(page, "Retry delivery")
    press(page, "Reject")
    press(page, "Reject delivery")
    expect(page.locator("h1")).to_have_text("new.csv Rejected")
    assert years() == {1999}


def test_uploads_and_downloads_go_through_s3_under_the_policy(dock, s3_dock, page, address):
    page.goto(f"{address}/#key={s3_dock.key('--admin')}")
    page.get_by_role("link", name="Upload a file").click()
    with page.expect_response(lambda response: response.request.method == "PUT") as sent:
        page.locator("input[type=file]").set_input_files(s3_dock.file("new.csv", titles(2001)))
    assert sent.value.ok
    assert not sent.value.url.startswith(address.removesuffix("api"))
    assert "x-api-key" not in sent.value.request.headers
    expect(page.locator(".inserted dd")).to_have_text("20")
    press(page, "Load file")
    expect(page.locator("h1")).to_have_text("new.csv Loaded")
    assert download(page, "Original file").read_bytes() == titles(2001)
    page.get_by_role("link", name="Explore").click()
    assert len(json.loads(download(page, "Download JSON").read_bytes())) == 20


def test_an_array_is_unwound_from_the_picker(dock, page, visit):
    dock.load('[{"ID": "a", "Tags": ["red", "green"]}]', name="tags.json")
    visit("explore")
    page.get_by_label("One row per").select_option(label="Tags")
    expect(page.locator(".grid td")).to_have_text(["a", "red", "a", "green"])


def test_deliveries_are_paged_and_filtered_and_their_issues_download(dock, page, visit):
    dock.load("ID,Title\n1,One\n,Two\n", name="first.csv")
    dock.load("Title\nOne\n", name="broken.csv")
    dock.json("load", *[dock.file("later.csv", "ID\n1\n")] * 50)
    visit("deliveries")
    files = page.locator(".deliveries td.file a")
    expect(files).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(files).to_have_text(["broken.csv", "first.csv"])
    page.get_by_label("Status").select_option("failed")
    expect(files).to_have_text(["broken.csv"])
    visit("delivery?id=1")
    assert "first.csv,,3,ID,ID is empty" in download(page, "All issues").read_text("utf-8-sig")


def test_a_file_is_dropped_on_a_feed(dock, page, visit):
    dock.configure("[feeds.acme]")
    visit("feeds")
    drop(page.get_by_text("acme", exact=True), "dropped.csv", "ID,Title\n1,One\n")
    expect(page.get_by_text("Title", exact=True).first).to_be_visible()
    expect(page.get_by_text("dropped.csv").first).to_be_visible()
    assert dock.json("deliveries") == []
