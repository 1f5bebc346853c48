from datetime import date

import pytest

from analysis.recall.periods import as_dates


@pytest.mark.parametrize(
    ("typed", "dates"),
    [
        (("Dec 6", "Dec 21"), ("2026-12-06", "2026-12-21")),
        (("28th of December", "jan 3"), ("2026-12-28", "2027-01-03")),
        (("Dec 28", "Mar 4"), ("2026-12-28", "2027-03-04")),
        (("Dec 6", "Dec 21, 2027"), ("2027-12-06", "2027-12-21")),
        (("Jan 2", ""), ("2027-01-02", "")),
        (("Dec 28", "Jan 3, 2025"), ("2024-12-28", "2025-01-03")),
        (("2025-03-01", "Mar 4"), ("2025-03-01", "2025-03-04")),
        (("Dec 21", "Dec 6"), ("2026-12-21", "2026-12-06")),
        (("Feb 30", "2026-03-01"), ("Feb 30", "2026-03-01")),
    ],
)
def test_a_window_with_no_year_is_the_latest_that_has_begun(typed, dates):
    assert as_dates(*typed, date(2027, 1, 10)) == dates
