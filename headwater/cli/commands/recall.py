"""`headwater recall`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from analysis.recall import RecallScope, RecallStatus, Unit
from analysis.recall.kernel import find_recall_scope
from analysis.recall.periods import describe, parse_period
from analysis.wording import count
from headwater.cli.commands.catalogs import CatalogSource, provenance
from headwater.cli.commands.output import pick, show
from headwater.configuration import load
from queries.query import QueryContext

_AS_COUNTED = (RecallStatus.AFFECTED, RecallStatus.SPARED, RecallStatus.UNKNOWN)


def run(
    asset: str, start: str, end: str | None, files: Sequence[Path], config: Path | None, as_json: bool
) -> None:
    configuration = load(config)
    options = configuration.recall
    period = parse_period(start, end, options.timezone)
    with CatalogSource(configuration, files) as source:
        view = source.view()
    found = find_recall_scope(view.catalog, view.names.one(asset).urn, period, options)
    heading = f"{found.source.name}, {describe(period, options.timezone)}: {found.counts}"
    show(as_json, to_json(view, found), heading, *_lines(found), *provenance(view.swept_at))


def to_json(view: QueryContext, found: RecallScope) -> dict[str, object]:
    def entry(unit: Unit) -> dict[str, object]:
        return {
            **pick(unit.asset, "urn", "name"),
            "reason": unit.reason,
            "site": unit.site or None,
            **pick(unit, "models", "has_status"),
        }

    running = {model for unit in found.units for model in unit.models}
    return {
        "source": pick(found.source, "urn", "name"),
        "window": pick(found.period, "start", "end"),
        "downstream": len(found.units),
        **{fate.value: [entry(unit) for unit in found.with_fate(fate)] for fate in _AS_COUNTED},
        "models": [
            {"urn": model.asset.urn, "name": model.asset.name, "fate": model.fate, "reason": model.reason}
            for model in sorted(found.models, key=lambda model: model.asset.urn not in running)
        ],
        "blind_spots": found.blind_spots,
        "swept_at": view.swept_at,
    }


def _lines(found: RecallScope) -> Iterator[str]:
    tally = Counter((unit.site, unit.fate) for unit in found.units)
    sites = sorted({unit.site for unit in found.units}, key=lambda site: (not site, site))
    if any(sites):
        yield "\nBy site"
        for site in sites:
            counts = ", ".join(f"{tally[site, fate]:,} {fate}" for fate in _AS_COUNTED)
            yield f"  {site or 'no site'}: {counts}"
    for fate in RecallStatus:
        if units := found.with_fate(fate):
            yield f"\n{len(units):,} {fate}"
            for unit in units:
                yield f"  {unit.asset.name}{f' ({unit.site})' if unit.site else ''}: {unit.reason}"
    running = {model for unit in found.units for model in unit.models}
    if idle := [m for m in found.models if m.fate != RecallStatus.SPARED and m.asset.urn not in running]:
        yield f"\n{count(len(idle), 'model')} not serving, and not cleared"
        yield from (f"  {model.fate}: {model.reason}" for model in idle)
    if found.blind_spots:
        yield f"\n{count(len(found.blind_spots), 'blind spot')}"
        yield from (f"  {spot}" for spot in found.blind_spots)
