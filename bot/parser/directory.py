"""Says what kind of thing a name means: one of the catalog's, or a declared metric."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.graph.names import Names, Target


class Kind(StrEnum):
    TABLE = "table"
    COLUMN = "column"
    MODEL = "model"
    DASHBOARD = "dashboard"
    METRIC = "metric"
    UNKNOWN = "unknown"


_MOST_COLUMNS = 3  # Enough to tell one from several. Thousands of tables may have a column of one name.
_SEGMENT = re.compile(r"(.+?) \([^()]+\)")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys((AssetType.MODEL, AssetType.MODEL_GROUP, AssetType.DEPLOYMENT), Kind.MODEL),
    **dict.fromkeys((AssetType.DASHBOARD, AssetType.CHART), Kind.DASHBOARD),
    **dict.fromkeys((AssetType.FEATURE, AssetType.PRIMARY_KEY), Kind.COLUMN),
}


@dataclass(frozen=True, slots=True)
class Entry:
    """What one spelling means. It may be both a metric and something in the catalog."""

    kind: Kind
    targets: tuple[Target, ...] = ()
    metric: str = ""


@dataclass(frozen=True)
class Directory:
    names: Names
    metrics: Sequence[str] = ()
    may_see_metric: Callable[[str], bool] = lambda _: True

    def find(self, spelling: str) -> Entry:
        targets = self.names.find(spelling, suggests=False, most_columns=_MOST_COLUMNS).matches
        kind = Kind.UNKNOWN if not targets else _kind_of(targets[0])
        if metric := self._metrics_by_words.get(_parts(spelling)):
            return Entry(Kind.METRIC, targets, metric)
        if (segment := _SEGMENT.fullmatch(spelling)) and _parts(segment[1]) in self._metrics_by_words:
            return Entry(Kind.METRIC, targets, spelling)
        return Entry(kind, targets)

    def by_words(self, text: str, kind: Kind | None = None) -> Entry:
        """Finds what has these words among those of its name, as "Daily revenue" has "revenue"."""
        wanted = {*_parts(text)}
        metrics = [
            metric for parts, metric in self._metrics_by_words.items() if wanted and wanted <= {*parts}
        ]
        metrics = metrics or [
            name for parts, name in self._metrics_by_words.items() if _abbreviates(text, parts)
        ]
        if len(metrics) == 1 and kind in (None, Kind.METRIC) and self.may_see_metric(metrics[0]):
            return Entry(Kind.METRIC, self.names.columns_called(text, _MOST_COLUMNS), metrics[0])
        targets = tuple(target for target in self.names.holding(text) if kind in (None, _kind_of(target)))
        # A group stands for its versions.
        groups = tuple(target for target in targets if urns.entity_type(target.urn) == AssetType.MODEL_GROUP)
        is_one_model = len(groups) == 1 and all(_kind_of(target) is Kind.MODEL for target in targets)
        return (
            Entry(_kind_of(targets[0]), groups if is_one_model else targets)
            if targets
            else Entry(Kind.UNKNOWN)
        )

    def has_near(self, spelling: str) -> bool:
        return bool(self.names.find(spelling).suggestions)

    @cached_property
    def _metrics_by_words(self) -> dict[tuple[str, ...], str]:
        return {_parts(metric): metric for metric in self.metrics if _parts(metric)}


def _kind_of(target: Target) -> Kind:
    return Kind.COLUMN if target.column else _KINDS.get(urns.entity_type(target.urn), Kind.TABLE)


def _abbreviates(text: str, parts: Sequence[str]) -> bool:
    """As "MRR" does "Monthly recurring revenue"."""
    return len(parts) > 2 and text.casefold() == "".join(part[0] for part in parts)


def _parts(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s_-]+", name.casefold()))
