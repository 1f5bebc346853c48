"""An agent's proposal: one open finding, which the running bot posts and a person decides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from analysis.errors import HeadwaterError
from analysis.findings import agents
from analysis.findings.facts import RecallFacts, ReportFacts
from analysis.findings.finding import Case, Finding, State
from analysis.incidents.assess import assess_report
from analysis.recall import Fate, Window
from analysis.recall.assess import assess_recall
from analysis.recall.periods import parse_period, zone_named
from analysis.wording import shortened, span
from headwater.cli.commands.catalogs import Source, View
from ledger import findings, outbox
from ledger.features import recall as holds

MOST_AN_HOUR = 5
MOST_WAITING = 10

_HOUR = timedelta(hours=1)
_EARLIEST = date(2000, 1, 1)
_UNDECIDED = (State.OPEN, State.ENDORSED)


@dataclass(frozen=True)
class Proposed:
    case: Case
    is_new: bool


@dataclass(frozen=True)
class Proposals:
    source: Source
    view: View
    agent: str
    now: datetime

    def incident(self, asset: str, note: str, day: str | None) -> Proposed:
        if not note:
            raise HeadwaterError("An incident needs a note that says what is wrong.")
        names, began = self.view.names, self._start_of(day) if day else None
        target = names.one(asset)
        with self.source.database.read() as connection:
            around = self.source.configuration.context_loader.load(
                connection, names, self.now, self.view.sweep_error
            )
        finding = assess_report(target, began, note, self.agent, around)

        def is_same(case: Case) -> bool:
            # With no day the key holds today's, and midnight must not repeat a card that still waits.
            waits = not day and case.state in _UNDECIDED and case.finding.subject == finding.subject
            return case.finding.key == finding.key or (waits and case.finding.title == finding.title)

        return self._add(finding, is_same)

    def recall(self, asset: str, note: str, start: str | None, end: str | None) -> Proposed:
        if not start:
            raise HeadwaterError("A recall needs `start`, the first bad day or time.")
        names, options = self.view.names, self.source.configuration.recall
        period = parse_period(start, end, options.timezone)
        if period.start > self.now:
            raise HeadwaterError("The first bad day is in the future.")
        # The window's evidence is on the card and in the document that an approval publishes.
        by = f"set by {agents.in_words(self.agent)}"
        window = Window(period, f"{by}, which says: {note}" if note else by, by)
        with self.source.database.read() as connection:
            held = holds.load(connection)
        urn = names.one(asset).urn
        finding = assess_recall(urn, window, self.agent, names.graph.catalog, held, options, self.now)
        if isinstance(own := finding.facts, RecallFacts) and not own.reckoning.with_fate(
            Fate.AFFECTED, Fate.UNKNOWN
        ):
            raise HeadwaterError(f"{finding.title}. It would stop nothing, so nothing was proposed.")

        def is_same(case: Case) -> bool:
            facts = case.finding.facts
            return (
                isinstance(facts, RecallFacts)
                and (case.finding.subject, facts.window.period) == (finding.subject, period)
                and case.state not in (State.WITHDRAWN, State.NOTICE)
            )

        return self._add(finding, is_same)

    def _start_of(self, text: str) -> datetime:
        zone = zone_named(self.source.configuration.settings.timezone)
        try:
            day = date.fromisoformat(text)
        except ValueError:
            raise HeadwaterError(f"'{shortened(text, 60)}' is no day. Write it as 2026-03-02.") from None
        if not _EARLIEST <= day <= self.now.astimezone(zone).date():
            raise HeadwaterError(f"{day} is not in the recent past.")
        return datetime.combine(day, time(), zone)

    def _add(self, finding: Finding, is_same: Callable[[Case], bool]) -> Proposed:
        with self.source.database.write() as connection:
            # Agents in other processes wait here, so that no two pass the same count.
            cases = [
                case for kind in ("report", "recall") for case in findings.of_kind(connection, kind, *State)
            ]
            if earlier := next(filter(is_same, reversed(cases)), None):
                return Proposed(earlier, is_new=False)
            _require_room([case for case in cases if _is_from_agent(case.finding)], self.now)
            added = findings.add(connection, finding, State.OPEN)
            if added is None or (case := findings.by_id(connection, added)) is None:
                raise HeadwaterError("Someone has just proposed the same.")
            # The bot's settings, not this process's, say how many approvers it needs.
            outbox.refresh(connection, self.now)
            return Proposed(case, is_new=True)


def to_json(proposed: Proposed) -> dict[str, object]:
    case = proposed.case
    if proposed.is_new:
        remark = "The running bot posts it as a card. Nothing is recorded or written until a person approves."
    elif case.state in _UNDECIDED:
        remark = "It was proposed before, and waits for a person."
    else:
        remark = "It was proposed before, and has been settled. Only a person can raise it again."
    return {
        "id": case.id,
        "new": proposed.is_new,
        "title": case.finding.title,
        "state": case.state,
        "url": case.url,
        "remark": remark,
    }


def _is_from_agent(finding: Finding) -> bool:
    match finding.facts:
        case ReportFacts(reporter=who) | RecallFacts(proposer=who):
            return agents.is_agent(who)
    return False


def _require_room(earlier: Sequence[Case], now: datetime) -> None:
    """The limits are on all agents together, since a client can give itself any name."""
    if sum(case.state in _UNDECIDED for case in earlier) >= MOST_WAITING:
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
