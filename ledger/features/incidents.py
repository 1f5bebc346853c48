"""Proposes a team's past as one finding. Its incidents are recorded only by the decision that approves it."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from analysis.catalog import urns
from analysis.evidence.precedent import PastChange
from analysis.findings.facts import BacklogFacts
from analysis.findings.finding import Finding, State
from analysis.incidents.backlog import Backlog
from analysis.incidents.imports import assess_backlog
from ledger import findings, history


def propose(connection: Connection, backlog: Backlog, now: datetime) -> Finding | None:
    """None if all of it is on record already, or the very same is waiting in an earlier card."""
    waiting = [case.finding.facts for case in findings.in_state(connection, State.OPEN)]
    if any(
        isinstance(f, BacklogFacts) and replace(f.backlog, remarks=backlog.remarks) == backlog
        for f in waiting
    ):
        return None
    finding = assess_backlog(backlog, history.past_changes(connection), history.confirmed(connection), now)
    finding_id = findings.add(connection, finding, State.OPEN) if finding else None
    if finding_id is None:
        return None
    rows = (
        PastChange(
            *(0, f"import {finding_id}.{old.deploy}", old.at, old.change, None),
            *(
                old.author if urns.is_urn(old.author) else old.author.casefold(),
                old.documented,
                old.author_left,
            ),
            finding_id=finding_id,
        )
        for old in backlog.changes
    )
    history.add_changes(connection, rows)
    return finding
