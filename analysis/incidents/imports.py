"""A team's past as one finding."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from analysis.evidence.precedent import PastChange
from analysis.findings.facts import BacklogFacts
from analysis.findings.finding import Finding
from analysis.findings.plans import fingerprint
from analysis.findings.severity import Severity
from analysis.findings.timeline import Incident
from analysis.incidents.backlog import Backlog
from analysis.wording import count


def assess_backlog(
    backlog: Backlog, changes: Sequence[PastChange], incidents: Sequence[Incident], now: datetime
) -> Finding | None:
    """None if it adds nothing. It keeps the rows that are on record, in case their own card is taken back."""
    known = {past.identity for past in changes if not past.is_pending}
    repeats = sum((old.change.urn, old.change.kind, old.at.date()) in known for old in backlog.changes)
    with_cause = {(own.asset, own.started_at.date()) for own in incidents if own.cause_id}
    any_cause = {(own.asset, own.started_at.date()) for own in incidents}
    repeats += sum(
        (old.asset, old.at.date()) in (any_cause if old.cause is None else with_cause)
        for old in backlog.incidents
    )
    if repeats == len(backlog.changes) + len(backlog.incidents):
        return None
    remarks = [f"On record already, and counted once: {repeats:,} of these."] if repeats else []
    sizes = f"{count(len(backlog.changes), 'past change')} and {count(len(backlog.incidents), 'incident')}"
    facts = BacklogFacts(replace(backlog, remarks=(*backlog.remarks, *remarks)))
    return Finding(
        f"backlog:{fingerprint([now, backlog])}", f"{sizes}, from {backlog.source}", Severity.LOW, now, facts
    )
