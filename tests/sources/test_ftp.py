import os
import time
from datetime import UTC, date, datetime, timedelta

import pytest

from chalicelib.core.deadline import Deadline
from chalicelib.sources.ftp_listing import parse_list
from tests.support.servers import DAY, PASSWORD


def listing(*lines):
    """A server that answers every listing with these lines."""

    class Hooks:
        def ftp_LIST(self, path):
            self.push_dtp_data("".join(f"{line}\r\n" for line in lines).encode(), cmd="LIST")

        ftp_MLSD = ftp_LIST

    return Hooks


@pytest.mark.parametrize(
    ("line", "name", "size", "moment"),
    [
        ("-rw-r--r--    1 0        0            12 Jan 02 09:30 a b.xls", "a b.xls", 12, "2024-01-02 09:30"),
        ("-rw-r--r--+ 1 ftp Domain Users 12 Dec 31 23:59 1 May 2 2020 x", "1 May 2 2020 x", 12, "2023-12-31 23:59"),
        ("-rwxrwxrwx 1 owner 5000000000 Mar  7  2019 old.zip", "old.zip", 5_000_000_000, "2019-03-07 00:00"),
        ("-rw-r--r-- 1 a a 1 Jan  3 01:00 ahead", "ahead", 1, "2024-01-03 01:00"),
        ("01-02-24  12:05AM                 1234 a b.xls", "a b.xls", 1234, "2024-01-02 00:05"),
        ("11-30-2023  01:05PM            1,234 c.xls", "c.xls", 1234, "2023-11-30 13:05"),
        ("11-30-23  17:05       <DIR>          done", "done", None, "2023-11-30 17:05"),
    ],
)
def test_list_lines(line, name, size, moment):
    [entry] = parse_list(["total 4", line], datetime(2024, 1, 2, 12, tzinfo=UTC))
    assert (entry.name, entry.size, entry.is_folder) == (name, size, size is None)
    assert f"{datetime.fromtimestamp(entry.modified, UTC):%Y-%m-%d %H:%M}" == moment


def test_a_listing_in_an_unknown_style_falls_back_on_names(serve, dock, pulls):
    partner = serve("ftp-list", hooks=listing("A.CSV;1  1/3  2-JAN-2024 09:30 [ACME] (RWED,RWED,,)"))
    partner.put("b.csv", "b", age=2 * DAY)
    partner.put("a.csv", "a", age=DAY)
    partner.put("folder/c.csv", "c")
    dock.configure(partner.feed())
    assert pulls.files() == [("b.csv", "b"), ("a.csv", "a")]


def test_no_listed_name_leads_out_of_the_folder(serve, dock, pulls):
    partner = serve(hooks=listing("type=file;size=1; ../outside.csv", "type=file;size=1; /outside.csv", "type=dir; .."))
    (partner.home / "outside.csv").write_text("x")
    dock.configure(partner.feed(after="delete", recursive=True))
    assert (pulls.files(), partner.downloads()) == ([], [])


def test_a_server_that_calls_an_empty_folder_an_error(serve, dock, pulls):
    class Hooks:
        def ftp_LIST(self, path):
            self.respond("550 No files found.")

    dock.configure(serve("ftp-list", hooks=Hooks).feed())
    assert pulls.files() == []


def test_a_folder_that_cannot_be_listed_is_told_and_the_rest_land(serve, dock, pulls):
    class Hooks:
        def ftp_CWD(self, path):
            return self.respond("550 No.") if path.endswith("closed") else super().ftp_CWD(path)

    partner = serve(hooks=Hooks)
    partner.put("closed/a.csv", "a")
    partner.put("open/b.csv", "b")
    dock.configure(partner.feed(recursive=True))
    pulled = pulls()
    assert (pulled.error, pulled.deliveries[0].file) == ("The folder closed cannot be listed.", "open/b.csv")


def test_a_control_connection_that_ends_during_each_download(serve, dock, pulls):
    class Hooks:
        def respond(self, reply, **options):
            if reply.startswith("226") and partner.log[-1][0] == "RETR":
                self.ioloop.call_later(0, self.close)
            else:
                super().respond(reply, **options)

    partner = serve(hooks=Hooks)
    for name in ("a.csv", "b.csv"):
        partner.put(name, name, age=DAY)
    dock.configure(partner.feed(after="delete"))
    assert pulls.names() == ["a.csv", "b.csv"]
    assert (len(partner.downloads()), list(partner.root.iterdir())) == (2, [])


def test_a_control_connection_that_idles_out_while_files_settle(serve, dock, pulls):
    partner = serve(hooks=type("Impatient", (), {"timeout": 0.4}))
    partner.put("a.csv", "a")
    dock.configure(partner.feed(settle="0.7s"))
    assert pulls.names() == ["a.csv"]
    assert [verb for verb, _ in partner.log].count("PASS") > 1


def test_old_files_cost_no_command_of_their_own(serve, dock, pulls):
    partner = serve("ftp-list")
    partner.put("a.csv", "a", age=3 * DAY)
    dock.configure(partner.feed())
    pulls()
    partner.log.clear()
    assert pulls.files() == []
    assert not [argument for _, argument in partner.log if argument.endswith("a.csv")]


def test_a_rewrite_within_the_listed_minute_is_noticed_days_later(serve, dock, pulls, monkeypatch):
    partner = serve("ftp-list")
    dock.configure(partner.feed(settle="1s"))
    minute = time.time() // 60 * 60 - 60
    os.utime(partner.put("a.csv", "one"), (minute + 5,) * 2)
    assert pulls.files() == [("a.csv", "one")]
    os.utime(partner.put("a.csv", "two"), (minute + 50,) * 2)
    monkeypatch.setattr(time, "time", lambda clock=time.time: clock() + 2 * DAY)
    assert pulls.files() == [("a.csv", "two")]


def test_a_run_that_is_long_overdue_takes_nothing_and_stays_due(serve, dock, pulls):
    partner = serve("ftp-list")
    partner.put("a.csv", "a", age=3 * DAY)
    dock.configure(partner.feed(settle="1h"))
    assert pulls.names(force=False, deadline=Deadline.after(-60)) == []
    assert pulls.names(force=False) == ["a.csv"]


def test_a_reply_that_repeats_the_password_is_not_shown(serve, dock, pulls):
    class Hooks:
        def ftp_PASS(self, line):
            self.respond(f"421 Cannot check {line} now")

    dock.configure(serve(hooks=Hooks).feed())
    error = pulls().error
    assert "421 Cannot check *** now" in error
    assert PASSWORD not in error


def test_tls_is_never_dropped_or_silently_missing(serve, dock, pulls):
    plain, secure = serve(), serve("ftps")
    dock.configure(plain.feed(url=plain.url.replace("ftp:", "ftps:")))
    assert "does not offer TLS" in pulls().error
    assert [verb for verb, _ in plain.log] == ["AUTH"]
    dock.configure(plain.feed(url=plain.url.replace("ftp:", "ftps+implicit:")))
    assert "does not speak TLS" in pulls().error
    dock.configure(secure.feed(url=secure.url.replace("ftps:", "ftp:")))
    assert "demands TLS" in pulls().error


@pytest.mark.parametrize("scheme", ["ftp", "ftps+implicit"])
def test_vsftpd_by_an_absolute_path(serve, dock, pulls, scheme):
    partner = serve("vsftpd", scheme=scheme)
    partner.put("empty.csv", "", age=2 * DAY)
    partner.put("a.csv", "a", age=DAY)
    dock.configure(partner.feed(url=partner.url.replace("/outbox", str(partner.root))))
    assert pulls.files() == [("empty.csv", ""), ("a.csv", "a")]


def test_dated_folders(serve, dock, pulls):
    partner = serve()
    for days in (3, 1):
        partner.put(f"{date.today() - timedelta(days):%Y/%m-%d}/a.csv", str(days), age=DAY)
    dock.configure(partner.feed(url=partner.url + "/{date:%Y/%m-%d}", days=1))
    assert [text for _, text in pulls.files()] == ["1"]


def test_wildcards(serve, dock, pulls):
    partner = serve()
    for name in ("eu/a.csv", "us/a.csv", "us/b.XLS", "Cafe\u0301 [1].txt"):
        partner.put(name, "x", age=DAY)
    dock.configure(partner.feed(recursive=True, files=["eu/*", "*.xls", "café [1].txt"]))
    assert sorted(pulls.names()) == ["Cafe\u0301 [1].txt", "eu/a.csv", "us/b.XLS"]
