"""Brings open findings into line with the mirror and the history: a card shows what a click would write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis.changes.assess import reassess_changes, why_unposted
from analysis.findings.context import AssessmentContext
from analysis.findings.delivery import Unsent
from analysis.findings.facts import ChangeFacts, EpisodeFacts, ReportFacts
from analysis.findings.finding import Case, Finding, State
from analysis.incidents.assess import reassess_candidate
from ledger import findings, outbox
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.mirror import Mirror
from ledger.outbox import Lane


@dataclass(frozen=True)
class Refresh:
    database: Database
    mirror: Mirror
    context_loader: ContextLoader
    clock: Callable[[], datetime]
    also: Sequence[Callable[[], None]] = ()  # Findings that are kept true elsewhere.

    def run_if_owed(self) -> None:
        """A decision that changes the history asks for it through the outbox."""
        with self.database.read() as connection:
            owed = outbox.waiting(connection, Lane.REFRESH, None)
        if owed and not self.mirror.snapshot().damage.lost:
            for run in (*self.also, self.run):
                run()
            with self.database.write() as connection:
                for item_id in owed:
                    outbox.finish(connection, item_id)

    def run(self) -> None:
        snapshot, now = self.mirror.snapshot(), self.clock()
        if snapshot.damage.lost:
            return  # What the mirror has lost would be taken for deleted.
        with self.database.read() as connection:
            if not (cases := findings.in_state(connection, State.OPEN, State.QUIET)):
                return
            around = self.context_loader.load(connection, snapshot.names, now, snapshot.error)
        for case in cases:
            match facts := case.finding.facts:
                case ChangeFacts():
                    finding, note = reassess_changes(case.finding, facts, around)
                case EpisodeFacts() | ReportFacts():
                    finding = reassess_candidate(case.finding, facts, around)
                    note = "what it reaches or would write has changed"
                case _:
                    continue
            if case.state is State.QUIET:
                with self.database.write() as connection:
                    _review_quiet(connection, case, finding, around)
            elif finding != case.finding:
                with self.database.write() as connection:
                    if finding is None:
                        findings.withdraw(connection, case, note, now)
                    else:
                        findings.bring_up_to_date(connection, case, finding, note, now)


def _review_quiet(
    connection: Connection, case: Case, finding: Finding | None, around: AssessmentContext
) -> None:
    """One that precedent kept quiet is posted after all if that changes within its waiting period."""
    now, waiting = around.precedent.now, timedelta(days=around.precedent.options.waiting_days)
    unposted = why_unposted(finding, around.graph.catalog) if finding else "it no longer holds"
    if finding and not unposted:
        findings.surface(
            connection, case, finding, "it was kept quiet when it was seen, and its risk has risen since", now
        )
    elif unposted != Unsent.RATED_LOW or now - case.finding.found_at > waiting:
        findings.compare_and_set(connection, case, state=State.UNPOSTED)
