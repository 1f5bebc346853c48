"""Loads what a finding is weighed against: the stored history, who has left, and the money baselines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

from sqlalchemy import Connection, select

from analysis.evidence import EvidenceOptions, money
from analysis.evidence.money import Baselines, MoneyBaseline
from analysis.evidence.precedent import Precedent
from analysis.findings.context import AssessmentContext
from analysis.graph.names import Names
from analysis.metrics.buckets import usual_step
from analysis.metrics.series import Reading
from ledger import history
from ledger.features import metrics as readings
from ledger.tables import series

_MEDIAN_OF = 90


@dataclass(frozen=True)
class ContextLoader:
    evidence: EvidenceOptions = field(default_factory=EvidenceOptions)
    money_metrics: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # Name: its asset and unit.
    monthly: Mapping[str, float] = field(default_factory=dict)  # By asset name.
    currency: str = "$"

    def load(
        self, connection: Connection, names: Names, now: datetime, sweep_error: str | None = None
    ) -> AssessmentContext:
        catalog, left = names.graph.catalog, history.who_has_left(connection)
        precedent = Precedent(catalog, history.past_changes(connection), now, self.evidence, left)
        declared = (
            (asset, MoneyBaseline(n, self.currency, "a month", "the settings"))
            for asset, n in self.monthly.items()
        )
        placed = [
            {
                catalog.node(found[0].urn): own
                for asset, own in source
                if len(found := names.find(asset).matches) == 1
            }
            for source in (self._medians(connection, now), declared)
        ]
        return AssessmentContext(
            names, precedent, Baselines(placed[0], placed[1], self.currency), sweep_error
        )

    def _medians(self, connection: Connection, now: datetime) -> Iterator[tuple[str, MoneyBaseline]]:
        """Not of a metric in segments, since no one segment's median is the asset's."""
        whole = select(series.c.name).where(
            series.c.name == series.c.metric, series.c.metric.in_(self.money_metrics)
        )
        for name in connection.scalars(whole.order_by(series.c.name)).all():
            asset, unit = self.money_metrics[name]
            points = readings.points(connection, name, now, _MEDIAN_OF)
            if (typical := median(point.value for point in points) if points else 0) > 0:
                yield (
                    asset,
                    money.of_metric(
                        name, unit, typical, usual_step([Reading(p.at, p.value) for p in points])
                    ),
                )
