"""A wrong time of day for one process. The machine's clock, and the monotonic one, are left alone."""

import time
from ctypes import c_double
from datetime import datetime, tzinfo


def shift(seconds_ahead: c_double) -> None:
    """Has Headwater's clock and `time.time` add a number that the harness can change at any moment."""
    from headwater import wiring

    true_time = time.time

    class Shifted(datetime):
        @classmethod
        def now(cls, tz: tzinfo | None = None) -> datetime:
            return datetime.fromtimestamp(time.time(), tz)

    time.time = lambda: true_time() + seconds_ahead.value
    wiring.datetime = Shifted
