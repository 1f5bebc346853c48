"""A table's faults and checks in words, for cards, suspects and the command line alike."""

from collections.abc import Sequence

from analysis.catalog.catalog import Catalog
from analysis.health import DAY, HOUR, MINUTE, CheckKind, Fault, Rows, moment
from analysis.wording import count, listed

_STEPS = {HOUR: "every hour", DAY: "every day", 7 * DAY: "every week", 30 * DAY: "every month"}


def title(fault: Fault, name: str) -> str:
    """Says what is wrong, as in "raw_payments was 55% short"."""
    if fault.rows:
        return f"{name} {size(fault.rows)}"
    if fault.kind is CheckKind.TESTS:
        return f"{count(len(fault.tests), 'test')} on {name} started to fail"
    return f"{name} was {length(fault.ended - fault.began)} late" if fault.ended else f"{name} is late"


def size(rows: Rows) -> str:
    if rows.value == 0:
        return "was empty" if rows.is_total else "loaded no rows"
    if rows.value < 0:
        return f"lost {count(-rows.value, 'row')}"
    if rows.value < rows.expected:
        return f"was {min(1 - rows.value / rows.expected, 0.99):.0%} short"
    verb = "had" if rows.is_total else "loaded"
    if rows.expected <= 0:
        return f"{verb} {count(rows.value, 'row')}, where it usually has none"
    return f"{verb} {rows.value / rows.expected:,.1f} times its usual rows"


def figures(rows: Rows) -> str:
    found = f"{count(rows.value, 'row')} in all" if rows.is_total else f"{count(rows.value, 'row')} added"
    found = f"{count(-rows.value, 'row')} fewer than before" if rows.value < 0 else found
    return f"{found}, expected {rows.expected:,}"


def rhythm(step: int) -> str:
    named = (words for usual, words in _STEPS.items() if abs(step / usual - 1) < 0.15)
    return next(named, f"about every {length(step)}")


def length(seconds: int) -> str:
    """Counts hours up to two days, since "1 day" could be anything from 24 hours to 36."""
    for unit, size_of_unit, least in (("day", DAY, 2), ("hour", HOUR, 1.5)):
        if seconds >= least * size_of_unit:
            return count(round(seconds / size_of_unit), unit)
    return count(max(round(seconds / MINUTE), 1), "minute")


def when(at: int) -> str:
    return f"{moment(at):%Y-%m-%d %H:%M} UTC"


def test_names(tests: Sequence[str], catalog: Catalog) -> tuple[str, ...]:
    return tuple(map(catalog.name, tests))


def in_full(fault: Fault, catalog: Catalog) -> str:
    """Says what is wrong, with the figures and the times."""
    said = title(fault, catalog.name(fault.urn))
    if fault.rows:
        return f"{said} at {when(fault.began)}: {figures(fault.rows)}"
    if fault.kind is CheckKind.TESTS:
        return f"{said} at {when(fault.began)}: {listed(test_names(fault.tests, catalog))}"
    failed = f", and a run failed at {when(fault.failed_run)}" if fault.failed_run else ""
    due = f"the next was due at {when(fault.began)}{failed}"
    return f"{said}: it loads {rhythm(fault.step)}, its last load was at {when(fault.last_good)}, {due}"
