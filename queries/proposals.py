"""Puts an incident, a recall or a release before the team. Each is only a card, which an approver decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from sqlalchemy import Connection

from analysis.errors import HeadwaterError
from analysis.findings import UNDECIDED, State, is_agent, redaction
from analysis.findings.finding import Case, Finding
from analysis.findings.plans import AddTag
from analysis.graph.names import Target
from analysis.incidents.assess import assess_report
from analysis.incidents.facts import ReportFacts
from analysis.recall import RecallOptions, RecallStatus, Window
from analysis.recall.assess import assess_recall
from analysis.recall.facts import RecallFacts, ReleaseFacts
from analysis.recall.periods import zone_named
from analysis.recall.release import assess_release
from analysis.wording import shortened, span
from ledger import findings, outbox
from ledger.features import recall as holds
from queries.query import Query, QueryContext

# These limit all agents together, since a client can give itself any name.
MOST_AN_HOUR, MOST_WAITING = 5, 10
_HOUR, _EARLIEST = timedelta(hours=1), date(2000, 1, 1)


@dataclass(frozen=True)
class Proposal:
    case: Case
    is_new: bool


@dataclass(frozen=True)
class ReportIncident(Query[Proposal]):
    target: Target
    day: str  # When it began, as typed. Empty means now.
    note: str
    reporter: str

    def answer(self, context: QueryContext) -> Proposal:
        began = _start_of(self.day, context) if self.day else None
        finding = assess_report(self.target, began, self.note, self.reporter, context.assessment())

        def is_same(case: Case) -> bool:
            # With no day the key holds today's, and midnight must not repeat a card that still waits.
            waits = not began and case.state in UNDECIDED and case.finding.subject == finding.subject
            return case.finding.key == finding.key or (waits and case.finding.title == finding.title)

        with context.records().database.write() as connection:
            earlier = list(filter(is_same, findings.of_kind(connection, ReportFacts, *State)))
            return _add(connection, finding, State.OPEN, earlier, self.reporter)


@dataclass(frozen=True)
class ProposeRecall(Query[Proposal]):
    source: str
    window: Window
    proposer: str
    options: RecallOptions

    def answer(self, context: QueryContext) -> Proposal:
        records, by_agent = context.records(), is_agent(self.proposer)
        if self.window.period.start > context.now:
            raise HeadwaterError("The first bad day is in the future.")
        with records.database.read() as connection:
            held = holds.load(connection)
            cases = findings.of_asset(connection, context.catalog.twins(self.source))

        def assess(window: Window) -> Finding[RecallFacts]:
            return assess_recall(
                self.source, window, self.proposer, context.catalog, held, self.options, context.now
            )

        # The card's readers may be allowed less than the person who proposes it.
        finding = assess(self.window)
        shown = redaction.window(self.window, records.viewer.privacy.for_destination(finding).hidden(cases))
        finding = finding if shown == self.window else assess(shown)
        stopping = {
            unit.asset.urn
            for unit in finding.facts.reckoning.with_fate(RecallStatus.AFFECTED, RecallStatus.UNKNOWN)
        }
        marking = {
            step.asset.urn for step in finding.facts.wider_plan or finding.plan if isinstance(step, AddTag)
        }
        if by_agent and not (stopping or marking):
            raise HeadwaterError(f"{finding.title}. It would stop nothing, so nothing was proposed.")

        def is_same(case: Case[RecallFacts]) -> bool:
            """Tells whether it is this recall. Only a person can repeat a dismissed or released one."""
            is_holding = stopping <= held.of_recall(case.id) and marking <= held.models_of(case.id)
            is_holding &= bool(stopping or marking)
            stands = case.state in UNDECIDED or is_holding or (by_agent and bool(case.decisions))
            return stands and (case.finding.subject, case.facts.window.period) == (self.source, shown.period)

        with records.database.write() as connection:
            earlier = list(filter(is_same, findings.of_kind(connection, RecallFacts, *State)))
            return _add(
                connection,
                finding,
                State.OPEN if stopping or marking else State.NOTICE,
                earlier,
                self.proposer,
            )


@dataclass(frozen=True)
class ProposeRelease(Query[Proposal]):
    """Asks to release a recall that was a mistake, or whose units the catalog cannot show to be clean."""

    recall: Case[RecallFacts]
    proposer: str
    options: RecallOptions

    def answer(self, context: QueryContext) -> Proposal:
        with context.records().database.write() as connection:
            catalog, held, now = context.catalog, holds.load(connection), context.now
            finding = assess_release(self.recall, None, self.proposer, catalog, held, self.options, now)
            if finding is None:
                raise HeadwaterError("That recall holds no unit and no model.")
            waiting = findings.of_kind(connection, ReleaseFacts, *UNDECIDED)
            waiting = [case for case in waiting if case.facts.recall_id == self.recall.id]
            for case in (case for case in waiting if not case.facts.asked_by):
                findings.withdraw(connection, case, "a release of every unit has been asked for", now)
            asked = [case for case in waiting if case.facts.asked_by]
            return _add(connection, finding, State.OPEN, asked, self.proposer)


def _start_of(typed: str, context: QueryContext) -> datetime:
    zone = zone_named(context.records().timezone)
    today = context.now.astimezone(zone).date()
    named = {"today": today, "yesterday": today - timedelta(days=1)}
    try:
        day = named.get(typed.casefold()) or date.fromisoformat(typed)
    except ValueError:
        raise HeadwaterError(f"'{shortened(typed, 60)}' is no day. Write it as 2026-03-02.") from None
    if not _EARLIEST <= day <= today:
        raise HeadwaterError(f"{day} is not in the recent past.")
    return datetime.combine(day, time(), zone)


def _add(
    connection: Connection, finding: Finding, state: State, same: Sequence[Case], proposer: str
) -> Proposal:
    if same:
        return Proposal(same[-1], is_new=False)
    if is_agent(proposer):
        _require_room(connection, finding.found_at)
        # The bot's settings, not those of the agent's process, say how many approvers it needs.
        outbox.refresh(connection, finding.found_at)
    if not (case := findings.by_id(connection, findings.add(connection, finding, state) or 0)):
        raise HeadwaterError("Someone has just proposed the same.")
    return Proposal(case, is_new=True)


def _require_room(connection: Connection, now: datetime) -> None:
    earlier: list[Case] = [
        *(c for c in findings.of_kind(connection, ReportFacts, *State) if is_agent(c.facts.reporter)),
        *(c for c in findings.of_kind(connection, RecallFacts, *State) if is_agent(c.facts.proposer)),
    ]
    if sum(case.state in UNDECIDED for case in earlier) >= MOST_WAITING:
        raise HeadwaterError(
            f"{MOST_WAITING} proposals from agents are waiting in Slack, which is the limit. "
            "A person must decide one before another is taken."
        )
    times = sorted(case.finding.found_at for case in earlier if case.finding.found_at > now - _HOUR)
    if len(times) >= MOST_AN_HOUR:
        raise HeadwaterError(
            f"Agents have made {MOST_AN_HOUR} proposals in the last hour, which is the limit. "
            f"The next is taken in {span(times[-MOST_AN_HOUR] + _HOUR - now)}. Tell a person instead."
        )
