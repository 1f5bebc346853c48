"""The progress of each approved DataHub write, with what it replaced."""

import json
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select, update

from analysis.findings import State, WriteState
from analysis.findings.plans import AddTag, Step, TakeBack
from analysis.findings.undo import PastWrite
from ledger import chain, outbox
from ledger.chain import Event
from ledger.codec import decode, encode, plain, storable
from ledger.history import standing
from ledger.tables import decisions, entries, findings, writes


@dataclass(frozen=True, slots=True)
class QueuedWrite:
    id: int
    finding_id: int
    decision_id: int
    step: Step


def pending(connection: Connection, decision_id: int) -> list[QueuedWrite]:
    query = select(writes.c.id, decisions.c.finding_id, writes.c.step).join(decisions)
    query = query.where(writes.c.decision_id == decision_id, writes.c.state == WriteState.PENDING)
    rows = connection.execute(query.order_by(writes.c.position))
    return [QueuedWrite(row.id, row.finding_id, decision_id, decode(Step, row.step)) for row in rows]


def history(connection: Connection, urn: str) -> list[PastWrite]:
    """Lists the writes that mention the URN. They come from the chain, since a retry changes their order."""
    query = select(entries.c.kind, entries.c.payload).where(
        entries.c.kind.in_((Event.WRITE_VERIFIED, Event.WRITE_FAILED)),
        entries.c.payload.contains(encode(urn), autoescape=True),
    )
    found = [(kind, json.loads(text)) for kind, text in connection.execute(query.order_by(entries.c.seq))]
    made = select(decisions.c.id).where(decisions.c.id.in_({entry["decision_id"] for _, entry in found}))
    # An undo is never itself undone.
    stand = {
        *connection.scalars(standing(made)),
        *connection.scalars(made.where(decisions.c.outcome == State.CORRECTED)),
    }
    resolved = set(connection.scalars(made.join(findings).where(findings.c.state == State.RESOLVED)))
    # Another finding's undo can take back a risk pattern that counted it.
    planned = select(writes.c.step).where(
        *(writes.c.step.contains(encode(part), autoescape=True) for part in (urn, "take_back"))
    )
    taken_back = {decode(Step, step) for step in connection.scalars(planned)}
    past = []
    for kind, entry in found:
        is_verified = kind == Event.WRITE_VERIFIED
        if not (is_verified or entry["sent"]):
            continue
        number, step = entry["decision_id"], decode(Step, json.dumps(entry["step"]))
        is_resolved_tag = number in resolved and isinstance(step, AddTag)
        stands = number in stand and not (is_resolved_tag or TakeBack(number, step) in taken_back)
        aspects = (entry["replaced"], entry["sent"], entry.get("read_back"))
        past.append(PastWrite(number, step, is_verified, stands, *aspects, entry.get("link", "")))
    return past


def intend(connection: Connection, write: QueuedWrite, replaced: object, sent: object) -> bool:
    """Stores the earlier value before the request, so a crash cannot lose it. False if it is settled."""
    values = {"replaced": encode(replaced), "sent": encode(sent)}
    unfinished = update(writes).where(writes.c.id == write.id, writes.c.state == WriteState.PENDING)
    return bool(connection.execute(unfinished.values(values)).rowcount)


def verified(
    connection: Connection, write: QueuedWrite, read_back: object, now: datetime, link: str = ""
) -> None:
    """Marks a write as read back. `link` is the address that a link step wanted."""
    outcome = {"read_back": read_back, **({"link": link} if link else {})}
    _finish(connection, write, WriteState.VERIFIED, "", outcome, now)


def failed(connection: Connection, write: QueuedWrite, error: str, now: datetime) -> None:
    _finish(connection, write, WriteState.FAILED, error, {"error": error}, now)


def delayed(connection: Connection, write: QueuedWrite, error: str, now: datetime) -> None:
    """Notes why a write is still pending, for its card."""
    other = (writes.c.id == write.id) & (writes.c.error != storable(error))
    if connection.execute(update(writes).where(other).values(error=storable(error))).rowcount:
        outbox.redraw(connection, write.finding_id, now)


def retry(connection: Connection, finding_id: int, user_id: str, now: datetime) -> None:
    """Queues the failed writes again. They stand on the decision that first allowed them."""
    made = standing(select(decisions.c.id).where(decisions.c.finding_id == finding_id))
    reset = update(writes).where(writes.c.decision_id.in_(made), writes.c.state == WriteState.FAILED)
    reset = reset.values(state=WriteState.PENDING, error="")
    if retried := sorted(set(connection.scalars(reset.returning(writes.c.decision_id)))):
        # What lands now changes what an undo would write, so a form that is open must not be accepted.
        connection.execute(
            update(findings).where(findings.c.id == finding_id).values(version=findings.c.version + 1)
        )
    for decision_id in retried:
        payload = {"decision_id": decision_id, "user_id": user_id}
        chain.append(connection, Event.WRITE_RETRIED, finding_id, payload, now)
        outbox.write_back(connection, finding_id, decision_id, now)
        outbox.redraw(connection, finding_id, now)


def _finish(
    connection: Connection,
    write: QueuedWrite,
    state: WriteState,
    error: str,
    outcome: dict[str, object],
    now: datetime,
) -> None:
    unfinished = update(writes).where(writes.c.id == write.id, writes.c.state == WriteState.PENDING)
    finish = unfinished.values(state=state, error=storable(error)).returning(writes.c.replaced, writes.c.sent)
    if row := connection.execute(finish).first():
        payload = {
            "decision_id": write.decision_id,
            "step": plain(write.step),
            "replaced": json.loads(row.replaced or "null"),
            "sent": json.loads(row.sent or "null"),
            **outcome,
        }
        event = Event.WRITE_VERIFIED if state is WriteState.VERIFIED else Event.WRITE_FAILED
        chain.append(connection, event, write.finding_id, payload, now)
        outbox.redraw(connection, write.finding_id, now)
