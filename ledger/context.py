"""Loads what a finding is weighed against: the stored history, who has left, money baselines and usage."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from statistics import median

from sqlalchemy import Connection, select

from analysis.changes.severity import DeclaredMetric
from analysis.evidence import EvidenceOptions, money
from analysis.evidence.money import Baselines, MoneyBaseline
from analysis.evidence.precedent import Precedent
from analysis.evidence.repairs import attribute_removals, leak_repairs
from analysis.findings import State
from analysis.findings.assessment import AssessmentContext
from analysis.findings.plans import fingerprint
from analysis.graph.names import Names
from analysis.metrics import Reading
from analysis.metrics.buckets import usual_step
from analysis.policy.facts import ExposureFacts
from ledger import change_log, findings, history, usage
from ledger.features import clone, health, leakage
from ledger.features import metrics as readings
from ledger.tables import series

_MEDIAN_OF = 90


@dataclass(frozen=True)
class ContextLoader:
    evidence: EvidenceOptions = field(default_factory=EvidenceOptions)
    money_metrics: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # Name: its asset and unit.
    monthly: Mapping[str, float] = field(default_factory=dict)  # By asset name.
    currency: str = "$"
    metrics: Sequence[DeclaredMetric] = ()

    def load(
        self, connection: Connection, names: Names, now: datetime, sweep_error: str | None = None
    ) -> AssessmentContext:
        catalog, changes = names.graph.catalog, change_log.load(connection)
        left = history.who_has_left(connection)
        repairs = leak_repairs(catalog, changes, leakage.leaks_with_sequels(connection, catalog))
        exposed = findings.of_kind(connection, ExposureFacts, *set(State) - {State.DISMISSED})
        repairs |= attribute_removals(catalog, changes, (case.finding for case in exposed))
        precedent = Precedent(catalog, changes, now, self.evidence, left, repairs)
        baselines = self._baselines(connection, names, now)
        in_use = usage.load(connection, now)
        in_clone = clone.followed_projects(connection)
        faults = health.faults(connection, now - health.FAULTS_KEPT)
        return AssessmentContext(
            names, precedent, baselines, sweep_error, in_use, self.metrics, in_clone, faults
        )

    def fingerprint(self, connection: Connection, names: Names, now: datetime) -> str:
        """Sums up what a change is weighed against, other than the catalog, without loading the history."""
        metrics = [replace(metric, words=frozenset()) for metric in self.metrics]
        words = [sorted(metric.words) for metric in self.metrics]  # A set's order differs in each process.
        waiting = timedelta(days=self.evidence.waiting_days)
        return fingerprint(
            [
                repr([replace(self, metrics=metrics), words, self._baselines(connection, names, now)]),
                repr([sorted(history.who_has_left(connection)), usage.load(connection, now)]),
                repr(history.outcomes_known(connection, now, waiting)),
            ]
        )

    def _baselines(self, connection: Connection, names: Names, now: datetime) -> Baselines:
        declared = (
            (asset, MoneyBaseline(amount, self.currency, "a month", "the settings"))
            for asset, amount in self.monthly.items()
        )
        medians = _by_node(names, self._medians(connection, now))
        return Baselines(medians, _by_node(names, declared), self.currency)

    def _medians(self, connection: Connection, now: datetime) -> Iterator[tuple[str, MoneyBaseline]]:
        """Yields the asset and median of each money metric, except those that are split in segments."""
        whole = select(series.c.name).where(
            series.c.name == series.c.metric, series.c.metric.in_(self.money_metrics)
        )
        for name in connection.scalars(whole.order_by(series.c.name)).all():
            asset, unit = self.money_metrics[name]
            points = readings.points(connection, name, now, _MEDIAN_OF)
            if (typical := median(point.value for point in points) if points else 0) > 0:
                step = usual_step([Reading(point.at, point.value) for point in points])
                yield asset, money.of_metric(name, unit, typical, step)


def _by_node(names: Names, baselines: Iterator[tuple[str, MoneyBaseline]]) -> dict[str, MoneyBaseline]:
    """Keys each baseline by the node that its asset's name finds, if it finds just one."""
    found = ((names.find(asset).matches, baseline) for asset, baseline in baselines)
    return {names.graph.catalog.node(each[0].urn): baseline for each, baseline in found if len(each) == 1}
