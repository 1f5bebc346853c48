from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import holidays
import numpy as np
import pytest

from analysis.metrics import DetectorOptions, Event, Feedback, Reading, Verdict
from analysis.metrics.dates import covers
from analysis.metrics.detector import advance
from analysis.metrics.regions import checked, holidays_in, region_of
from tests.analysis.metrics.metrics import DAY, HOUR

WEEK, FLAT = (1, 1.03, 1.02, 1, 0.95, 0.65, 0.5), (1,) * 7


def business(factor, first, last, zone="UTC", week=WEEK, step=DAY):
    """Orders with 3% noise, which `factor` scales on each day."""
    chance, start = np.random.default_rng(3), datetime.combine(first, time(), ZoneInfo(zone))
    times = [start + n * step for n in range((last + DAY - first) // step)]
    return [
        Reading(at.astimezone(UTC), 1000 * week[at.weekday()] * factor(at.date()) * chance.normal(1, 0.03))
        for at in times
    ]


def alerts(readings, zone="UTC", feedback=(), **options):
    """Maps each alert's local day to the occasion that its card names."""
    found = advance(None, readings, DetectorOptions(timezone=zone, **options), feedback).episodes
    return {episode.alerted_at.astimezone(ZoneInfo(zone)).date(): episode.calendar for episode in found}


@pytest.mark.parametrize(
    ("zone", "region"),
    [
        ("America/Los_Angeles", "US"),
        ("US/Eastern", "US"),
        ("Asia/Calcutta", "IN"),
        ("Europe/Oslo", "NO"),
        ("Australia/Melbourne", "AU-VIC"),
        ("UTC", "none"),
        ("CET", "none"),
        ("Etc/GMT+5", "none"),
    ],
)
def test_the_region_follows_from_the_time_zone(zone, region):
    assert region_of(zone) == region


def test_a_country_also_gets_the_holidays_that_many_of_its_states_keep():
    assert date(2026, 4, 6) in holidays_in("GB", 2026)  # Easter Monday, which Scotland lacks.
    assert date(2026, 11, 30) not in holidays_in("GB", 2026)  # Saint Andrew's Day, which only Scotland has.
    assert date(2026, 11, 30) in holidays_in("GB-SCT", 2026)


def test_a_holiday_with_two_names_gets_the_shorter():
    assert holidays_in("US", 2026)[date(2026, 1, 19)] == "Martin Luther King Jr. Day"


def test_a_region_is_taken_in_any_case_and_an_unknown_one_is_refused():
    assert [checked(text) for text in ("es-md", "us_ny", "NONE")] == ["ES-MD", "US-NY", "none"]
    with pytest.raises(ValueError, match="country's code"):
        checked("Narnia")
    with pytest.raises(ValueError, match="no region of DE; it has BB"):
        checked("DE-XX")


@pytest.mark.parametrize(
    ("zone", "country"), [("Asia/Tokyo", "JP"), ("Europe/Berlin", "DE"), ("America/Chicago", "US")]
)
def test_holidays_and_their_eves_are_quiet_but_zero_on_one_alerts(zone, country):
    off, new_year = holidays.country_holidays(country), date(2026, 1, 1)

    def factor(day):
        return 0 if day == new_year else 0.3 if day in off else 0.8 if day + DAY in off else 1

    readings = business(factor, date(2025, 6, 2), date(2026, 2, 1), zone)
    assert alerts(readings, zone) == {new_year: "New Year's Day"}
    assert len(alerts(readings, zone, holidays="none")) > 1


def test_the_region_can_be_set_and_a_guessed_zone_implies_none():
    thanksgiving, zone = date(2025, 11, 27), "America/Chicago"
    readings = business(lambda day: 0.3 if day == thanksgiving else 1, date(2025, 9, 8), date(2025, 12, 1))
    assert (list(alerts(readings)), alerts(readings, holidays="US")) == ([thanksgiving], {})
    assert DetectorOptions().in_zone(zone) == DetectorOptions(timezone=zone, holidays="none")


def test_an_hourly_metric_keeps_holidays_too():
    zone, thanksgiving = "America/Chicago", date(2025, 11, 27)
    for share, expected in ((0.3, {}), (0, {thanksgiving: "Thanksgiving Day"})):
        on_the_day = {thanksgiving: share}
        span = date(2025, 11, 3), date(2025, 11, 29)
        readings = business(lambda day, shares=on_the_day: shares.get(day, 1), *span, zone, step=HOUR)
        assert alerts(readings, zone) == expected


def test_a_shop_that_closes_on_holidays_alerts_on_only_the_first_two():
    off, zone = holidays.country_holidays("US"), "America/Chicago"
    readings = business(lambda day: day not in off, date(2025, 3, 3), date(2026, 3, 1), zone)
    assert list(alerts(readings, zone)) == [date(2025, 5, 26), date(2025, 6, 19)]


def test_a_row_count_gets_no_allowance_for_holidays():
    readings = business(lambda _: 1, date(2025, 11, 3), date(2025, 12, 25), week=FLAT)
    rows = [Reading(at, 1e6 + value) for at, value in readings]
    rows[-1] = rows[-1]._replace(value=6e5)
    assert alerts(rows, holidays="US") == {date(2025, 12, 25): ""}


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_holidays_do_not_blind_it_in_january(zone):
    low = {date(2025, 10, 13), date(2025, 11, 11), date(2025, 11, 27), date(2025, 11, 28), date(2025, 12, 5)}
    low |= {date(2025, 12, 24) + n * DAY for n in range(9)} | {halved := date(2026, 1, 14)}
    readings = business(lambda day: 0.5 if day in low else 1, date(2025, 8, 4), halved, zone)
    assert halved in alerts(readings, zone)


def is_first_weekday(day):
    return day.weekday() < 5 and (day.day == 1 or (day.weekday() == 0 and day.day <= 3))


@pytest.mark.parametrize(
    ("is_run", "missed", "name"),
    [
        (lambda day: day.day == 1, date(2025, 11, 1), "the 1st of the month"),
        (lambda day: day.day in (1, 15), date(2025, 10, 15), "the 15th of the month"),
        (lambda day: (day + DAY).day == 1, date(2025, 9, 30), "the last day of the month"),
        (is_first_weekday, date(2025, 11, 3), "the first working day from the 1st of the month"),
    ],
)
def test_a_monthly_run_is_learned_and_its_absence_alerts(is_run, missed, name):
    readings = business(
        lambda day: 3 if is_run(day) and day != missed else 1, date(2025, 1, 6), date(2025, 12, 20)
    )
    assert {day: why for day, why in alerts(readings).items() if day > date(2025, 4, 15)} == {missed: name}


def test_a_busy_month_end_is_not_taken_for_a_last_weekday_that_is_due():
    readings = business(
        lambda day: 1.8 if (day + 3 * DAY).day <= 3 else 1, date(2025, 1, 6), date(2026, 6, 1)
    )
    assert [day for day in alerts(readings) if day > date(2025, 6, 1)] == []


def test_holidays_on_first_mondays_make_no_monthly_cycle():
    off, zone = holidays.country_holidays("IE"), "Europe/Dublin"
    readings = business(lambda day: 0.4 if day in off else 1, date(2025, 3, 3), date(2025, 12, 1), zone)
    assert alerts(readings, zone) == {}


def test_dates_that_recur_are_learned_in_two_years_and_zero_on_one_still_alerts():
    def factor(day):
        return (
            0
            if day == date(2026, 8, 20)
            else 0.55
            if day.month == 8
            else 0.2
            if f"{day:%m%d}" == "0312"
            else 1
        )

    found = alerts(business(factor, date(2024, 1, 8), date(2026, 9, 15)))
    assert [day for day in found if day.year == 2026] == [date(2026, 8, 20)]
    assert found[date(2026, 8, 20)] == "20 August in earlier years"


@pytest.mark.parametrize(
    ("verdict", "again", "is_quiet"),
    [
        (Verdict.EVERY_MONTH, date(2025, 4, 12), True),
        (Verdict.EVERY_MONTH, date(2025, 4, 22), False),
        (Verdict.EVERY_YEAR, date(2026, 3, 12), True),
        (Verdict.EVERY_YEAR, date(2025, 4, 12), False),
        (Verdict.ONCE, date(2026, 3, 12), False),
    ],
)
@pytest.mark.parametrize("delay", [0, 3])
def test_one_answer_teaches_it_a_date(verdict, again, is_quiet, delay):
    first = date(2025, 3, 12)
    readings = business(lambda day: 3 if day in (first, again) else 1, date(2025, 1, 6), again)
    at = datetime.combine(first, time(), UTC)
    found = alerts(readings, feedback=[Feedback(at, verdict, at + delay * DAY)])
    assert list(found) == [first, *[again] * (not is_quiet)]


@pytest.mark.parametrize(
    ("expect", "quiet", "alerting"),
    [(None, [0.3, 5], [0]), ("higher", [1, 5], [0.5]), ("lower", [0.1, 1], [0, 2]), ("zero", [0, 1], [2])],
)
def test_a_declared_event_allows_for_what_it_expects(expect, quiet, alerting):
    day = date(2025, 3, 12)
    events = (Event("the spring sale", day - DAY, day + DAY, expect=expect),)
    for share in (*quiet, *alerting):
        readings = business(
            lambda one, shares={day: share}: shares.get(one, 1), date(2025, 1, 6), day + 5 * DAY
        )
        assert alerts(readings, events=events) == ({day: "the spring sale"} if share in alerting else {})


def test_an_event_comes_back_over_the_end_of_a_month_or_a_year():
    close = Event("close", date(2025, 1, 31), date(2025, 2, 1), "month")
    assert [covers(close, date(2026, 2, 27) + n * DAY) for n in range(4)] == [False, True, True, False]
    stock = Event("stocktaking", date(2024, 12, 30), date(2025, 1, 2), "year")
    assert [covers(stock, date(2030, month, 2)) for month in (1, 2)] == [True, False]


def test_a_weekly_metric_is_allowed_its_christmas_week():
    christmas = date(2025, 12, 22)
    readings = business(
        lambda day: 0.6 if day == christmas else 1, date(2025, 1, 6), date(2026, 2, 1), step=7 * DAY
    )
    assert (alerts(readings, holidays="US"), list(alerts(readings))) == ({}, [christmas])


@pytest.mark.parametrize(("on_holidays", "is_caught"), [(1, True), (0.4, False)])
def test_the_turn_of_the_year_excuses_a_halved_day_only_where_holidays_matter(on_holidays, is_caught):
    off, halved = holidays.country_holidays("US"), date(2025, 12, 30)

    def factor(day):
        return 0.5 if day == halved else on_holidays if day in off else 1

    assert (halved in alerts(business(factor, date(2025, 9, 8), halved), holidays="US")) is is_caught


@pytest.mark.parametrize(
    "factor",
    [lambda day: 1.8 if (day + 5 * DAY).day <= 5 else 1, lambda day: 2 if day.toordinal() % 14 == 5 else 1],
    ids=["the last five days", "every other Friday"],
)
def test_longer_and_shorter_cycles_are_learned_too(factor):
    found = alerts(business(factor, date(2024, 1, 8), date(2025, 3, 1), week=FLAT))
    assert [day for day in found if day > date(2024, 8, 1)] == []


def test_a_metric_that_is_zero_but_for_its_monthly_run_alerts_when_that_is_missed():
    missed = date(2025, 10, 1)
    readings = business(lambda day: day.day == 1 and day != missed, date(2025, 1, 6), missed, week=FLAT)
    assert alerts(readings)[missed] == "the 1st of the month"


def test_a_metric_with_a_monthly_run_that_stops_for_good_does_not_recover():
    stop = date(2025, 8, 10)
    readings = business(
        lambda day: (3 if day.day == 1 else 1) * (day < stop), date(2025, 1, 6), stop + 70 * DAY
    )
    since = [
        one for one in advance(None, readings, DetectorOptions()).episodes if one.alerted_at.date() >= stop
    ]
    assert since[0].alerted_at.date() == stop
    assert all(one.ended_at is None or one.superseded for one in since)


def test_one_outage_over_two_holidays_excuses_no_later_one():
    down = {date(2025, 12, 25), date(2025, 12, 26), easter_monday := date(2026, 4, 6)}
    readings = business(lambda day: day not in down, date(2025, 9, 8), easter_monday)
    assert easter_monday in alerts(readings, holidays="DE")


def test_a_declared_closure_is_no_stop_of_a_small_count():
    first, counts = date(2025, 1, 6), np.random.default_rng(0).poisson(2, 130)
    counts[100:114] = 0
    readings = [
        Reading(datetime.combine(first + n * DAY, time(), UTC), count) for n, count in enumerate(counts)
    ]
    closure = Event("the shutdown", first + 100 * DAY, first + 113 * DAY, expect="zero")
    assert (len(alerts(readings)), alerts(readings, events=(closure,))) == (1, {})
