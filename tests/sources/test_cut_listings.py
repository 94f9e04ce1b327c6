"""Servers that list only so many files of a folder, and say so only in their closing reply."""

import os
from contextlib import ExitStack

import pytest

from chalicelib.store.mongo.database import own
from tests.sources.test_credentials import complaint
from tests.support import servers
from tests.support.servers import DAY

LIMIT = 10


@pytest.fixture
def pure():
    if not servers.PURE_FTPD or os.getuid():
        pytest.skip("Pure-FTPd is not installed, or this is not root")
    with ExitStack() as stack:
        yield stack.enter_context(servers.pure_ftpd_partner(LIMIT))


def fill(partner, count):
    names = [f"{number:03}.csv" for number in range(count)]
    for number, name in enumerate(names):
        partner.put(name, name, age=9 * DAY - 60 * number)
    return names


def cutting(*verbs):
    """A server that cuts these listings, and knows no order but that by name."""

    class Hooks:
        cut = False

        def push_dtp_data(self, data, isproducer=False, file=None, cmd=None):
            self.cut = False
            if cmd in verbs:
                lines = (b"".join(iter(data.more, b"")) if isproducer else data).splitlines(keepends=True)
                lines.sort(key=lambda line: line.split()[-1])
                data, isproducer, self.cut = b"".join(lines[:LIMIT]), False, len(lines) > LIMIT
            super().push_dtp_data(data, isproducer, file, cmd)

        def respond(self, reply, *arguments, **options):
            is_cut = self.cut and reply.startswith("226")
            super().respond(f"226 Output truncated to {LIMIT} matches" if is_cut else reply, *arguments, **options)

        def pre_process_command(self, line, verb, argument):
            super().pre_process_command(line, verb, "" if verb == "LIST" else argument)

    return Hooks


@pytest.mark.parametrize("count", [LIMIT, 2 * LIMIT - 1])
def test_a_folder_is_listed_from_both_ends(pure, dock, pulls, count):
    names = fill(pure, count)
    dock.configure(pure.feed())
    assert [pulls.names(), pulls.names()] == [names, []]


def test_a_folder_too_large_for_that_is_an_error_and_its_new_files_still_land(pure, dock, pulls):
    fill(pure, 10 * LIMIT)
    dock.configure(pure.feed())
    assert "cuts the listing of /outbox short" in pulls().error
    assert "raise its limit" in complaint(pure)
    pure.put("050 new.csv", "1234567", age=DAY)
    assert "050 new.csv" in [delivery.file for delivery in pulls().deliveries]


@pytest.mark.parametrize("after", ["delete", "move:done"])
def test_taking_files_away_brings_the_rest_into_view(pure, dock, pulls, after):
    names = fill(pure, 7 * LIMIT)
    dock.configure(pure.feed(after=after))
    assert sorted(pulls.names()) == names


def test_bare_names_serve_where_only_they_are_whole(serve, dock, pulls):
    partner = serve(hooks=cutting("MLSD", "LIST"))
    names = fill(partner, 3 * LIMIT)
    dock.configure(partner.feed())
    assert pulls.names() == names


def test_a_file_past_the_cut_is_not_taken_for_gone(serve, dock, pulls):
    partner = serve(hooks=cutting("MLSD", "LIST", "NLST"), rights="elr")
    partner.put("z.csv", "z", age=DAY)
    dock.configure(partner.feed(files="z*", after="delete"))
    assert len(pulls().deliveries) == 1
    caught_up = own(dock.services.database, "feeds").find_one()["caught_up"]
    names = fill(partner, LIMIT)
    assert "cuts the listing" in pulls().error
    assert own(dock.services.database, "feeds").find_one()["caught_up"] == caught_up
    (partner.root / names[0]).unlink()
    assert pulls().deliveries == []


def test_a_move_replaces_no_file_past_the_cut(serve, dock, pulls):
    partner = serve(hooks=cutting("MLSD", "LIST", "NLST"))
    for name in [*range(LIMIT), "z"]:
        partner.put(f"done/{name}.csv", "earlier")
    partner.put("z.csv", "later", age=DAY)
    dock.configure(partner.feed(after="move:done"))
    assert pulls.names() == ["z.csv"]
    assert sorted(path.read_text() for path in partner.root.glob("done/z*")) == ["earlier", "later"]
