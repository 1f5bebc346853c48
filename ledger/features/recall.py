"""The units that approved recalls hold, and what those recalls changed in DataHub."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, insert, or_, select, update

from analysis.errors import HeadwaterError
from analysis.findings import State, WriteState
from analysis.findings.finding import Case, Decision
from analysis.findings.plans import AddTag, RemoveTag, RestoreStatus, SetBanner, SetStatus, Step
from analysis.recall import Holds, RecallStatus, Unit, stopped_fates
from analysis.recall.facts import HoldFacts, RecallFacts, RedeploymentFacts, ReleaseFacts, SequelFacts
from ledger import outbox
from ledger.codec import decode, storable
from ledger.findings import of_kind
from ledger.kinds import Effects
from ledger.tables import decisions, findings, holds, writes

_KINDS = ("recall", "rewrite", "redeployment", "release")
_ACTIVE = holds.c.lifted_by.is_(None)


class HoldEffects(Effects[HoldFacts]):
    writes_are_independent = True  # One scrapped unit must not leave the others running.

    def check(self, connection: Connection, case: Case[HoldFacts], decision: Decision) -> Decision | None:
        """Refuses an approval of outdated holds, and counts one that needs a second as an endorsement."""
        if decision.outcome is not State.APPROVED:
            return super().check(connection, case, decision)
        first = case.endorsement
        if not _is_current(connection, case.facts) or (first and first.user_id == decision.user_id):
            return None
        with_unknown = (first or decision).with_unknown
        if isinstance(case.facts, RecallFacts) and not case.plan_for(State.APPROVED, None, with_unknown):
            return None
        is_first = first is None and case.facts.needs_second_approver(with_unknown)
        return replace(
            decision, outcome=State.ENDORSED if is_first else State.APPROVED, with_unknown=with_unknown
        )

    def record(self, connection: Connection, case: Case[HoldFacts], decision: Decision) -> None:
        """Holds or releases the units, so that the interlock answers for the approval at once."""
        facts, is_approved = case.facts, decision.outcome is State.APPROVED
        if is_approved and isinstance(facts, RecallFacts):
            _hold(
                connection,
                facts.reckoning.with_fate(*stopped_fates(decision.with_unknown)),
                case.id,
                decision,
            )
        elif is_approved and isinstance(facts, RedeploymentFacts):
            _hold(connection, facts.units, facts.recall_id, decision)
        elif is_approved and isinstance(facts, ReleaseFacts) and facts.units:
            held = update(holds).where(
                _ACTIVE, holds.c.finding_id == facts.recall_id, holds.c.urn == bindparam("unit")
            )
            lifted = [{"unit": storable(ref.urn)} for ref, _ in facts.units]
            connection.execute(held.values(lifted_by=decision.id), lifted)
        outbox.refresh(connection, decision.at)

    def check_write(self, connection: Connection, case: Case[HoldFacts], step: Step) -> None:
        """Refuses a write that was held up or is retried, if it would undo a release."""
        recall = case.facts.recall_id if isinstance(case.facts, SequelFacts) else case.id
        if isinstance(step, SetStatus) and not is_holding(connection, recall, step.asset.urn):
            raise HeadwaterError("It has been released since.")
        if isinstance(step, SetBanner | AddTag) and recall not in recalled(connection).models.get(
            step.asset.urn, ()
        ):
            raise HeadwaterError("Its recall has been taken back since.")

    def after_writes(self, connection: Connection, now: datetime) -> None:
        outbox.refresh(connection, now)


def _hold(connection: Connection, units: Sequence[Unit], recall: int, decision: Decision) -> None:
    made = {"decision_id": decision.id, "finding_id": recall}
    if units:
        connection.execute(insert(holds), [{**made, "urn": storable(unit.asset.urn)} for unit in units])


class Recalled(NamedTuple):
    models: dict[str, set[int]]  # Each with its recalls.
    left_running: frozenset[tuple[str, str]]  # Each unit that an approver let run, with a model it may run.
    retired: frozenset[str]


def recalled(connection: Connection) -> Recalled:
    """Works out from the approvals which models are recalled. Only a release that names one ends that."""
    recalls = of_kind(connection, RecallFacts, State.APPROVED)
    releases = [case.facts for case in of_kind(connection, ReleaseFacts, State.APPROVED)]
    taken_back = {release.recall_id for release in releases if release.takes_back}
    by_model: dict[str, set[int]] = {}
    left = {pair for release in releases for pair in release.in_doubt}
    for case in (case for case in recalls if case.id not in taken_back):
        scope, approval = case.facts.reckoning, case.decisions[-1]
        cleared = {
            model.urn for release in releases if release.recall_id == case.id for model in release.cleared
        }
        models = (*scope.models_with_fate(*stopped_fates(approval.with_unknown)), *case.facts.affected_since)
        for model in (model for model in models if model.urn not in cleared):
            by_model.setdefault(model.urn, set()).add(case.id)
        if not approval.with_unknown:
            left |= {
                (unit.asset.urn, m) for unit in scope.with_fate(RecallStatus.UNKNOWN) for m in unit.models
            }
    return Recalled(by_model, frozenset(left), frozenset(m for case in recalls for m in case.facts.retired))


def approvals_mark(connection: Connection) -> int:
    """Returns a number that changes whenever what `recalled` returns may have, without decoding anything."""
    approved = findings.c.kind.in_(("recall", "release")) & (findings.c.state == State.APPROVED)
    return hash(tuple(connection.scalars(select(findings.c.body).where(approved).order_by(findings.c.id))))


def _mark(connection: Connection) -> int:
    return int(connection.scalar(select(func.count(holds.c.id) + func.count(holds.c.lifted_by))) or 0)


def _is_current(connection: Connection, facts: HoldFacts) -> bool:
    """Whether it was planned from the present holds. A sequel also waits for the writes on their way."""
    if isinstance(facts, SequelFacts):
        written = _count(connection, WriteState.VERIFIED)
        return facts.holds_mark == _mark(connection) + written and not is_writing(connection)
    return facts.holds_mark == _mark(connection)


def disown(connection: Connection, units: Collection[str]) -> None:
    """Notes that someone has replaced these units' status, which is then not ours to restore."""
    latest = select(func.max(writes.c.id)).scalar_subquery()
    if units and not is_writing(connection):
        held = update(holds).where(_ACTIVE, holds.c.urn == bindparam("unit")).values(disowned_up_to=latest)
        connection.execute(held, [{"unit": storable(urn)} for urn in units])


def is_holding(connection: Connection, recall: int | None, urn: str | None) -> bool:
    """Whether the recall holds the unit. None stands for any recall, or any unit."""
    query = select(holds.c.id).where(_ACTIVE)
    query = query if recall is None else query.where(holds.c.finding_id == recall)
    query = query if urn is None else query.where(holds.c.urn == storable(urn))
    return connection.scalar(query.limit(1)) is not None


def load(connection: Connection) -> Holds:
    by_unit: dict[str, set[int]] = defaultdict(set)
    for urn, recall in connection.execute(select(holds.c.urn, holds.c.finding_id).where(_ACTIVE)):
        by_unit[urn].add(recall)
    latest = select(holds.c.urn, func.max(holds.c.disowned_up_to)).group_by(holds.c.urn)
    disowned = {urn: number or 0 for urn, number in connection.execute(latest)}
    statuses: dict[str, str] = {}
    tagged: set[str] = set()
    stops: dict[str, SetStatus] = {}
    query = select(writes).select_from(writes.join(decisions).join(findings))
    query = query.where(findings.c.kind.in_(_KINDS))
    for row in connection.execute(query.order_by(writes.c.id)):
        # A write that found its value in place was never sent, and changed nothing.
        match step := decode(Step, row.step):
            case SetStatus():
                stops[step.asset.urn] = step
                if row.sent and row.id > disowned.get(step.asset.urn, 0):
                    statuses[step.asset.urn] = (json.loads(row.replaced) or {}).get("status", "")
            case AddTag():
                tagged.update([step.asset.urn] if row.sent else [])
            case RestoreStatus() if row.state == WriteState.VERIFIED:
                statuses.pop(step.asset.urn, None)
            case RemoveTag() if row.state == WriteState.VERIFIED:
                tagged.discard(step.asset.urn)
    written = _count(connection, WriteState.VERIFIED)
    models, left_running, retired = recalled(connection)
    return Holds(
        _mark(connection),
        written,
        dict(by_unit),
        models,
        statuses,
        frozenset(tagged),
        stops,
        left_running,
        retired,
    )


def touched_since(connection: Connection, since: datetime) -> set[str]:
    """Returns the units that are held, or were released after that time."""
    query = select(holds.c.urn).outerjoin(decisions, holds.c.lifted_by == decisions.c.id)
    return set(connection.scalars(query.where(or_(_ACTIVE, decisions.c.at >= since))))


def is_writing(connection: Connection) -> bool:
    """Whether some recall's writes are still on their way, so that DataHub is not yet as it will be."""
    return _count(connection, WriteState.PENDING) > 0


def _count(connection: Connection, state: WriteState) -> int:
    query = select(func.count()).select_from(writes.join(decisions).join(findings))
    return int(connection.scalar(query.where(writes.c.state == state, findings.c.kind.in_(_KINDS))) or 0)
