"""A language model's words for each card, and how often it has been asked for them."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache

from sqlalchemy import Connection, case, select, update

from analysis.findings import Severity, State
from analysis.findings.finding import Finding
from analysis.findings.plans import fingerprint
from ledger import checkpoints, kinds, outbox, routing
from ledger.codec import storable
from ledger.tables import findings


@dataclass(frozen=True, slots=True)
class Unworded:
    """A finding whose body, as it is now, the model has not been asked about."""

    id: int
    body: str
    finding: Finding
    gloss: str  # For an earlier body.
    rounds: int  # How often the model was asked about this finding, failures included.
    answered: str  # The fingerprint of the evidence that `gloss` stands on.


def unworded(connection: Connection) -> list[Unworded]:
    """Open findings that a card shows, worst first. A deploy's shared card shows only its worst."""
    ranks = {severity.value: severity.rank for severity in Severity}
    query = (
        select(*findings.c["id", "body", "gloss", "glossed", "bundle", "thread_ts"])
        .where(findings.c.state == State.OPEN, findings.c.ts.is_not(None))
        .order_by(case(ranks, value=findings.c.severity, else_=len(ranks)), findings.c.id.desc())
    )
    worst, found = cache(lambda bundle: routing.members(connection, bundle)[0].id), []
    for row in connection.execute(query).all():
        is_shown = not row.bundle or row.thread_ts or row.id == worst(row.bundle)
        if is_shown and row.glossed != fingerprint(row.body):
            rounds, _, answered = checkpoints.read(connection, _mark(row.id)).partition(" ")
            finding = kinds.decode_finding(connection, row.body)
            found.append(Unworded(row.id, row.body, finding, row.gloss, int(rounds or 0), answered))
    return found


def begin_round(connection: Connection, item: Unworded) -> bool:
    """Counts a round before the call, so that a crash counts too. False if another worker has begun it."""
    return checkpoints.compare_and_set(
        connection, _mark(item.id), f"{item.rounds} {item.answered}", f"{item.rounds + 1} {item.answered}"
    )


def end_round(connection: Connection, item: Unworded, gloss: str, evidence: str, now: datetime) -> None:
    """Stores the model's words, even if the body has moved on, since its evidence may well be the same."""
    rounds = item.rounds + 1
    seen, answered = f"{rounds} {item.answered}", f"{rounds} {fingerprint(evidence)}"
    if checkpoints.compare_and_set(connection, _mark(item.id), seen, answered):
        worded = update(findings).values(gloss=storable(gloss), glossed=None)
        connection.execute(worded.where(findings.c.id == item.id))
        settle(connection, item, bool(gloss), now)


def settle(connection: Connection, item: Unworded, shown: bool, now: datetime) -> None:
    """Ties the stored words, or none, to this body, if the open finding still has it."""
    unmoved = update(findings).where(
        findings.c.id == item.id, findings.c.body == item.body, findings.c.state == State.OPEN
    )
    change = unmoved.values(glossed=fingerprint(item.body), gloss=findings.c.gloss if shown else "")
    if connection.execute(change).rowcount and shown:
        outbox.redraw(connection, item.id, now)


def _mark(finding_id: int) -> str:
    return f"gloss {finding_id}"
