"""A team's past as one finding, less what is on record already."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from analysis.backlog import Backlog
from analysis.findings import BacklogFacts, Finding
from analysis.plans import fingerprint
from analysis.precedent import PastChange
from analysis.severity import Severity
from analysis.timeline import Incident
from analysis.wording import count


def assess_backlog(
    backlog: Backlog, changes: Sequence[PastChange], incidents: Sequence[Incident], now: datetime
) -> Finding | None:
    """None if there is nothing new in it. One asset's like changes on one day are taken for the same."""
    known = {(past.change.urn, past.change.kind, past.seen_at.date()): past.id for past in changes}
    stored = [known.get((old.change.urn, old.change.kind, old.at.date())) for old in backlog.changes]
    on_record = {(incident.asset, incident.started_at.date()) for incident in incidents}
    new_incidents = tuple(old for old in backlog.incidents if (old.asset, old.at.date()) not in on_record)
    fresh = stored.count(None)
    if not (fresh or new_incidents):
        return None
    repeats = len(stored) - fresh + len(backlog.incidents) - len(new_incidents)
    remarks = (
        *backlog.remarks,
        *([f"{count(repeats, 'row')} on record already, and left out."] if repeats else []),
    )
    title = (
        f"{count(fresh, 'past change')} and {count(len(new_incidents), 'incident')}, from {backlog.source}"
    )
    facts = BacklogFacts(replace(backlog, incidents=new_incidents, remarks=remarks), tuple(stored))
    return Finding(f"backlog:{fingerprint([now, title])}", title, Severity.LOW, now, facts)
