"""A database in format 1, loaded by the release that wrote that format."""

import subprocess

from benchmarks.features.partners import Model, Partners, Said
from benchmarks.features.scene import Scale, past_days, write_csv
from benchmarks.harness import Site
from tests.store.format1 import release

_LOAD_EACH = """
import sys
from chalicelib.cli.main import feeddock
for feed, file in zip(sys.argv[1::2], sys.argv[2::2]):
    feeddock.main(["load", file, "--feed", feed], standalone_mode=False)
"""


def loaded_by_release(site: Site, scale: Scale, seed: int) -> Model:
    partners, model, settings = Partners(scale.records, seed), Model(), site.settings
    first = [Said("studio", partners.titles), Said("critic", partners.reviews)]
    arguments = []
    for number, said in enumerate([*first, *past_days(partners, scale.past + 1)], 1):
        model.deliveries[str(number)] = said
        arguments += [said.feed, write_csv(site.folder / f"{number}.csv", said.rows)]
    if not release.check_out(checkout := site.folder / "release"):
        raise SystemExit(f"The migration is timed from the commit {release.COMMIT}, which git lacks here.")
    (site.folder / "feeds.toml").write_text("[feeds.studio]\n[feeds.critic]\n")
    site.database.client.drop_database(site.database)
    places = {"FEEDDOCK_CONFIG": settings.config, "FEEDDOCK_MONGODB_URI": site.uri, "FEEDDOCK_BUCKET": settings.bucket}
    if release.start(checkout, places, "-c", _LOAD_EACH, *arguments, stdout=subprocess.DEVNULL).wait():
        raise SystemExit("The release did not load the files.")
    return model
