"""Stores findings and loads them as cases. Each change also enters the chain and redraws the card."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from heapq import nlargest
from typing import Any, cast

from sqlalchemy import ColumnElement, Connection, Row, select, update

from analysis.evidence import Tier
from analysis.findings import Severity, State, WriteState
from analysis.findings.bundles import worst_first
from analysis.findings.delivery import Routing, Snooze, Unsent
from analysis.findings.finding import Case, Decision, Finding, SomeFacts, WriteProgress
from analysis.findings.plans import Step, fingerprint, plan_hash
from analysis.findings.traits import rule_of
from analysis.metrics import Verdict
from ledger import chain, kinds, outbox
from ledger.chain import Event
from ledger.codec import decode, encode, encodes, plain, storable
from ledger.database import conflict_aware_insert
from ledger.queues import backoff
from ledger.tables import decisions, findings, writes

_MOST_CHART_REFUSALS = 5


def add(
    connection: Connection, finding: Finding, state: State, note: str = "", asked: bool = False
) -> int | None:
    """Stores a finding and returns its id, or None if its key is taken. One `asked` for is never muted."""
    is_shown, now = state not in (State.UNPOSTED, State.QUIET), finding.found_at
    held = (Unsent.ASKED_FOR if asked else Unsent.QUEUED).name if is_shown else None
    row: dict[str, object] = {"key": finding.key, "kind": finding.facts.kind, "state": state, "version": 1}
    row |= {"note": note, "held": held, "route_at": now if is_shown else None, **content(finding)}
    statement = conflict_aware_insert(connection, findings).on_conflict_do_nothing().returning(findings.c.id)
    finding_id: int | None = connection.scalar(statement, row)
    if finding_id is not None:
        payload = {"state": state, "note": note, **_entry(finding, 1)}
        chain.append(connection, Event.FINDING_CREATED, finding_id, payload, now)
        kinds.effects(connection, finding.facts).after_storing(connection, finding_id, None, finding, now)
    return finding_id


def revise(
    connection: Connection,
    case: Case,
    finding: Finding,
    note: str,
    now: datetime,
    outdates: bool = False,
    stays_quiet: bool = False,
) -> bool:
    """Replaces the case's finding, unless that has changed since it was read.

    A new plan is a new version, so the earlier card's buttons stop working. Other facts leave them good,
    unless `outdates` is set. One that was kept quiet is posted, unless `stays_quiet` is.
    """
    is_quiet = case.state is State.QUIET and not stays_quiet
    replanned = outdates or is_quiet or finding.plan != case.finding.plan
    version, note = (case.version + 1, storable(note)) if replanned else (case.version, case.note)
    unmoved = (findings.c.id == case.id) & (findings.c.version == case.version)
    stored = connection.scalar(select(findings.c.body).where(unmoved))
    if stored is None or not encodes(stored, case.finding):
        return False
    values: dict[str, object] = {"version": version, "note": note, **content(finding)}
    if is_quiet or (case.held is not Unsent.QUEUED and case.state is not State.QUIET):
        values["route_at"] = now  # Its new severity may be due a card or a reminder.
    if is_quiet:
        values |= {"state": State.OPEN, "held": Unsent.QUEUED.name}
    elif replanned and case.state is State.ENDORSED:
        values |= {"state": State.OPEN}  # The first approval was of the earlier version, so it lapses.
    connection.execute(update(findings).where(unmoved).values(values))
    chain.append(connection, Event.FINDING_REVISED, case.id, {"note": note, **_entry(finding, version)}, now)
    kinds.effects(connection, finding.facts).after_storing(connection, case.id, case.finding, finding, now)
    outbox.redraw(connection, case.id, now)
    return True


def withdraw(connection: Connection, case: Case, note: str, now: datetime) -> bool:
    if is_done := compare_and_set(connection, case, state=State.WITHDRAWN, note=storable(note)):
        chain.append(connection, Event.FINDING_WITHDRAWN, case.id, {"note": note}, now)
        outbox.redraw(connection, case.id, now)
    return is_done


def compare_and_set(connection: Connection, case: Case, **values: object) -> bool:
    """Changes the finding only if it is still at the case's version."""
    unmoved = update(findings).where(findings.c.id == case.id, findings.c.version == case.version)
    return bool(connection.execute(unmoved.values(version=case.version + 1, **values)).rowcount)


def attach_chart(connection: Connection, finding_id: int, file_id: str, now: datetime) -> None:
    connection.execute(
        update(findings).where(findings.c.id == finding_id).values(chart=file_id, chart_refusals=0)
    )
    outbox.redraw(connection, finding_id, now)


def chart_refused(connection: Connection, finding_id: int, now: datetime) -> None:
    """Has the card drawn again a few times, since Slack refuses a file until it has processed it."""
    change = update(findings).where(findings.c.id == finding_id)
    counted = change.values(chart_refusals=findings.c.chart_refusals + 1).returning(findings.c.chart_refusals)
    if (refusals := connection.execute(counted).scalar_one()) < _MOST_CHART_REFUSALS:
        outbox.redraw(connection, finding_id, now + backoff(refusals))
    else:
        connection.execute(change.values(chart=None))


def keep_url(connection: Connection, channel: str, ts: str, url: str) -> None:
    connection.execute(
        update(findings).where(findings.c.channel == channel, findings.c.ts == ts).values(url=url)
    )


def by_id(connection: Connection, finding_id: int) -> Case | None:
    return next(iter(cases_where(connection, findings.c.id == finding_id)), None)


def by_message(connection: Connection, channel: str, ts: str) -> Case | None:
    """Returns the finding that a card shows in full, which for a shared card is its worst."""
    shown = (findings.c.channel == channel) & ((findings.c.ts == ts) | (findings.c.thread_ts == ts))
    return next(iter(worst_first(cases_where(connection, shown))), None)


def in_state(connection: Connection, *states: State) -> list[Case]:
    return cases_where(connection, findings.c.state.in_(states))


def with_failed_write(connection: Connection) -> list[Case]:
    failed = select(decisions.c.finding_id).join(writes).where(writes.c.state == WriteState.FAILED)
    return [case for case in cases_where(connection, findings.c.id.in_(failed)) if case.has_failed_write]


def decided_since(connection: Connection, since: datetime, most: int) -> list[Case]:
    """Loads the findings of the last decisions that still stand, the latest first."""
    # Sorted here, since the database would walk all decisions by id instead of these by their time.
    made = connection.execute(select(decisions.c.id, decisions.c.finding_id).where(decisions.c.at >= since))
    cases = cases_where(
        connection, findings.c.id.in_([number for _, number in nlargest(most, map(tuple, made))])
    )
    return sorted((case for case in cases if case.standing), key=lambda case: -case.standing[-1].id)


def of_kind(connection: Connection, kind: type[SomeFacts], *states: State) -> list[Case[SomeFacts]]:
    # As a subquery it is answered from an index alone, whatever else is in these states.
    ids = select(findings.c.id).where(findings.c.kind == kind.kind, findings.c.state.in_(states))
    return where(connection, kind, findings.c.id.in_(ids))


def where(
    connection: Connection, kind: type[SomeFacts], condition: ColumnElement[bool]
) -> list[Case[SomeFacts]]:
    """Loads the findings of one kind that meet the condition, oldest first."""
    # The condition narrows it more, so the expression keeps SQLite from choosing the index of kinds.
    is_of_kind = findings.c.kind.concat("") == kind.kind
    return cast(list[Case[SomeFacts]], cases_where(connection, is_of_kind & condition))


def of_asset(connection: Connection, twins: Sequence[str]) -> list[Case]:
    return cases_where(connection, findings.c.asset.in_(twins))


def content(finding: Finding) -> dict[str, object]:
    """Returns the columns that follow from the finding itself."""
    return {
        "body": encode(finding),
        "plan_hash": plan_hash(finding.plan),
        "metric": storable(finding.facts.hints.series.casefold()),
        "asset": storable(finding.subject),
        "severity": finding.severity,
        "rule": rule_of(finding) if finding.is_alarm else "",
        "found_at": finding.found_at,
        "is_proven": finding.facts.tier == Tier.PROVEN,
    }


def _entry(finding: Finding, version: int) -> dict[str, object]:
    return {"version": version, "plan_hash": plan_hash(finding.plan), "finding": plain(finding)}


def cases_where(connection: Connection, condition: ColumnElement[bool]) -> list[Case]:
    rows = connection.execute(select(findings).where(condition).order_by(findings.c.id)).all()
    made: dict[int, list[Decision]] = defaultdict(list)
    if rows:
        is_theirs = decisions.c.finding_id.in_(select(findings.c.id).where(condition))
        decided = connection.execute(select(decisions).where(is_theirs).order_by(decisions.c.id)).all()
        progress = _progress(connection, is_theirs) if decided else {}
        for found in decided:
            made[found.finding_id].append(_decision(found, progress.get(found.id, ())))
    return [_case(row, kinds.decode_finding(connection, row.body), tuple(made[row.id])) for row in rows]


def _case(row: Row[Any], finding: Finding, made: tuple[Decision, ...]) -> Case:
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
        frozenset(row.closed_incidents.split()),
    )


def _progress(connection: Connection, condition: ColumnElement[bool]) -> dict[int, list[WriteProgress]]:
    """Loads the writes of the decisions that meet the condition, by decision."""
    steps = select(
        writes.c.decision_id, writes.c.step, writes.c.state, writes.c.error, writes.c.sent.is_not(None)
    )
    steps = steps.where(writes.c.decision_id.in_(select(decisions.c.id).where(condition)))
    found = defaultdict(list)
    for number, step, state, error, sent in connection.execute(steps.order_by(writes.c.position)):
        found[number].append(WriteProgress(decode(Step, step), WriteState(state), error, bool(sent)))
    return found


def _decision(row: Row[Any], progress: Sequence[WriteProgress]) -> Decision:
    return Decision(
        *(State(row.outcome), row.user_id, row.user_name, row.at, row.note, row.cause_id),
        severity=row.severity and Severity(row.severity),
        cost=row.cost,
        currency=row.currency,
        verdict=row.verdict and Verdict(row.verdict),
        id=row.id,
        with_unknown=row.with_unknown,
        cause_fault=row.cause_fault,
        writes=tuple(progress),
    )
