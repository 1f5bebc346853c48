"""A sweep's findings until they are filed, the SQL from before each edit, and how a severity came about."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, delete, select, true

from analysis.catalog.assets import Sql
from analysis.changes import Change
from analysis.changes.acceptance import UNACCEPTED
from analysis.changes.definition import sql_key
from analysis.changes.facts import ChangeFacts
from analysis.changes.flaps import KEY_PREFIX
from analysis.evidence.precedent import PastChange
from analysis.evidence.tiers import resolve
from analysis.findings import Severity, State
from analysis.findings.finding import Case, Decision, Finding
from ledger import chain, findings, outbox, tables
from ledger.chain import Event
from ledger.codec import decode, encode
from ledger.database import conflict_aware_insert, insert_rows
from ledger.kinds import Effects
from ledger.tables import sql_baselines, unfiled


@dataclass(frozen=True)
class Unfiled:
    """One asset's finding. It is committed with the sweep's mirror, and filed afterwards."""

    finding: Finding[ChangeFacts]
    seen: tuple[PastChange, ...]  # The steps that the sweep saw, for the history.
    unposted: str
    repairs: tuple[tuple[Change, int | None], ...]  # Steps that take back an earlier finding's change.
    old_sql: tuple[Sql, ...] = ()


class ChangeEffects(Effects[ChangeFacts]):
    def record(self, connection: Connection, case: Case[ChangeFacts], decision: Decision) -> None:
        """Asks for a review if the risk pattern counts an incident, whose undo must then correct it."""
        if decision.outcome is State.APPROVED and case.facts.evidence.harmful:
            outbox.refresh(connection, decision.at)

    def after_storing(
        self,
        connection: Connection,
        finding_id: int,
        earlier: Finding[ChangeFacts] | None,
        finding: Finding[ChangeFacts],
        now: datetime,
    ) -> None:
        """Enters each step from the provisional severity to the final one in the chain, when it is new."""
        known = _severity_steps(earlier) if earlier else {}
        for event, payload in _severity_steps(finding).items():
            if known.get(event) != payload:
                chain.append(connection, event, finding_id, payload, now)


def add_unfiled(connection: Connection, bodies: Iterable[str]) -> None:
    insert_rows(connection, unfiled, [{"body": body} for body in bodies])


def oldest_unfiled(connection: Connection, most: int) -> dict[int, Unfiled]:
    rows = connection.execute(select(unfiled).order_by(unfiled.c.id).limit(most))
    return {row.id: decode(Unfiled, row.body) for row in rows}


def has_unfiled(connection: Connection) -> bool:
    return connection.scalar(select(unfiled.c.id).limit(1)) is not None


def take_unfiled(connection: Connection, ids: Collection[int]) -> bool:
    """Deletes these rows, and returns whether all were still there."""
    return connection.execute(delete(unfiled).where(unfiled.c.id.in_(ids))).rowcount == len(ids)


def keep_baseline(connection: Connection, sql: tuple[Sql, ...]) -> None:
    statement = conflict_aware_insert(connection, sql_baselines).on_conflict_do_nothing()
    connection.execute(statement, {"key": sql_key(sql), "body": encode(sql)})


def baselines(connection: Connection, changes: Iterable[Change]) -> dict[str, tuple[Sql, ...]]:
    query = select(sql_baselines).where(sql_baselines.c.key.in_({change.baseline for change in changes}))
    return {key: decode(tuple[Sql, ...], body) for key, body in connection.execute(query)}


def on_asset(connection: Connection, twins: Sequence[str]) -> list[Case[ChangeFacts]]:
    return findings.where(connection, ChangeFacts, tables.findings.c.asset.in_(twins))


def unaccepted(connection: Connection, assets: Collection[str] | None) -> list[Case[ChangeFacts]]:
    return _among(connection, assets, tables.findings.c.state.in_(UNACCEPTED))


def ever_flapping(connection: Connection, assets: Collection[str] | None) -> list[Case[ChangeFacts]]:
    return _among(connection, assets, tables.findings.c.key.startswith(KEY_PREFIX))


def quiet_before(connection: Connection, moment: datetime) -> set[str]:
    """Lists the assets with a finding that has been kept quiet since before then."""
    row = tables.findings.c
    quiet = select(row.asset).where(row.kind == ChangeFacts.kind, row.state == State.QUIET)
    return set(connection.scalars(quiet.where((row.found_at < moment) | row.found_at.is_(None))))


def harmed_assets(connection: Connection) -> frozenset[str]:
    """Lists the assets on which a change was approved as an incident."""
    row = tables.findings.c
    upheld = (row.kind == ChangeFacts.kind) & row.state.in_((State.APPROVED, State.RESOLVED))
    return frozenset(connection.scalars(select(row.asset).where(upheld)))


def ever_blamed(connection: Connection, assets: Collection[str] | None) -> list[Case[ChangeFacts]]:
    """Loads the findings with a change that was named as an incident's cause, even if that was undone."""
    blamed = select(tables.changes.c.finding_id).join(tables.incidents)
    return _among(connection, assets, tables.findings.c.id.in_(blamed))


def _among(
    connection: Connection, assets: Collection[str] | None, condition: ColumnElement[bool]
) -> list[Case[ChangeFacts]]:
    """Loads the findings that meet the condition on these assets, or with None on any."""
    on_assets = true() if assets is None else tables.findings.c.asset.in_(assets)
    return findings.where(connection, ChangeFacts, on_assets & condition)


def _severity_steps(finding: Finding[ChangeFacts]) -> dict[Event, dict[str, object]]:
    facts, evidence = finding.facts, finding.facts.evidence
    counted = {"tier": facts.tier, "harmful": evidence.harmful, "samples": evidence.samples}
    provisional = facts.provisional
    resolved = resolve(provisional, evidence)[0]
    if facts.is_measured:
        resolved = list(Severity)[finding.severity.rank + bool(facts.raised)]
    steps: dict[Event, dict[str, object]] = {
        Event.SEVERITY_RESOLVED: {"provisional": provisional, "severity": finding.severity, **counted}
    }
    if facts.lowered:
        steps[Event.SEVERITY_DOWNGRADED] = {"from": provisional, "to": resolved, "reason": facts.lowered}
    if facts.raised:
        steps[Event.TAG_ADJUSTED] = {"from": resolved, "to": finding.severity, "reason": facts.raised}
    return steps
