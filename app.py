"""The Chalice app. Its routes are in chalicelib/handlers; each trigger imports only what it runs."""

# ruff: noqa: E402

import gc
import os

from chalicelib.aws.secrets import read_ahead

# Before the other imports, so that they and the request to Secrets Manager take their time together.
read_ahead(os.environ.get("FEEDDOCK_MONGODB_URI", ""))

# Imports make little garbage, and looking for it would take a tenth of a cold start.
gc.disable()

from chalice.app import CloudWatchEvent, Rate, S3Event

from chalicelib.handlers.api import Api
from chalicelib.handlers.time_limit import in_time

gc.freeze()
gc.enable()

app = Api()
app.register_middleware(in_time, "http")

BUCKET = os.environ.get("FEEDDOCK_BUCKET", "").removeprefix("s3://").rstrip("/")
EACH_MINUTE = Rate(1, Rate.MINUTES)


@app.schedule(EACH_MINUTE)
def pull(event: CloudWatchEvent) -> None:
    from chalicelib.handlers import events

    events.pull(event.context)


@app.on_s3_event(bucket=BUCKET, prefix="landing/")
def load(event: S3Event) -> None:
    from chalicelib.handlers import events

    events.load(event.key, event.context)


@app.schedule(EACH_MINUTE)
def sweep(event: CloudWatchEvent) -> None:
    from chalicelib.handlers import events

    events.sweep(event.context)


@app.on_s3_event(bucket=BUCKET, prefix="export-requests/")
def export(event: S3Event) -> None:
    from chalicelib.handlers import events

    events.export(event.context)
