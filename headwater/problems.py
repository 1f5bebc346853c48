"""What the database says is not being watched or done. /readyz, /metrics and `doctor` all read this."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis.wording import count, listed, span
from ledger import job_outages, outages, stuck_posts
from ledger.job_outages import SWEEP, Failure
from ledger.outages import OF_THE_SWEEP, OutageKind

_UNREPORTED = timedelta(minutes=2)
_OUTAGES = {
    OutageKind.UNREADABLE: ("metric", "cannot be read"),
    OutageKind.UNMEASURED: ("model", "cannot be measured for proxies"),
    OutageKind.CLONE_UNREAD: ("clone", "cannot be followed"),
    OutageKind.CARDS_HELD: ("channel", "with cards held back"),
    OutageKind.EMPTY_CATALOG: ("catalog", "is empty"),
    OutageKind.NO_DATA: ("metric", "without data for the latest period"),
    OutageKind.UNPLACED: ("metric", "not tied to an asset"),
}
_STILL_WATCHED = (OutageKind.EMPTY_CATALOG, OutageKind.NO_DATA, OutageKind.UNPLACED, OutageKind.CLONE_UNREAD)


@dataclass(frozen=True)
class Problem:
    summary: str  # Anyone may read it, so it names no host and nothing from the catalog.
    detail: str
    is_minor: bool = False
    job: str = ""


def stored(connection: Connection, now: datetime) -> list[Problem]:
    found = [
        of_job(name, outage.failure)
        for name, outage in job_outages.load(connection).items()
        # A job that every replica runs has stopped failing if the replica on which it failed has gone.
        if outage.is_failing and (outage.is_exclusive or abs(now - outage.seen_at) < _UNREPORTED)
    ]
    standing = outages.standing(connection)
    for kind in OutageKind:
        causes = {outage.name: cause for outage, cause in standing.items() if outage.kind is kind}
        if not causes:
            continue
        first = next(iter(causes.values()))
        if kind in OF_THE_SWEEP:
            found.append(Problem("DataHub cannot be read.", first, job=SWEEP))
        else:
            noun, state = _OUTAGES[kind]
            summary = f"{count(len(causes), noun)} {state}."
            found.append(Problem(summary, f"{listed(list(causes))}: {first}", kind in _STILL_WATCHED))
    if stuck := stuck_post(connection, now):
        found.append(stuck)
    return found


def of_job(name: str, failure: Failure) -> Problem:
    summary = f"The job “{name}” {'has overrun its deadline' if failure.is_hung else 'keeps failing'}."
    return Problem(summary, f"So {failure.duty.loss}. {failure.cause}", failure.duty.is_optional, name)


def stuck_post(connection: Connection, now: datetime) -> Problem | None:
    if not (stuck := stuck_posts.oldest(connection, now)):
        return None
    where = "the main channel (slack.channel)" if stuck.channel is None else f"channel {stuck.channel}"
    detail = (
        "" if stuck.channel == "" else f"It is for {where}.",
        # Any other error is a bug's own text, which may quote anything.
        stuck.error if stuck.error.startswith("Slack ") else "",
        "`headwater doctor` checks the token and each channel.",
    )
    summary = f"A card or notice has waited {span(now - stuck.queued_at)} for Slack."
    return Problem(summary, " ".join(filter(None, detail)))
