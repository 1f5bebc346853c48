"""What is watched: the summary of the first sweep, and of the first after the scope has widened."""

from collections import Counter
from datetime import datetime

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.endpoints import is_evaluation
from analysis.catalog.serving import is_model, models_that_may_serve, serving_models
from analysis.catalog.twins import is_mlflow_input
from analysis.changes.facts import BaselineFacts
from analysis.changes.gaps import gaps
from analysis.findings import Severity
from analysis.findings.finding import Finding
from analysis.findings.scope import Scope
from analysis.graph import Graph
from analysis.graph.impact import MAX_LISTED
from analysis.graph.reach import BlindSpotReason, RawBlindSpot

_NOUNS = {
    AssetType.DATASET: "table",
    AssetType.MODEL: "model",
    AssetType.DEPLOYMENT: "deployment",
    AssetType.FEATURE: "feature",
    AssetType.DASHBOARD: "dashboard",
    AssetType.CHART: "chart",
    AssetType.JOB: "job",
}


def coverage(graph: Graph, scope: Scope) -> BaselineFacts:
    catalog = graph.catalog
    described = (node for node in catalog.nodes if catalog.members(node) and not is_mlflow_input(node))
    nodes = [node for node in described if scope.holds(catalog, node)]
    counts = Counter(_counted_as(catalog, node) for node in nodes)
    has_upstream = (np.diff(catalog.backflows.starts) > 0).tolist()
    numbers = (catalog.numbers[node] for node in nodes if urns.entity_type(node) == AssetType.DATASET)
    derived = {number for number in numbers if has_upstream[number]}
    serving, blind = serving_models(catalog), graph.cut_off
    spots = (RawBlindSpot(model, BlindSpotReason.NO_UPSTREAM) for model in blind[:MAX_LISTED])
    return BaselineFacts(
        counts=tuple((noun, counts[kind]) for kind, noun in _NOUNS.items() if counts[kind]),
        serving=tuple(catalog.ref(model) for model in serving[:MAX_LISTED]),
        serving_total=len(serving),
        derived_tables=len(derived),
        with_column_lineage=len(derived.intersection(graph.index.recorded.tolist())),
        blind_spots=tuple(spot.worded(catalog).summary for spot in spots),
        blind_total=len(blind),
        gaps=gaps(catalog, scope),
        maybe_serving_total=len(models_that_may_serve(catalog)) - len(serving),
    )


def _counted_as(catalog: Catalog, node: str) -> str:
    kind = AssetType.MODEL if is_model(catalog, node) else urns.entity_type(node)
    return "" if kind == AssetType.DEPLOYMENT and is_evaluation(catalog.members(node)[0]) else kind


def assess_baseline(facts: BaselineFacts, is_first: bool, now: datetime) -> Finding:
    if is_first:
        return Finding("baseline", "Headwater is watching your catalog", Severity.LOW, now, facts)
    return Finding(f"baseline:{now.isoformat()}", "Headwater is now watching more", Severity.LOW, now, facts)
