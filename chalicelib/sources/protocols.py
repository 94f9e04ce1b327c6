"""From a feed's URL to its source. Each protocol's libraries are imported only for a feed that uses it."""

import threading

from chalicelib.core.config import Feed
from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.errors import BadConfig
from chalicelib.sources.source import ReadSecret, Source

# Threads that import the same packages from different ends can be handed one that is half made.
_IMPORTING = threading.Lock()


def open_source(feed: Feed, read_secret: ReadSecret, end: Deadline = NEVER) -> Source:
    """Reads the feed's secrets, but does not connect yet. At `end`, whatever it is doing fails."""
    with _IMPORTING:
        return _source(feed, read_secret, end)


def _source(feed: Feed, read_secret: ReadSecret, end: Deadline) -> Source:
    if feed.url is None:
        raise BadConfig(f"The feed {feed.name} has no url, so there is nothing to pull.", "It takes uploads only.")
    scheme = feed.url.partition(":")[0].lower()
    if scheme == "https":
        from chalicelib.sources.https import HttpsSource

        return HttpsSource(feed, read_secret, end)
    if scheme == "sftp":
        from chalicelib.sources.sftp import SftpSource

        return SftpSource(feed, read_secret, end)
    from chalicelib.sources.ftp import FtpSource

    return FtpSource(feed, read_secret, end)
