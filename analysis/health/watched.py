"""Which tables are watched: those in scope that reach a serving model, a dashboard or a metric."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import is_model, models_that_may_serve
from analysis.catalog.twins import is_mlflow_input
from analysis.graph.metric_reads import DBT_METRICS
from analysis.health.history import Table

_VIEWS, _REBUILT = ("view", "ephemeral"), ("table", "seed")


class Watched:
    def __init__(
        self, catalog: Catalog, measured: Iterable[str] = (), in_scope: Callable[[str], bool] = lambda _: True
    ) -> None:
        """`measured` has the tables that metrics read."""
        self.catalog, self._measured, self._in_scope = catalog, measured, in_scope
        self.below = lru_cache(maxsize=4096)(self._below)

    @cached_property
    def tables(self) -> frozenset[str]:
        catalog = self.catalog
        dashboards = (urn for urn in catalog.of_type(AssetType.DASHBOARD) if not is_model(catalog, urn))
        with_metrics = (
            asset.urn for asset in catalog.live() for key, _ in asset.properties if key == DBT_METRICS
        )
        ends = (*models_that_may_serve(catalog), *dashboards, *self._measured, *with_metrics)
        return frozenset(filter(self._in_scope, self.above(ends)))

    def above(self, assets: Iterable[str]) -> list[str]:
        """Lists the tables among these assets and upstream of them."""
        catalog, back = self.catalog, self.catalog.backflows
        numbers = (catalog.numbers.get(catalog.node(urn)) for urn in assets)
        level = np.unique([number for number in numbers if number is not None]).astype(np.intp)
        seen = np.zeros(len(catalog.nodes), dtype=bool)
        while len(level):
            seen[level] = True
            level = np.unique(back.targets.take(back.leaving(level)[0]))
            level = level[~seen[level]]
        found = map(catalog.nodes.__getitem__, np.flatnonzero(seen).tolist())
        return [urn for urn in found if self._is_table(urn)]

    def is_watchable(self, urn: str) -> bool:
        return self._is_table(urn) and urn in self.catalog.numbers

    def table(self, urn: str) -> Table:
        kind = self.catalog.property(urn, "materialization")
        return Table(urn, kind in _REBUILT, kind in _VIEWS, self.catalog.is_removed)

    def written_by(self, run: str) -> tuple[str, list[str]]:
        """Returns a run's platform, and the tables that it or else its job writes."""
        catalog, asset = self.catalog, self.catalog.assets.get(run)
        if asset is None or not asset.template:
            return "", []  # A run of no job, such as the training of a model, keeps to no schedule.
        outputs = [target for source, target in asset.edges if source == run]
        if urns.entity_type(asset.template) == AssetType.DATASET:
            outputs = [asset.template]
        outputs = outputs or catalog.downstreams(asset.template, AssetType.DATASET)
        return urns.platform(asset.template), list(map(catalog.node, outputs))

    def is_freshness_test(self, test: str) -> bool:
        return self.catalog.property(test, "dbt_freshness_test") == "true"

    def _is_table(self, urn: str) -> bool:
        is_dataset = urns.entity_type(urn) == AssetType.DATASET and not is_mlflow_input(urn)
        return is_dataset and not self.catalog.is_removed(urn)

    def _below(self, urn: str) -> frozenset[str]:
        catalog = self.catalog
        if (number := catalog.numbers.get(urn)) is None:
            return frozenset([urn])
        return frozenset(map(catalog.nodes.__getitem__, catalog.flows.reachable(number).tolist()))
