"""Proposes a recall, or its release. Each is only a card, which an approver decides."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from analysis.errors import HeadwaterError
from analysis.findings import redaction
from analysis.findings.facts import RecallFacts, ReleaseFacts
from analysis.findings.finding import Case, State
from analysis.graph.names import Target
from analysis.recall import Fate, Period, RecallOptions, Window, signals
from analysis.recall.assess import assess_recall
from analysis.recall.periods import parse_period
from analysis.recall.release import assess_release
from blocks import actions, kit, recall_form
from blocks.kit import Json
from blocks.recall_form import Draft
from bot.parser import Ask
from connectors.datahub.client import DataHub
from connectors.datahub.measures import assertion_runs
from ledger import findings
from ledger.database import Database
from ledger.features import recall as holds
from ledger.mirror import Snapshot
from ledger.privacy import Privacy, Viewer

_BY_HAND = "set by the person who proposed it"


@dataclass(frozen=True)
class Recalls:
    database: Database
    privacy: Privacy
    datahub: Callable[[], DataHub]
    options: RecallOptions
    clock: Callable[[], datetime]

    def answer(self, snapshot: Snapshot, ask: Ask, user_id: str, viewer: Viewer, in_modal: bool) -> Json:
        """With no dates, the form or a button for it. With dates, the card is posted."""
        typed, incident = ask.names[0] if ask.names else "", self._case(ask)
        draft = Draft(typed, ask.day, ask.last_day)
        if not (typed or in_modal):
            return recall_form.invitation(draft)
        try:
            if not typed:
                return recall_form.form(draft)
            source = snapshot.names.one(incident.finding.subject if incident else typed).urn
            proposed, remark = self._proposed(snapshot, source, incident, viewer)
            if not ask.day:
                draft = recall_form.drafted(
                    snapshot.names.spell(Target(source)), proposed, self.options.timezone, remark
                )
                return recall_form.form(draft) if in_modal else recall_form.invitation(draft)
            period = parse_period(ask.day, ask.last_day or None, self.options.timezone)
            if period.start > self.clock():
                raise HeadwaterError("The first bad day is in the future.")
        except HeadwaterError as error:
            return recall_form.form(replace(draft, remark=str(error))) if in_modal else kit.notice(str(error))
        return self._post(snapshot, source, self._window(period, proposed, ask), user_id)

    def release(self, snapshot: Snapshot, ask: Ask, user_id: str) -> Json:
        """For a recall that was a mistake, or whose units the catalog cannot show to be clean."""
        recall = self._case(ask)
        with self.database.write() as connection:
            held, now = holds.load(connection), self.clock()
            finding = (
                assess_release(recall, None, user_id, snapshot.catalog, held, self.options, now)
                if recall
                else None
            )
            if recall is None or finding is None:
                return kit.notice(
                    "That recall holds no unit. A release is asked for with the button on its card."
                )
            for case in findings.of_kind(connection, "release", State.OPEN, State.ENDORSED):
                if isinstance(facts := case.finding.facts, ReleaseFacts) and facts.recall_id == recall.id:
                    if facts.asked_by:
                        return kit.notice("Its release is waiting for approval already.")
                    findings.withdraw(connection, case, "a release of every unit has been asked for", now)
            findings.add(connection, finding, State.OPEN)
        return kit.notice("I have posted the release as a card. The units stay held until it is approved.")

    def _case(self, ask: Ask) -> Case | None:
        """The finding on whose card the button was."""
        seen = actions.decode(ask.names[0]) if ask.names else None
        with self.database.read() as connection:
            return seen.confirm(findings.by_id(connection, seen.finding_id)) if seen else None

    def _proposed(
        self, snapshot: Snapshot, source: str, incident: Case | None, viewer: Viewer
    ) -> tuple[Window | None, str]:
        with self.database.read() as connection:
            cases = findings.of_asset(connection, snapshot.catalog.twins(source))
        windows, remark = signals.of_cases(cases), ""
        try:
            windows += signals.of_assertions(
                assertion_runs(self.datahub(), snapshot.catalog.assertions(source))
            )
        except HeadwaterError as error:
            remark = f"Its assertions could not be read. {error}"
        around = next(iter(signals.of_incident(incident)), None) if incident else None
        proposed = signals.propose(windows, around)
        return proposed and redaction.window(proposed, viewer.hidden(cases)), remark

    def _window(self, period: Period, proposed: Window | None, ask: Ask) -> Window:
        """An end keeps its evidence only if the person left it as proposed."""
        draft = recall_form.drafted("", proposed, self.options.timezone, "")
        start = proposed.start_evidence if proposed and draft.first == ask.day else _BY_HAND
        end = proposed.end_evidence if proposed and draft.last == ask.last_day else _BY_HAND
        return Window(period, start, end)

    def _post(self, snapshot: Snapshot, source: str, window: Window, user_id: str) -> Json:
        with self.database.read() as connection:
            held, cases = (
                holds.load(connection),
                findings.of_asset(connection, snapshot.catalog.twins(source)),
            )
        finding = assess_recall(source, window, user_id, snapshot.catalog, held, self.options, self.clock())
        # The card's readers may be allowed less than the person who proposes it.
        shown = redaction.window(window, self.privacy.for_destination(finding).hidden(cases))
        if shown != window:
            finding = assess_recall(
                source, shown, user_id, snapshot.catalog, held, self.options, self.clock()
            )
        reckoned = (
            finding.facts.reckoning.with_fate(Fate.AFFECTED, Fate.UNKNOWN)
            if isinstance(finding.facts, RecallFacts)
            else []
        )
        stopping = {unit.asset.urn for unit in reckoned}
        with self.database.write() as connection:
            for case in findings.of_kind(connection, "recall", State.OPEN, State.ENDORSED, State.APPROVED):
                facts, is_open = case.finding.facts, case.state is not State.APPROVED
                is_same = isinstance(facts, RecallFacts) and (case.finding.subject, facts.window.period) == (
                    source,
                    window.period,
                )
                if is_same and (is_open or (stopping and stopping <= held.of_recall(case.id))):
                    return kit.notice("That recall has a card already.")
            findings.add(connection, finding, State.OPEN if stopping else State.NOTICE)
        return kit.notice(f"{finding.title}. I have posted it as a card. Nothing stops until it is approved.")
