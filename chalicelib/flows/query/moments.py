"""The moment that an answer is read at: the latest at which no delivery was part way through what it reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from chalicelib.core.catalog import Catalog
from chalicelib.store.mongo.answers import snapshots
from chalicelib.store.mongo.answers.snapshots import ClusterTime
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.arrivals.deliveries import Running
from chalicelib.store.mongo.cache import DatabaseCache
from chalicelib.store.mongo.contents.catalogs import read_catalog
from chalicelib.store.mongo.database import Database
from chalicelib.store.mongo.leases import LOADERS, LeaseState, epoch_of, is_free, loader_of

_MOST_STEPS_BACK = 4


class _State(NamedTuple):
    """One collection at one moment."""

    lease: LeaseState | None
    running: Running | None
    catalog: Catalog | None


_idle: DatabaseCache[_State] = DatabaseCache()
"""Only a lease's holder changes a collection. So while a free lease stays the same, nothing else need be read."""


@dataclass
class Moment:
    database: Database
    time: ClusterTime | None
    """Its cluster time. With none, reads see the database as it then is."""
    states: dict[str, _State]
    disturbed: bool = False

    @property
    def snapshot(self) -> Database:
        return snapshots.database_at(self.database, self.time)

    @property
    def between_deliveries(self) -> bool:
        return not any(state.running for state in self.states.values())

    @property
    def versions(self) -> list[str]:
        """Between deliveries, two moments with the same versions have the same records."""
        return [str(state.catalog and state.catalog.version) for state in self.states.values()]

    def catalog(self, collection: str) -> Catalog | None:
        return self.states[collection].catalog

    def lose_snapshot(self) -> None:
        """A loader that was at work then may since have written, and rolled back, with no other trace."""
        self.time = None
        self.disturbed = any(state.lease and not is_free(state.lease) for state in self.states.values())

    def was_undisturbed(self) -> bool:
        """Whether all that was read up to now is of this moment, and of whole deliveries."""
        if self.disturbed or not self.between_deliveries:
            return False
        if self.time is not None:
            return True
        later = moment_now(self.database, self.states)
        return later.between_deliveries and (later.versions, later._epochs) == (self.versions, self._epochs)

    @property
    def _epochs(self) -> list[int]:
        return [epoch_of(state.lease) for state in self.states.values()]


def whole_moment(database: Database, collections: Iterable[str]) -> Moment:
    """Now, or just before the deliveries that are under way. If no snapshot of that is left, now all the same."""
    present = moment_now(database, collections)
    moment: Moment | None = present
    for _ in range(_MOST_STEPS_BACK):
        if moment is None or moment.between_deliveries or moment.time is None:
            break
        began = min(state.running.began or "" for state in moment.states.values() if state.running)
        moment = moment_at(database, present.states, began) if "" < began <= moment.time else None
    return moment if moment and moment.between_deliveries else present


def moment_now(database: Database, collections: Iterable[str]) -> Moment:
    names = list(dict.fromkeys(collections))
    if not names:
        return Moment(database, None, {})
    lease, time = snapshots.find_now(database, LOADERS, names[0])
    return _read(database, time, names, {names[0]: lease}) or _without_snapshot(database, names)


def moment_at(database: Database, collections: Iterable[str], time: ClusterTime) -> Moment | None:
    """None if MongoDB no longer has its snapshot."""
    return _read(database, time, list(collections), {})


def _without_snapshot(database: Database, names: list[str]) -> Moment:
    return Moment(database, None, {name: _state(database, None, name, loader_of(database, name)) for name in names})


def _read(
    database: Database, time: ClusterTime | None, names: list[str], leases: dict[str, LeaseState | None]
) -> Moment | None:
    with snapshots.unless_gone():
        leases |= {name: loader_of(snapshots.database_at(database, time), name) for name in names if name not in leases}
        return Moment(database, time, {name: _state(database, time, name, leases[name]) for name in names})
    return None


def _state(database: Database, time: ClusterTime | None, collection: str, lease: LeaseState | None) -> _State:
    known = _idle.get(database, collection)
    if known and known.lease == lease:
        return known
    snapshot = snapshots.database_at(database, time)
    state = _State(lease, deliveries.running(snapshot, collection), read_catalog(snapshot, collection))
    if lease and is_free(lease):
        _idle.put(database, collection, state)
    return state
