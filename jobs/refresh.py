"""Brings open findings into line with the mirror, so that what a card shows is what a click would write."""

from datetime import datetime

from analysis.assess.change import reassess_changes
from analysis.assess.episode import Surroundings, reassess_episode
from analysis.findings import ChangeFacts, EpisodeFacts, State
from analysis.precedent import EvidenceOptions
from ledger import findings, mirror
from ledger.database import Database
from ledger.mirror import Snapshot


def refresh_open_findings(
    database: Database, snapshot: Snapshot, options: EvidenceOptions, now: datetime
) -> None:
    with database.read() as connection:
        cases = findings.in_state(connection, State.OPEN)
        history = mirror.past_changes(connection) if cases else []
    around = Surroundings(snapshot.names, history, options, snapshot.error)
    for case in cases:
        match facts := case.finding.facts:
            case ChangeFacts():
                finding, note = reassess_changes(case.finding, facts, snapshot.graph, history, options)
            case EpisodeFacts():
                finding, note = (
                    reassess_episode(case.finding, facts, around),
                    "what it reaches or would write has changed",
                )
            case _:
                continue
        if finding == case.finding:
            continue
        with database.write() as connection:
            if finding is None:
                findings.withdraw(connection, case, note, now)
            else:
                findings.bring_up_to_date(connection, case, finding, note, now)
