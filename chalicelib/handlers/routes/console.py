"""The route that serves the console. It holds no data, and touches neither the database nor the bucket."""

import os
from typing import Annotated

from chalice.app import Response

from chalicelib import wiring
from chalicelib.aws.clients import own_endpoint
from chalicelib.handlers.routing import Call, Sends, route


@route("/", public=True)
def console(call: Call) -> Annotated[Response, Sends(media_types=["text/html"])]:
    """The web console."""
    from chalicelib.console.origins import bucket_origins
    from chalicelib.console.page import page

    bucket = wiring.Settings.from_environment().bucket
    origins = bucket_origins(bucket, own_endpoint("S3"), os.environ.get("AWS_DEFAULT_REGION"))
    headers = {
        "Content-Type": "text/html; charset=utf-8",
        "Content-Security-Policy": page().policy(origins),
        "Referrer-Policy": "no-referrer",
    }
    return call.compressed(page().html, headers)
