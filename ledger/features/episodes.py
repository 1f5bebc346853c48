"""The findings of metrics' episodes, and the verdicts on them that the detector learns from."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, Select, delete, func, insert, select

from analysis.findings import State
from analysis.findings.finding import Case, Decision, Finding
from analysis.metrics import Feedback, Point, Verdict
from analysis.metrics.facts import EpisodeFacts
from ledger import findings, outbox, tables
from ledger.codec import storable
from ledger.features.incidents import CandidateEffects
from ledger.history import standing
from ledger.tables import decisions, feedback, readings, series


def feedback_for(connection: Connection, names: Sequence[str]) -> dict[str, list[Feedback]]:
    given: dict[str, list[Feedback]] = {name: [] for name in names}
    query = select(feedback).join(decisions).where(feedback.c.series.in_(names))
    for row in connection.execute(standing(query).order_by(feedback.c.id)):
        given[row.series].append(Feedback(row.alerted_at, Verdict(row.verdict), row.given_after))
    return given


def episodes(connection: Connection, name: str, most: int = 20) -> list[Case[EpisodeFacts]]:
    """Loads the latest findings of a series, or of all of a metric's series, oldest first."""
    row, name = tables.episodes.c, storable(name)
    about = (row.folded == name.casefold()) | row.series.in_(_series_of(name))
    latest = select(row.finding_id).where(about).distinct().order_by(row.finding_id.desc()).limit(most)
    return findings.where(connection, EpisodeFacts, tables.findings.c.id.in_(latest))


def lasting_until(connection: Connection, metric: str, moment: datetime) -> list[Case[EpisodeFacts]]:
    """Loads the metric's findings with an episode that had not ended before that moment, oldest first."""
    row, finding = tables.episodes.c, tables.findings.c
    lasts = row.ended_at.is_(None) | (row.ended_at >= moment)
    ids = select(row.finding_id).where(row.series.in_(_series_of(metric)), lasts)
    return findings.where(connection, EpisodeFacts, finding.id.in_(ids) & (finding.state != State.WITHDRAWN))


def fault_starts(connection: Connection, metric: str) -> dict[str, list[datetime]]:
    """Returns, by series, when the metric's latest episodes began, unless they were found to be no fault."""
    starts: dict[str, list[datetime]] = {}
    for case in episodes(connection, metric):
        for move in case.facts.moves if case.state in (State.OPEN, State.CONFIRMED, State.RESOLVED) else ():
            starts.setdefault(move.metric.name, []).append(move.onset)
    return starts


def on_recent_cards(connection: Connection, channel: str, group: str, since: datetime) -> list[Case]:
    """Loads the findings on the channel's cards of one group that have taken a metric since then."""
    row = tables.findings.c
    sharing = (row.channel == channel) & (row.card_group == group) & row.thread_ts.is_(None)
    recent = select(row.bundle).where(sharing, row.shown_at > since)
    return findings.cases_where(connection, row.bundle.in_(recent))


def points_at(connection: Connection, metric: str, at: datetime) -> dict[str, Point | None]:
    """Returns every series of the metric, each with its reading at that time if it has one."""
    then = (readings.c.series == series.c.name) & (readings.c.at == at)
    query = select(series.c.name, *readings.c["value", "expected", "low", "high"])
    rows = connection.execute(query.outerjoin(readings, then).where(series.c.metric == metric))
    return {name: None if value is None else Point(at, value, *band) for name, value, *band in rows}


def summed_points(
    connection: Connection, names: Sequence[str], since: datetime, until: datetime
) -> list[Point]:
    """Adds up these series and their bands, at the times when each of them has both."""
    sums = map(func.sum, readings.c["value", "expected", "low", "high"])
    query = select(readings.c.at, *sums).where(
        readings.c.series.in_(names), readings.c.at.between(since, until)
    )
    query = query.group_by(readings.c.at).having(func.count(readings.c.expected) == len(names))
    return [Point(*row) for row in connection.execute(query.order_by(readings.c.at))]


def _series_of(metric: str) -> Select[str]:
    return select(series.c.name).where(series.c.metric == metric)


class EpisodeEffects(CandidateEffects[EpisodeFacts]):
    def record(self, connection: Connection, case: Case[EpisodeFacts], decision: Decision) -> None:
        """Gives each series the verdict, from its next reading on, so a replay scores the rest as before."""
        super().record(connection, case, decision)
        if decision.verdict:
            alerts = {move.metric.name: move.episode.alerted_at for move in case.facts.moves}
            query = select(series.c.name, series.c.last_at).where(series.c.name.in_(alerts))
            latest = dict(connection.execute(query).all())
            rows = [
                {"series": name, "alerted_at": at, "given_after": latest.get(name, at)}
                for name, at in alerts.items()
            ]
            connection.execute(
                insert(feedback).values(decision_id=decision.id, verdict=decision.verdict), rows
            )

    def after_storing(
        self,
        connection: Connection,
        finding_id: int,
        earlier: Finding[EpisodeFacts] | None,
        finding: Finding[EpisodeFacts],
        now: datetime,
    ) -> None:
        ends = {storable(move.metric.name): move.episode.ended_at for move in finding.facts.moves}
        rows = [{"series": name, "folded": name.casefold(), "ended_at": end} for name, end in ends.items()]
        connection.execute(delete(tables.episodes).where(tables.episodes.c.finding_id == finding_id))
        connection.execute(insert(tables.episodes).values(finding_id=finding_id), rows)
        outbox.chart(connection, finding_id, now)
