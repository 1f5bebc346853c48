"""Which series add up, how they rank, and which episodes are one move."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from analysis.metrics import Episode, Point
from analysis.metrics.facts import Move, WatchedSeries
from analysis.metrics.matching import Cohort, match
from analysis.metrics.segments import adds_up, break_down, main_moment, measures

START, DAY, HOUR = datetime(2026, 3, 2, tzinfo=UTC), timedelta(days=1), timedelta(hours=1)


def episode(first=0, last=None, value=50, expected=100, step=DAY, **more):
    ended = None if last is None else START + last * step
    band = (0.9 * expected, 1.1 * expected)
    return Episode(
        START + first * step, value, expected, *band, (value - expected) / 2, 35, ended, spread=2, **more
    )


def move(name, *days, step=DAY, unit="", **more):
    return Move(WatchedSeries(name, unit, "orders", "UTC", step, False), episode(*days, step=step, **more))


def broken_down(metric, readings, unit=""):
    """`readings` has each series' value and expected value. Those that differ have moved."""
    moves = [move(name, value=v, expected=e, unit=unit) for name, (v, e) in readings.items() if e and v != e]
    points = {name: Point(START, v, e, e, e) for name, (v, e) in readings.items()}
    return break_down(metric, moves, readings, START, points)


@pytest.mark.parametrize(
    "expected",
    [
        {"Sales (EU)": "Sales", "Sales (Zelda (VIP): Quux)": "Sales", "Sales (a) b)": "Sales"},
        {"Sales: net (EU)": "Sales: net", "Sales: gross (EU)": "Sales: gross"},
        {"Sales (USD) (EU)": "Sales (USD)", "Sales (EUR) (EU)": "Sales (EUR)"},
        {"Sales: paid (USD)": "Sales: paid (USD)", "Sales: paid (EUR)": "Sales: paid (EUR)"},
        {name: name for name in ("Sales: paid (USD)", "Sales: paid (EUR)", "Sales: orders")},
        {"Sales (EU)": "Sales", "Sales (Grand Total)": "Sales (Grand Total)"},
    ],
)
def test_only_segments_of_one_column_are_one_measure(expected):
    assert measures("Sales", expected) == expected


@pytest.mark.parametrize(
    ("name", "unit", "value", "expected"),
    [
        ("Revenue", "$", 10.123, True),
        ("Umsatz", "€", 10.12, True),
        ("Parcels", "", 12, True),
        ("Orders", "%", 12, False),
        ("Shop: conversion_rate", "", 1, False),
        ("Revenue per user", "$", 12, False),
        ("avgOrderValue", "$", 12.5, False),
        ("Checkout", "ms", 120, False),
        ("Warenkorb", "€", 41.3333, False),
        ("Delivery", "days", 2.4, False),
    ],
)
def test_rates_and_averages_do_not_add_up(name, unit, value, expected):
    assert adds_up(name, unit, [value, value]) is expected


def test_segments_rank_by_their_share_and_the_total_has_those_that_did_not_move():
    found = broken_down(
        "Sales", {"Sales (a)": (0, 100), "Sales (b)": (700, 1000), "Sales (c)": (50, 50)}, "$"
    )
    assert found.in_words("Sales") == "Sales fell in 2 of 3 segments: total $750, expected $1,150"
    assert found.lines(5) == [
        "b fell to $700, expected $1,000: 75% of the fall",
        "a fell to $0, expected $100: 25% of the fall",
    ]


def test_opposite_moves_have_shares_of_their_own_direction():
    found = broken_down("Sales", {"Sales (EU)": (0, 100), "Sales (unknown)": (110, 10)})
    assert found.in_words("Sales") == "Sales moved in 2 segments, 1 down and 1 up: total 110, expected 110"
    assert [line.partition(": ")[2] for line in found.lines(5)] == ["100% of the fall", "100% of the rise"]


def test_value_columns_are_never_summed_and_rank_by_how_far_they_moved():
    found = broken_down("Shop", {"Shop: revenue": (8000, 10000), "Shop: orders": (10, 100)})
    assert (found.totals, found.in_words("Shop")) == ((), "Shop fell in 2 series")
    assert found.lines(5) == ["orders fell to 10, expected 100", "revenue fell to 8,000, expected 10,000"]


def test_a_total_row_and_a_segment_with_no_band_stay_out_of_the_total():
    readings = {
        "Sales (a)": (1, 10),
        "Sales (b)": (2, 10),
        "Sales (Total)": (3, 20),
        "Sales (new)": (9, None),
    }
    [total] = broken_down("Sales", readings).totals
    assert (total.value, total.expected, total.segments, total.left_out) == (3, 20, 2, 1)


def test_the_total_is_taken_when_most_of_the_move_had_begun():
    assert main_moment([move("a", 0), move("b", 1, value=0)]) == START + DAY
    assert main_moment([move("a", 0), move("b", 0), move("c", 1)]) == START


@pytest.mark.parametrize(
    ("first", "later", "joins"),
    [
        (move("a"), move("b", 1), True),
        (move("a"), move("b", -1), True),
        (move("a"), move("b", 4, span=4), True),
        (move("a"), move("b", value=150), True),
        (move("a"), move("b", 1, value=150), False),
        (move("a"), move("b", 21), False),
        (move("a", 0, 1), move("b", 2), False),
        (move("a", 0, 1, superseded=True), move("a", 1), False),
        (move("a", step=HOUR), move("b", 8, step=HOUR), True),
        (move("a", step=HOUR), move("b", 40, step=HOUR), False),
    ],
)
def test_a_segment_joins_a_move_that_is_recent_and_like_its_own(first, later, joins):
    cohort = Cohort()
    cohort.add(first)
    assert cohort.takes(later) is joins


def test_a_late_recovery_is_not_taken_for_the_episodes_in_between():
    late, between, seen = episode(0, 9), episode(3, 5), START + 8 * DAY
    posted = {1: replace(between, ended_at=None), 2: episode(0, 3, superseded=True)}
    assert match(posted, [late, between], None, seen) == ({1: between, 2: late}, [])
    assert match({1: between}, [late], None, seen) == ({}, [late])
