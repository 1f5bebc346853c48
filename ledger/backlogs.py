"""Proposes a team's past as one finding. Its incidents are recorded only by the decision that approves it."""

from datetime import datetime

from sqlalchemy import Connection

from analysis import urns
from analysis.assess.backlog import assess_backlog
from analysis.backlog import Backlog
from analysis.findings import BacklogFacts, Finding, State
from analysis.precedent import PastChange
from analysis.timeline import Incident
from ledger import findings, history


def propose(connection: Connection, backlog: Backlog, now: datetime) -> Finding | None:
    """None if all of it is on record already, or is waiting in an earlier card."""
    waiting = (case.finding.facts for case in findings.in_state(connection, State.OPEN))
    offered = (old for facts in waiting if isinstance(facts, BacklogFacts) for old in facts.backlog.incidents)
    proposed = [Incident(old.asset, old.at, old.title, None, None) for old in offered]
    finding = assess_backlog(
        backlog, history.past_changes(connection), [*history.confirmed(connection), *proposed], now
    )
    if finding and isinstance(facts := finding.facts, BacklogFacts):
        finding_id = findings.add(connection, finding, State.OPEN)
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
            for old, stored in zip(backlog.changes, facts.stored, strict=True)
            if stored is None
        )
        history.add_changes(connection, rows)
    return finding
