from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from analysis.metrics import Reading
from analysis.metrics.buckets import BucketTiming, compare, usual_step

DAY, NEW_YORK = timedelta(days=1), ZoneInfo("America/New_York")
MONDAY = datetime(2026, 3, 2, tzinfo=UTC)


def daily(values, start=MONDAY):
    return [
        Reading((start + n * DAY).astimezone(UTC), value)
        for n, value in enumerate(values)
        if value is not None
    ]


@pytest.mark.parametrize(("hours", "closed"), [(6, 2), (24, 2), (29, 2), (30, 3)])
def test_a_day_is_scored_only_after_it_has_ended_and_late_rows_have_had_their_time(hours, closed):
    assert (
        len(BucketTiming().closed(daily([2400, 2400, 600]), MONDAY + 2 * DAY + timedelta(hours=hours), DAY))
        == closed
    )


@pytest.mark.parametrize(
    ("day", "hours"),
    [(datetime(2026, 3, 8, tzinfo=NEW_YORK), 23), (datetime(2026, 11, 1, tzinfo=NEW_YORK), 25)],
)
def test_a_day_on_which_the_clocks_change_has_its_own_length(day, hours):
    start = day.astimezone(UTC)
    assert BucketTiming(timezone="America/New_York").end(start, DAY) - start == timedelta(hours=hours)


def test_a_month_ends_with_the_calendar_and_a_sample_at_once():
    january = datetime(2026, 1, 1, tzinfo=UTC)
    assert BucketTiming().end(january, 30 * DAY) == datetime(2026, 2, 1, tzinfo=UTC)
    assert BucketTiming(buckets=False).end(january, DAY) == january


def test_no_row_for_yesterday_is_overdue_but_a_weekend_without_rows_is_not():
    every_day, weekdays = daily([1] * 26), daily([1, 1, 1, 1, 1, None, None] * 4)
    friday = every_day[-1].at
    assert usual_step(weekdays) == DAY and weekdays[-1].at == friday
    assert not BucketTiming().is_overdue(every_day, friday + 1.5 * DAY)
    assert BucketTiming().is_overdue(every_day, friday + 2.5 * DAY)
    assert not BucketTiming().is_overdue(weekdays, friday + 3.5 * DAY)
    assert BucketTiming().is_overdue(weekdays, friday + 4.5 * DAY)


def test_late_restated_and_retracted_readings_are_told_from_noise_and_a_cut_window():
    stored, read = daily([10, 10, 10, 10, None, 10]), daily([4, 10 + 1e-12, 12, None, 9, 10, 11])
    update = compare(stored, read)
    assert [reading.value for reading in update.fresh] == [12, 9, 11]
    assert update.gone == [MONDAY + 3 * DAY]
