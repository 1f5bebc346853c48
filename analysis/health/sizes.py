"""When the size of one load is a fault, and when a later one mends it."""

from analysis.health import Rows

# Thousands of tables are watched, so a load must be outside its band and also this far from what is expected.
SHORT, LARGE, FEWEST_ROWS = 0.68, 1.6, 10
# A load this far off is no fault, unless a table that is built from it has one.
_FAINTLY_SHORT, _FAINTLY_LARGE = 0.75, 1.45
SHORT_ON_A_HOLIDAY = 0.25  # Business alone can halve a holiday's load.
STEADY = 0.15  # A count that has moved by less than this share is as it was.


def direction(rows: Rows) -> int:
    """Returns -1 for a load that is short, 1 for one that is too large, and otherwise 0."""
    if rows.value < rows.low and rows.value <= SHORT * rows.expected:
        return -1
    return int(rows.value > rows.high and rows.value >= LARGE * rows.expected)


def is_faint(rows: Rows) -> bool:
    return abs(rows.value - rows.expected) >= FEWEST_ROWS and not is_near(rows.value, rows.expected)


def is_near(value: float, expected: float) -> bool:
    return _FAINTLY_SHORT * expected < value < _FAINTLY_LARGE * expected


def accounts_for(cause: Rows, effect: Rows) -> bool:
    """Whether one load is off in the same direction as another, and about as far or further."""
    first, second = _share(cause), _share(effect)
    return _FAINTLY_SHORT * first <= second < 1 if first < 1 else 1 < second <= _FAINTLY_LARGE * first


def _share(rows: Rows) -> float:
    """Returns the share of the expected rows that came or, if rows were lost, of the table that is left."""
    if _has_lost_rows(rows) and rows.before:
        return 1 + rows.value / rows.before
    return max(rows.value, 0) / max(rows.expected, 1)


def _has_lost_rows(rows: Rows) -> bool:
    return not rows.is_total and rows.value < -STEADY * rows.before


def is_mended(was: Rows, rows: Rows, count: int) -> bool:
    """Whether the table holds again what it should: its usual count, its lost rows, or no surplus."""
    if was.is_total:
        return was.low <= rows.value <= was.high
    if _has_lost_rows(was):
        return count >= (1 - STEADY) * was.before
    return was.value > was.high and -was.value <= rows.value < 0


def goes_on(was: Rows, rows: Rows, is_ongoing: bool) -> bool:
    """Usual loads on top of what is left of a table are no recovery."""
    is_outside = bool(direction(rows)) or (is_ongoing and not rows.low <= rows.value <= rows.high)
    return was.is_total or _has_lost_rows(was) or is_outside
