"""The jobs that are failing or hung, and what Slack has been told of them. Every process shares this."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from ledger import checkpoints
from ledger.codec import encode
from ledger.flapping import Announced

SWEEP = "watch lineage"
_MARK = "job outages"


@dataclass(frozen=True, slots=True)
class JobPurpose:
    """What a job is for, in the words of its notices."""

    name: str  # "Watching metrics"
    loss: str  # "no metric can alert"
    is_optional: bool = False  # Its failure is told, but leaves the process ready.
    posts: bool = False  # While it fails, a notice in the outbox would not be delivered.
    reads_datahub: bool = False  # While the sweep fails too, the sweep's notice covers it.


@dataclass(frozen=True, slots=True)
class Failure:
    duty: JobPurpose
    cause: str
    signature: str  # Failures with the same one share a notice.
    is_hung: bool = False


@dataclass(frozen=True, slots=True)
class JobOutage:
    failure: Failure
    notice: str  # The job whose notice covers it, which may be itself.
    is_exclusive: bool
    seen_at: datetime  # When a process last saw it fail.
    is_failing: bool
    announced: Announced


def load(connection: Connection) -> dict[str, JobOutage]:
    """Returns the outages by job. One that has ended stays for some hours, in case it comes back."""
    return checkpoints.decoded(connection, _MARK, dict[str, JobOutage], {})


def store(connection: Connection, outages: Mapping[str, JobOutage]) -> None:
    checkpoints.put(connection, _MARK, encode(dict(outages)))


def is_announced(connection: Connection, job: str) -> bool:
    outage = load(connection).get(job)
    return outage is not None and outage.announced.is_down
