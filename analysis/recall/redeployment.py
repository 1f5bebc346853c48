"""Finds the units that have come to run a recalled model, and the finding that stops them."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple

from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import versions
from analysis.catalog.serving import candidates, deployment_entity, deployment_urn, left_behind, serving
from analysis.findings import Severity
from analysis.findings.finding import Case, Finding
from analysis.findings.plans import SetStatus
from analysis.recall import OUT_OF_SERVICE, Holds, RecallOptions, RecallStatus, Unit
from analysis.recall.assess import escalation
from analysis.recall.facts import RecallFacts, RedeploymentFacts
from analysis.wording import count, listed


class Running(NamedTuple):
    unit: str
    model: str
    is_certain: bool  # False if the unit may run another version instead, which is not recalled.


def running(catalog: Catalog, recalled: Collection[str]) -> Iterator[Running]:
    """Lists the deployments that run one of the models or may, and the models that serve without one."""
    listings = candidates(catalog)
    for unit, models in listings.items():
        for model in models.keys() & recalled:
            yield Running(unit, model, all(each in recalled for each in models[model]))
    yield from (Running(unit, model, False) for unit, model in left_behind(catalog) if model in recalled)
    deployed = {model for models in listings.values() for model in models}
    for model in recalled:
        if catalog.members(model) and model not in deployed and serving(catalog, model).serving:
            yield Running(model, model, True)
        for group in catalog.downstreams(model, AssetType.MODEL_GROUP):
            listed_units = (
                deployment_urn(catalog, urn) for urn in catalog.downstreams(group, AssetType.DEPLOYMENT)
            )
            for unit in set(listed_units) - listings.keys():
                yield Running(unit, model, all(each in recalled for each in versions(catalog, group)))


def unheld(catalog: Catalog, holds: Holds) -> list[Running]:
    """Lists those that no recall of their model holds, but no doubtful one that was left running.

    A held stand-in that serves again, after it had stopped, is among them.
    """
    return [
        each
        for each in sorted(running(catalog, holds.by_model.keys()))
        if (
            each.unit in holds.retired
            or holds.by_model[each.model].isdisjoint(holds.by_unit.get(each.unit, ()))
        )
        and (each.is_certain or (each.unit, each.model) not in holds.left_running)
        and not catalog.is_removed(each.unit)
    ]


def assess_redeployment(
    recall: Case[RecallFacts],
    found: Collection[Running],
    catalog: Catalog,
    holds: Holds,
    options: RecallOptions,
    now: datetime,
) -> Finding[RedeploymentFacts] | None:
    """Proposes to hold the units under this recall. Of two recalls of one model, the earlier takes them."""
    ours = [each for each in found if min(holds.by_model[each.model]) == recall.id]
    by_unit: dict[str, list[Running]] = {}
    for each in sorted(ours, key=lambda each: not each.is_certain):
        by_unit.setdefault(each.unit, []).append(each)
    if not (units := tuple(_unit(catalog, runs, options) for runs in by_unit.values())):
        return None
    models = tuple(map(catalog.ref, sorted({each.model for each in ours})))
    facts = RedeploymentFacts(
        recall_id=recall.id,
        holds_mark=holds.sequel_mark,
        escalation=escalation(units, catalog, holds.by_unit, options),
        source=recall.facts.subject,
        dates=recall.facts.dates,
        models=models,
        units=units,
        recall_url=recall.url,
    )
    is_certain = units[0].fate is RecallStatus.AFFECTED
    plan = tuple(SetStatus(unit.asset, OUT_OF_SERVICE) for unit in units if unit.has_status)
    severity = Severity.CRITICAL if is_certain else Severity.HIGH
    return Finding(f"redeployment:{now.isoformat()}:{recall.id}", _title(facts), severity, now, facts, plan)


def _unit(catalog: Catalog, runs: list[Running], options: RecallOptions) -> Unit:
    urn, is_certain = runs[0].unit, runs[0].is_certain
    models = tuple(each.model for each in runs if each.is_certain == is_certain)
    names = listed(list(map(catalog.name, models)))
    return Unit(
        catalog.ref(urn),
        RecallStatus.AFFECTED if is_certain else RecallStatus.UNKNOWN,
        "is serving" if urn in models else f"{'runs' if is_certain else 'may run'} {names}",
        models,
        catalog.property(urn, options.site_property),
        has_status=urn not in models and deployment_entity(catalog, urn) is not None,
    )


def _title(facts: RedeploymentFacts) -> str:
    models = f"the recalled model{'s' * (len(facts.models) > 1)} {listed([ref.name for ref in facts.models])}"
    sure = [unit for unit in facts.units if unit.fate is RecallStatus.AFFECTED]
    units = sure or facts.units
    if all(unit.asset in facts.models for unit in units):
        return f"{models[0].upper()}{models[1:]} {'are' if units[1:] else 'is'} serving"
    verb = ("run" if units[1:] else "runs") if sure else "may run"
    return f"{count(len(units), 'deployment') if units[1:] else units[0].asset.name} {verb} {models}"
