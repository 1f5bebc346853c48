"""Made-up histories. By default, changes share no deploy, asset, author or source."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from analysis.changes import Kind
from analysis.evidence import Evidence, EvidenceOptions, Observation
from analysis.evidence.tiers import ChangeHistory

NOW = datetime(2026, 7, 20, tzinfo=UTC)
DAY = timedelta(days=1)
_ids = count(1)


def change(age=60, lag=None, **fields) -> Observation:
    """An undocumented threshold change `age` days old, which caused an incident after `lag` days."""
    number, at = next(_ids), NOW - age * DAY
    plain = Observation(number, f"deploy-{number}", at, f"asset-{number}", Kind.THRESHOLD_CHANGED, False)
    return replace(plain, **{"incident_at": None if lag is None else at + lag * DAY, **fields})


def harmless(number, **fields) -> list[Observation]:
    return [change(**fields) for _ in range(number)]


def weigh(subject, past, now=NOW, **options) -> Evidence:
    return ChangeHistory(past, now, EvidenceOptions(**options)).weigh(subject)
