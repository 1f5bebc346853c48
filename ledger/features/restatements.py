"""The findings of restated metrics, and the accepted history that each is measured against."""

from datetime import datetime

from sqlalchemy import Connection

from analysis.findings.finding import Case, Finding
from analysis.restatements import AcceptedHistory
from analysis.restatements.facts import RestatementFacts
from ledger import checkpoints, findings, outbox, tables
from ledger.codec import encode, storable
from ledger.features.incidents import CandidateEffects

ACCEPTED = "accepted history: "


def of_metric(connection: Connection, metric: str) -> list[Case[RestatementFacts]]:
    """Loads a metric's findings, oldest first."""
    named = tables.findings.c.metric == storable(metric.casefold())
    return [
        case for case in findings.where(connection, RestatementFacts, named) if case.facts.metric == metric
    ]


def drift_key(metric: str) -> str:
    """Names the history that a metric had before the small corrections that no card has told of."""
    return f"drift:{metric}"


def accepted(connection: Connection, key: str) -> AcceptedHistory | None:
    """Loads the history that is kept under a finding's key, or under a metric's `drift_key`."""
    return checkpoints.decoded(connection, ACCEPTED + key, AcceptedHistory, None)


def keep(connection: Connection, key: str, history: AcceptedHistory | None) -> None:
    if history:
        checkpoints.put(connection, ACCEPTED + key, encode(history))
    else:
        checkpoints.forget(connection, ACCEPTED + key)


class RestatementEffects(CandidateEffects[RestatementFacts]):
    """No verdict is recorded: each read goes by the findings' states, so an undo needs nothing either."""

    def after_storing(
        self,
        connection: Connection,
        finding_id: int,
        earlier: Finding[RestatementFacts] | None,
        finding: Finding[RestatementFacts],
        now: datetime,
    ) -> None:
        was, facts = earlier.facts if earlier else None, finding.facts
        if was is None or (was.restatement, was.proof) != (facts.restatement, facts.proof):
            outbox.chart(connection, finding_id, now)
