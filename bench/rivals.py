"""What the ranking is compared with: provisional severity, Varve's rule, and a regression."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import cg
from scipy.special import expit

from analysis.changes import Kind
from analysis.evidence import EvidenceOptions, Observation
from bench.organisations import KIND_SPREAD, LOCAL_SPREAD

LOW, MEDIUM, HIGH = 0, 1, 2
_FEATURES_AND_DEPLOYMENTS = (
    Kind.COLUMN_ADDED,
    Kind.UPSTREAM_ADDED,
    Kind.INPUTS_CHANGED,
    Kind.SERVING_CHANGED,
)
_INDUSTRY = {"departing_engineer_change": 0.3, "stale_threshold": 0.25, "unreviewed_change": 0.2}


def provisional(change: Observation) -> int:
    """Varve's, with every other kind taken as a threshold or a pipeline step."""
    if change.documented:
        return LOW
    return MEDIUM if change.kind in _FEATURES_AND_DEPLOYMENTS else HIGH


class Varve:
    """Its tiers, with honest counts: its rollups' feeding on their own verdicts is not reproduced."""

    def __init__(self, known: Sequence[Observation]) -> None:
        self._actors = {change.author for change in known if change.incident_at}
        self._harmed: dict[str, bool] = {}
        for change in known:
            pattern = self._pattern(change)
            self._harmed[pattern] = self._harmed.get(pattern, False) or change.incident_at is not None

    def _pattern(self, change: Observation) -> str:
        if change.documented:
            return "documented_change"
        if change.departed:
            return "departing_engineer_change"
        stale = change.kind is Kind.THRESHOLD_CHANGED and change.author not in self._actors
        return "stale_threshold" if stale else "unreviewed_change"

    def score(self, change: Observation) -> int:
        """High first, then validated; medium and low tie."""
        pattern = self._pattern(change)
        validated = change.author in self._actors or self._harmed.get(pattern, False)
        kept = validated or (pattern not in self._harmed and _INDUSTRY.get(pattern, 0) >= 0.25)
        return 2 * (kept and provisional(change) == HIGH) + validated


class Regression:
    """Logistic, and told the simulation's form and spreads: about the most that the history can teach."""

    def __init__(self, known: Sequence[Observation], now: datetime) -> None:
        waiting = timedelta(days=EvidenceOptions().waiting_days)
        settled = [change for change in known if change.incident_at or change.at + waiting <= now]
        terms = [_terms(change) for change in settled]
        names = list(dict.fromkeys(name for row in terms for name in row))
        place = {name: i for i, name in enumerate(names)}
        cells = [(i, place[name], value) for i, row in enumerate(terms) for name, value in row.items()]
        rows, columns, values = zip(*cells, strict=True)
        design = csr_array((values, (rows, columns)))
        offset = np.array([_expected(change) for change in settled])
        harmed = np.array([change.incident_at is not None for change in settled])
        effects = np.zeros(len(names))
        for _ in range(4):
            rate = expit(offset + design @ effects)
            curvature = design.T @ diags_array(rate * (1 - rate)) @ design + diags_array(np.ones(len(names)))
            effects += cg(curvature, design.T @ (harmed - rate) - effects)[0]
        self._effects = dict(zip(names, effects, strict=True))

    def score(self, change: Observation) -> float:
        learned = sum(self._effects.get(name, 0) * value for name, value in _terms(change).items())
        return float(expit(_expected(change) + learned))


def _expected(change: Observation) -> float:
    return -2.6 - 1.2 * change.kind.adds + 0.65 * (not change.documented) + 0.4 * change.departed


def _terms(change: Observation) -> dict[str, float]:
    """Scaled by each effect's spread, so that one penalty fits all."""
    return {
        "usual": 0.4,
        "undocumented": 0.2 * (not change.documented),
        "departed": 0.23 * change.departed,
        change.kind: KIND_SPREAD,
        change.asset: LOCAL_SPREAD,
        change.author: LOCAL_SPREAD,
        **dict.fromkeys(sorted(change.sources), LOCAL_SPREAD / len(change.sources) ** 0.5),
    }
