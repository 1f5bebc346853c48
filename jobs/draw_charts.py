"""Delivers the outbox's chart lane: draws a metric, uploads it, and has its card redrawn with it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis.errors import HeadwaterError
from analysis.findings.facts import Facts
from analysis.incidents.facts import Candidate
from analysis.measuring import Standing
from analysis.metrics import Reading
from analysis.metrics.facts import EpisodeFacts
from analysis.restatements.facts import RestatementFacts
from blocks.chart import BeforeAndAfter, Panel, chart_png
from connectors.slack.client import BusyError, OutcomeUnknownError, Slack
from jobs.failures import cause
from jobs.watches.episodes import episode_panel
from ledger import availability, findings, outbox, tables, tallies
from ledger.database import Database
from ledger.outbox import Lane, OutboxItem
from ledger.queues import backoff

log = logging.getLogger(__name__)

_MOST_ATTEMPTS, _IN_A_ROW = 5, 2


@dataclass(frozen=True)
class ChartDelivery:
    database: Database
    slack: Slack
    clock: Callable[[], datetime]

    def run(self) -> None:
        while item := self.database.query(outbox.next_due, Lane.CHART, self.clock()):
            try:
                self._draw(item)
            except Exception as error:
                if availability.outage_behind(error):
                    raise
                log.warning(
                    "A card goes without its chart. %s", error, exc_info=not isinstance(error, HeadwaterError)
                )
                with self.database.write() as connection:
                    if isinstance(error, BusyError | OutcomeUnknownError) and item.attempts < _MOST_ATTEMPTS:
                        asked = timedelta(seconds=getattr(error, "retry_after", 0))
                        until = self.clock() + max(asked, backoff(item.attempts))
                        outbox.postpone(connection, item, cause(error), until)
                    else:
                        outbox.finish(connection, item.id, cause(error))

    def raise_if_failing(self) -> None:
        """Raises from the time that several charts in a row have failed until one is drawn again."""
        with self.database.read() as connection:
            if tallies.failed_charts(connection, _IN_A_ROW) == _IN_A_ROW:
                raise HeadwaterError(
                    "The latest charts could not be drawn or uploaded. Headwater’s log has the cause, "
                    "and `headwater doctor` checks the scopes."
                )

    def _draw(self, item: OutboxItem) -> None:
        with self.database.read() as connection:
            [case] = findings.cases_where(connection, tables.findings.c.id == item.finding_id)
            settled = outbox.waiting(connection, Lane.CHART, item.finding_id or 0)
            panel = _panel(connection, case.facts)
        picture = chart_png([panel])
        file_id = self.slack.upload(None, "chart.png", panel.title, picture)
        with self.database.write() as connection:
            findings.attach_chart(connection, case.id, file_id, self.clock())
            for item_id in settled:
                outbox.finish(connection, item_id)


def _panel(connection: Connection, facts: Facts) -> Panel | BeforeAndAfter:
    match facts:
        case EpisodeFacts():
            standing = [
                s for s in facts.suspects[:3] if not (s.revert and s.revert.standing is Standing.RULED_OUT)
            ]
            markers = [(s.seen_at, str(n)) for n, s in enumerate(standing, 1) if s.seen_at]
            return replace(episode_panel(connection, facts), markers=markers, reverted=_reverted(facts))
        case RestatementFacts():
            return BeforeAndAfter(
                facts.metric, facts.unit, facts.timezone, facts.restatement.chart, _reverted(facts)
            )
    raise HeadwaterError(f"A finding of the kind {facts.kind} has no chart.")


def _reverted(facts: Candidate) -> tuple[Reading, ...]:
    return facts.proof.line if facts.proof else ()
