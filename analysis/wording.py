"""Counts, lists, numbers and spans of time in words."""

import re
from collections.abc import Sequence
from datetime import timedelta

CURRENCY_SIGNS = ("$", "€", "£", "¥", "₹")
_PERIODS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365}  # In days.


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3, total: int | None = None) -> str:
    """Join names as `a, b and c`, or as `a, b, c and 4 more`."""
    shown = list(names[:most])
    if left := (len(names) if total is None else total) - len(shown):
        shown.append(f"{left:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def sentence(clause: str) -> str:
    """Begin a clause with a capital, and leave the rest as it is."""
    return clause[:1].upper() + clause[1:]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def plain_words(name: str) -> str:
    """Split a name into lower-case words: `MaritalStatus` and `marital_status` give `marital status`."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).casefold().strip()


def span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    for unit, size, least in (("day", 86400, 0.95), ("hour", 3600, 1), ("minute", 60, 1)):
        if seconds >= size * least:
            return count(round(seconds / size), unit)
    return "under a minute"


def amount(value: float, unit: str = "") -> str:
    """Format a value with a currency sign in front, or any other unit behind."""
    size = abs(value)
    digits = f"{size:,.0f}" if 1000 <= size < 1e15 else f"{size:.4g}"
    sign = "-" if value < 0 else ""
    if unit in CURRENCY_SIGNS:
        return f"{sign}{unit}{digits}"
    return f"{sign}{digits}{unit if unit in ('', '%') else ' ' + unit}"


def percent_change(before: float, after: float) -> str:
    if not before:
        return "up from 0" if after > 0 else "down from 0"
    share = abs((after - before) / before)
    # Only what has gone altogether reads as 100% less.
    digits = 1 if share < 0.01 or 0.995 <= share < 1 else 0
    return f"{'−' if after < before else '+'}{share:,.{digits}%}"


def period_name(step: timedelta) -> str:
    """Name what one reading covers, such as "day"."""
    days = step / timedelta(days=1)
    return next((name for name, length in _PERIODS.items() if abs(days / length - 1) < 0.1), "period")
