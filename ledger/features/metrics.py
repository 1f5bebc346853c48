"""Each series' readings, which outlive the source's own window, and where its detector stands."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime

from sqlalchemy import Connection, func, select

from analysis.metrics import Point, Reading
from analysis.metrics.digests import Digests
from analysis.metrics.replay import ReplayPoint
from analysis.restatements import Extent
from ledger import checkpoints, staging
from ledger.codec import encode
from ledger.staging import RowChange
from ledger.tables import changes, readings, series
from ledger.tables import checkpoints as checkpoints_table

_PRUNED, _LEARNT = "pruned until: ", "learnt before pruning: "
_LAST_READ = "last read: "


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


@dataclass(frozen=True)
class SeriesMemory:
    """What is remembered of one series from one read to the next."""

    digests: Digests | None = None
    replay_points: tuple[ReplayPoint, ...] = ()  # Oldest first. Each has a saved state.
    corrected_days: tuple[float, ...] = ()  # The size of its latest ordinary corrections, in days' worth.
    # The spans in which an episode is the work of a restatement, and so gets no card of its own.
    explained: tuple[tuple[datetime, datetime], ...] = ()
    is_alerting: bool = False
    is_in_doubt: bool = False  # It was last scored while a restatement awaited its repair.


@dataclass(frozen=True)
class LastRead:
    """What a metric's source gave when it was last read, and under which definition."""

    definition: str
    extent: Extent | None = None
    series: dict[str, SeriesMemory] = field(default_factory=dict)


def last_read(connection: Connection, metric: str) -> LastRead | None:
    return checkpoints.decoded(connection, _LAST_READ + metric, LastRead, None)


def latest_change(connection: Connection) -> int:
    """Returns the id of the newest change to the catalog, or 0."""
    return connection.scalar(select(func.max(changes.c.id))) or 0


def read_row(metric: str, read: LastRead) -> RowChange:
    return staging.stored(checkpoints_table, name=_LAST_READ + metric, value=encode(read))


def saved_state(connection: Connection, name: str, point: ReplayPoint) -> bytes:
    """Loads the detector's state at a replay point. It is empty if none is kept."""
    text = checkpoints.read(connection, _state_name(name, point))
    return zlib.decompress(b64decode(text)) if text else b""


def packed(state: bytes) -> str:
    return b64encode(zlib.compress(state, 1)).decode()


def state_rows(
    name: str, dropped: Iterable[ReplayPoint], added: Mapping[ReplayPoint, str]
) -> list[RowChange]:
    """Replaces some of a series' saved states with new ones, which are `packed`."""
    return [
        *(staging.deleted(checkpoints_table, name=_state_name(name, point)) for point in dropped),
        *(staging.stored(checkpoints_table, name=_state_name(name, at), value=s) for at, s in added.items()),
    ]


def _state_name(name: str, point: ReplayPoint) -> str:
    return f"state at {point.at.isoformat()}: {name}"


def position(connection: Connection, name: str) -> Position:
    return Position(*connection.execute(select(series).where(series.c.name == name)).one())


def positions(connection: Connection, metrics: Sequence[str]) -> dict[str, Position]:
    return {
        row.name: Position(*row)
        for row in connection.execute(select(series).where(series.c.metric.in_(metrics)))
    }


def series_of(connection: Connection, metric: str) -> list[str]:
    return list(connection.scalars(select(series.c.name).where(series.c.metric == metric)))


def load(
    connection: Connection, name: str, start: datetime | None = None, end: datetime | None = None
) -> list[Reading]:
    """Loads a series' readings from `start` until just before `end`, oldest first."""
    query = select(readings.c.at, readings.c.value).where(readings.c.series == name)
    query = query.where(readings.c.at >= start) if start else query
    query = query.where(readings.c.at < end) if end else query
    return list(map(Reading._make, connection.execute(query.order_by(readings.c.at)).all()))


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
    return Past(start, learnt_state(connection, name), kept)


def learnt_state(connection: Connection, name: str) -> bytes:
    """Loads the detector's state after the pruned readings. It is empty if there is none."""
    return b64decode(checkpoints.read(connection, _LEARNT + name))


def without_learnt(name: str) -> RowChange:
    return staging.deleted(checkpoints_table, name=_LEARNT + name)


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


def series_rows(
    name: str, moved: Position | None, scored: Iterable[Point], gone: Iterable[datetime]
) -> list[RowChange]:
    values = (
        {"series": name, "at": p.at, "value": p.value, "expected": p.expected, "low": p.low, "high": p.high}
        for p in scored
    )
    return [
        *([staging.stored(series, **asdict(moved))] if moved else ()),
        *(RowChange(readings.name, row) for row in values),
        *(staging.deleted(readings, series=name, at=at) for at in gone),
    ]
