"""`headwater anomalies`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from analysis.anomalies import DetectorOptions, detect
from analysis.wording import amount, count
from connectors.tabular import SeriesLayout, read_series
from headwater.commands.output import emit, say


def run(files: Sequence[Path], layout: SeriesLayout, as_json: bool) -> None:
    options = DetectorOptions()
    scored = [
        (path, series, detect(series.readings, options))
        for path in files
        for series in read_series(path, layout)
    ]
    if as_json:
        rows = [
            {
                "name": s.name,
                "file": str(path),
                "readings": len(s.readings),
                "episodes": [asdict(e) for e in episodes],
            }
            for path, s, episodes in scored
        ]
        emit({"series": rows})
        return
    for path, series, episodes in scored:
        verdict = (
            count(len(episodes), "episode") if len(series.readings) > options.warm_up else "still warming up"
        )
        say(f"{path}, {series.name}: {count(len(series.readings), 'reading')}, {verdict}")
        for episode in episodes:
            end = f"recovered {episode.ended_at.isoformat()}" if episode.ended_at else "still open"
            band = f"{amount(episode.low)} to {amount(episode.high)}"
            found = (
                f"{amount(episode.value)}, expected {amount(episode.expected)} ({band}), z = {episode.z:.1f}"
            )
            say(f"  {episode.alerted_at.isoformat()}  {found}; {end}")
