"""Finds and names what `upstream`, `owners` and `path` are asked about."""

from collections.abc import Sequence

from analysis.catalog import urns
from analysis.catalog.assets import PathStep
from analysis.graph.names import Target
from analysis.wording import count
from headwater.configuration import Configuration
from queries.query import QueryContext
from queries.subjects import Subject, metric_called, with_measured


def find_subject(
    view: QueryContext, configuration: Configuration, text: str, column: str | None = None
) -> Subject:
    """Returns the one asset, column or metric of that name, or raises an error that lists the choices."""
    assets = {metric.name: metric.asset for metric in configuration.settings.metrics}
    metrics = with_measured(configuration.declared_metrics, assets)
    return (None if column else metric_called(view.names, [text], metrics)) or view.names.one(text, column)


def subject_name(view: QueryContext, subject: Subject) -> str:
    """Names it as the start of a sentence does."""
    return view.names.spell(subject) if isinstance(subject, Target) else f"The metric {subject.name}"


def subject_json(view: QueryContext, subject: Subject) -> dict[str, object]:
    if not isinstance(subject, Target):
        return {"urn": None, "name": subject.name, "type": "metric", "column": None}
    urn = subject.urn
    return {
        "urn": urn,
        "name": view.catalog.name(urn),
        "type": urns.entity_type(urn),
        "column": subject.column,
    }


def path_json(path: Sequence[PathStep]) -> dict[str, object]:
    return {"path": [step.urn for step in path], "path_columns": [step.column or None for step in path]}


def section(title: str, lines: Sequence[str]) -> list[str]:
    return [f"\n{title}", *(f"  {line}" for line in lines)] if lines else []


def blind_lines(summaries: Sequence[str]) -> list[str]:
    return section(count(len(summaries), "blind spot"), summaries)
