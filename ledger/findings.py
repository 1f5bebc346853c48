"""Stores findings and loads them as cases. Each change also enters the chain and redraws the card."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select, update

from analysis.evidence.tiers import resolve
from analysis.findings.bundles import worst_first
from analysis.findings.delivery import Routing, Snooze, Unsent
from analysis.findings.facts import ChangeFacts, EpisodeFacts
from analysis.findings.finding import Case, Decision, Finding, State, WriteProgress, WriteState
from analysis.findings.plans import Step, fingerprint, plan_hash
from analysis.findings.severity import Severity
from analysis.findings.traits import rule_of
from analysis.metrics import Verdict
from ledger import chain, outbox
from ledger.chain import Event
from ledger.codec import decode, encode, encodes, plain, storable
from ledger.database import conflict_aware_insert
from ledger.queues import backoff
from ledger.tables import decisions, findings, writes

_MOST_CHART_REFUSALS = 5


def add(
    connection: Connection, finding: Finding, state: State, note: str = "", asked: bool = False
) -> int | None:
    """The new id, or None if a finding has this key. One that was `asked` for is not kept quiet."""
    is_shown = state not in (State.UNPOSTED, State.QUIET)
    held = (Unsent.ASKED_FOR if asked else Unsent.QUEUED).name if is_shown else None
    row = {"key": finding.key, "kind": finding.facts.kind, "state": state, "version": 1, "note": note}
    statement = conflict_aware_insert(connection, findings).on_conflict_do_nothing().returning(findings.c.id)
    finding_id: int | None = connection.scalar(statement, {**row, "held": held, **_content(finding)})
    if finding_id is not None:
        payload = {"state": state, "note": note, **_entry(finding, 1)}
        chain.append(connection, Event.FINDING_CREATED, finding_id, payload, finding.found_at)
        _enter_severity(connection, finding_id, None, finding, finding.found_at)
        if is_shown:
            _show(connection, finding_id, finding, finding.found_at)
    return finding_id


def bring_up_to_date(
    connection: Connection, case: Case, finding: Finding, note: str, now: datetime, outdates: bool = False
) -> None:
    """A new plan is a new version, so the earlier card's buttons stop working. Other facts leave them good,
    unless `outdates` is set. Does nothing if the finding has changed since `case` was read.
    """
    replanned = outdates or finding.plan != case.finding.plan
    version, note = (case.version + 1, storable(note)) if replanned else (case.version, case.note)
    unmoved = (findings.c.id == case.id) & (findings.c.version == case.version)
    stored = connection.scalar(select(findings.c.body).where(unmoved))
    if stored is None or not encodes(stored, case.finding):
        return
    change = update(findings).where(unmoved, findings.c.body == stored)
    # A first approval was of the earlier version, so it lapses.
    state = State.OPEN if replanned and case.state is State.ENDORSED else case.state
    if connection.execute(
        change.values(version=version, note=note, state=state, **_content(finding))
    ).rowcount:
        chain.append(
            connection, Event.FINDING_REVISED, case.id, {"note": note, **_entry(finding, version)}, now
        )
        _enter_severity(connection, case.id, case.finding, finding, now)
        _show(connection, case.id, finding, now)


def surface(connection: Connection, case: Case, finding: Finding, note: str, now: datetime) -> None:
    """Post a finding that had been kept quiet."""
    if compare_and_set(
        connection, case, state=State.OPEN, note=note, held=Unsent.QUEUED.name, **_content(finding)
    ):
        chain.append(
            connection,
            Event.FINDING_REVISED,
            case.id,
            {"note": note, **_entry(finding, case.version + 1)},
            now,
        )
        _enter_severity(connection, case.id, case.finding, finding, now)
        _show(connection, case.id, finding, now)


def withdraw(connection: Connection, case: Case, note: str, now: datetime) -> None:
    if compare_and_set(connection, case, state=State.WITHDRAWN, note=storable(note)):
        chain.append(connection, Event.FINDING_WITHDRAWN, case.id, {"note": note}, now)
        outbox.redraw(connection, case.id, now)


def compare_and_set(connection: Connection, case: Case, **values: object) -> bool:
    """Compare and set: changes the finding only if it is still at the case's version."""
    unmoved = update(findings).where(findings.c.id == case.id, findings.c.version == case.version)
    return bool(connection.execute(unmoved.values(version=case.version + 1, **values)).rowcount)


def attach_chart(connection: Connection, finding_id: int, file_id: str, now: datetime) -> None:
    connection.execute(
        update(findings).where(findings.c.id == finding_id).values(chart=file_id, chart_refusals=0)
    )
    outbox.redraw(connection, finding_id, now)


def chart_refused(connection: Connection, finding_id: int, now: datetime) -> None:
    """Slack refuses a file until it has processed it, so try again a few times before going without."""
    own = update(findings).where(findings.c.id == finding_id)
    counted = own.values(chart_refusals=findings.c.chart_refusals + 1).returning(findings.c.chart_refusals)
    if (refusals := connection.execute(counted).scalar_one()) < _MOST_CHART_REFUSALS:
        outbox.redraw(connection, finding_id, now + backoff(refusals))
    else:
        connection.execute(own.values(chart=None))


def keep_url(connection: Connection, channel: str, ts: str, url: str) -> None:
    connection.execute(
        update(findings).where(findings.c.channel == channel, findings.c.ts == ts).values(url=url)
    )


def by_id(connection: Connection, finding_id: int) -> Case | None:
    return next(iter(cases_where(connection, findings.c.id == finding_id)), None)


def by_message(connection: Connection, channel: str, ts: str) -> Case | None:
    """Of a deploy's card, the one that it shows in full."""
    shown = (findings.c.channel == channel) & ((findings.c.ts == ts) | (findings.c.thread_ts == ts))
    return next(iter(worst_first(cases_where(connection, shown))), None)


def in_state(connection: Connection, *states: State) -> list[Case]:
    return cases_where(connection, findings.c.state.in_(states))


def of_kind(connection: Connection, kind: str, *states: State) -> list[Case]:
    return cases_where(connection, (findings.c.kind == kind) & findings.c.state.in_(states))


def ids_in_state(connection: Connection, *states: State) -> set[int]:
    return set(connection.scalars(select(findings.c.id).where(findings.c.state.in_(states))))


def of_metric(connection: Connection, name: str, most: int = 20) -> list[Case]:
    """The series' latest findings, oldest first."""
    own = (findings.c.kind == "episode") & (findings.c.metric == storable(name.casefold()))
    latest = connection.scalars(
        select(findings.c.id).where(own).order_by(findings.c.id.desc()).limit(most)
    ).all()
    return cases_where(connection, findings.c.id.in_(latest)) if latest else []


def of_asset(connection: Connection, twins: Sequence[str]) -> list[Case]:
    return cases_where(connection, findings.c.asset.in_(twins))


def latest_episode(connection: Connection, name: str) -> Case | None:
    return next(iter(of_metric(connection, name, 1)), None)


def _show(connection: Connection, finding_id: int, finding: Finding, now: datetime) -> None:
    connection.execute(update(findings).where(findings.c.id == finding_id).values(route_at=now))
    outbox.redraw(connection, finding_id, now)
    if isinstance(finding.facts, EpisodeFacts):
        outbox.chart(connection, finding_id, now)


def _content(finding: Finding) -> dict[str, str]:
    facts = finding.facts
    return {
        "body": encode(finding),
        "plan_hash": plan_hash(finding.plan),
        "metric": storable(facts.metric.name.casefold()) if isinstance(facts, EpisodeFacts) else "",
        "asset": storable(finding.subject),
        "severity": finding.severity,
        "rule": rule_of(finding) if finding.is_alarm else "",
    }


def _enter_severity(
    connection: Connection, finding_id: int, earlier: Finding | None, finding: Finding, now: datetime
) -> None:
    """Each step from the provisional severity to the final one, when it is new."""
    known = _severity_steps(earlier) if earlier else {}
    for event, payload in _severity_steps(finding).items():
        if known.get(event) != payload:
            chain.append(connection, event, finding_id, payload, now)


def _severity_steps(finding: Finding) -> dict[Event, dict[str, object]]:
    if not isinstance(facts := finding.facts, ChangeFacts):
        return {}
    evidence = facts.evidence
    counted = {"tier": evidence.tier, "harmful": evidence.harmful, "samples": evidence.samples}
    resolved = resolve(facts.provisional, evidence)[0]
    steps: dict[Event, dict[str, object]] = {
        Event.SEVERITY_RESOLVED: {"provisional": facts.provisional, "severity": finding.severity, **counted}
    }
    if facts.lowered:
        steps[Event.SEVERITY_DOWNGRADED] = {
            "from": facts.provisional,
            "to": resolved,
            "reason": facts.lowered,
        }
    if facts.raised:
        steps[Event.TAG_ADJUSTED] = {"from": resolved, "to": finding.severity, "reason": facts.raised}
    return steps


def _entry(finding: Finding, version: int) -> dict[str, object]:
    return {"version": version, "plan_hash": plan_hash(finding.plan), "finding": plain(finding)}


def cases_where(connection: Connection, condition: ColumnElement[bool]) -> list[Case]:
    rows = connection.execute(select(findings).where(condition).order_by(findings.c.id)).all()
    made: dict[int, list[Decision]] = defaultdict(list)
    if rows:
        own = select(decisions).where(decisions.c.finding_id.in_(select(findings.c.id).where(condition)))
        for found in connection.execute(own.order_by(decisions.c.id)).all():
            made[found.finding_id].append(_decision(connection, found))
    return [_case(row, tuple(made[row.id])) for row in rows]


def _case(row: Row[Any], made: tuple[Decision, ...]) -> Case:
    finding = decode(Finding, row.body)
    return Case(
        row.id,
        row.version,
        State(row.state),
        finding,
        row.note,
        made,
        row.channel,
        row.ts,
        row.chart,
        row.url,
        decode(Routing | None, row.routing or "null"),
        row.held and Unsent[row.held],
        row.bundle,
        row.thread_ts,
        decode(Snooze | None, row.snooze or "null"),
        row.gloss if row.glossed == fingerprint(row.body) else "",
    )


def _decision(connection: Connection, row: Row[Any]) -> Decision:
    steps = select(writes.c.step, writes.c.state, writes.c.error, writes.c.sent.is_not(None))
    done = connection.execute(steps.where(writes.c.decision_id == row.id).order_by(writes.c.position))
    return Decision(
        *(State(row.outcome), row.user_id, row.user_name, row.at, row.note, row.cause_id),
        severity=row.severity and Severity(row.severity),
        cost=row.cost,
        currency=row.currency,
        verdict=row.verdict and Verdict(row.verdict),
        id=row.id,
        with_unknown=row.with_unknown,
        writes=tuple(
            WriteProgress(decode(Step, step), WriteState(state), error, bool(sent))
            for step, state, error, sent in done
        ),
    )
