"""Bringing an installation that an earlier release wrote up to date: its database, and then its bucket."""

from chalicelib.flows.intake.ledger_turns import record_earlier_turns
from chalicelib.flows.migrate.spelling import spelling
from chalicelib.flows.services import Services
from chalicelib.store.bucket.objects import LANDING
from chalicelib.store.mongo.database import database_errors
from chalicelib.store.mongo.migrations.from_format1 import upgrade_database
from chalicelib.store.mongo.migrations.intents import move_intents


def upgrade(services: Services) -> None:
    """It needs no feeds file, and does nothing to an installation that is up to date."""

    def fill_bucket() -> None:
        move_intents(services.database, services.bucket, services.bucket.list(LANDING))
        record_earlier_turns(services)

    with database_errors():
        upgrade_database(services.database, spelling, services.progress, fill_bucket)
