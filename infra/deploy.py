"""`make deploy`: from a clone to a running stage. Every step can be repeated."""

import os
import sys
from datetime import date
from pathlib import Path

import click

from chalicelib.aws import stack
from chalicelib.aws.secrets import store_secret, stored_secret
from chalicelib.core.errors import BadConfig
from chalicelib.flows.operate.push_settings import Publication, feeds_file, plan_publication, publish
from chalicelib.store.bucket.objects import Bucket
from chalicelib.store.bucket.s3 import S3Bucket
from chalicelib.store.mongo.database import connect
from chalicelib.wiring import upgrade_installation
from infra import cloudformation, concurrency, functions, gateway, package, preflight
from infra.project import ROOT, plain_errors
from infra.smoke import smoke_test


@click.command()
@click.argument("stage", required=False)
@click.option("--alert-email", envvar="ALERT_EMAIL", help="Who hears of alerts.")
@click.option("--fixed-address", envvar="FIXED_ADDRESS", type=bool, help="Go out through one address: yes or no.")
@click.option("--log-days", envvar="LOG_DAYS", type=int, help="How long logs are kept.")
@click.option("--smoke-url", envvar="SMOKE_URL", help="The address to test, if callers use a custom domain.")
@click.option("--allow-old-python", envvar="ALLOW_OLD_PYTHON", is_flag=True, help="Accept a Python near its end.")
def main(
    stage: str | None,
    alert_email: str | None,
    fixed_address: bool | None,
    log_days: int | None,
    smoke_url: str | None,
    allow_old_python: bool,
) -> None:
    """Create or update STAGE on AWS. ATLAS_URI sets its MongoDB URI, which is asked for if it has none."""
    if not stage:
        raise click.UsageError("Name the stage: make deploy STAGE=prod")
    fixed = {True: "yes", False: "no", None: None}[fixed_address]
    options = {"AlertEmail": alert_email, "FixedAddress": fixed, "LogDays": log_days}
    with plain_errors():
        if warning := preflight.python_warning(sys.version_info[:2], date.today(), allow_old_python):
            _say(f"Warning: {warning}")
        url = deploy(stage, {key: str(value) for key, value in options.items() if value is not None}, smoke_url)
    click.echo(f"API:     {url}\nConsole: {url}/")
    _say(f'Next: eval "$(.venv/bin/feeddock config env {stage})" && .venv/bin/feeddock keys add NAME --admin')


def deploy(stage: str, parameters: dict[str, str], smoke_url: str | None) -> str:
    name = stack.stack_name(stage)
    region = stack.region()
    bucket_name = f"{name}-{preflight.account()}-{region}"
    bucket = S3Bucket(bucket_name)
    functions.check_place(ROOT, stage, bucket)
    uri = _mongodb_uri(f"{bucket_name}/mongodb-uri")
    feeds = feeds_file(stage, ROOT)
    publication = plan_publication(feeds, bucket.name) if feeds.exists() else None

    _step("Building the zip")
    _say(f"{package.build(ROOT).stat().st_size / 1e6:.1f} MB")

    _step(f"Bringing the stack {name} in {region} up to date")
    cloudformation.apply(stage, {**parameters, "BucketName": bucket_name}, _say)
    outputs = stack.stage_outputs(stage)
    if "OutgoingAddress" in outputs:
        _say(f"The functions go out through {outputs['OutgoingAddress']}. Allow it in Atlas and at your partners.")

    _step("Trying the database")
    # This refuses another stage's database. It comes first, so that a URI that does not work is never stored.
    # An upgrade waits for the new functions, so that those of the last release never meet the new format.
    database = connect(uri, bucket.name, upgrade=lambda database: None)
    store_secret(outputs["MongoDbSecret"], uri.encode())

    _step("Publishing the feeds file")
    _publish(feeds, publication, bucket)

    _step("Running chalice deploy")
    functions.configure(ROOT, stage, outputs)
    api = functions.deploy(ROOT, stage, bucket)
    upgrade_installation(database, bucket)
    gateway.configure(api["rest_api_id"], stage)
    if uncapped := concurrency.limit(ROOT, stage):
        _say(f"Warning: the account's Lambda quota is too low to cap {', '.join(uncapped)}, so the quota alone bounds")
        _say("their connections to MongoDB. Once Concurrent executions is 200 or more, deploy again.")

    url = str(smoke_url or api["rest_api_url"]).rstrip("/")
    _step(f"Trying {url}")
    smoke_test(database, bucket, url, _say)
    return url


def _mongodb_uri(secret: str) -> str:
    """Not from FEEDDOCK_MONGODB_URI, which may still be set for another stage or for this laptop."""
    uri = os.environ.get("ATLAS_URI") or (stored_secret(secret) or b"").decode()
    if not uri and sys.stdin.isatty():
        uri = click.prompt("The stage's MongoDB URI, with its database name", hide_input=True, err=True)
    if not uri:
        raise BadConfig("The stage has no MongoDB URI yet.", "Set ATLAS_URI, or deploy from a terminal to be asked.")
    return uri.strip()


def _publish(path: Path, publication: Publication | None, bucket: Bucket) -> None:
    if publication:
        publish(publication, bucket, stack.FEEDS_KEY)
        _say("\n".join([*publication.notes, f"{path.name}, with the feeds: {', '.join(publication.feeds) or 'none'}"]))
    elif bucket.list(stack.FEEDS_KEY):
        _say(f"There is no {path.name} here, so the stage keeps the one that it has.")
    else:
        bucket.put(stack.FEEDS_KEY, [b""])
        _say(f"There is no {path.name} yet. Write one, and run `feeddock config push`.")


def _step(title: str) -> None:
    click.secho(f"\n{title}", bold=True, err=True)


def _say(text: str) -> None:
    click.echo(text, err=True)


if __name__ == "__main__":
    main()
