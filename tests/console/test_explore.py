import json
from datetime import datetime, timedelta

from playwright.sync_api import expect

from tests.console.steps import download, titles


def ask(page, sql):
    page.get_by_label("SQL query").fill(sql)
    page.get_by_label("SQL query").press("Control+Enter")


def test_rows_lead_to_their_own_records_whatever_the_id_and_the_query(dock, page, visit):
    def leads_to(*ids):
        expect(page.locator(".grid td a")).to_have_count(len(ids))
        for link, id in zip(page.locator(".grid td a").all(), ids, strict=True):
            expect(link).to_have_attribute("href", f"#/record?collection=metadata&id={id}")

    dock.configure('[feeds.acme]\n[feeds.zeta]\nid = "Asset ID"\n[feeds.xml]\nid = "Code"\nrecord = "Film"')
    dock.load("ID,Title\n007,Bond\n", "--feed", "acme")
    dock.load("Asset ID,Title\n7,Seven\n", "--feed", "zeta")
    dock.load("<All><Film><Code kind='x'>f1</Code><Title>Two</Title></Film></All>", "--feed", "xml", name="a.xml")
    visit("explore")
    ask(page, "SELECT Title")
    expect(page.locator(".grid td")).to_have_text(["Bond", "Seven", "Two"])
    leads_to("007", "7", "f1")
    ask(page, "SELECT ID + 0 AS ID WHERE Title = 'Bond'")
    expect(page.locator(".grid td")).to_have_text(["7"])
    leads_to("007")
    ask(page, "SELECT COUNT(*) AS ID")
    expect(page.locator(".grid td")).to_have_text(["3"])
    leads_to()


def test_a_download_is_the_answer_that_was_searched_sorted_and_counted(dock, page, visit):
    dock.load("ID,Title,Year\n" + "".join(f"{n},{'Amélie' if n % 2 else 'Other'} {n},{1900 + n}\n" for n in range(120)))
    visit("explore")
    expect(page.get_by_text("Rows 1–50 of 120")).to_be_visible()
    page.get_by_label("Search for words").fill("amelie")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Rows 1–50 of 60")).to_be_visible()
    for direction in ("ascending", "descending"):
        page.locator(".grid").get_by_role("button", name="Year").click()
        expect(page.locator(f"[aria-sort={direction}]")).to_have_text("Year")
    page.reload()
    expect(page.locator(".grid td").nth(1)).to_have_text("Amélie 119")
    wanted = [{"ID": str(n), "Title": f"Amélie {n}", "Year": 1900 + n} for n in range(119, 0, -2)]
    assert json.loads(download(page, "Download JSON").read_bytes()) == wanted
    page.get_by_label("Search for words").fill("amelie 7")
    assert json.loads(download(page, "Download JSON").read_bytes()) == [wanted[-4]]
    expect(page.locator(".grid td")).to_have_text(["7", "Amélie 7", "1907"])


def test_a_header_rewrites_only_the_outermost_order(dock, page, visit):
    dock.configure('[views.late]\nquery = "SELECT Title FROM metadata WHERE Year > 2000"')
    dock.load("ID,Title,Year\n1,B,2001\n2,A,2002\n3,C,1999\n")
    visit("explore")
    inner = "WHERE ID IN (SELECT ID FROM metadata ORDER BY Year LIMIT 2)"
    for sql, header, rewritten, cells in [
        (f"SELECT Title {inner} -- two", "Title", f"SELECT Title {inner} ORDER BY Title -- two", ["B", "C"]),
        ("SELECT -Year ORDER BY ID LIMIT 1;", "-Year", "SELECT -Year ORDER BY 1 LIMIT 1;", ["-2002"]),
        ("LIMIT 1", "Title", "ORDER BY Title LIMIT 1", ["2", "A", "2002"]),
    ]:
        with page.expect_response("**/records/metadata"):
            ask(page, sql)
        page.locator(".grid").get_by_role("button", name=header, exact=True).click()
        expect(page.get_by_label("SQL query")).to_have_value(rewritten)
        expect(page.locator(".grid td")).to_have_text(cells)
    page.get_by_label("Collection").select_option("late")
    expect(page.locator(".grid td")).to_have_count(2)
    page.locator(".grid").get_by_role("button", name="Title").click()
    expect(page.locator(".grid td")).to_have_text(["A", "B"])
    page.get_by_role("link", name="Conflicts").click()
    expect(page.get_by_text("No conflicts")).to_be_visible()
    expect(page.locator("option")).to_have_text(["metadata"])


def test_an_earlier_answer_is_shown_and_downloaded(dock, page, visit):
    for year in (1999, 2001):
        dock.load(titles(year, 1))
    visit("explore")
    page.get_by_label("As of").select_option("delivery")
    page.get_by_label("Delivery number").fill("1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("As it was just after delivery 1.")).to_be_visible()
    expect(page.locator(".grid td").last).to_have_text("1999")
    assert json.loads(download(page, "Download JSON").read_bytes())[0]["Release Year"] == 1999
    page.get_by_label("As of").select_option("time")
    page.get_by_label("Time", exact=True).fill(f"{datetime.now() - timedelta(hours=1):%Y-%m-%dT%H:%M}")
    expect(page.get_by_text("metadata had no records then")).to_be_visible()
