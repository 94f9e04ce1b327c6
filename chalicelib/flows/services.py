"""What flows work with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from chalicelib.core.progress import Progress
from chalicelib.flows.prepare.crew import Crew
from chalicelib.store.bucket.objects import Bucket
from chalicelib.store.mongo.database import Database

if TYPE_CHECKING:
    from chalicelib.core.config import Config


@dataclass(frozen=True)
class Services:
    database: Database
    bucket: Bucket
    config: Callable[[], "Config"]
    """The feeds file as it is now. Reading it may need S3, so a plain query never does."""
    notify: Callable[[str, str], None]
    """Sends an alert, given its subject and text."""
    crew: Crew | None = None
    progress: Progress = field(default_factory=Progress)
