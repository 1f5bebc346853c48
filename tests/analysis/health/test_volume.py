"""Loads that are half, double or empty, and what is not a fault."""

import random
from itertools import accumulate

import pytest

from analysis.health import DAY, HOUR, MINUTE, moment
from tests.analysis.health.tables import counts, loads, states, time, titles

START = time("2026-03-02T03:00")
TIMES = [START + day * DAY for day in range(45)]


def appended(shares, weekend=1.0):
    """A table that gets 10,000 rows a night, times the share given for a night. None is no load."""
    dice = random.Random(3)
    sizes = {
        at: 10_000 * dice.gauss(1, 0.03) * share * (weekend if moment(at).weekday() in (6, 0) else 1)
        for night, at in enumerate(TIMES)
        if (share := shares.get(night, 1)) is not None
    }
    totals = accumulate(sizes.values(), initial=10**6)
    return loads("t", sizes) + counts(
        "t", zip((at + 30 * MINUTE for at in sizes), list(totals)[1:], strict=True)
    )


def rebuilt(shares):
    sizes = [
        (at + 30 * MINUTE, 50_000 * (1 + night % 3 / 100) * shares.get(night, 1))
        for night, at in enumerate(TIMES)
    ]
    return loads("t", TIMES) + counts("t", sizes)


def volume(observed, night):
    return states(observed, TIMES[night] + HOUR)["volume"].state


@pytest.mark.parametrize(
    ("table", "share", "said"),
    [
        (appended, 0.45, "% short"),
        (appended, 2, "times its usual rows"),
        (appended, 0, "loaded no rows"),
        (rebuilt, 0.45, "% short"),
        (rebuilt, 2, "times its usual rows"),
        (rebuilt, 0, "was empty"),
    ],
)
def test_one_bad_load_is_one_card_and_the_next_good_one_ends_it(table, share, said):
    observed = table({40: share})
    [title] = titles(observed, TIMES[38], TIMES[-1] + HOUR, HOUR)
    assert said in title
    assert [volume(observed, night) for night in (39, 40, 41)] == ["ok", "failing", "ok"]


@pytest.mark.parametrize(
    "shares",
    [{40: 0.5, 41: 1.5}, {40: 0, 41: 2}, {40: None, 41: 2}, {39: 0.4, 40: 0.4, 41: 2.2}, {40: 2, 41: -0.01}],
    ids=["half", "empty", "missed", "twice short", "a surplus taken out"],
)
def test_a_load_that_makes_up_for_a_fault_is_no_second_fault(shares):
    assert len(titles(appended(shares), TIMES[38], TIMES[-1] + HOUR, HOUR)) == 1


def test_quiet_weekends_a_missed_count_and_an_extra_one_are_no_faults():
    observed = appended({}, weekend=0.3)
    observed = [each for each in observed if each[1].at != TIMES[40] + 30 * MINUTE]
    last = next(one for _, one in observed if one.at == TIMES[42] + 30 * MINUTE)
    observed += counts("t", [(last.at + 5 * HOUR, last.rows + 7)])
    assert titles(observed, TIMES[25], TIMES[-1] + HOUR, HOUR) == []


def test_a_table_that_has_lost_rows_fails_until_they_are_back():
    assert [volume(appended({40: -60, 43: 62}), night) for night in (40, 41, 42, 43)] == [
        *["failing"] * 3,
        "ok",
    ]


def test_a_lasting_drop_is_one_card_and_a_collapse_after_it_is_another():
    shares = {**dict.fromkeys(range(38, 43), 0.5), 43: 0, 44: 0}
    assert [title[-5:] for title in titles(appended(shares), TIMES[36], TIMES[-1] + HOUR, HOUR)] == [
        "short",
        " rows",
    ]


def test_a_monthly_load_is_held_against_the_few_before_it():
    months = [time(f"2026-{month:02}-01T05:00") for month in range(1, 8)]
    sizes = accumulate([10**6, 9_500, 10_400, 9_900, 10_100, 10_600, 5_000])
    checks = states(counts("t", zip(months, sizes, strict=True)), months[-1] + HOUR)
    assert (
        checks["volume"].state == "failing"
        and "5,000 rows added, expected 10,100" in checks["volume"].summary
    )


def test_a_count_is_warming_up_at_first_and_unknown_once_it_is_old():
    assert volume(appended({}), 5) == "warming_up"
    assert states(appended({}), TIMES[-1] + 9 * DAY)["volume"].state == "unknown"


def test_a_table_that_goes_from_half_to_empty_and_back_to_half_has_not_recovered():
    observed = rebuilt({39: 0.5, 40: 0.5, 41: 0, 42: 0.5})
    assert [volume(observed, night) for night in range(39, 44)] == [*["failing"] * 4, "ok"]
    assert "0 rows in all, expected 50," in states(observed, TIMES[41] + HOUR)["volume"].summary


def test_loads_that_stay_empty_stay_failing():
    observed = appended(dict.fromkeys(range(20, 45), 0))
    assert titles(observed, TIMES[19], TIMES[-1] + HOUR, 6 * HOUR) == ["t loaded no rows"]
    assert volume(observed, 44) == "failing"


@pytest.mark.parametrize(("rows", "cards"), [(500, 0), (5_000, 1)])
def test_a_load_at_an_idle_hour_is_a_fault_only_if_it_is_large_for_any_hour(rows, cards):
    end = time("2026-04-07T05:00")
    times = range(end - 28 * DAY, end + 1, HOUR)
    sizes = [500 + at // HOUR % 7 if 12 <= at // HOUR % 24 < 22 else 0 for at in times[:-1]] + [rows]
    observed = [*loads("t", times), *counts("t", zip(times, accumulate(sizes), strict=True))]
    assert len(titles(observed, end - HOUR, end + HOUR // 2)) == cards


@pytest.mark.parametrize(("day", "share", "cards"), [("26", 0.4, 0), ("26", 0.1, 1), ("19", 0.4, 1)])
def test_business_may_halve_the_hourly_loads_of_thanksgiving_but_not_empty_them(day, share, cards):
    start = time(f"2026-11-{day}T00:30", "America/New_York")
    times, dice = range(start - 30 * DAY, start + DAY + 3 * HOUR, HOUR), random.Random(1)
    sizes = (9_000 * dice.gauss(1, 0.04) * (share if start < at <= start + DAY else 1) for at in times)
    observed = [*loads("t", times), *counts("t", zip(times, accumulate(sizes), strict=True))]
    assert len(titles(observed, start, times[-1], timezone="America/New_York")) == cards
