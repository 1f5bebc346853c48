"""Which findings count against an asset: those on it, and those upstream that reach it or may."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from analysis.changes.acceptance import ended_by
from analysis.changes.facts import ChangeFacts
from analysis.evidence.risk import moves_no_row
from analysis.findings import UNDECIDED, Severity, State
from analysis.findings.concerns import UPHELD, is_veiled, stands, summary_of, walks
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Case, of_kind
from analysis.graph.impact import Audience, Hit
from analysis.graph.names import Target
from analysis.incidents.facts import Candidate
from analysis.leakage.facts import LeakageFacts
from analysis.policy.facts import ExposureFacts
from analysis.proxies.facts import ProxyFacts
from analysis.recall.facts import RecallFacts
from analysis.status import Reason, Trust
from analysis.status.lineage import Upstream

_ENDED = ". That has ended, but its incident is still open"
# The other reasons for having no card say that it is harmless, or that another card tells of it.
_UNJUDGED = (Unsent.OUT_OF_SCOPE, Unsent.NEW_BASELINE, Unsent.REACHES_NOTHING, Unsent.RATED_LOW)


def against(upstream: Upstream, cases: Sequence[Case], quiet_since: datetime) -> Iterator[Reason]:
    """Yields a reason for each finding that counts. A change without a card counts from `quiet_since`."""
    for case in _counting(cases, quiet_since):
        facts = case.facts
        if isinstance(facts, ChangeFacts | Candidate):
            reaches = _reaches(upstream, case)
        elif any(map(upstream.holds, facts.puts_in_doubt(case.state in UPHELD))):
            reaches = True
        else:
            reaches = _is_of_recalled_data(upstream, case)
        if reaches is not False:
            yield reason_of(case, is_certain=bool(reaches))
        elif isinstance(facts, ExposureFacts | LeakageFacts | ProxyFacts):
            yield from _open_incident(upstream, case)


def _open_incident(upstream: Upstream, case: Case) -> Iterator[Reason]:
    """A finding about a model files its incident on a table, and that stays open after a repair."""
    facts, node = case.facts, upstream.catalog.node
    hosts = {node(step.asset.urn) for step in case.open_incidents}
    at_issue = {step.column.casefold() for step in facts.columns_at_issue}
    has_ended = not any(facts.puts_in_doubt(True))
    for end in upstream.ends if hosts else ():
        is_host = end.urn in hosts and (not end.column or end.column.casefold() in at_issue)
        if is_host or end.urn == case.finding.subject:
            said = summary_of(case) + (_ENDED if has_ended else ". Its incident is open")
            yield Reason.of(Trust.UNKNOWN if has_ended else Trust.NO, said, facts.subject, case)


def reason_of(case: Case, is_certain: bool = True) -> Reason:
    """Words a finding that reaches the asset, or with `is_certain` false possibly does."""
    facts, said = case.facts, summary_of(case)
    is_slight = facts.tier == "Possible" or (
        case.severity is Severity.LOW and not isinstance(facts, Candidate)
    )
    is_firm = is_certain and (case.state in UPHELD or not is_slight) and not facts.hints.has_recovered
    if facts.hints.has_recovered:
        said += _ENDED if case.open_incidents else ". That has ended"
    subject = facts.subject if facts.subject.urn else None
    reason = Reason.of(Trust.NO if is_firm else Trust.UNKNOWN, said, subject, case)
    if is_certain or is_veiled(case):
        return reason
    return replace(reason, remark=", ".join(filter(None, ["may reach it", reason.remark])))


def _counting(cases: Sequence[Case], quiet_since: datetime) -> Iterator[Case]:
    on_asset: dict[str, list[Case[ChangeFacts]]] = defaultdict(list)
    for change in of_kind(cases, ChangeFacts):
        on_asset[change.finding.subject].append(change)
    for case in cases:
        is_unposted = case.state in (State.QUIET, State.UNPOSTED) and case.note in _UNJUDGED
        is_waiting = case.state in UNDECIDED and case.finding.found_at >= quiet_since
        is_over = case.facts.hints.has_recovered and not (case.open_incidents or is_waiting)
        if is_over or not (stands(case) or is_unposted):
            continue
        for change in of_kind([case], ChangeFacts):
            if moves_no_row(change) and case.state not in UPHELD:
                break
            if is_unposted and (
                case.finding.found_at < quiet_since
                or ended_by(change, on_asset[case.finding.subject]).keys() >= set(change.facts.changes)
            ):
                break
        else:
            yield case


def _reaches(upstream: Upstream, case: Case) -> bool | None:
    """Walks the present lineage, and believes the card too: a dropped column takes its edges with it."""
    found = {
        _says(hit, end)
        for hit in case.facts.reached.hits(*Audience)
        if any(change.kind.breaks for change in case.facts.hints.changes)
        for end in upstream.ends
        if upstream.catalog.node(hit.asset.urn) == end.urn
    }
    if upstream.holds(case.finding.subject):
        found.update(map(upstream.is_reached_by, walks(upstream.graph, case)))
        groups, changes = case.facts.reached.groups, case.facts.hints.changes
        is_cut_short = any(group.total > len(group.hits) for group in groups)
        is_below = any(end.urn != upstream.catalog.node(case.finding.subject) for end in upstream.ends)
        if is_cut_short and is_below and any(change.kind.breaks for change in changes):
            found.add(None)
    return True if True in found else None if None in found else False


def _says(hit: Hit, end: Target) -> bool | None:
    if end.column and hit.columns:
        return end.column.casefold() in map(str.casefold, hit.columns) and (hit.certain or None)
    is_spared = hit.inputs_known and not hit.reads
    return True if hit.certain and not (end.column or is_spared) else None


def _is_of_recalled_data(upstream: Upstream, case: Case) -> bool | None:
    """A recall's source had bad data, which tables below it may still hold. It judges each model itself."""
    is_holding = isinstance(case.facts, RecallFacts) and any(case.facts.puts_in_doubt(case.state in UPHELD))
    if not (is_holding and upstream.holds(case.finding.subject)):
        return False
    if any(end.urn == upstream.catalog.node(case.finding.subject) for end in upstream.ends):
        return True
    return False if all(end.urn in upstream.models for end in upstream.ends) else None
