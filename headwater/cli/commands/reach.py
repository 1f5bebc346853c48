"""`headwater reach`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.graph.impact import BEFORE_METRICS, Audience, Impact, audience, path_names
from analysis.graph.metric_reach import MetricHit
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Target
from analysis.graph.reach import Reached
from analysis.policy.exposure import ExposureReport
from analysis.policy.scope import Policy
from analysis.policy.verdict import on_report
from analysis.wording import count
from headwater.cli.commands.catalogs import CatalogSource, provenance
from headwater.cli.commands.exposures import survey_json, survey_lines
from headwater.cli.commands.output import emit, pick, say
from headwater.configuration import load
from queries.query import QueryContext
from queries.reach import Downstream, PolicyQuery, ReachQuery


@dataclass(frozen=True)
class Traced:
    target: Target
    answer: Downstream
    packs: Sequence[str] = ()
    exposed: ExposureReport | None = None


def run(
    asset: str,
    column: str | None,
    packs: Sequence[str],
    files: Sequence[Path],
    config: Path | None,
    as_json: bool,
) -> int:
    configuration = load(config)
    policy = configuration.policy(packs) if packs else None
    with CatalogSource(configuration, files) as source:
        view = source.view()
    traced = trace(view, asset, column, policy, configuration.declared_metrics)
    answer, found = traced.answer, traced.exposed
    if as_json:
        emit(to_json(view, traced))
    else:
        assets, metrics = answer.assets, answer.metrics
        impact = answer.impact(kept=len(assets.reached) + len(assets.blind_spots) + len(metrics.blind_spots))
        ending = ":" if impact.groups or metrics.hits else " nothing that the catalog records."
        say(
            f"{view.names.spell(traced.target)} reaches{ending}",
            *_lines(impact, _metric_lines(view.catalog, metrics.hits)),
            *(survey_lines(traced.packs, found) if found else []),
            *provenance(view.swept_at),
        )
    return on_report(found).value if found else 0


def trace(
    view: QueryContext,
    asset: str,
    column: str | None,
    policy: Policy | None,
    metrics: Sequence[DeclaredMetric],
) -> Traced:
    target = view.names.one(asset, column)
    reached = ReachQuery(target, metrics).answer(view)
    if policy is None:
        return Traced(target, reached)
    judged = PolicyQuery(target, policy)
    return Traced(target, reached, judged.packs, judged.answer(view))


def to_json(view: QueryContext, traced: Traced) -> dict[str, object]:
    judged = {"policy": survey_json(traced.packs, traced.exposed)} if traced.exposed else {}
    reached = _as_json(view.catalog, traced.answer, traced.target.column)
    return {**reached, **judged, "swept_at": view.swept_at}


def _as_json(catalog: Catalog, found: Downstream, column: str | None) -> dict[str, object]:
    answer = found.assets

    def named(urn: str) -> dict[str, object]:
        return {"urn": urn, "twins": [t for t in catalog.twins(urn) if t != urn], "name": catalog.name(urn)}

    return {
        "source": {**named(answer.source), "column": column},
        "reached": [
            {
                **named(item.urn),
                "type": urns.entity_type(item.urn),
                "audience": audience(item),
                **pick(item, "via", "hops", "columns", "serving"),
                "serving_rule": item.serving_rule or None,
                "how": item.how or None,
                "reads": _reads(item),
                "read_columns": [stop.column for stop in item.reads],
                "path": [stop.urn for stop in item.path],
                "path_columns": [stop.column or None for stop in item.path],
            }
            for item in sorted(answer.reached, key=_serving_models_first)
        ],
        "metrics": [
            {
                **pick(hit, "name", "table", "columns", "via", "hops"),
                "table_name": catalog.name(hit.table),
                "certain": not hit.doubt,
                "doubt": hit.doubt or None,
                "how": hit.how or None,
                "path": [stop.urn for stop in hit.path],
                "path_columns": [stop.column or None for stop in hit.path],
            }
            for hit in found.metrics.hits
        ],
        "blind_spots": [
            *map(asdict, answer.blind_spots),
            *(
                {"urn": answer.source, "reason": "untraced_metric", "summary": summary}
                for summary in found.metrics.blind_spots
            ),
        ],
    }


def _serving_models_first(item: Reached) -> tuple[bool, bool]:
    return not item.serving, bool(item.serving) and audience(item) is not Audience.SERVING


def _reads(item: Reached) -> str | None:
    if audience(item) not in (Audience.SERVING, Audience.MAYBE_SERVING, Audience.REGISTERED):
        return None
    return "column" if item.reads else "table"


def _metric_lines(catalog: Catalog, hits: Sequence[MetricHit]) -> list[str]:
    lines = [f"\n{count(len(hits), 'metric')}"] if hits else []
    for hit in hits:
        facts = [f"reads {catalog.name(hit.table)}", count(hit.hops, "hop"), hit.remark]
        lines += _entry(hit.name, facts, hit.columns, [*path_names(catalog, hit.path), hit.name])
    return lines


def _entry(name: str, facts: Sequence[str], columns: Sequence[str], path: Sequence[str]) -> list[str]:
    read = f": {', '.join(columns)}" if columns else ""
    return [f"  {name} ({', '.join(filter(None, facts))}){read}", f"    {' -> '.join(path)}"]


def _lines(impact: Impact, metrics: Sequence[str]) -> list[str]:
    models, others = list[str](), list[str]()
    for group in impact.groups:
        lines = models if group.audience in BEFORE_METRICS else others
        lines.append(f"\n{count(group.total, group.audience)}")
        for hit in group.hits:
            facts = [hit.serving_rule or hit.asset.platform, count(hit.hops, "hop"), hit.remark]
            lines += _entry(hit.asset.name, facts, hit.columns, hit.path)
    lines = [*models, *metrics, *others]
    if impact.blind_spots:
        lines.append(f"\n{count(impact.blind_total, 'blind spot')}")
        lines += [f"  {spot}" for spot in impact.blind_spots]
    return lines
