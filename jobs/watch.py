"""The interface between a watch and the reconciler: what the watch is given, and what it may ask for."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Protocol

from sqlalchemy import Connection

from analysis.findings import State
from analysis.findings.assessment import AssessmentContext
from analysis.findings.finding import Case, Finding, SomeFacts
from blocks.kit import Json
from ledger import findings, staging
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.job_outages import JobPurpose
from ledger.mirror import Snapshot
from ledger.outages import Outage
from ledger.staging import RowChange


@dataclass(frozen=True)
class Raise:
    finding: Finding
    state: State = State.OPEN
    note: str = ""  # Why it is not posted, if it is not.
    then: Callable[[Connection, int], object] | None = None  # Stores the feature's rows for the new id.
    rows: Sequence[RowChange] = ()  # As `then`, for rows that may be too many for one transaction.


@dataclass(frozen=True)
class Revise:
    case: Case
    finding: Finding
    note: str = ""  # Why, if that changes what a click would write.
    outdates: bool = False  # Its buttons stop working, even if its plan is the same.
    stays_quiet: bool = False  # Otherwise a finding that precedent kept quiet is posted.


@dataclass(frozen=True)
class Withdraw:
    case: Case
    note: str


@dataclass(frozen=True)
class Note:
    """A reply in the thread of a finding's card."""

    case: Case
    message: Json


@dataclass(frozen=True)
class Outages:
    """What the watch tried to see, each with the reason why it could not, or "" if it could."""

    causes: Mapping[Outage, str]


@dataclass(frozen=True)
class StoreRows:
    """Writes the feature's own rows. It returns False if what the watch read is out of date."""

    write: Callable[[Connection], bool | None]


@dataclass(frozen=True)
class BulkRows:
    """Any number of the feature's own rows. If they are many, they arrive just after their batch."""

    rows: Sequence[RowChange]


Update = Raise | Revise | Withdraw | Note | Outages | StoreRows | BulkRows
# Each batch is applied whole or not at all, and before the watch is asked for the next.
Batches = Iterable[Sequence[Update]]


@dataclass(frozen=True)
class Round:
    """What a watch works from. It reads the database as it likes, and writes only through its updates."""

    database: Database
    snapshot: Snapshot
    context_loader: ContextLoader
    now: datetime
    has_new_settings: bool = False  # What it finds now was there before, for all that it knows.

    def __post_init__(self) -> None:
        """Lets each round, and each renewal of one, begin with every committed row in its table."""
        staging.write_owed(self.database)

    @cached_property
    def context(self) -> AssessmentContext:
        with self.database.read() as connection:
            return self.context_loader.load(connection, self.snapshot.names, self.now, self.snapshot.error)

    def cases(self, kind: type[SomeFacts], *states: State) -> list[Case[SomeFacts]]:
        return self.database.query(findings.of_kind, kind, *states)


class Watch(Protocol):
    name: str  # Stored, with its checkpoint and its failures.
    duty: JobPurpose  # What people are told has stopped, if it keeps failing.
    follows_sweep: bool = True  # Otherwise it has a job of its own in the timetable.
    reads_cells: bool = False  # Then an unexpected error's message, which may quote one, is withheld.
    # A fingerprint of its settings, if it need observe each state of the catalog only once under them.
    settings: str = ""

    @abstractmethod
    def observe(self, current: Round) -> Batches:
        """Looks for what is new. This may be slow and use the network: no transaction is open."""

    def review(self, current: Round) -> Batches:
        """Keeps its cards true, from the mirror and the ledger alone. It runs after sweeps and decisions."""
        return ()


def revised(case: Case, finding: Finding, note: str = "", outdates: bool = False) -> list[Update]:
    """Returns the update that gives the case this finding, if it differs."""
    return [] if finding == case.finding else [Revise(case, finding, note, outdates)]
