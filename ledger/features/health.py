"""What has been learned of each table, its faults, and how far each of DataHub's aspects has been read."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import cast

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, select

from analysis.findings import State
from analysis.findings.finding import Case
from analysis.health import Feed, moment
from analysis.health.assess import finding_key
from analysis.health.checks import Coverage
from analysis.health.facts import FACTS, HealthFacts
from analysis.health.feeds import FeedHistory
from analysis.health.history import Outlook, TableHistory
from analysis.health.suspects import KnownFault
from ledger import checkpoints, findings, tables
from ledger.codec import encode, storable
from ledger.database import replace_rows
from ledger.tables import table_faults, table_health

_PROGRESS, _COVERAGE = "table health", "table health coverage"
FAULTS_KEPT = timedelta(days=60)
_AT_ONCE = 500
_OUTLOOK, _HISTORY = msgspec.msgpack.Decoder(Outlook), msgspec.msgpack.Decoder(TableHistory)


class Progress(msgspec.Struct):
    """Times are in seconds, and the cursors, which are by aspect, in milliseconds."""

    mark: str = ""  # Differs after each round, so a worker can tell whether another has had one since.
    settings: str = ""
    read_at: int = 0
    past_due_at: int = 0  # The earliest that the whole past may be read again, for tables that are new.
    reread_at: dict[int, int] = {}  # By how far back each second reading goes.
    warehouse_at: int = 0
    settled: dict[str, int] = {}  # Up to here, every value has been read twice.
    newest: dict[str, int] = {}
    feeds: list[FeedHistory] = []

    @property
    def by_feed(self) -> dict[Feed, FeedHistory]:
        return {history.feed: history for history in self.feeds}


def progress(connection: Connection) -> Progress:
    text = checkpoints.read(connection, _PROGRESS)
    return msgspec.json.decode(text, type=Progress) if text else Progress()


def keep_progress(connection: Connection, reached: Progress) -> None:
    checkpoints.put(connection, _PROGRESS, msgspec.json.encode(reached).decode())


def coverage(connection: Connection) -> Coverage | None:
    return checkpoints.decoded(connection, _COVERAGE, Coverage | None, None)


def keep_coverage(connection: Connection, found: Coverage) -> None:
    checkpoints.put(connection, _COVERAGE, encode(found))


def has_tables(connection: Connection) -> bool:
    return connection.scalar(select(table_health.c.urn).limit(1)) is not None


def outlooks(connection: Connection) -> dict[str, Outlook]:
    rows = connection.execute(select(table_health.c.urn, table_health.c.outlook))
    return {urn: _OUTLOOK.decode(outlook) for urn, outlook in rows}


def histories(connection: Connection, urns: Collection[str]) -> dict[str, TableHistory]:
    query = select(table_health.c.urn, table_health.c.history).where(table_health.c.urn.in_(urns))
    return {urn: _HISTORY.decode(history) for urn, history in connection.execute(query)}


def packed(urn: str, outlook: Outlook, history: TableHistory) -> dict[str, object]:
    """Makes a table's row, which is work that does not belong in a transaction."""
    return {
        "urn": urn,
        "outlook": msgspec.msgpack.encode(outlook),
        "history": msgspec.msgpack.encode(history),
    }


def keep_tables(connection: Connection, rows: Sequence[Mapping[str, object]]) -> None:
    replace_rows(connection, table_health, rows, table_health.c.urn.in_([row["urn"] for row in rows]))


def forget_tables(connection: Connection, urns: Sequence[str]) -> None:
    connection.execute(delete(table_health).where(table_health.c.urn.in_(urns)))


def faults(connection: Connection, since: datetime) -> list[KnownFault]:
    """Loads the faults that had not ended by that time."""
    lasting = table_faults.c.ended_at.is_(None) | (table_faults.c.ended_at >= since)
    bodies = connection.scalars(select(table_faults.c.body).where(lasting).order_by(table_faults.c.key))
    return [msgspec.json.decode(body, type=KnownFault) for body in bodies]


def keep_faults(
    connection: Connection, changed: Sequence[KnownFault], gone: Sequence[str], now: datetime
) -> None:
    rows = [
        {"key": one.fault.key, "urn": storable(one.fault.urn), "body": msgspec.json.encode(one).decode()}
        | {"ended_at": moment(one.fault.ended) if one.fault.ended else None}
        for one in changed
    ]
    is_replaced = table_faults.c.key.in_([*gone, *(row["key"] for row in rows)])
    replace_rows(connection, table_faults, rows, is_replaced | (table_faults.c.ended_at < now - FAULTS_KEPT))


def cases_of(connection: Connection, fault_keys: Collection[str]) -> dict[str, Case[HealthFacts]]:
    """Loads the findings of these faults, by their keys."""
    keys, found = sorted(map(finding_key, fault_keys)), list[Case[HealthFacts]]()
    for start in range(0, len(keys), _AT_ONCE):
        found += _cases(connection, tables.findings.c.key.in_(keys[start : start + _AT_ONCE]))
    return {case.facts.fault.key: case for case in found}


def cases_on(connection: Connection, urn: str) -> list[Case[HealthFacts]]:
    return _cases(connection, tables.findings.c.asset == urn)


def in_state(connection: Connection, *states: State) -> list[Case[HealthFacts]]:
    return _cases(connection, tables.findings.c.state.in_(states))


def _cases(connection: Connection, condition: ColumnElement[bool]) -> list[Case[HealthFacts]]:
    # The expression keeps SQLite from choosing the index of kinds, as in `findings.where`.
    found = findings.cases_where(connection, tables.findings.c.kind.concat("").in_(FACTS) & condition)
    return cast(list[Case[HealthFacts]], found)
