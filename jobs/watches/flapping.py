"""Tells how a change that kept going back and forth has settled."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from analysis.changes.assess import NO_LONGER_IN_CATALOG, reassess_changes
from analysis.changes.facts import ChangeFacts
from analysis.changes.flaps import Flips, is_flapping
from analysis.changes.net import row_of
from analysis.evidence.precedent import PastChange
from analysis.findings import State
from analysis.findings.assessment import AssessmentContext
from analysis.findings.finding import Case, Finding
from blocks.cards import flapping as notes
from jobs.watch import Note, Raise, Revise, Update, Withdraw
from ledger import history, tables
from ledger.features.changes import ever_flapping


def has_settled(connection: Connection, twins: Sequence[str], now: datetime) -> bool:
    """Whether a change that was flapping on the asset has held still for long enough."""
    rows = history.told_changes(connection, tables.changes.c.urn.in_(twins)).changes
    flips = _flips(rows, now)
    return any(map(flips.settled, filter(is_flapping, ever_flapping(connection, twins))))


def review_flapping(
    case: Case[ChangeFacts],
    flapping: Sequence[Case[ChangeFacts]],
    rows: Sequence[PastChange],
    context: AssessmentContext,
) -> list[Update]:
    """Leaves its card alone while the flips go on. `rows` is its asset's history."""
    now = context.precedent.now
    flips = _flips(rows, now)
    on_asset = [other for other in flapping if other.finding.subject == case.finding.subject]
    cards = (flips.card_for(change, on_asset) or case for change in case.facts.changes)
    is_replaced = all(card.id > case.id for card in cards)
    if is_replaced and case.state is State.OPEN:
        return [Withdraw(case, "a later change has replaced it")]
    if not (settled := flips.settled(case)):
        return []
    ended = replace(case.finding, facts=replace(case.facts, flapping=settled.flapping))
    if not settled.changes or is_replaced:
        if case.state is State.OPEN:
            return [
                Revise(case, ended),
                Withdraw(case, "it has stopped flapping, and the change has not stayed"),
            ]
        is_told = case.is_ongoing and not is_replaced
        return [
            Revise(case, ended),
            *([Note(case, notes.settled(settled.flapping, True))] if is_told else []),
        ]
    stayed = replace(ended, facts=replace(ended.facts, replayed_through=settled.last_finding))
    its_rows = [row for row in rows if row.finding_id == case.id]
    if case.state is State.DISMISSED:
        # What was dismissed was a change that always went away again.
        anew = replace(ended, key=f"settled {ended.key}", found_at=now)
        finding = reassess_changes(anew, settled.changes, its_rows, context)
        return [Revise(case, ended), *([_raised(finding, its_rows)] if finding else [])]
    if case.state is State.OPEN:
        if not (finding := reassess_changes(stayed, settled.changes, its_rows, context)):
            return [Withdraw(case, f"{case.facts.asset.name} {NO_LONGER_IN_CATALOG}")]
        stayed = finding
    return [
        Revise(case, stayed, "it has stopped flapping"),
        Note(case, notes.settled(settled.flapping, False)),
    ]


def _flips(rows: Sequence[PastChange], now: datetime) -> Flips:
    return Flips([row for row in rows if row.deploy.startswith("sweep")], now)


def _raised(finding: Finding[ChangeFacts], rows: Sequence[PastChange]) -> Raise:
    def remember(connection: Connection, finding_id: int) -> None:
        # These are no new steps, so they are no sweep's.
        restated = (replace(row_of(change, rows), change=change) for change in finding.facts.changes)
        history.add_changes(
            connection, (replace(r, deploy="settled", finding_id=finding_id) for r in restated)
        )

    return Raise(finding, then=remember)
