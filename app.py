"""The Chalice app. Its routes are in chalicelib/handlers/routes; each trigger imports only what it runs."""

import gc
import os

from chalicelib.aws.secrets import reading_ahead
from chalicelib.core.interpreter import rare_garbage_collection

with rare_garbage_collection(), reading_ahead(os.environ.get("FEEDDOCK_MONGODB_URI", "")):
    from chalice.app import CloudWatchEvent, Rate, S3Event

    from chalicelib.handlers.api import Api
    from chalicelib.handlers.time_limit import in_time

    gc.freeze()  # or the collector would begin by looking through all that has been imported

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
    from chalicelib.handlers import events, probe

    probe.take_probes(event.key)
    events.load(event.key, event.context)


@app.on_s3_event(bucket=BUCKET, prefix="prepare-requests/")
def prepare(event: S3Event) -> None:
    from chalicelib.handlers import events

    events.prepare(event.key)


@app.schedule(EACH_MINUTE)
def sweep(event: CloudWatchEvent) -> None:
    from chalicelib.handlers import events

    events.sweep(event.context)


@app.on_s3_event(bucket=BUCKET, prefix="export-requests/")
def export(event: S3Event) -> None:
    from chalicelib.handlers import events

    events.export(event.context)
