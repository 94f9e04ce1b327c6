"""A delivery as it is saved. flows/load/states.py has the steps of its life."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from chalicelib.core.answers.receipts import DeliveryKind, ListedIssue, ListedSheet, Outcome, Status, UndoOutcome
from chalicelib.core.catalog import Fields
from chalicelib.core.config import Feed
from chalicelib.core.requests import Intent
from chalicelib.merge.ranking import Ranking
from chalicelib.merge.scope import Scope
from chalicelib.store.bucket.objects import Stored
from chalicelib.store.mongo.pulls.remote_files import FileState

Task = Literal["load", "roll back", "undo", "reject", "archive"]


class Summary(Struct):
    """What the parts of a file that have been read so far add up to."""

    parts: int = 0
    read: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: int = 0
    rejected: int = 0
    """These four count the rows that are in no batch."""
    rejected_ids: set[str] = set()
    rejected_groups: set[tuple[str | None, tuple[str | None, ...]]] = set()
    issue_count: int = 0
    issues: list[ListedIssue] = []
    sheets: list[ListedSheet] = []
    sheet_names: list[str] = []
    members: list[str] = []
    """These two name those that were loaded."""
    set_aside: int = 0
    errors: list[str] = []
    cut_off: bool = False
    excerpt: bool = False
    fields: Fields = {}
    id_keys: list[str | None] = []


class Reading(Struct, frozen=True):
    """What one delivery said, as it was read when it was loaded or by a later replay."""

    delivery: int
    turn: int
    """Its place in the order."""
    feed: str
    read_by: int
    fields: Fields = {}
    scope: Scope | None = None
    sheet_names: list[str] = []
    stamps: tuple[int, int] = (0, 0)
    """The journal entries that hold its rows, from the first up to but not including the second."""
    staged: list[str] = []
    """For a replay, the saved batches that hold them."""
    settings: Feed | None = None
    """For a replay, those that it read the file by, where they are not its own."""
    members: list[str] = []


class SavedWork(Struct, frozen=True):
    """What a later loader needs to go on with a load."""

    summary: Summary = field(default_factory=Summary)
    staged: list[str] = []
    complete: bool = False
    scope: Scope | None = None


class Redo(Struct, frozen=True):
    """What a turn decided by the history and the feeds file of its day, and a rebuild must not decide anew."""

    pinned: dict[str, list[str]] = {}
    """For `load --correct`, the keys that it pinned, by ID."""
    replayed: dict[int, Feed | None] = {}
    """For a replay, the deliveries whose files it read, each with its reading's settings."""


class Delivery(Intent, kw_only=True):
    number: int = field(name="_id")
    turn: int
    """Its latest place in the queue."""
    feed: str
    collection: str
    file: str
    received: datetime
    status: Status | Literal["void"] = "waiting"
    """A void delivery is a second registration of an object that had just been archived. It is never shown."""
    task: Task | None = None
    queued: datetime | None = None
    stored: Stored | None = None
    """The object that it arrived as."""
    archive: str | None = None
    """The key of its bytes once they have left landing/."""
    pulled: FileState | None = None
    """What the pull that landed it knew of the partner's file."""
    approved: bool = False
    ids_confirmed: bool = False
    """It shares IDs with other feeds but differs in most values, and was approved: the records are the same things."""
    settings: Feed | None = None
    """The feed as it stood when loading began."""
    ranking: Ranking | None = None
    """The collection's, as it stood when the latest task began."""
    across_feeds: bool = False
    """Whether database format 1 loaded it into records that several feeds share. A rebuild merges it as that did."""
    tries: int = 0
    try_epoch: int = 0
    interrupted: bool = False
    """Whether a loader vanished while at work on it. That loader may only be paused."""
    resumable: bool = False
    """Whether its batches are staged in the bucket."""
    saved: SavedWork | None = None
    written: int | None = None
    """How many of the saved batches are surely written. None until it is known not to be held."""
    readings: list[Reading] = field(default_factory=list)
    outcome: Outcome = field(default_factory=Outcome)
    error: str | None = None
    untold: bool = False
    """Whether an alert about it is due."""
    retried_as: str | None = None
    """The id of its latest retry."""
    dismissed: bool = False
    """Whether a person has taken its problem off its feed."""
    finished: datetime | None = None
    loaded_turn: int | None = None
    undone: UndoOutcome | None = None
    undone_at: datetime | None = None
    rewrites: list[tuple[int, int]] = field(default_factory=list)
    """For its replay and its undo: the turn that each reached back to, and its own."""
    redo: Redo | None = None
    """Set while a rebuild takes its turn again."""
    difference: str | None = None
    """How a rebuild came out otherwise than the ledger says, until that has been reported."""

    @property
    def id(self) -> str:
        return str(self.number)

    @property
    def kind(self) -> DeliveryKind:
        return self.request.kind if self.request else "file"

    @property
    def time_of_undo(self) -> datetime:
        """Database format 1 kept only its whole seconds."""
        assert self.undone and self.undone.time
        return self.undone_at or datetime.fromisoformat(self.undone.time).replace(tzinfo=None)

    @property
    def arrival(self) -> int:
        """Its place among the files as they first came, which no hold or retry moves."""
        return self.first_arrival or self.number


def redo_of(intent: Intent) -> Redo | None:
    return intent.redo if isinstance(intent, Delivery) else None
