from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.errors import HeadwaterError
from analysis.findings.durations import LONGEST, parse_span

ZONE = "America/New_York"
NOW = datetime(2026, 3, 4, 15, tzinfo=UTC)  # Wednesday 10:00 there. The clocks go forward on the 8th.


@pytest.mark.parametrize(
    ("end", "hours"),
    [
        ("", 24),
        ("90m", 1.5),
        ("2H", 2),
        ("1h30m", 1.5),
        ("a day", 24),
        ("3 weeks", 504),
        ("an hour and a half", 1.5),
        ("two and a half hours", 2.5),
        ("half an hour", 0.5),
        ("a couple of days", 48),
        ("the next 2 hours", 2),
        ("the next hour", 1),
        ("90 days", 2160),
    ],
)
def test_a_length_counts_from_now(end, hours):
    assert parse_span("", end, NOW, ZONE) == (NOW, NOW + timedelta(hours=hours))


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("", "tomorrow", "04 10:00, 05 09:00"),
        ("", "Monday", "04 10:00, 09 09:00"),
        ("", "wednesday", "04 10:00, 11 09:00"),
        ("", "9am", "04 10:00, 05 09:00"),
        ("", "5:30 pm tomorrow", "04 10:00, 05 17:30"),
        ("", "the rest of the day", "04 10:00, 05 00:00"),
        ("", "midnight", "04 10:00, 05 00:00"),
        ("", "2026-03-06", "04 10:00, 07 00:00"),
        ("", "2026-03-06T12:00Z", "04 10:00, 06 07:00"),
        ("2026-03-06 22:00", "2026-03-07 02:00", "06 22:00, 07 02:00"),
        ("22:00", "02:00", "04 22:00, 05 02:00"),
        ("tonight at 10", "2h", "04 22:00, 05 00:00"),
        ("saturday 22:00", "4 hours", "07 22:00, 08 03:00"),
        ("fri", "mon 08:00", "06 00:00, 09 08:00"),
        ("tomorrow", "", "05 00:00, 06 00:00"),
        ("in 2 hours", "1h", "04 12:00, 04 13:00"),
    ],
)
def test_days_and_times_are_in_the_teams_zone(start, end, expected):
    span = parse_span(start, end, NOW, ZONE)
    assert ", ".join(f"{at.astimezone(ZoneInfo(ZONE)):%d %H:%M}" for at in span) == expected


@pytest.mark.parametrize(
    ("start", "end", "told"),
    [
        ("", "a while", "cannot read “a while”"),
        ("", "2", "cannot read"),
        ("", "25:00", "cannot read"),
        ("2026-02-30", "", "cannot read"),
        ("", "9" * 30 + "w", "cannot read"),
        ("", "0m", "before it has started"),
        ("2026-03-07", "tomorrow", "before it has started"),
        ("2026-03-01", "2h", "already over"),
        ("", "91 days", "longer than 90 days"),
        ("2027-06-01", "2h", "more than a year"),
    ],
)
def test_a_span_that_cannot_be_kept_says_why(start, end, told):
    with pytest.raises(HeadwaterError, match=told):
        parse_span(start, end, NOW, ZONE)


PIECES = "in a half and 2 99999999 h days next mon tomorrow 9am 23:59 night 0001-01-01 9999-12-31 +14:00 the"
TEXTS = st.lists(st.sampled_from(PIECES.split()), max_size=3).map(" ".join) | st.text()


@settings(max_examples=500)
@given(st.just("") | TEXTS, TEXTS)
def test_any_text_gives_a_sound_span_or_a_message(start, end):
    try:
        first, last = parse_span(start, end, NOW, ZONE)
    except HeadwaterError:
        return
    assert max(first, NOW) < last <= first + LONGEST
