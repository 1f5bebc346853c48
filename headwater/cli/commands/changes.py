"""`headwater changes`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path

from analysis.catalog.catalog import Catalog
from analysis.changes import Change
from analysis.changes.consequence import consequence
from analysis.changes.diff import diff
from analysis.changes.readers import breakages
from analysis.changes.severity import Rating, Reliance
from analysis.changes.turns import ignored, ignored_sentence
from analysis.clone.nodes import ONLY_IN_THE_BOT, unseen_edits
from analysis.findings import Severity
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.measuring import Measurement, words
from analysis.wording import count, listed
from headwater.cli.commands import measured
from headwater.cli.commands.catalogs import from_files
from headwater.cli.commands.output import pick, show, working
from headwater.configuration import load


def run(
    before: Sequence[Path], after: Sequence[Path], warehouse: str | None, config: Path | None, as_json: bool
) -> None:
    configuration = load(config)
    is_measured = measured.is_wanted(configuration, warehouse)
    with working("Comparing"):
        old, new = from_files(before, configuration), from_files([*before, *after], configuration)
        metrics = configuration.declared_metrics
        names = Names(Graph(new)) if metrics else None
        reliance = Reliance(names, metrics)
        found, parameters = diff(old, new, None, reliance.__contains__), ignored(old, new)
        ratings = _ratings(old, names.graph, found, reliance) if names and found else {}
    measurements = measured.measure(configuration, warehouse, old, new, found) if is_measured else {}
    shown = [field.name for field in fields(Change) if field.compare]
    told = (line for change in found for line in (change.summary, *_metric_lines(ratings.get(change))))
    lines = [*told, *_figures(measurements, new)] or ["No changes."]
    unseen = list(unseen_edits(new, remedy=ONLY_IN_THE_BOT))
    if names and any(change.kind.moves_data for change in found):
        unseen += reliance.metrics_in(names.graph).blind_spots().values()
    lines += [f"Blind spot: {sentence}" for sentence in unseen]
    result = {
        "changes": [
            {
                **pick(change, *shown),
                **pick(ratings.get(change, Rating(Severity.LOW)), "metrics", "possible_metrics"),
                "measured": measured.as_json(measurements.get(change.urn)),
            }
            for change in found
        ],
        "parameters": list(map(asdict, parameters)),
        "blind_spots": unseen,
    }
    show(as_json, result, *lines, *filter(None, [ignored_sentence(parameters)]))


def _ratings(
    old: Catalog, after: Graph, changes: Sequence[Change], reliance: Reliance
) -> dict[Change, Rating]:
    before = Graph(old) if any(change.kind.breaks for change in changes) else after
    broken = breakages(changes, after.catalog)
    moving = (change for change in changes if change.kind.moves_data)
    return {c: consequence(before, after, [c], reliance, broken.get(c)).rating for c in moving}


def _metric_lines(rating: Rating | None) -> list[str]:
    if not (rating and rating.metrics):
        return []
    names = [name + " (possibly)" * (name in rating.possible_metrics) for name in rating.metrics]
    return [f"  Can move {count(len(names), 'metric')}: {listed(names, len(names))}"]


def _figures(measurements: Mapping[str, Measurement], catalog: Catalog) -> Iterator[str]:
    for urn, found in measurements.items():
        yield f"\n{catalog.name(urn)}: {words.opening(found)}"
        yield from (f"  {line}" for line in words.all_lines(found))
