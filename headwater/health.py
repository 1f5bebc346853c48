"""Turns the settings into the choice of tables whose health is watched, and how they are judged."""

from functools import partial

from analysis.findings.scope import Filter, Scope
from analysis.graph.metric_tables import tables_by_metric
from analysis.graph.names import Names
from analysis.health import HealthOptions
from analysis.health.watched import Watched
from analysis.metrics import DetectorOptions
from headwater.configuration import Configuration

_FILTERS = {"platforms", "environments", "domains", "names"}


def health_options(configuration: Configuration) -> HealthOptions:
    settings = configuration.settings
    # The events that name no metric are the whole business's.
    calendar = DetectorOptions(
        timezone=settings.timezone, holidays=settings.holidays, events=settings.events_of("")
    )
    return HealthOptions(frozenset(settings.health.checks), calendar)


def watched_tables(configuration: Configuration, names: Names) -> Watched:
    catalog, health = names.graph.catalog, configuration.settings.health
    narrower = Scope(Filter(**health.model_dump(include=_FILTERS)), Filter(**health.exclude.model_dump()))
    tests = [partial(scope.holds, catalog) for scope in (configuration.scope, narrower)]
    measured = tables_by_metric(names, configuration.declared_metrics).values()
    return Watched(
        catalog, [urn for read in measured for urn in read], lambda urn: all(test(urn) for test in tests)
    )
