"""`feeddock check` and `feeddock config`."""

import shlex
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from chalicelib import wiring
from chalicelib.aws import stack
from chalicelib.cli.terminal import json_option, print_json, say
from chalicelib.core.errors import BadConfig


@click.command()
@click.argument("feeds", nargs=-1, metavar="[FEED]...")
@json_option
def check(feeds: tuple[str, ...], as_json: bool) -> None:
    """Try the feeds file, the database, the bucket and each feed."""
    from chalicelib.flows.operate import check as checking

    settings = wiring.Settings.from_environment()
    findings = checking.check(
        partial(wiring.read_config, settings.config),
        partial(wiring.open_bucket, settings),
        partial(wiring.mongodb_uri, settings),
        partial(wiring.bond, settings),
        feeds,
    )
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        for finding in findings:
            verdict, colour = ("ok    ", None) if finding.ok else ("FAILED", "red")
            say(f"{verdict}  {finding.part}: {finding.message}", fg=colour)
            if finding.hint:
                say(f"        {finding.hint}")
    if not all(finding.ok for finding in findings):
        raise SystemExit(1)


@click.group()
def config() -> None:
    """Publish the feeds file to a stage, or point this shell at one."""


@config.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@json_option
def push(file: Path | None, as_json: bool) -> None:
    """Check FILE, copy its secrets to Secrets Manager, and publish it to the bucket.

    Without FILE, it takes FEEDDOCK_CONFIG if that is a path, else feeds.STAGE.toml if there is one, else feeds.toml.
    """
    from chalicelib.flows.operate.push_settings import feeds_file, plan_publication, publish

    settings = wiring.Settings.from_environment()
    named = settings.config or ""
    url = named if named.startswith("s3://") else f"{(settings.bucket or '').rstrip('/')}/{stack.FEEDS_KEY}"
    if not url.startswith("s3://"):
        hint = 'Here the feeds file is read where it lies. To choose a stage: eval "$(feeddock config env STAGE)"'
        raise BadConfig("There is no stage to publish to, as FEEDDOCK_BUCKET is not an s3:// URL.", hint)
    file = file or (Path(named) if named and named != url else feeds_file(wiring.stage()))
    bucket, key = wiring.s3_place(url)
    publication = plan_publication(file, bucket.name)
    publish(publication, bucket, key)
    if as_json:
        print_json(
            {"url": url, "feeds": publication.feeds, "copied": list(publication.copies), "kept": publication.kept}
        )
        return
    for note in publication.notes:
        say(note, err=True)
    say(f"Published {file} to {url}. It takes effect within a minute.")


@config.command()
@click.argument("stage")
@json_option
def env(stage: str, as_json: bool) -> None:
    """Print the variables that point feeddock at a deployed stage. None holds a secret.

    \b
    Use it as: eval "$(feeddock config env prod)"
    """
    variables = {**stack.stage_environment(stage, stack.stage_outputs(stage)), "AWS_DEFAULT_REGION": stack.region()}
    if as_json:
        print_json(variables)
    else:
        click.echo("\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()))
