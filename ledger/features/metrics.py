"""Each series' readings, which outlive the source's own window, and where its detector stands."""

from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, Table, bindparam, delete, select

from analysis.metrics import Point, Reading
from ledger import checkpoints
from ledger.database import conflict_aware_insert
from ledger.tables import checkpoints as checkpoints_table
from ledger.tables import readings, series

_PRUNED, _LEARNT = "pruned until: ", "learnt before pruning: "


@dataclass(frozen=True, slots=True)
class Position:
    name: str
    metric: str
    state: bytes
    last_at: datetime
    feedback_seen: str


@dataclass(frozen=True, slots=True)
class Past:
    """What a replay starts from. `state` is the detector's after the pruned readings, or empty."""

    pruned_until: datetime | None
    state: bytes
    readings: list[Reading]


def position(connection: Connection, name: str) -> Position:
    return Position(*connection.execute(select(series).where(series.c.name == name)).one())


def positions(connection: Connection, metrics: Sequence[str]) -> dict[str, Position]:
    return {
        row.name: Position(*row)
        for row in connection.execute(select(series).where(series.c.metric.in_(metrics)))
    }


def load(connection: Connection, since: Mapping[str, datetime | None]) -> dict[str, list[Reading]]:
    """Loads each named series from its own time on, oldest first."""
    groups: dict[datetime | None, list[str]] = defaultdict(list)
    for name, start in since.items():
        groups[start].append(name)
    found: dict[str, list[Reading]] = {name: [] for name in since}
    for start, names in groups.items():
        query = select(readings.c.series, readings.c.at, readings.c.value).where(readings.c.series.in_(names))
        query = query.where(readings.c.at >= start) if start else query
        for name, at, value in connection.execute(query.order_by(readings.c.series, readings.c.at)):
            found[name].append(Reading(at, value))
    return found


def pruned_until(connection: Connection, names: Iterable[str]) -> dict[str, datetime]:
    """Returns the time of the last pruned reading, for each series that has one."""
    query = select(checkpoints_table).where(checkpoints_table.c.name.in_([_PRUNED + name for name in names]))
    return {name.removeprefix(_PRUNED): datetime.fromisoformat(at) for name, at in connection.execute(query)}


def past(connection: Connection, name: str, until: datetime | None = None) -> Past:
    """Loads what a replay needs, without the readings that are pruned and wait to be deleted."""
    start = pruned_until(connection, [name]).get(name)
    query = select(readings.c.at, readings.c.value).where(readings.c.series == name)
    query = query.where(readings.c.at > start) if start else query
    query = query.where(readings.c.at <= until) if until else query
    kept = [Reading(*row) for row in connection.execute(query.order_by(readings.c.at))]
    return Past(start, b64decode(checkpoints.read(connection, _LEARNT + name)), kept)


def move_start(
    connection: Connection, name: str, seen: datetime | None, until: datetime, state: bytes
) -> bool:
    """Marks readings as pruned, unless another worker has done so since `seen` was read."""
    is_moved = checkpoints.compare_and_set(
        connection, _PRUNED + name, seen.isoformat() if seen else "", until.isoformat()
    )
    if is_moved:
        checkpoints.put(connection, _LEARNT + name, b64encode(state).decode())
    return is_moved


def points(connection: Connection, name: str, until: datetime, most: int) -> list[Point]:
    columns = (readings.c[column] for column in ("at", "value", "expected", "low", "high"))
    query = select(*columns).where(readings.c.series == name, readings.c.at <= until)
    return [Point(*row) for row in connection.execute(query.order_by(readings.c.at.desc()).limit(most))][::-1]


def store(
    connection: Connection,
    moved: Iterable[Position],
    scored: Iterable[tuple[str, Point]],
    gone: Iterable[tuple[str, datetime]],
) -> None:
    _upsert(connection, series, [{c.name: getattr(position, c.name) for c in series.c} for position in moved])
    rows = [
        {"series": name, "at": p.at, "value": p.value, "expected": p.expected, "low": p.low, "high": p.high}
        for name, p in scored
    ]
    _upsert(connection, readings, rows)
    if removed := [{"name": name, "time": at} for name, at in gone]:
        one = (readings.c.series == bindparam("name")) & (readings.c.at == bindparam("time"))
        connection.execute(delete(readings).where(one), removed)


def _upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    if rows:
        statement = conflict_aware_insert(connection, table)
        values = {
            column.name: statement.excluded[column.name] for column in table.c if not column.primary_key
        }
        connection.execute(
            statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=values), rows
        )
