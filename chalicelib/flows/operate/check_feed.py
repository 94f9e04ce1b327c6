"""Trying a feed's settings against its server, without landing anything."""

from contextlib import closing

from chalicelib.aws.secrets import read_secret
from chalicelib.core.config import Feed
from chalicelib.core.wording import counted
from chalicelib.sources.protocols import open_source
from chalicelib.sources.selection import first_day, is_dated
from chalicelib.sources.source import Listing, SourceError


def check_feed(feed: Feed) -> str:
    """One line on what the server holds."""
    if feed.pgp_key:
        from chalicelib.readers.pgp import check_key

        check_key(feed)
    if feed.url is None:
        return "No url: it takes uploads only."
    with closing(open_source(feed, read_secret)) as source:
        listing = source.list(first_day(feed))
    if listing.problems:
        hint = "Ask the partner to open it to this user, or turn recursive off."
        raise SourceError(listing.problems[0], None if listing.cut else hint)
    expiry = source.certificate_expires
    return _summary(feed, listing) + (f" The client certificate ends on {expiry:%Y-%m-%d}." if expiry else "")


def _summary(feed: Feed, listing: Listing) -> str:
    if is_dated(feed.url or "") and not listing.folders:
        return f"Connected, but there is no folder for today or the {counted(feed.days, 'day')} before it."
    folders = f" in {counted(listing.folders, 'folder')}" if listing.folders > 1 else ""
    others = f"; {counted(listing.others, 'other')} left alone" if listing.others else ""
    return f"Connected: {counted(len(listing.files), 'file')} matching {', '.join(feed.files)}{folders}{others}."
