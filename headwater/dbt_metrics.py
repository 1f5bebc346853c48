"""Adds the metrics of dbt's semantic manifest to those that the settings declare."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import overload

from analysis.sql.dialects import dialect_for
from analysis.wording import listed
from connectors.dbt.semantic_import import Imported, Selection, import_metrics
from connectors.dbt.semantic_manifest import MetricRequest, RenderedMetric
from headwater.settings import Settings
from headwater.settings.dbt import DbtMetricSettings, ImportedMetric
from headwater.settings.watching import MetricOptions, MetricSettings

log = logging.getLogger(__name__)

_MOST_NAMES = 10
# Without a warehouse no query runs, and what a metric reads is the same in every dialect.
_ANY_DIALECT = "duckdb"
_DRIVER_DIALECTS = {"awsathena": "athena", "clickhousedb": "clickhouse"}


@dataclass(frozen=True)
class AllMetrics(Sequence[MetricSettings]):
    """The declared metrics and then dbt's. The manifest is read only when they are first used."""

    settings: Settings  # As the file has them.
    folder: Path
    dialect: str

    def __len__(self) -> int:
        return len(self._all)

    def __iter__(self) -> Iterator[MetricSettings]:
        return iter(self._all)

    @overload
    def __getitem__(self, at: int) -> MetricSettings: ...

    @overload
    def __getitem__(self, at: slice) -> Sequence[MetricSettings]: ...

    def __getitem__(self, at: int | slice) -> MetricSettings | Sequence[MetricSettings]:
        return self._all[at]

    @cached_property
    def imported(self) -> Imported:
        dbt = self.settings.dbt
        requests = (MetricRequest(m.name.lower(), m.grain, m.segment_column, m.where) for m in dbt.metrics)
        selection = Selection(self.dialect, dbt.include_metrics, dbt.exclude_metrics, tuple(requests))
        return import_metrics(self.folder / os.path.expanduser(dbt.semantic_manifest or ""), selection)  # noqa: PTH111

    @cached_property
    def of_dbt(self) -> tuple[ImportedMetric, ...]:
        """dbt's metrics, with their options. A declared metric takes the place of one with its name."""
        options = {metric.name.lower(): metric for metric in self.settings.dbt.metrics}
        return tuple(
            _with_options(rendered, options.get(rendered.name))
            for rendered in self.imported.metrics
            if rendered.name not in self._declared_names
        )

    @property
    def problem(self) -> str:
        """Says why the manifest cannot be used, and what follows from that. Empty if it can."""
        if not self.imported.problem:
            return ""
        effect = "dbt’s metrics are as last read" if self.imported.metrics else "no metric of dbt’s is known"
        return f"{self.imported.problem} Until then, {effect}."

    @property
    def caveats(self) -> list[str]:
        """Says which metrics are not watched although nothing excludes them, and which names match none."""
        imported, found = self.imported, []
        if unwatched := [
            f"{n} ({kind})" for n, kind in imported.passed_over if n not in self._declared_names
        ]:
            found.append(
                "A cumulative or conversion metric is watched only if `[[dbt.metrics]]` names it. Name each "
                f"there, or in `exclude_metrics`: {listed(unwatched, len(unwatched))}."
            )
        if hidden := [metric.name for metric in imported.metrics if metric.name in self._declared_names]:
            found.append(f"[[metrics]] also declares {listed(hidden, _MOST_NAMES)}, and goes before dbt’s.")
        if imported.unmatched:
            found.append(
                f"No metric of dbt’s matches {listed(imported.unmatched, _MOST_NAMES)}. Correct the name."
            )
        if not (imported.metrics or imported.passed_over or imported.problem):
            found.append("The manifest has no metric, or the settings leave out all of them.")
        known = {metric.name for metric in (*self.settings.metrics, *self.of_dbt)}
        for event in () if imported.problem else self.settings.events:
            if unknown := sorted(set(event.metrics) - known):
                found.append(
                    f"The event '{event.name}' lists {listed(unknown)}, but no such metric is watched."
                )
        return found

    @cached_property
    def _all(self) -> tuple[MetricSettings, ...]:
        if self.problem:
            log.warning("%s", self.problem)
        return (*self.settings.metrics, *self.of_dbt)

    @cached_property
    def _declared_names(self) -> set[str]:
        return {metric.name.lower() for metric in self.settings.metrics}


def warehouse_dialect(settings: Settings) -> str:
    """Tells the dialect of [warehouse] from the start of its URL."""
    declared = settings.warehouse
    url = declared and (declared.url or os.environ.get(declared.url_env or ""))
    scheme, is_url, _ = (url or "").strip().partition("://")
    driver = scheme.partition("+")[0].lower()
    if not (is_url and driver.isalnum()):
        return _ANY_DIALECT
    return _DRIVER_DIALECTS.get(driver) or dialect_for(driver) or driver


def _with_options(rendered: RenderedMetric, options: DbtMetricSettings | None) -> ImportedMetric:
    given = (
        options.model_dump(include=set(MetricOptions.model_fields), exclude_defaults=True) if options else {}
    )
    found = {"asset": rendered.asset, "dimensions": rendered.dimensions, **given}
    found |= {"name": rendered.name, "segment_column": rendered.segment_column}
    # It is not validated, since one that could not be rendered has no query.
    return ImportedMetric.model_construct(
        **found,
        sql=rendered.sql or None,
        time_column=rendered.time_column,
        value_column=rendered.name,
        problem=rendered.problem,
        has_dbt_dimensions="dimensions" not in given,
    )
