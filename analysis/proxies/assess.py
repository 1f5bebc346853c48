"""A finding about a model whose features give away a protected group."""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import training_tables, versions
from analysis.catalog.serving import serving
from analysis.errors import HeadwaterError
from analysis.findings import Severity
from analysis.findings.assessment import plan_writes
from analysis.findings.finding import Finding
from analysis.graph.impact import MAX_LISTED
from analysis.graph.names import Names
from analysis.incidents.why import Inquiry
from analysis.proxies import Study
from analysis.proxies.facts import ProxyFacts
from analysis.proxies.words import confirmed, headline, in_full


def unmeasured(names: Names, watched: str, recorded: Collection[str]) -> dict[str, list[str]]:
    """Maps the serving version and the newest, if not on record, to the versions that came after each."""
    catalog, urn = names.graph.catalog, names.one(watched).urn
    if urns.entity_type(urn) not in (AssetType.MODEL, AssetType.MODEL_GROUP):
        raise HeadwaterError(
            f"'{watched}' is no model or model group. Name the model, by its URN if need be."
        )
    line = versions(catalog, urn) or [urn] * (urns.entity_type(urn) == AssetType.MODEL)
    live = [model for model in line if serving(catalog, model).serving]
    return {
        model: line[line.index(model) + 1 :] for model in (*live[-1:], *line[-1:]) if model not in recorded
    }


def assess_proxies(
    model: str, earlier: dict[str, str], study: Study, inquiry: Inquiry, now: datetime
) -> Finding[ProxyFacts]:
    """Makes a finding of a study. `earlier` gives the URN of each recorded version, by name."""
    catalog, first = inquiry.graph.catalog, study.proxies[0]
    compared = earlier.get(first.since or "")
    host, columns = _host(catalog, model, study), confirmed(study)
    facts = ProxyFacts(
        model=catalog.ref(model),
        serving=serving(catalog, model).serving,
        study=study,
        quality=_quality(catalog, compared, model) if compared else (),
        suspects=tuple(inquiry.of_proxies(model, compared, columns)[:MAX_LISTED]),
        owners=catalog.owner_names(host, model),
    )
    title = f"{facts.model.name}: {headline(study)}"
    severity = Severity.HIGH if first.since else Severity.MEDIUM
    return planned(Finding(f"proxy:{now.isoformat()}:{model}", title, severity, now, facts), catalog)


def planned(finding: Finding[ProxyFacts], catalog: Catalog) -> Finding[ProxyFacts]:
    study, kind = finding.facts.study, "Proxy for a protected attribute"
    host, lines = _host(catalog, finding.subject, study), list(map(in_full, study.proxies[:MAX_LISTED]))
    return replace(finding, plan=plan_writes(catalog, finding, host, confirmed(study), kind, lines))


def _host(catalog: Catalog, model: str, study: Study) -> str:
    """Returns the training table that holds a confirmed cause, or else the first, or else the model."""
    tables = training_tables(catalog, model)
    holding = (table for column in confirmed(study) for table in tables if catalog.locate(table, column))
    return next(holding, next(iter(tables), model))


def _quality(catalog: Catalog, earlier: str, model: str) -> tuple[tuple[str, float, float], ...]:
    """Returns the training metrics that both versions logged, accuracy first."""
    was, now = (_numbers(catalog, urn) for urn in (earlier, model))
    shared = sorted(
        was.keys() & now.keys(),
        key=lambda name: ("accuracy" not in name.casefold(), "auc" not in name.casefold(), name),
    )
    return tuple((name, was[name], now[name]) for name in shared[:MAX_LISTED])


def _numbers(catalog: Catalog, model: str) -> dict[str, float]:
    numbers = {}
    for name, text in (metric for asset in catalog.members(model) for metric in asset.metrics):
        with suppress(ValueError):
            numbers[name] = float(text)
    return {name: number for name, number in numbers.items() if math.isfinite(number)}
