import time
from datetime import date, timedelta
from itertools import count

import pytest

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadConfig
from chalicelib.local.demo.https_server import RegisterSite
from chalicelib.sources.pages import read_index
from chalicelib.sources.source import SourceError
from chalicelib.store.mongo.database import now, own
from tests.sources.test_credentials import check
from tests.support.servers import DAY

PLAIN = Feed(name="plain")
REGISTER = Feed(name="register", links="li[data-name^=EGRUL]", link_attribute="data-href")
LOGIN = "<html><title>Portal</title><a href=/terms.pdf>Terms</a><form><input type=PASSWORD></form>"


def register(partner, **settings):
    url = partner.url.replace("outbox/", "?dir=outbox/{date:%d.%m.%Y}")
    return partner.feed(url=url, links=REGISTER.links, link_attribute=REGISTER.link_attribute, **settings)


def publish(partner, days_ago, name):
    partner.put(f"{date.today() - timedelta(days_ago):%d.%m.%Y}/{name}", name, age=days_ago * DAY + 60)


def site(routes):
    """A site that answers some paths with a function of the request, or with a page."""

    class Site(RegisterSite):
        def send_head(self):
            answer = routes.get(self.path)
            if answer is None:
                return super().send_head()
            return answer(self) if callable(answer) else self.send_page(answer)

    return Site


def redirect(location):
    def answer(request):
        request.send_response(302)
        request.send_header("Location", location)
        request.send_header("Content-Length", "0")
        request.end_headers()

    return answer


def test_a_register_with_late_files_and_downtime(serve, dock, pulls):
    partner = serve("https", demand_certificate=True)
    dock.configure(register(partner, days=2))
    for days_ago, name in [(0, "EGRUL_0.zip"), (0, "README.txt"), (2, "EGRUL_2.zip"), (9, "EGRUL_9.zip")]:
        publish(partner, days_ago, name)
    assert pulls.names() == ["EGRUL_2.zip", "EGRUL_0.zip"]
    publish(partner, 2, "EGRUL_late.zip")
    assert pulls.names() == ["EGRUL_late.zip"]

    own(dock.services.database, "feeds").update_one({}, {"$set": {"caught_up": now() - timedelta(8)}})
    dock.configure(register(partner, days=2, ca_bundle=None))
    assert pulls().error
    dock.configure(register(partner, days=2))
    assert pulls.names() == ["EGRUL_9.zip"]
    assert len(partner.downloads()) == 4


def test_a_missing_folder_that_the_site_tells_with_status_200(serve, dock, pulls):
    page = "<title>Directory listing of EGRUL</title><b>ERROR:</b> File path does not exist<ul></ul>"
    today = f"/?dir=outbox/{date.today():%d.%m.%Y}"
    partner = serve("https", site=site({today: page, "/outbox/": page}))
    dock.configure(register(partner))
    assert pulls.files() == []
    dock.configure(partner.feed())
    assert "has no folder /outbox/" in pulls().error


def test_a_file_written_just_now_is_downloaded_once(serve, dock, pulls):
    partner = serve("https")
    dock.configure(partner.feed())
    partner.put("a.csv", "one")
    assert [pulls.files(), pulls.files()] == [[("a.csv", "one")], []]
    assert len(partner.downloads()) == 1
    partner.put("a.csv", "two")
    assert pulls.files() == [("a.csv", "two")]


def test_a_url_that_is_a_file(serve, dock, pulls):
    partner = serve("https")
    partner.put(f"rates-{date.today()}.csv", "x", age=60)
    dock.configure(partner.feed(url=partner.url + "rates-{date}.csv"))
    assert pulls.names() == [f"rates-{date.today()}.csv"]


def test_nothing_is_asked_of_another_origin(serve, dock, pulls):
    other = serve("https")
    other.put("a.csv", "a")
    routes = {"/outbox/": f"<a href={other.url}a.csv>a</a>"}
    partner = serve("https", site=site(routes))
    dock.configure(partner.feed())
    assert "another origin" in pulls().error
    routes["/outbox/"] = redirect(other.url + "?token=hunter2")
    assert "another origin" in (error := pulls().error)
    assert "hunter2" not in error
    routes |= {"/outbox/": "<a href=b.csv>b</a>", "/outbox/b.csv": redirect(other.url + "a.csv")}
    assert "b.csv cannot be fetched" in pulls().error
    assert other.log == []


def test_redirects_within_the_site_are_followed(serve, dock, pulls):
    partner = serve("https", site=site({"/old": redirect("/outbox"), "/loop": redirect("/loop")}))
    partner.put("a.csv", "a", age=DAY)
    dock.configure(partner.feed(url=partner.url.replace("outbox/", "old")))
    assert pulls.names() == ["a.csv"]
    dock.configure(partner.feed(url=partner.url.replace("outbox/", "loop")))
    assert "in a circle" in pulls().error


@pytest.mark.parametrize(
    ("answer", "words"), [(LOGIN, "a web page in place of"), (lambda request: request.send_error(503), "503")]
)
def test_a_file_that_the_site_does_not_give(serve, dock, pulls, answer, words):
    routes = {"/outbox/b.xls": answer}
    partner = serve("https", site=site(routes))
    for name in ("a.xls", "b.xls", "c.xls"):
        partner.put(name, "<html><table></table></html>", age=DAY)
    dock.configure(partner.feed())
    pulled = pulls()
    assert words in pulled.error
    assert [delivery.file for delivery in pulled.deliveries] == ["a.xls"]
    routes.clear()
    assert pulls.names() == ["b.xls", "c.xls"]


def test_a_body_cut_short_lands_nothing(serve, dock, pulls):
    def cut(request):
        request.close_connection = True
        page = request.send_page("0123456789")
        page.truncate(5)
        return page

    partner = serve("https", site=site({"/outbox/a.csv": cut}))
    partner.put("a.csv", "")
    dock.configure(partner.feed())
    assert "broke off" in pulls().error
    assert dock.services.bucket.list("landing/") == []


def test_signed_links_to_a_script_with_no_head_or_validators(serve, dock, pulls, monkeypatch):
    visits, content = count(), ["one"]

    class Site(RegisterSite):
        def do_HEAD(self):
            self.send_error(405)

        def send_head(self):
            listing = f"<a href='/get.php?file=a.csv&token={next(visits)}'>Download</a>"
            return self.send_page(content[0] if "get.php" in self.path else listing)

    dock.configure(serve("https", site=Site).feed())
    assert [pulls.files(), pulls.files()] == [[("a.csv", "one")], []]
    for text, later in [("longer", 0), ("LONGER", 2 * DAY)]:
        content[0] = text
        monkeypatch.setattr(time, "time", lambda clock=time.time, later=later: clock() + later)
        assert pulls.files() == [("a.csv", text)]


def test_links_that_differ_only_in_a_token(serve, dock, pulls):
    routes = {"/outbox/": "<a href=/get?token=1>a.csv</a><a href=/get?token=2>b.csv</a>"}
    routes |= {"/get?token=1": "one", "/get?token=2": "two"}
    dock.configure(serve("https", site=site(routes)).feed(links="a"))
    assert [pulls.files(), pulls.files()] == [[("a.csv", "one"), ("b.csv", "two")], []]
    routes["/outbox/"] = routes["/outbox/"].replace("b.csv", "a.csv")
    assert 'several files as "a.csv"' in pulls().error


def test_a_landed_file_that_cannot_be_read_again_is_no_failed_delivery(serve, dock, pulls, monkeypatch):
    routes = {"/outbox/": "<a href=a.csv>a</a>", "/outbox/a.csv": "one", "/outbox/b.csv": "two"}
    dock.configure(serve("https", site=site(routes)).feed())
    assert pulls.names() == ["a.csv"]
    page = routes["/outbox/a.csv"]
    routes["/outbox/"] += "<a href=b.csv>b</a>"
    routes["/outbox/a.csv"] = lambda asked: asked.send_page(page) if asked.command == "HEAD" else asked.send_error(403)
    monkeypatch.setattr(time, "time", lambda clock=time.time: clock() + 2 * DAY)
    tries = [pulls() for _ in range(3)]
    assert [[delivery.file for delivery in one.deliveries] for one in tries] == [[], [], ["b.csv"]]
    assert all("a.csv cannot be fetched" in one.error for one in tries)


def test_a_day_with_no_files_yet():
    feed, url = Feed(name="daily", url="https://files.example/?dir={date}"), "https://files.example/?dir=2020-04-14"
    assert read_index("<h1>EGRUL/2020-04-14</h1>", url, feed).files == []
    assert read_index("<h1>Not Found</h1>", url, feed) is None
    with pytest.raises(SourceError, match="not a list of files"):
        read_index("<h1>2020-04-14</h1>Access denied", url, feed)


def test_a_last_modified_that_is_always_now(serve, dock, pulls):
    class Site(RegisterSite):
        def date_time_string(self, timestamp=None):
            return f"Mon, 01 Jan 2024 00:00:{len(partner.log):02} GMT"

    partner = serve("https", site=Site)
    partner.put("a.csv", "one")
    dock.configure(partner.feed(settle="0.1s"))
    assert pulls.files() == [("a.csv", "one")]


@pytest.mark.parametrize(
    ("server", "files", "folders", "example"),
    [("apache", 13, 5, "Now 100% better.mp3"), ("nginx", 2, 4, "summary"), ("caddy", 4, 4, "mimetype.zip")],
)
def test_real_index_pages(samples, server, files, folders, example):
    html = (samples / "listings-rclone" / f"{server}.html").read_bytes()
    page = read_index(html, "https://files.example/nick/pub/", PLAIN)
    assert (len(page.files), len(page.folders), page.foreign) == (files, folders, [])
    assert example in [link.name for link in page.files]


def test_an_iis_page():
    html = (
        '<title>files.example - /out/</title><H1>files.example - /out/</H1><pre><A HREF="/">[To Parent Directory]</A>'
        '<br> 1/2/2024 9:30 AM &lt;dir&gt; <A HREF="/out/old/">old</A>'
        '<br> 1/2/2024 9:30 AM 12 <A HREF="/out/Новый файл.xls">Новый файл.xls</A></pre>'
    )
    page = read_index(html, "https://files.example/out/", PLAIN)
    assert [link.name for link in page.files + page.folders] == ["Новый файл.xls", "old"]


@pytest.mark.parametrize("feed", [PLAIN, REGISTER], ids=["plain", "selector"])
@pytest.mark.parametrize(
    "html",
    [
        "<title>Index of /errors</title><a href=../>../</a>",
        "<title>EGRUL</title><h1>14.04.2020</h1><ul id=directory-listing></ul>",
        "<title>Downloads</title><p>No files yet.",
        "<html><body></body></html>",
    ],
)
def test_an_empty_folder(feed, html):
    assert read_index(html, "https://files.example/out/", feed).files == []


@pytest.mark.parametrize("feed", [PLAIN, REGISTER], ids=["plain", "selector"])
@pytest.mark.parametrize(
    "html",
    [
        LOGIN,
        "<title>Down for maintenance</title><ul><li><a href=/status.pdf>Status</a></ul>",
        "<title>Portal</title><p>Your session has expired.<ul></ul>",
        "<title>Welcome</title><ul><li><a href=/about>About</a><li><a href=help.html>Help</a></ul>",
        '{"message": "try later"}',
        "<h1>Oops</h1><p>Something went wrong<ul></ul>",
        "<script>location = '/login'</script>",
        "<meta http-equiv=Refresh content='0; url=/login'>",
        "<title>Files</title><div id=app></div><script src=app.js></script>",
    ],
)
def test_a_login_or_error_page_is_not_an_empty_folder(feed, html):
    with pytest.raises(SourceError, match="not a list of files"):
        read_index(html, "https://files.example/out/", feed)


@pytest.mark.parametrize(
    ("links", "words"), [("li[", "not a CSS selector"), ("li", "link_attribute to one of: data-x")]
)
def test_wrong_link_settings(links, words):
    with pytest.raises(BadConfig, match=words):
        read_index("<li data-x=a.zip>", "https://files.example/", Feed(name="wrong", links=links))


@pytest.mark.parametrize(("files", "names"), [(None, ["REPORT", "a.csv", "b.html"]), ("*.html", ["b.html"])])
@pytest.mark.parametrize("page", ["", "?C=M&O=D", "index.php"])
def test_an_index_s_files_may_have_any_name(serve, dock, pulls, page, files, names):
    index = "<title>Index of /outbox</title><a href=../>Up</a><a href=/about>About</a><a href=index.php>Top</a>"
    index += "<a href=REPORT>1</a><a href=a.csv>2</a><a href=b.html>3</a>"
    partner = serve("https", site=site({f"/outbox/{page}": index}))
    for age, name in enumerate(["b.html", "a.csv", "REPORT"], 1):
        partner.put(name, "<html><table></table>" if "html" in name else "ID", age=age * DAY)
    dock.configure(partner.feed(url=partner.url + page, files=files))
    assert pulls.names() == names


@pytest.mark.parametrize(
    ("url", "link", "files", "name"),
    [
        ("/out/", "titles.html", "*.html", "titles.html"),
        ("/out/", "/files/EXPORT_1", "export_*", "EXPORT_1"),
        ("/out/", "/get.php?file=a.htm", "*.htm", "a.htm"),
        ("/?dir=out", "/?dir=out/EXPORT_1", "EXPORT*", "EXPORT_1"),
    ],
)
def test_a_file_that_the_feed_asks_for_is_taken_from_any_page(url, link, files, name):
    html = f"<title>Downloads</title><a href=/>Home</a><a href={link}>Get it</a>"
    page = read_index(html, f"https://files.example{url}", Feed(name="named", files=(files,)))
    assert [link.name for link in page.files] == [name]


def test_check_counts_the_web_pages_that_it_leaves_alone(serve):
    partner = serve("https", site=site({"/outbox/": "<a href=a.csv>a</a><a href=help.html>Help</a>"}))
    assert "1 file matching *; 1 other left alone" in check(partner)


def test_a_list_that_goes_on_over_several_pages(serve, dock, pulls):
    routes = {
        "/outbox/": "<a href=a.csv>a</a><a rel=next href=?page=2>More</a>",
        "/outbox/?page=2": "<a href=b.csv>b</a><a rel=next href=/outbox/>More</a>",
    }
    partner = serve("https", site=site(routes))
    partner.put("a.csv", "a", age=2 * DAY)
    partner.put("b.csv", "b", age=DAY)
    dock.configure(partner.feed())
    assert pulls.names() == ["a.csv", "b.csv"]
