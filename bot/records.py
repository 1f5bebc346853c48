"""Answers about the team's record: the ranking and an asset's history. Also takes a report of an incident."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from analysis.evidence.ranking import UNDISMISSED, rank_models
from analysis.findings.finding import State
from analysis.findings.timeline import timeline
from analysis.incidents.assess import assess_report
from blocks import answers, records
from blocks.kit import Json
from blocks.links import Links
from bot.parser import Ask
from bot.targets import look_up, unsettled
from ledger import findings, history
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.mirror import Snapshot
from ledger.privacy import Viewer


@dataclass(frozen=True)
class Records:
    database: Database
    context_loader: ContextLoader
    links: Links
    command: str
    timezone: str
    clock: Callable[[], datetime]

    def risk(self, snapshot: Snapshot, viewer: Viewer, provenance: str) -> Json:
        with self.database.read() as connection:
            around = self.context_loader.load(connection, snapshot.names, self.clock())
            cases = findings.in_state(connection, *UNDISMISSED)
        ranked = rank_models(snapshot.graph, viewer.precedent(around.precedent), viewer.listed(cases))
        return records.risk(ranked, self.links, provenance)

    def history(self, snapshot: Snapshot, ask: Ask, viewer: Viewer, provenance: str) -> Json:
        if not ask.names:
            return answers.which_one(self.command, "history orders")
        typed, found = look_up(snapshot.names, ask.names)
        if len(found.matches) != 1:
            return unsettled(snapshot.names, "history {}".format, typed, found)
        catalog, urn = snapshot.catalog, found.matches[0].urn
        with self.database.read() as connection:
            cases = findings.of_asset(connection, catalog.twins(urn))
            changes, incidents = history.past_changes(connection), history.confirmed(connection)
        moments = timeline(
            catalog, urn, viewer.changes(changes), viewer.listed(cases), viewer.incidents(incidents)
        )
        return records.history(catalog.ref(urn), moments, self.links, provenance)

    def report(self, snapshot: Snapshot, ask: Ask, user_id: str) -> Json:
        """Only proposes: the card goes the way of any other candidate incident."""
        now, zone = self.clock(), ZoneInfo(self.timezone)
        today = now.astimezone(zone).date()
        try:
            day = (
                {"": None, "today": today, "yesterday": today - timedelta(days=1)}[ask.day.casefold()]
                if not ask.day[:1].isdecimal()
                else date.fromisoformat(ask.day)
            )
        except ValueError:
            return records.how_to_report(self.command, f"{ask.day} is no date. ")
        if not ask.names or (day and not date(2000, 1, 1) <= day <= today):
            return records.how_to_report(
                self.command, "That day is not in the recent past. " * bool(ask.names)
            )
        typed, found = look_up(snapshot.names, ask.names)
        if len(found.matches) != 1:
            rest = (f" on {ask.day}" if ask.day else "") + (f": {ask.note}" if ask.note else "")
            return unsettled(snapshot.names, lambda urn: f"incident {urn}{rest}", typed, found)
        with self.database.read() as connection:
            around = self.context_loader.load(connection, snapshot.names, now, snapshot.error)
        began = datetime.combine(day, time(), zone) if day else None
        finding = assess_report(found.matches[0], began, ask.note, user_id, around)
        with self.database.write() as connection:
            return records.reported(findings.add(connection, finding, State.OPEN) is not None)
