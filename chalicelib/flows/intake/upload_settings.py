"""The settings of one upload, which override its feed's."""

from msgspec.structs import replace

from chalicelib.core.config import Config, feed_with
from chalicelib.core.config.shapes import TomlTable
from chalicelib.core.config.tables import listed
from chalicelib.core.errors import BadConfig, BadRequest
from chalicelib.store.mongo.arrivals.uploads import Upload

_LISTS = ("id", "sheets")


def with_settings(config: Config, upload: Upload, given: TomlTable) -> Upload:
    """They are checked as the feeds file's are. An empty one stands for the feed's own."""
    options = {key: listed(one) if key in _LISTS else one for key, one in (upload.options | given).items() if one}
    if "collection" in options and upload.feed in config.feeds:
        raise BadRequest(f"The feed {upload.feed} fills {upload.collection}.", 'Leave out "collection".')
    try:
        feed = feed_with(config, upload.feed, options)
    except BadConfig as error:
        raise BadRequest(error.message.removeprefix(f"[feeds.{upload.feed}]").lstrip(": "), error.hint) from None
    moves = "collection" in options or "collection" in upload.options
    return replace(upload, options=options, collection=feed.collection if moves else upload.collection)
