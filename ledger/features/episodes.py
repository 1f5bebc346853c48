"""The findings of metrics' episodes, and the verdicts on them that the detector learns from."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, insert, select

from analysis.findings.finding import Case, Decision, Finding
from analysis.metrics import Feedback, Verdict
from analysis.metrics.facts import EpisodeFacts
from ledger import findings, outbox, tables
from ledger.codec import storable
from ledger.features.incidents import CandidateEffects
from ledger.history import standing
from ledger.tables import decisions, feedback, series


def feedback_for(connection: Connection, names: Sequence[str]) -> dict[str, list[Feedback]]:
    given: dict[str, list[Feedback]] = {name: [] for name in names}
    query = select(feedback).join(decisions).where(feedback.c.series.in_(names))
    for row in connection.execute(standing(query).order_by(feedback.c.id)):
        given[row.series].append(Feedback(row.alerted_at, Verdict(row.verdict), row.given_after))
    return given


def episodes(connection: Connection, name: str, most: int = 20) -> list[Case[EpisodeFacts]]:
    """Loads the series' latest findings, oldest first."""
    row = tables.findings.c
    latest = select(row.id).where(row.metric == storable(name.casefold())).order_by(row.id.desc()).limit(most)
    return findings.where(connection, EpisodeFacts, row.id.in_(latest)) if name else []


class EpisodeEffects(CandidateEffects[EpisodeFacts]):
    def record(self, connection: Connection, case: Case[EpisodeFacts], decision: Decision) -> None:
        """Records a verdict. It counts from the next reading on, so a replay scores the others as before."""
        super().record(connection, case, decision)
        if decision.verdict:
            name, alerted_at = case.facts.metric.name, case.facts.episode.alerted_at
            latest = connection.scalar(select(series.c.last_at).where(series.c.name == name)) or alerted_at
            row = {
                "series": name,
                "alerted_at": alerted_at,
                "verdict": decision.verdict,
                "given_after": latest,
            }
            connection.execute(insert(feedback).values(decision_id=decision.id, **row))

    def after_storing(
        self,
        connection: Connection,
        finding_id: int,
        earlier: Finding[EpisodeFacts] | None,
        finding: Finding[EpisodeFacts],
        now: datetime,
    ) -> None:
        outbox.chart(connection, finding_id, now)
