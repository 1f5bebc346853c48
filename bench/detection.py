"""How well the default detector does, beside a plain rolling Z-score. Run `python -m bench.detection`."""

import time
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from analysis.metrics import DetectorOptions, Reading
from analysis.metrics.detector import detect
from bench import daily, nab

# Parameters were chosen on seeds below 1,000.
DAILY_SEEDS = range(10_000, 11_000)


def headwater(readings: Sequence[Reading]) -> list[datetime]:
    return [episode.alerted_at for episode in detect(readings, DetectorOptions())]


def plain_z(readings: Sequence[Reading]) -> list[datetime]:
    """Every reading more than 3 standard deviations from the mean of the 30 before it."""
    if len(readings) <= 30:
        return []
    values = np.array([reading.value for reading in readings])
    windows = sliding_window_view(values[:-1], 30)
    beyond = np.abs(values[30:] - windows.mean(axis=1)) > 3 * windows.std(axis=1, ddof=1) + 1e-12
    return [readings[30 + row].at for row in np.flatnonzero(beyond).tolist()]


ALERTERS: dict[str, daily.Alerter] = {"Headwater": headwater, "Plain Z-score": plain_z}


def report_nab() -> None:
    if not (nab.CORPUS.is_dir() and nab.SCORER.is_file()):
        print(f"NAB skipped: it needs data/nab and tools/nab_score.py in {nab.SHARED}.")
        return
    names = nab.names()
    series = {name: nab.readings(name) for name in names}
    print(f"NAB: {len(names)} series, {sum(map(len, series.values())):,} readings")
    for label, alerter in ALERTERS.items():
        started = time.process_time()
        alerts = {name: alerter(readings) for name, readings in series.items()}
        print(f"  {label} ({time.process_time() - started:.1f} s of CPU)")
        for part, chosen in (("tuning half", names[::2]), ("held-out half", names[1::2]), ("whole", names)):
            figures = nab.score({name: alerts[name] for name in chosen})
            print(
                f"    {part:14} score {figures['score']:6.1f}, caught {figures['caught']} of "
                f"{figures['windows']} windows, {figures['false_alarms']:,} false alarms"
            )


def report_daily() -> None:
    print(f"Daily: {len(DAILY_SEEDS):,} series of {daily.DAYS} readings")
    for label, alerter in ALERTERS.items():
        false_alarms, caught = daily.measure(alerter, DAILY_SEEDS)
        print(f"  {label:14} {false_alarms:.2f} false alarms per 500 readings, {caught:.1f}% of drops caught")


if __name__ == "__main__":
    report_nab()
    report_daily()
