"""A table is late by its own rhythm, and by how long DataHub takes to hear of a load."""

import random

import pytest

from analysis.health import DAY, HOUR, MINUTE, WEEK, moment
from analysis.metrics import Event
from tests.analysis.health.tables import cards, counts, loads, states, time, titles

MONDAY = time("2026-04-06")
NEW_YORK = "America/New_York"


def nights(first, last, hour=3):
    return [MONDAY + day * DAY + hour * HOUR for day in range(first, last)]


def weekdays(times):
    return [at for at in times if moment(at).weekday() < 5]


def state(times, now, **options):
    return states(loads("t", times), now, **options)["freshness"].state


SCHEDULES = {
    "hourly": [MONDAY + n * HOUR for n in range(-840, 400)],
    "every quarter of an hour": [MONDAY + n * 15 * MINUTE for n in range(-900, 300)],
    "office hours": weekdays(at + n * HOUR for at in nights(-35, 16, 8) for n in range(11)),
    "twice a day": sorted(nights(-35, 16, 6) + nights(-35, 16, 10)),
    "daily": nights(-35, 16),
    "daily, in three statements": [at + n * 20 * MINUTE for at in nights(-35, 16) for n in range(3)],
    "weekdays": weekdays(nights(-35, 16)),
    "Monday, Wednesday and Friday": [at for at in nights(-35, 16) if moment(at).weekday() in (0, 2, 4)],
    "every 36 hours": [MONDAY + n * 36 * HOUR for n in range(-24, 12)],
    "weekly": nights(-70, 30)[::7],
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_that_is_kept_is_quiet_and_one_that_stops_is_late_once(name):
    dice = random.Random(1)
    times = [at + dice.randrange(6 * MINUTE) for at in SCHEDULES[name]]
    assert cards(loads("t", times), MONDAY, times[-1], HOUR) == []
    kept = [at for at in times if at < MONDAY + DAY + 12 * HOUR]
    missed = times[len(kept)]
    [(at, title)] = cards(loads("t", kept), kept[-1], missed + 2 * DAY)
    assert title == "t is late" and missed < at < missed + max(missed - kept[-1], 90 * MINUTE)


def test_a_weekday_table_is_late_neither_on_monday_morning_nor_on_a_holiday():
    memorial_day = time("2026-05-25T03:00", NEW_YORK)
    times = weekdays(memorial_day - n * DAY for n in range(35, 0, -1))
    assert state(times, memorial_day - HOUR, timezone=NEW_YORK) == "ok"
    assert state(times, memorial_day + 20 * HOUR, timezone=NEW_YORK) == "ok"
    assert state(times, memorial_day + 20 * HOUR, timezone=NEW_YORK, holidays="none") == "failing"
    assert state(times, memorial_day + DAY + 9 * HOUR, timezone=NEW_YORK) == "failing"
    every_day = [memorial_day - n * DAY for n in range(35, 0, -1)]
    assert state(every_day, memorial_day + 9 * HOUR, timezone=NEW_YORK) == "failing"


def test_two_holidays_on_one_weekday_do_not_excuse_that_weekday_afterwards():
    thursday = time("2026-01-08T09:00", NEW_YORK)
    times = weekdays(thursday - n * DAY for n in range(35, 0, -1) if n not in (7, 14, 15))
    assert state(times, thursday + 8 * HOUR, timezone=NEW_YORK) == "failing"


def test_a_declared_closure_is_a_day_off():
    closed = Event("Move", moment(MONDAY).date(), moment(MONDAY).date(), expect="zero")
    assert state(nights(-30, 0), MONDAY + 20 * HOUR, events=(closed,)) == "ok"


@pytest.mark.parametrize("zone", ["UTC", NEW_YORK])
def test_a_change_of_the_clocks_makes_no_office_hour_table_late(zone):
    days = [f"2026-02-{day:02}" for day in range(2, 29)] + [f"2026-03-{day:02}" for day in range(1, 18)]
    times = weekdays(time(f"{day}T{hour:02}:00", zone) for day in days for hour in range(8, 18))
    assert cards(loads("t", times), time("2026-03-06"), times[-1], timezone=NEW_YORK) == []


@pytest.mark.parametrize(
    ("days", "ok_at", "late_at"),
    [
        (["01-01", "02-01", "03-01", "04-01"], "05-01T12", "05-02T12"),
        (["01-31", "02-28", "03-31", "04-30"], "05-31T12", "06-01T12"),
        (["02-02", "03-02", "04-01", "05-01", "06-01", "07-01"], "08-03T12", "08-04T12"),
    ],
    ids=["the first", "the last", "the first working day"],
)
def test_a_monthly_table_goes_by_its_place_in_the_month(days, ok_at, late_at):
    times = [time(f"2026-{day}T05:00") for day in days]
    assert [state(times, time(f"2026-{at}:00")) for at in (ok_at, late_at)] == ["ok", "failing"]


def test_a_table_with_no_fixed_times_is_late_only_long_after_its_longest_gap():
    dice, times = random.Random(2), [MONDAY - 40 * DAY]
    while times[-1] < MONDAY + 30 * DAY:
        times.append(times[-1] + int(dice.expovariate(1 / (9 * HOUR))))
    assert cards(loads("t", times), MONDAY, times[-1], 2 * HOUR) == []
    assert state(times, times[-1] + 12 * DAY) == "failing"


@pytest.mark.parametrize(
    "later", [nights(0, 14, 11), nights(0, 28)[::3]], ids=["moved by eight hours", "every third day"]
)
def test_a_new_schedule_is_learned_after_two_cards_at_most(later):
    assert 1 <= len(cards(loads("t", nights(-35, 0) + later), MONDAY, later[-1], HOUR)) <= 2


def test_a_table_that_stopped_long_ago_fails_its_check_and_gets_no_card():
    observed = loads("t", nights(-90, -40))
    assert states(observed, MONDAY)["freshness"].state == "failing"
    assert cards(observed, MONDAY, MONDAY + DAY) == []


def test_too_few_loads_are_warming_up_and_none_are_unknown():
    assert state(nights(-3, 0), MONDAY + 20 * HOUR) == "warming_up"
    assert {check.state for check in states([], MONDAY).values()} == {"unknown"}


def test_a_nightly_ingestion_makes_no_hourly_table_late_but_shows_one_that_has_stopped():
    def nightly(at):
        return at + (6 * HOUR - at) % DAY

    times = [MONDAY + n * HOUR + MINUTE for n in range(-500, 106)]
    [(at, _)] = cards(loads("t", times, nightly), MONDAY, MONDAY + WEEK)
    assert 0 < at - nightly(times[-1] + HOUR) <= 2 * HOUR


def test_a_past_that_one_ingestion_has_just_brought_says_nothing_of_the_next():
    observed = loads("t", [MONDAY - n * HOUR for n in range(200, 0, -1)], lambda _: MONDAY)
    assert [states(observed, MONDAY + n * HOUR)["freshness"].state for n in (20, 30)] == ["ok", "failing"]


def test_counts_alone_show_a_load_that_did_not_come_and_nothing_once_they_stop():
    growing = [(at, 1000 * n) for n, at in enumerate(nights(-30, 0), 100)]
    unchanged = states(counts("t", [*growing, (nights(0, 1)[0], growing[-1][1])]), MONDAY + 12 * HOUR)
    assert (unchanged["freshness"].state, unchanged["volume"].state) == ("failing", "failing")
    assert states(counts("t", growing), MONDAY + 12 * HOUR)["freshness"].state == "unknown"


def test_a_count_that_has_grown_refutes_a_load_that_was_never_reported():
    growing = [(at + HOUR, 1000 * n) for n, at in enumerate(nights(-30, 3), 100)]
    assert titles(loads("t", nights(-30, 0)) + counts("t", growing), MONDAY, MONDAY + 3 * DAY) == []


@pytest.mark.parametrize("hour", [11, 16, 20])
def test_a_write_by_hand_does_not_stand_in_for_the_next_load(hour):
    assert state([*nights(-30, 0), MONDAY - DAY + hour * HOUR], MONDAY + 9 * HOUR) == "failing"


def test_a_count_that_only_a_purge_moves_is_no_load():
    rows = [(at + HOUR, 90_000 + n % 3 * 50 - 3000 * max(n - 29, 0)) for n, at in enumerate(nights(-30, 3))]
    observed = loads("t", nights(-30, 0)) + counts("t", rows)
    assert titles(observed, MONDAY, MONDAY + 3 * DAY) == ["t is late"]
    assert states(observed, MONDAY + 3 * DAY)["freshness"].state == "failing"
