"""The Numenta Anomaly Benchmark's series, scored by the shared script. Data and labels are Numenta's."""

import csv
import gzip
import json
import runpy
import tempfile
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from analysis.metrics import Reading

SHARED = Path(__file__).resolve().parents[2] / "shared"
CORPUS = SHARED / "data" / "nab"
SCORER = SHARED / "tools" / "nab_score.py"


def names() -> list[str]:
    return sorted(json.loads((CORPUS / "windows.json").read_text()))


def readings(name: str) -> list[Reading]:
    """In the file's order. A row that does not move time forward is skipped, as a live feed would skip it."""
    series: list[Reading] = []
    with gzip.open(CORPUS / f"{name}.gz", "rt") as rows:
        for row in csv.DictReader(rows):
            at = datetime.fromisoformat(row["timestamp"]).replace(tzinfo=UTC)
            if not series or at > series[-1].at:
                series.append(Reading(at, float(row["value"])))
    return series


def score(alerts: Mapping[str, Sequence[datetime]]) -> dict[str, float]:
    """The script scores a whole folder, so it is given one that holds just these series."""
    windows = json.loads((CORPUS / "windows.json").read_text())
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder)
        (corpus / "windows.json").write_text(json.dumps({name: windows[name] for name in alerts}))
        for group in {Path(name).parts[0] for name in alerts}:
            (corpus / group).symlink_to(CORPUS / group)
        times = {name: [at.isoformat() for at in raised] for name, raised in alerts.items()}
        figures: dict[str, float] = runpy.run_path(str(SCORER))["score"](corpus, times)
    return figures
