"""Alerts and planted faults on six real daily series, by the shared script: `python -m bench.business`."""

import json
import runpy
import sys
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from analysis.metrics import DetectorOptions, Reading
from analysis.metrics.detector import detect
from bench.nab import SHARED

FOLDER = SHARED / "data" / "business"
SCORER = SHARED / "tools" / "business_score.py"
# Parameters were chosen on these three, with faults planted from other seeds than 0.
TUNING = ("chicago_bus", "dc_bikes", "site_visits")


def zones() -> dict[str, str]:
    found: dict[str, str] = json.loads((FOLDER / "zones.json").read_text())
    return found


def alert_days(days: Sequence[str], versions: Sequence[Sequence[float]], zone: str) -> list[set[str]]:
    """Returns the days on which an episode opened, for each version of a series."""
    times = [datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for day in days]
    day_of, options = dict(zip(times, days, strict=True)), DetectorOptions(timezone=zone)
    found = (detect(list(map(Reading, times, values)), options) for values in versions)
    return [{day_of[episode.alerted_at] for episode in episodes} for episodes in found]


def score(names: Sequence[str], seed: int = 0) -> dict[str, object]:
    """The script scores a whole folder, so it is given one that holds just these series."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "zones.json").write_text(json.dumps({name: zones()[name] for name in names}))
        for name in names:
            (folder / f"{name}.csv").symlink_to(FOLDER / f"{name}.csv")
        figures: dict[str, object] = runpy.run_path(str(SCORER))["score"](folder, alert_days, seed)
    return figures


def main(seed: int) -> None:
    if not (FOLDER.is_dir() and SCORER.is_file()):
        print(f"Skipped: it needs data/business and tools/business_score.py in {SHARED}.")
        return
    held_out = [name for name in zones() if name not in TUNING]
    for part, names in (("tuning", TUNING), ("held out", held_out), ("all", list(zones()))):
        print(f"{part:10}", json.dumps(score(names, seed)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
