"""What a question about sources or owners is about: an asset, a column or a metric."""

from collections.abc import Mapping, Sequence

from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Names, Target

Subject = Target | DeclaredMetric


def with_measured(declared: Sequence[DeclaredMetric], assets: Mapping[str, str]) -> list[DeclaredMetric]:
    """Adds the metrics that DataHub measures on a table, given each metric's asset by its name."""
    known = {metric.name for metric in declared}
    return [*declared, *(DeclaredMetric(name, asset) for name, asset in assets.items() if name not in known)]


def metric_called(
    names: Names, spellings: Sequence[str], metrics: Sequence[DeclaredMetric]
) -> DeclaredMetric | None:
    """Finds the metric that is meant. Against an asset of the same name, only its exact spelling wins."""
    for typed in spellings:
        for metric in (each for each in metrics if each.name.casefold() == typed.casefold()):
            if metric.name == typed or all(each.column for each in names.find(typed, suggests=False).matches):
                return metric
    return None
