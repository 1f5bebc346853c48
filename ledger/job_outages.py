"""The jobs that are failing or hung, and what Slack has been told of them. Every process shares this."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from ledger import checkpoints
from ledger.codec import encode
from ledger.outages import Announced

SWEEP = "watch lineage"
_CHECKPOINT = "job outages"
_ABANDONED = timedelta(days=1)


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


@dataclass(frozen=True)
class OutageUpdate:
    outages: dict[str, JobOutage]
    begun: list[JobOutage]
    ended: list[JobOutage]


def load(connection: Connection) -> dict[str, JobOutage]:
    """Returns the outages by job. One that has ended stays for some hours, in case it comes back."""
    return checkpoints.decoded(connection, _CHECKPOINT, dict[str, JobOutage], {})


def store(connection: Connection, outages: Mapping[str, JobOutage]) -> None:
    checkpoints.put(connection, _CHECKPOINT, encode(dict(outages)))


def is_announced(connection: Connection, job: str) -> bool:
    outage = load(connection).get(job)
    return outage is not None and outage.announced.is_down


def reconcile(
    known: Mapping[str, JobOutage],
    seen: Mapping[str, Failure | None],
    is_exclusive: Mapping[str, bool],  # For each job of this process.
    calm: timedelta,
    now: datetime,
) -> OutageUpdate:
    """Updates the outages by the jobs `seen` in this process, each with its failure or None if it works.

    A job that fails like one that is announced already joins that notice. The recovery is told when the last
    job of a notice works again.
    """
    outages = {name: old for name, old in known.items() if not _is_obsolete(name, old, is_exclusive, now)}
    notices = {outage.notice for outage in outages.values() if outage.announced.is_down}
    failing = {name: failure for name, failure in seen.items() if failure}
    for name, failure in sorted(failing.items(), key=lambda item: item[1].duty.is_optional):
        old = outages.get(name)
        # Not written at every look, but often enough to outweigh a replica on which the job works.
        if old and old.is_failing and abs(now - old.seen_at) < calm / 2:
            continue
        before = old.announced if old else Announced()
        notice = old.notice if old and before.is_down else _notice_like(failure, outages) or name
        outages[name] = JobOutage(failure, notice, is_exclusive[name], now, True, before.failed(now))
    for name in seen.keys() & outages.keys() - failing.keys():
        if outages[name].is_exclusive or abs(now - outages[name].seen_at) >= calm:
            outages[name] = replace(outages[name], is_failing=False)
    down = {name: outage for name, outage in outages.items() if outage.announced.is_down}
    begun = [outage for outage in down.values() if outage.notice not in notices]
    ended: list[JobOutage] = []
    for notice in sorted(notices):
        covered = {name: outage for name, outage in down.items() if outage.notice == notice}
        if any(outage.is_failing for outage in covered.values()):
            continue
        after = {name: replace(old, announced=old.announced.worked(now)) for name, old in covered.items()}
        outages |= after
        if not any(outage.announced.is_down for outage in after.values()):
            ended += after.values()
    return OutageUpdate(outages, begun, ended)


def _notice_like(failure: Failure, outages: Mapping[str, JobOutage]) -> str | None:
    """Finds the notice of a similar failure. One about an optional job does not cover a required one."""
    for outage in outages.values():
        other = outage.failure
        is_alike = other.signature == failure.signature or other.duty == failure.duty
        if outage.announced.is_down and is_alike and (failure.duty.is_optional or not other.duty.is_optional):
            return outage.notice
    return None


def _is_obsolete(name: str, outage: JobOutage, is_exclusive: Mapping[str, bool], now: datetime) -> bool:
    """Whether it is long over, or of a job that the settings no longer have."""
    if outage.announced.is_forgotten(now):
        return True
    if name in is_exclusive:
        return False
    return any(is_exclusive.values()) if outage.is_exclusive else abs(now - outage.seen_at) > _ABANDONED
