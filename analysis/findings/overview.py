"""How things stand, for the digest and the Home tab, and what has happened to one asset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from analysis.catalog.catalog import Catalog
from analysis.changes.facts import BaselineFacts
from analysis.evidence.precedent import PastChange
from analysis.evidence.risk import Ranked
from analysis.findings import RankedEnum, State
from analysis.findings.delivery import Snooze, Unsent
from analysis.findings.finding import Case
from analysis.health.checks import Coverage


@dataclass(frozen=True, slots=True)
class Health:
    swept_at: datetime | None
    error: str | None
    coverage: BaselineFacts | None
    unwatched: tuple[str, ...]  # The metrics and models that have an outage.
    tables: Coverage | None = None  # Of the checks on their loads and tests.


@dataclass(frozen=True, slots=True)
class Home:
    waiting: Sequence[Case]  # Those of the person's own assets first.
    may_decide: bool
    ranked: Sequence[Ranked]
    incidents: Sequence[Case]
    flagged: Sequence[Case]  # Approved, with an incident that is still open in DataHub.
    recalls: Sequence[tuple[Case, int]]  # Each with the units that it holds.
    rules: Mapping[str, tuple[int, int]]
    snoozes: Sequence["Snoozed"]
    health: Health
    unwritten: Sequence[Case] = ()  # Decided, with a write that failed.
    decided: Sequence[Case] = ()  # The latest first.
    for_others: Sequence[Case] = ()  # Undecided, and not for this person to decide.


@dataclass(frozen=True, slots=True)
class Snoozed:
    snooze: Snooze
    cases: Sequence[Case]  # The undecided findings with a card that it covers, worst first.


def why_unposted(case: Case) -> Unsent:
    """Returns the reason why a finding has no card."""
    if case.state in (State.UNPOSTED, State.QUIET):
        return Unsent(case.note)
    if case.state is State.WITHDRAWN and case.held:
        return Unsent.WITHDRAWN
    return case.held or Unsent.UNDELIVERED


class Happening(RankedEnum):
    CHANGE = "change"
    FINDING = "finding"
    INCIDENT = "incident"


@dataclass(frozen=True, slots=True)
class Incident:
    asset: str
    started_at: datetime
    title: str
    cause_id: int | None
    url: str | None
    finding_id: int | None = None


@dataclass(frozen=True, slots=True)
class Moment:
    at: datetime
    kind: Happening
    summary: str
    url: str | None = None


def timeline(
    catalog: Catalog,
    urn: str,
    changes: Sequence[PastChange],
    cases: Sequence[Case],
    incidents: Sequence[Incident],
) -> list[Moment]:
    """Lists what happened to an asset, with the incidents that its changes caused elsewhere."""
    twins, summaries = catalog.twins(urn), {past.id: past.change.summary for past in changes}
    on_asset = {past.id: past for past in changes if past.change.urn in twins}
    moments = [Moment(past.seen_at, Happening.CHANGE, past.change.summary) for past in on_asset.values()]
    moments += [Moment(case.finding.found_at, Happening.FINDING, _finding(case), case.url) for case in cases]
    for incident in incidents:
        if incident.asset in twins or incident.cause_id in on_asset:
            summary = f"{incident.title}. Cause: {summaries.get(incident.cause_id or 0, 'unknown')}"
            moments.append(Moment(incident.started_at, Happening.INCIDENT, summary, incident.url))
    return sorted(moments, key=lambda moment: (moment.at, moment.kind.rank))


def _finding(case: Case) -> str:
    unposted = case.held not in (None, Unsent.CARD_DELETED) or case.state in (State.UNPOSTED, State.QUIET)
    fate = f"not posted, as {why_unposted(case)}" if unposted else case.state.replace("_", " ")
    return f"{case.severity.capitalize()}, {fate}: {case.finding.title}"
