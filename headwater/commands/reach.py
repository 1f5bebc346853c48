"""`headwater reach`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from analysis import urns
from analysis.assets import AssetType
from analysis.catalog import Catalog
from analysis.impact import Impact, summarise
from analysis.policy.exposure import survey
from analysis.policy.verdict import overall
from analysis.reach import Reach, Reached, reach
from analysis.wording import count
from headwater.commands import catalogs
from headwater.commands.exposures import survey_json, survey_lines
from headwater.commands.output import emit, say
from headwater.configuration import load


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
    names, swept_at = catalogs.chosen(files, configuration)
    catalog, target = names.graph.catalog, names.one(asset, column)
    answer = reach(names.graph, target.urn, target.columns)
    found = survey(names.graph, policy, target) if policy else None
    titles = [use.pack.name for use in policy.uses] if policy else []
    if as_json:
        judged = {"policy": survey_json(titles, found)} if found else {}
        emit({**_as_json(catalog, answer, target.column), **judged, "swept_at": swept_at})
    else:
        impact = summarise(catalog, answer, kept=len(answer.reached) + len(answer.blind_spots))
        say(
            f"{names.spell(target)} reaches{':' if impact.groups else ' nothing that the catalog records.'}",
            *_lines(impact),
            *(survey_lines(titles, found) if found else []),
            *catalogs.provenance(swept_at),
        )
    return overall(found.exposures).value if found else 0


def _as_json(catalog: Catalog, answer: Reach, column: str | None) -> dict[str, object]:
    def named(urn: str) -> dict[str, object]:
        return {"urn": urn, "twins": [t for t in catalog.twins(urn) if t != urn], "name": catalog.name(urn)}

    return {
        "source": {**named(answer.source), "column": column},
        "reached": [
            {
                **named(item.urn),
                "type": urns.entity_type(item.urn),
                "via": item.via,
                "hops": item.hops,
                "columns": item.columns,
                "serving": item.serving,
                "serving_rule": item.serving_rule or None,
                "how": item.how or None,
                "reads": _reads(item),
                "read_columns": [stop.column for stop in item.reads],
                "path": [stop.urn for stop in item.path],
                "path_columns": [stop.column or None for stop in item.path],
            }
            for item in sorted(answer.reached, key=lambda item: not item.serving)
        ],
        "blind_spots": [asdict(spot) for spot in answer.blind_spots],
    }


def _reads(item: Reached) -> str | None:
    if urns.entity_type(item.urn) != AssetType.MODEL:
        return None
    return "column" if item.reads else "table"


def _lines(impact: Impact) -> list[str]:
    lines = []
    for group in impact.groups:
        lines.append(f"\n{count(group.total, group.audience)}")
        for hit in group.hits:
            facts = [
                hit.serving_rule or hit.asset.platform,
                count(hit.hops, "hop"),
                hit.remark,
            ]
            columns = f": {', '.join(hit.columns)}" if hit.columns else ""
            lines += [
                f"  {hit.asset.name} ({', '.join(filter(None, facts))}){columns}",
                f"    {' -> '.join(hit.path)}",
            ]
    if impact.blind_spots:
        lines += [
            f"\n{count(impact.blind_total, 'blind spot')}",
            *(f"  {spot}" for spot in impact.blind_spots),
        ]
    return lines
