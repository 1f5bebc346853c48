"""The units that approved recalls hold, and what those recalls changed in DataHub."""

import json
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, insert, or_, select, update

from analysis.findings.facts import HoldFacts, RecallFacts, ReleaseFacts, SequelFacts
from analysis.findings.finding import Case, Decision, WriteState
from analysis.findings.plans import AddTag, RemoveTag, RestoreStatus, SetStatus, Step
from analysis.recall import Fate, Holds
from ledger.codec import decode, storable
from ledger.tables import decisions, findings, holds, writes

_KINDS = ("recall", "rewrite", "release")
_ACTIVE = holds.c.lifted_by.is_(None)


def apply(connection: Connection, case: Case, decision: Decision) -> None:
    """In the approval's own transaction, so that the interlock answers for it at once."""
    facts = case.finding.facts
    if isinstance(facts, RecallFacts):
        units = facts.reckoning.with_fate(Fate.AFFECTED, *[Fate.UNKNOWN] * decision.with_unknown)
        made = {"decision_id": decision.id, "finding_id": case.id}
        connection.execute(insert(holds), [{**made, "urn": storable(unit.asset.urn)} for unit in units])
    elif isinstance(facts, ReleaseFacts):
        own = update(holds).where(
            _ACTIVE, holds.c.finding_id == facts.recall_id, holds.c.urn == bindparam("unit")
        )
        connection.execute(
            own.values(lifted_by=decision.id), [{"unit": storable(ref.urn)} for ref, _ in facts.units]
        )


def _mark(connection: Connection) -> int:
    return int(connection.scalar(select(func.count(holds.c.id) + func.count(holds.c.lifted_by))) or 0)


def is_current(connection: Connection, facts: HoldFacts) -> bool:
    """A release or a rewrite is planned from what was written, so it waits for the writes on their way."""
    if isinstance(facts, SequelFacts):
        written = _count(connection, WriteState.VERIFIED)
        return facts.holds_mark == _mark(connection) + written and not is_writing(connection)
    return facts.holds_mark == _mark(connection)


def disown(connection: Connection, units: Collection[str]) -> None:
    """Someone has replaced these units' status, so whatever it is from now on is not ours to restore."""
    latest = select(func.max(writes.c.id)).scalar_subquery()
    if units:
        own = update(holds).where(_ACTIVE, holds.c.urn == bindparam("unit")).values(disowned_up_to=latest)
        connection.execute(own, [{"unit": storable(urn)} for urn in units])


def is_holding(connection: Connection, recall: int | None, urn: str | None) -> bool:
    """None stands for any recall, or any unit."""
    query = select(holds.c.id).where(_ACTIVE)
    query = query if recall is None else query.where(holds.c.finding_id == recall)
    query = query if urn is None else query.where(holds.c.urn == storable(urn))
    return connection.scalar(query.limit(1)) is not None


def load(connection: Connection) -> Holds:
    by_unit: dict[str, set[int]] = defaultdict(set)
    for urn, recall in connection.execute(select(holds.c.urn, holds.c.finding_id).where(_ACTIVE)):
        by_unit[urn].add(recall)
    active = set[int]().union(*by_unit.values())
    latest = select(holds.c.urn, func.max(holds.c.disowned_up_to)).group_by(holds.c.urn)
    disowned = {urn: number or 0 for urn, number in connection.execute(latest)}
    statuses: dict[str, str] = {}
    tagged: set[str] = set()
    by_model: dict[str, set[int]] = defaultdict(set)
    query = select(writes, decisions.c.finding_id).select_from(writes.join(decisions).join(findings))
    query = query.where(findings.c.kind.in_(_KINDS))
    for row in connection.execute(query.order_by(writes.c.id)):
        # A write that found its value in place was never sent, and changed nothing.
        match step := decode(Step, row.step):
            case SetStatus() if row.sent and row.id > disowned.get(step.asset.urn, 0):
                statuses[step.asset.urn] = (json.loads(row.replaced) or {}).get("status", "")
            case AddTag():
                tagged.update([step.asset.urn] if row.sent else [])
                by_model[step.asset.urn].update({row.finding_id} & active)
            case RestoreStatus() if row.state == WriteState.VERIFIED:
                statuses.pop(step.asset.urn, None)
            case RemoveTag() if row.state == WriteState.VERIFIED:
                tagged.discard(step.asset.urn)
    return Holds(
        _mark(connection),
        _count(connection, WriteState.VERIFIED),
        dict(by_unit),
        dict(by_model),
        statuses,
        frozenset(tagged),
    )


def touched_since(connection: Connection, since: datetime) -> set[str]:
    """The units that are held, or were released after that time."""
    query = select(holds.c.urn).outerjoin(decisions, holds.c.lifted_by == decisions.c.id)
    return set(connection.scalars(query.where(or_(_ACTIVE, decisions.c.at >= since))))


def is_writing(connection: Connection) -> bool:
    """Whether some recall's writes are still on their way, so that DataHub is not yet as it will be."""
    return _count(connection, WriteState.PENDING) > 0


def _count(connection: Connection, state: WriteState) -> int:
    query = select(func.count()).select_from(writes.join(decisions).join(findings))
    return int(connection.scalar(query.where(writes.c.state == state, findings.c.kind.in_(_KINDS))) or 0)
