"""The append-only SHA-256 chain of findings, decisions and writes."""

import hashlib
import json
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from enum import StrEnum

from sqlalchemy import Connection, func, insert, select, update

from ledger.codec import encode
from ledger.tables import chain_head, entries

GENESIS = "0" * 64
PAGE = 1000
_FORMAT = "headwater-ledger-1"
_to_json = json.JSONEncoder(separators=(",", ":"), default=repr, check_circular=False).encode
# Building a statement takes longer than running it, and every other writer is waiting.
_CLAIM = update(chain_head).values(seq=chain_head.c.seq + 1).returning(chain_head.c.seq, chain_head.c.hash)
_ENTER, _MOVE_HEAD = insert(entries), update(chain_head)

Progress = Callable[[int, int], None]  # How many are done, and of how many.


class Event(StrEnum):
    FINDING_CREATED = "finding_created"
    FINDING_REVISED = "finding_revised"
    FINDING_WITHDRAWN = "finding_withdrawn"
    SEVERITY_RESOLVED = "severity_resolved"
    SEVERITY_DOWNGRADED = "severity_downgraded"
    TAG_ADJUSTED = "severity_tag_adjusted"
    MEASUREMENT_ASKED = "measurement_asked"
    ROUTED = "routed"
    HELD = "held_back"
    SNOOZED = "snoozed"
    SNOOZE_ENDED = "snooze_ended"
    DECISION = "decision"
    INCIDENT_CONFIRMED = "incident_confirmed"
    INCIDENT_OBSERVED = "incident_observed"  # It was resolved or reopened, other than on its own card.
    WRITE_VERIFIED = "write_verified"
    WRITE_FAILED = "write_failed"
    WRITE_RETRIED = "write_retried"


@dataclass(frozen=True, slots=True)
class Entry:
    seq: int
    at: str
    kind: str
    finding_id: int | None
    payload: str
    previous: str
    hash: str


@dataclass(frozen=True, slots=True)
class ChainVerdict:
    entries: int  # How many are sound.
    head: str
    first_altered: int | None = None
    problem: str | None = None


def entry_hash(seq: int, at: str, kind: str, finding_id: int | None, payload: str, previous: str) -> str:
    """Hashes an entry. A JSON array delimits the fields, so no text can move from one into the next."""
    fields = [_FORMAT, seq, at, kind, finding_id, payload, previous]
    return hashlib.sha256(_to_json(fields).encode()).hexdigest()


def append(
    connection: Connection, kind: Event, finding_id: int | None, payload: Mapping[str, object], now: datetime
) -> None:
    seq, previous = connection.execute(_CLAIM).one()
    fields = (seq, now.astimezone(UTC).isoformat(), kind.value, finding_id, encode(dict(payload)), previous)
    entry = Entry(*fields, entry_hash(*fields))
    connection.execute(_ENTER, asdict(entry))
    connection.execute(_MOVE_HEAD, {"hash": entry.hash})


def read(connection: Connection, progress: Progress | None = None) -> Generator[Entry, None, None]:
    total = (progress and connection.scalar(select(func.max(entries.c.seq)))) or 0
    in_order = select(entries).order_by(entries.c.seq).execution_options(yield_per=PAGE)
    with connection.execute(in_order) as rows:
        for number, page in enumerate(rows.partitions()):
            if progress:
                progress(number * PAGE, total)
            yield from (Entry(*row) for row in page)


def head(connection: Connection) -> tuple[int, str]:
    seq, digest = connection.execute(select(chain_head.c.seq, chain_head.c.hash)).one()
    return seq, digest


def has_decision_after(connection: Connection, seq: int) -> bool:
    later = select(entries.c.seq).where(entries.c.seq > seq, entries.c.kind == Event.DECISION)
    return connection.scalar(later.limit(1)) is not None


def verify_entries(chain: Iterable[Entry], published: str | None = None) -> ChainVerdict:
    """Checks the chain. `published` is a head from any earlier time, and vouches for the entries up to it."""
    sound, last, holds_published = 0, GENESIS, published in (None, GENESIS)
    for entry in chain:
        fields = (entry.seq, entry.at, entry.kind, entry.finding_id, entry.payload, entry.previous)
        if entry.seq != sound + 1:
            return ChainVerdict(sound, last, sound + 1, "it is missing")
        if entry.hash != entry_hash(*fields):
            return ChainVerdict(sound, last, entry.seq, "its content does not match its hash")
        if entry.previous != last:
            return ChainVerdict(sound, last, max(sound, 1), "the next entry was chained to a different one")
        sound, last = entry.seq, entry.hash
        holds_published |= last == published
    return ChainVerdict(
        sound, last, None, None if holds_published else "no entry has that head, so it was cut or rewritten"
    )
